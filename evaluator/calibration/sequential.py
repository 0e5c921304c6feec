"""Notices when a rate has risen above a limit, however often it is asked.

This is the Shiryaev-Roberts rule. The evidence is the sum, over every event, of the likelihood
ratio that the rise began there, so a good past never counts against a later rise. While the rate is
within the limit, each event adds at most 1 to the sum's expected value. The chance that it reaches
`horizon / FALSE_ALARMS` within `horizon` events is therefore at most `FALSE_ALARMS`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp

FALSE_ALARMS = 0.05

# A slight rise, about a doubling, and a collapse, as ratios of odds, each with its weight.
_RISES = {1.5: 0.25, 2.25: 0.5, 10.0: 0.25}


@dataclass(frozen=True, slots=True)
class Rise:
    """Positions among the events."""

    began: int
    """The likeliest first event of the rise."""
    noticed: int
    until: int
    """The event with the most evidence, after which the rate was no longer clearly too high."""


def find_rise(events: ArrayLike, limit: float, horizon: int) -> Rise | None:
    """The first rise. An event is 0 or 1, or a share between them; `limit` bounds its mean.

    >>> find_rise([0] * 241 + [1] * 15, 0.1, 1000)
    Rise(began=241, noticed=247, until=255)
    """
    values = np.asarray(events, dtype=float)
    if not len(values) or limit >= 1:
        return None
    totals = _log_ratio_totals(values, limit)
    from_each_start = totals[:, 1:] + np.logaddexp.accumulate(-totals[:, :-1], axis=1)
    weights = np.array(list(_RISES.values()))[:, None]
    evidence = logsumexp(from_each_start, axis=0, b=weights)
    alarming = evidence >= np.log(horizon / FALSE_ALARMS)
    if not alarming.any():
        return None
    noticed = int(alarming.argmax())
    calm_again = np.flatnonzero(~alarming[noticed:])
    end = noticed + int(calm_again[0]) if len(calm_again) else len(values)
    until = noticed + int(evidence[noticed:end].argmax())
    likeliest = int(from_each_start[:, until].argmax())
    return Rise(int(totals[likeliest, : noticed + 1].argmin()), noticed, until)


def _log_ratio_totals(values: NDArray[np.float64], limit: float) -> NDArray[np.float64]:
    """For each rise, the log likelihood ratio of the first 0, 1, 2... events."""
    odds = np.array(list(_RISES))[:, None]
    ratios = (1 + (odds - 1) * values) / (1 + (odds - 1) * limit)
    return np.pad(np.log(ratios).cumsum(axis=1), ((0, 0), (1, 0)))
