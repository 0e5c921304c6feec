"""How far the diagnoses of two setups lie apart, beyond what sampling alone would give."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Ballots = Sequence[Sequence[str]]
"""What each answer names: one category, or its regions, which then share its vote."""

_SHUFFLES = 1_999
_DECIMALS = 10


@dataclass(frozen=True, slots=True)
class Shift:
    samples: int
    distance: float
    """The mean share of votes that would have to move to turn A's into B's (total variation)."""
    noise: float
    """The mean distance when each sample's answers are assigned to A and B at random."""
    p_value: float

    @property
    def beyond_noise(self) -> float:
        return self.distance - self.noise


def measure_shift(samples: Iterable[tuple[Ballots, Ballots]]) -> Shift | None:
    """A permutation test within each sample. None when no sample has answers on both sides."""
    import numpy as np

    random = np.random.default_rng(0)
    distances = [_distances(a, b, random) for a, b in samples if a and b]
    if not distances:
        return None
    # Rounded, so that equal distances compare as equal.
    means = np.mean(distances, axis=0).round(_DECIMALS)
    observed, shuffled = float(means[0]), means[1:]
    p_value = float((means >= observed).mean())
    return Shift(len(distances), observed, float(shuffled.mean()), p_value)


def _distances(a: Ballots, b: Ballots, random: "np.random.Generator") -> "NDArray[np.float64]":
    """The distance as observed, then after each shuffle."""
    import numpy as np

    ballots = [ballot or ("",) for ballot in (*a, *b)]  # Naming nothing counts as a vote.
    names = sorted({name for ballot in ballots for name in ballot})
    votes = np.array([[ballot.count(name) / len(ballot) for name in names] for ballot in ballots])
    weights = np.repeat([1 / len(a), -1 / len(b)], [len(a), len(b)])
    assignments = np.vstack([weights, random.permuted(np.tile(weights, (_SHUFFLES, 1)), axis=1)])
    distances: NDArray[np.float64] = abs(assignments @ votes).sum(axis=1) / 2
    return distances
