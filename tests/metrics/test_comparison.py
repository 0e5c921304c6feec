import pytest
from scipy import stats

from benchmarks.compare_simulation import simulate
from evaluator.metrics.shift import Shift
from evaluator.metrics.significance import Difference, collapsed, compare_values

RISE = ([0.2] * 10, [0.5] * 10)
FALL = RISE[::-1]


def only(key, a, b):
    return compare_values({key: (a, b)}, {}).metrics[key]


def test_the_difference_is_b_less_a_with_students_paired_interval():
    a, b = [1.0, 0.5, 2.0, 0.0], [1.5, 0.25, 2.5, 1.0]
    metric = only("entropy", a, b)
    assert (metric.samples, metric.a, metric.b, metric.difference) == (4, 0.875, 1.3125, 0.4375)
    assert (metric.low, metric.high) == pytest.approx(stats.ttest_rel(b, a).confidence_interval())
    assert (metric.p_value, metric.change) == (0.25, None)


def test_an_interval_stays_within_what_is_possible():
    metric = only("jaccard", [0, 1], [1, 0])
    assert (metric.low, metric.high) == (-1, 1)


def test_agreeing_yes_or_no_marks_still_leave_an_interval():
    metric = only("correct", [1] * 8, [1] * 8)
    assert (metric.low, metric.high, metric.p_value) == pytest.approx(
        (-0.2772, 0.2772, 1), abs=1e-4
    )


def test_the_yes_or_no_interval_follows_gains_and_losses():
    metric = only("correct", [0, 0, 0, 0, 1, 1, 1, 1], [1, 1, 1, 1, 0, 1, 1, 1])
    margin = 1.96 * ((0.7 - 0.3**2) / 10) ** 0.5
    assert (metric.low, metric.high) == pytest.approx((0.3 - margin, 0.3 + margin), abs=1e-4)


def test_what_too_few_samples_cannot_give_is_unknown():
    assert only("entropy", [], []) == Difference(0)
    assert only("entropy", [1], [3]) == Difference(1, 1, 3, 2)


def test_rounding_error_is_no_difference():
    metric = only("jaccard", [0.3] * 20, [0.1 + 0.2] * 20)
    assert (metric.difference, metric.p_value, metric.p_value_uncorrected) == (0, 1, 1)


@pytest.mark.parametrize(
    ("key", "values", "change"),
    [
        ("entropy", RISE, "worse"),
        ("entropy", FALL, "better"),
        ("jaccard", RISE, "better"),
        ("jaccard", FALL, "worse"),
        ("confidence", RISE, "changed"),
    ],
)
def test_a_change_is_judged_by_the_metrics_direction(key, values, change):
    findings = compare_values({key: values, "valid_share": ([1, 1], [1, 1])}, {})
    assert findings.changed(change) == [key]
    assert findings.metrics_differ


def test_metrics_and_shifts_are_corrected_together_but_for_those_that_cannot_differ():
    findings = compare_values(
        {"entropy": RISE, "jaccard": RISE, "valid_share": ([1] * 10, [1] * 10)},
        {"category": Shift(10, 0.5, 0.2, 0.001), "region": Shift(10, 0, 0, 1)},
    )
    entropy = findings.metrics["entropy"]
    assert (entropy.p_value_uncorrected, entropy.p_value) == (2 / 1024, 4 / 1024)
    assert findings.shifts == {"category": Shift(10, 0.5, 0.2, 0.003), "region": Shift(10, 0, 0, 1)}
    assert (findings.moved, findings.samples_needed) == (["category"], 7)


def test_the_correction_can_take_a_finding_away():
    rise = ([0] * 6, [1] * 6)
    assert compare_values({"entropy": rise}, {}).metrics_differ
    assert not compare_values({"entropy": rise, "jaccard": rise}, {}).metrics_differ


@pytest.mark.parametrize(("p_value", "moved"), [(0.05, ["region"]), (0.051, [])])
def test_a_shift_is_detected_at_five_percent(p_value, moved):
    assert compare_values({}, {"region": Shift(3, 0.5, 0.2, p_value)}).moved == moved


@pytest.mark.parametrize(
    ("valid_a", "valid_b", "answers", "expected"),
    [
        (5, 0, 5, True),
        (4, 0, 4, False),
        (10, 3, 10, True),
        (10, 4, 10, False),
        (1000, 750, 1000, True),
        (1000, 751, 1000, False),
        (0, 50, 50, False),
    ],
)
def test_a_collapse_is_both_steep_and_beyond_chance(valid_a, valid_b, answers, expected):
    assert collapsed(valid_a, valid_b, answers) is expected


def test_simulated_sweeps_of_one_setup_are_called_different_at_most_five_percent_of_the_time():
    trials = simulate(samples=12, scatter=0, trials=300)
    assert sum(trial.different for trial in trials) <= 0.05 * len(trials)


def test_a_simulated_regression_is_found():
    trials = simulate(samples=20, scatter=0.5, trials=20)
    assert sum("entropy" in trial.findings.changed("worse") for trial in trials) >= 18
