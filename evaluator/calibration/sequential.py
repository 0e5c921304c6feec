"""Notices when a rate has risen above a limit, however often it is asked.

This is the Shiryaev-Roberts rule. The evidence is the sum, over every event, of the likelihood
ratio that the rise began there, so a good past never counts against a later rise. While the rate is
within the limit, each event adds at most 1 to the sum's expected value. The chance that it reaches
`horizon / FALSE_ALARMS` within `horizon` events is therefore at most `FALSE_ALARMS`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp

FALSE_ALARMS = 0.05

# A slight rise, about a doubling, and a collapse, as ratios of odds, each with its weight.
_RISES = {1.5: 0.25, 2.25: 0.5, 10.0: 0.25}
_ODDS_OF_RECOVERY = 1000
"""A rise ends only on this much evidence that even a slight rise has stopped."""


@dataclass(frozen=True, slots=True)
class Rise:
    """Positions among the events."""

    began: int
    """The likeliest first event of the rise."""
    noticed: int
    until: int
    """The rise's last event. While the rise goes on, that is the latest event."""


def find_rises(events: ArrayLike, limit: float, horizon: int) -> Iterator[Rise]:
    """Oldest first. An event is 0 or 1, or a share between them; `limit` bounds its mean.

    >>> list(find_rises([0] * 241 + [1] * 15 + [0] * 9, 0.1, 1000))
    [Rise(began=241, noticed=247, until=264)]
    """
    values, start = np.asarray(events, dtype=float), 0
    while start < len(values) and (rise := _first_rise(values[start:], limit, horizon)):
        yield Rise(start + rise.began, start + rise.noticed, start + rise.until)
        start += rise.until + 1


def _first_rise(values: NDArray[np.float64], limit: float, horizon: int) -> Rise | None:
    if limit >= 1:
        return None
    totals = _log_ratio_totals(values, limit)
    from_each_start = totals[:, 1:] + np.logaddexp.accumulate(-totals[:, :-1], axis=1)
    weights = np.array(list(_RISES.values()))[:, None]
    evidence = logsumexp(from_each_start, axis=0, b=weights)
    alarming = evidence >= np.log(horizon / FALSE_ALARMS)
    if not alarming.any():
        return None
    noticed = int(alarming.argmax())
    slight_rise = totals[0, 1 + noticed :]
    fall_from_peak = np.maximum.accumulate(slight_rise) - slight_rise
    until = len(values) - 1
    for recovered in np.flatnonzero(fall_from_peak >= np.log(_ODDS_OF_RECOVERY))[:1]:
        until = noticed + int(slight_rise[:recovered].argmax())
    likeliest = int(from_each_start[:, noticed + evidence[noticed : until + 1].argmax()].argmax())
    return Rise(int(totals[likeliest, : noticed + 1].argmin()), noticed, until)


def _log_ratio_totals(values: NDArray[np.float64], limit: float) -> NDArray[np.float64]:
    """For each rise, the log likelihood ratio of the first 0, 1, 2... events."""
    odds = np.array(list(_RISES))[:, None]
    ratios = (1 + (odds - 1) * values) / (1 + (odds - 1) * limit)
    return np.pad(np.log(ratios).cumsum(axis=1), ((0, 0), (1, 0)))
