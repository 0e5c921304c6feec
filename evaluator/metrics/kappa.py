"""How far a setup's categories agree beyond its habit of naming one whatever the crash.

Fleiss' kappa is (P - Pe) / (1 - Pe). P is the mean over cells of the share of pairs in one
category, and Pe the sum of the squares of each category's mean share.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evaluator.metrics.intervals import t_margin

WEAK_KAPPA = 0.4
_FEWEST_CRASHES = 5
_ROUNDING = 1e-12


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


def category_kappa(cells: Sequence[Mapping[str, int]]) -> Kappa | None:
    """With a 95% jackknife interval over cells. None for one cell or one category.

    Each cell is its number of answers by category. Every cell weighs the same, which is Fleiss'
    kappa when they are of one size.

    >>> round(category_kappa([{"a": 3}, {"a": 2, "b": 1}, {"b": 3}]).mean, 2)
    0.55
    """
    import numpy as np

    cells = _with_pairs(cells)
    size, names = len(cells), sorted({name for cell in cells for name in cell})
    if size < 2 or len(names) < 2:
        return None
    counts = np.array([[cell.get(name, 0) for name in names] for cell in cells])
    answers = counts.sum(axis=1, keepdims=True)
    agreeing_pairs = counts * (counts - 1) / (answers * (answers - 1))
    # The first row of each is the mean over all cells. Each further row leaves one cell out.
    agreement, shares = (
        np.vstack([values.mean(axis=0), (values.sum(axis=0) - values) / (size - 1)])
        for values in (agreeing_pairs, counts / answers)
    )
    chance = (shares**2).sum(axis=1)
    kappas = ((agreement.sum(axis=1) - chance) / (1 - chance).clip(_ROUNDING)).clip(-1, 1)
    kappa = float(kappas[0])
    if size == 2 or chance.max() > 1 - _ROUNDING:
        # Without one of the cells kappa is undefined, so the interval is the whole range.
        return Kappa(kappa, -1.0, 1.0)
    margin = t_margin(math.sqrt((size - 1) * kappas[1:].var()), size)
    return _with_interval(kappa, margin, float(answers.mean()))


def find_habit(cells: Sequence[Mapping[str, int]], kappa: Kappa | None) -> Habit | None:
    """The dominant category, if kappa is weak or is undefined because all answers name it."""
    cells = _with_pairs(cells)
    if len(cells) < _FEWEST_CRASHES or (kappa and kappa.mean >= WEAK_KAPPA):
        return None
    answers: Counter[str] = sum(map(Counter, cells), Counter())
    [(category, count)] = answers.most_common(1)
    return Habit(category, count, answers.total()) if 2 * count >= answers.total() else None


def _with_pairs(cells: Sequence[Mapping[str, int]]) -> list[Mapping[str, int]]:
    """A lone answer agrees with nothing, so its cell is left out."""
    return [cell for cell in cells if sum(cell.values()) >= 2]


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
