import numpy as np
import pytest
from scipy import stats

from evaluator.metrics.kappa import Habit, Kappa, category_kappa, find_habit


def table_of(rows):
    return [{f"c{k}": int(count) for k, count in enumerate(row) if count} for row in rows]


def fleiss(rows):
    rows = np.array(rows)
    sizes = rows.sum(axis=1)
    observed = ((rows * (rows - 1)).sum(axis=1) / (sizes * (sizes - 1))).mean()
    chance = ((rows / sizes[:, None]).mean(axis=0) ** 2).sum()
    return (observed - chance) / (1 - chance)


def jackknife_margin(rows):
    size = len(rows)
    without = [fleiss(rows[:n] + rows[n + 1 :]) for n in range(size)]
    return stats.t.ppf(0.975, size - 1) * np.sqrt((size - 1) * np.var(without))


def test_a_table_worked_by_hand():
    # Two thirds of the pairs agree, and half would by chance.
    kappa = category_kappa(table_of([(3, 0), (2, 1), (1, 2), (0, 3)]))
    assert kappa.mean == pytest.approx(1 / 3)


def test_unequal_and_repeated_cells_give_the_plain_jackknife():
    rows = [(10, 0, 0), (1, 1, 0), (0, 4, 1), (0, 0, 3), (2, 0, 5)] * 2
    margin = jackknife_margin(rows)
    kappa = category_kappa(table_of([*rows, (1, 0, 0), (0, 0, 0)]))
    expected = fleiss(rows)
    # Here Fisher's scale reaches no further on either side.
    assert (kappa.low, kappa.mean, kappa.high) == pytest.approx(
        (expected - margin, expected, expected + margin)
    )


@pytest.mark.parametrize(
    "rows",
    [[(5, 0)] * 6 + [(0, 5)] * 6 + [(4, 1)], [(3, 2), (2, 3)] * 6 + [(4, 1)]],
    ids=["near the top", "near the bottom"],
)
def test_near_an_end_the_interval_reaches_as_far_as_on_fisher_s_scale(rows):
    expected, margin = fleiss(rows), jackknife_margin(rows)
    # Twice Fisher's z for cells of five, and its margin by the delta method.
    z = np.log((1 + 4 * expected) / (1 - expected))
    reach = margin * 5 / ((1 + 4 * expected) * (1 - expected))
    low, high = ((np.exp(end) - 1) / (np.exp(end) + 4) for end in (z - reach, z + reach))
    assert low < expected - margin or high > expected + margin
    kappa = category_kappa(table_of(rows))
    assert (kappa.low, kappa.high) == pytest.approx(
        (min(low, expected - margin), min(max(high, expected + margin), 1))
    )


@pytest.mark.parametrize("rows", [[], [(3, 2)], [(5, 0)] * 9, [(1, 0), (0, 1)] * 4])
def test_it_is_undefined_for_one_cell_one_category_or_lone_answers(rows):
    assert category_kappa(table_of(rows)) is None


def test_a_kappa_that_rests_on_one_cell_could_be_anything():
    assert category_kappa(table_of([(5, 0)] * 9 + [(0, 5)])) == Kappa(1, -1, 1)


@pytest.mark.parametrize(
    ("mix", "truth", "least"),
    [((0.5, 0.3, 0.2), 0.5, 0.93), ((0.5, 0.5), 0.8, 0.93), ((0.85, 0.05, 0.05, 0.05), 0.12, 0.83)],
)
def test_the_interval_covers_the_true_kappa(mix, truth, least):
    chance = np.random.default_rng(0)
    covered = 0
    for _ in range(400):
        leanings = chance.dirichlet(np.array(mix) * (1 / truth - 1), 20)
        kappa = category_kappa(table_of(chance.multinomial(chance.integers(5, 11, 20), leanings)))
        covered += kappa.low <= truth <= kappa.high
    print(covered / 400)
    assert least <= covered / 400 <= 0.99


@pytest.mark.parametrize(
    ("rows", "habit"),
    [
        ([(9, 1, 0), (8, 0, 2)] * 3, Habit("c0", 51, 60)),
        ([(0, 4)] * 5, Habit("c1", 20, 20)),
        ([(0, 4)] * 4, None),
        ([(10, 0)] * 8 + [(0, 10)] * 2, None),
        ([(2, 2, 2)] * 6, None),
    ],
    ids=["habit", "one category", "too few crashes", "most crashes are alike", "at random"],
)
def test_what_counts_as_a_habit(rows, habit):
    table = table_of(rows)
    assert find_habit(table, category_kappa(table)) == habit
