"""How far a setup's categories agree beyond its habit of naming one whatever the crash.

Fleiss' kappa is (P - Pe) / (1 - Pe). P is the mean over cells of the share of pairs in one
category, and Pe the sum of the squares of each category's mean share.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from evaluator.metrics.intervals import t_margin

WEAK_KAPPA = 0.4
_FEWEST_CRASHES = 5
_ROUNDING = 1e-12

_Split = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Kappa:
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Habit:
    """The category that a setup gives to most answers, whatever the crash."""

    category: str
    answers: int
    of: int


class CategoryTable:
    """Cells by how their answers split over the categories. Cells that split alike share a row.

    Every cell weighs the same, which is Fleiss' kappa when they are of one size.

    >>> table = CategoryTable()
    >>> for counts in ({"a": 3}, {"a": 2, "b": 1}, {"b": 3}):
    ...     table.add(counts)
    >>> round(table.kappa().mean, 2)
    0.55
    """

    def __init__(self) -> None:
        self._cells: Counter[_Split] = Counter()

    def add(self, counts: Mapping[str, int]) -> None:
        """A lone answer agrees with nothing, so its cell is left out."""
        if sum(counts.values()) >= 2:
            self._cells[tuple(sorted(counts.items()))] += 1

    def kappa(self) -> Kappa | None:
        """With a 95% jackknife interval over cells. None for one cell or one category."""
        size = self._cells.total()
        agreement = math.fsum(_agreeing_pairs(split) * n for split, n in self._cells.items())
        shares: dict[str, float] = defaultdict(float)
        for split, cells in self._cells.items():
            for name, share in _shares(split).items():
                shares[name] += share * cells
        kappa = _kappa(agreement, shares, size)
        if kappa is None:
            return None
        leave_one_out = []
        for split, cells in self._cells.items():
            own = _shares(split)
            rest = {name: share - own.get(name, 0.0) for name, share in shares.items()}
            value = _kappa(agreement - _agreeing_pairs(split), rest, size - 1)
            if value is None:
                # Without this cell kappa is undefined, so the interval is the whole range.
                return Kappa(kappa, -1.0, 1.0)
            leave_one_out.append((value, cells))
        centre = math.fsum(value * cells for value, cells in leave_one_out) / size
        squares = math.fsum((value - centre) ** 2 * cells for value, cells in leave_one_out)
        margin = t_margin(math.sqrt(squares * (size - 1) / size), size)
        answers = sum(count * cells for split, cells in self._cells.items() for _, count in split)
        return _with_interval(kappa, margin, answers / size)

    def habit(self, kappa: Kappa | None) -> Habit | None:
        """The dominant category, if kappa is weak or is undefined because all answers name it."""
        if self._cells.total() < _FEWEST_CRASHES or (kappa and kappa.mean >= WEAK_KAPPA):
            return None
        answers: Counter[str] = Counter()
        for split, cells in self._cells.items():
            answers.update({name: count * cells for name, count in split})
        [(category, count)] = answers.most_common(1)
        return Habit(category, count, answers.total()) if 2 * count >= answers.total() else None


def _with_interval(kappa: float, margin: float, cell_size: float) -> Kappa:
    """Kappa is skewed near either end, so each side also reaches as far as on Fisher's z scale."""
    low, high = kappa - margin, kappa + margin
    floor = -1 / (cell_size - 1)
    above, below = kappa - floor, 1 - kappa
    if above > _ROUNDING and below > _ROUNDING:
        shrink = math.exp(-margin * (1 / above + 1 / below))
        low = min(low, floor + (1 - floor) * above * shrink / (above * shrink + below))
        high = max(high, floor + (1 - floor) * above / (above + below * shrink))
    return Kappa(kappa, max(low, -1.0), min(high, 1.0))


def _shares(split: _Split) -> dict[str, float]:
    size = sum(count for _, count in split)
    return {name: count / size for name, count in split}


def _agreeing_pairs(split: _Split) -> float:
    size = sum(count for _, count in split)
    return sum(count * (count - 1) for _, count in split) / (size * (size - 1))


def _kappa(agreement: float, shares: Mapping[str, float], cells: int) -> float | None:
    """`agreement` and `shares` are sums over the cells."""
    if cells < 2:
        return None
    chance = math.fsum((share / cells) ** 2 for share in shares.values())
    if 1 - chance < _ROUNDING:
        return None
    return min(max((agreement / cells - chance) / (1 - chance), -1.0), 1.0)
