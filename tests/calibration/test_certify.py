from itertools import permutations, product
from math import comb
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.calibration.certify import (
    Scored,
    Step,
    Target,
    allowed_errors,
    auroc,
    certify,
    error_bound,
    error_floor,
    expected_wrong,
    lowest_certifiable_error,
    risk_steps,
    steps_to_test,
)
from evaluator.common.errors import InputError

crash = st.builds(Scored, st.sampled_from([0.0, 0.2, 0.5, 0.501, 1.0]), st.booleans())


def steps_of(*groups):
    """Each group is a score, how many crashes with it are right, and how many wrong."""
    return risk_steps(
        Scored(score, place < wrong)
        for score, right, wrong in groups
        for place in range(right + wrong)
    )


def one_crash_a_step(shown, labelled):
    """Steps that let in one crash each up to `shown`, and then the rest at a score of 0."""
    steps = [Step(1 - count / 1000, count, 0) for count in range(1, shown + 1)]
    return [*steps, Step(0, labelled, 0)]


def at_most(wrong, shown, rate):
    return sum(comb(shown, k) * rate**k * (1 - rate) ** (shown - k) for k in range(wrong + 1))


@given(st.integers(0, 150), st.sampled_from([0.05, 0.15, 0.4]), st.sampled_from([0.8, 0.95]))
def test_allowed_errors_is_the_edge_of_the_binomial_test(shown, rate, confidence):
    allowed = allowed_errors.__wrapped__(shown, rate, confidence)
    assert at_most(allowed, shown, rate) <= 1 - confidence < at_most(allowed + 1, shown, rate)


def test_bounds_are_where_the_binomial_tail_meets_the_level():
    assert at_most(3, 40, error_bound(3, 40, 0.9)) == pytest.approx(0.1)
    assert at_most(2, 40, error_floor(3, 40, 0.9)) == pytest.approx(0.9)
    assert error_bound(7, 7, 0.9) == 1
    assert error_floor(0, 7, 0.9) == 0


def test_ten_per_cent_takes_22_crashes_with_none_wrong():
    assert certify(steps_of((1.0, 21, 0)), Target(0.1)) is None
    assert certify(steps_of((1.0, 22, 0)), Target(0.1)) == Step(1.0, 22, 0)
    assert certify(steps_of((1.0, 22, 1)), Target(0.1)) is None
    assert certify([], Target(0.1)) is None


def test_the_search_ends_at_the_first_failure_though_a_lower_threshold_would_pass():
    steps = steps_of((1.0, 100, 0), (0.8, 0, 20), (0.6, 500, 0))
    assert certify(steps, Target(0.1)) == Step(1.0, 100, 0)


def test_it_takes_the_lowest_threshold_that_passes():
    steps = steps_of((1.0, 40, 0), (0.8, 40, 2), (0.6, 10, 30))
    assert certify(steps, Target(0.1)) == Step(0.8, 82, 2)


def test_a_few_wrong_crashes_at_the_top_do_not_end_the_search():
    assert certify(steps_of((1.0, 0, 3), (0.8, 100, 0)), Target(0.1)) == Step(0.8, 103, 3)


def test_a_score_of_zero_is_never_shown():
    assert certify(steps_of((0.01, 30, 0), (0.0, 30, 0)), Target(0.1)) == Step(0.01, 30, 0)


@pytest.mark.parametrize(
    ("labelled", "first"),
    [
        (66, 15),  # A third of the crashes tolerate no error.
        (75, 25),  # A third tolerate one.
        (106, 34),  # The fewest that tolerate two.
        (343, 34),
        (344, 43),  # An eighth tolerate three.
    ],
)
def test_the_first_test_grows_with_the_number_of_labels(labelled, first):
    assert steps_to_test(one_crash_a_step(60, labelled), Target(0.15))[0].shown == first


def test_a_test_is_left_out_just_before_a_more_tolerant_one():
    tested = [step.shown for step in steps_to_test(one_crash_a_step(45, 46), Target(0.15))]
    assert tested == [*range(15, 20), *range(25, 29), *range(34, 38), *range(43, 46)]


counts = st.lists(st.integers(1, 15), min_size=2, max_size=25)


@given(counts, st.data())
def test_the_sequence_reads_no_label_and_no_count_from_above(sizes, data):
    """The two facts that the proof of the guarantee rests on."""
    groups = [(1 - place / 100, size, 0) for place, size in enumerate(sizes)]
    cut = data.draw(st.integers(1, len(groups) - 1))
    threshold = groups[cut][0]
    merged_and_wrong = [(threshold, 0, sum(sizes[: cut + 1])), *groups[cut + 1 :]]

    def tested(groups):
        chosen = steps_to_test(steps_of(*groups), Target(0.15))
        return [step.shown for step in chosen if step.shown >= sum(sizes[: cut + 1])]

    assert tested(groups) == tested(merged_and_wrong)


@pytest.mark.parametrize("max_error", [0, 1, 10, -0.1, float("nan")])
def test_an_impossible_error_is_refused(max_error):
    with pytest.raises(InputError, match=f"^the error must lie .* such as 0.1: {max_error}$"):
        Target(max_error)


@pytest.mark.parametrize("confidence", [0.1, 1, 90, float("nan")])
def test_an_impossible_confidence_is_refused(confidence):
    with pytest.raises(InputError, match=f"^the confidence must be .* 0.9: {confidence}$"):
        Target(0.1, confidence)


def test_the_lowest_certifiable_error():
    assert lowest_certifiable_error(steps_of((1.0, 10, 0)), Target(0.1)) == 0.21
    assert lowest_certifiable_error(steps_of((1.0, 10, 0)), Target(0.1, 0.5)) == 0.07
    assert lowest_certifiable_error(steps_of((1.0, 300, 0)), Target(0.1)) == 0.01
    assert lowest_certifiable_error(steps_of((1.0, 1, 8)), Target(0.1)) == 0.99
    assert lowest_certifiable_error(steps_of((1.0, 0, 10)), Target(0.1)) is None


def test_a_test_with_a_share_of_the_risk_is_stricter():
    assert certify(steps_of((1.0, 28, 0)), Target(0.1, risk_share=0.5)) is None
    assert certify(steps_of((1.0, 29, 0)), Target(0.1, risk_share=0.5)) == Step(1.0, 29, 0)
    assert certify(steps_of((1.0, 900, 0)), Target(0.1, risk_share=0)) is None


def test_steps_keep_ties_together_and_round_thresholds_down():
    scored = [
        (0.29, True),
        (2 / 3, False),
        (1.0, False),
        (1.0, True),
        (0.661, True),
        (0.004, False),
    ]
    steps = risk_steps(Scored(*pair) for pair in scored)
    assert steps == [Step(1.0, 2, 1), Step(0.66, 4, 2), Step(0.29, 5, 3), Step(0, 6, 3)]
    assert steps[2].error == 0.6


@given(st.lists(crash, max_size=20))
def test_auroc_is_the_share_of_ordered_pairs_with_ties_as_half(crashes):
    right = [crash.score for crash in crashes if not crash.wrong]
    wrong = [crash.score for crash in crashes if crash.wrong]
    pairs = [(a > b) + (a == b) / 2 for a, b in product(right, wrong)]
    assert auroc(crashes) == (pytest.approx(fmean(pairs)) if pairs else None)


@given(st.lists(crash, min_size=1, max_size=5), st.data())
def test_expected_wrong_is_the_mean_over_every_order_of_ties(crashes, data):
    shown = data.draw(st.integers(1, len(crashes)))
    orders = (sorted(order, key=lambda crash: -crash.score) for order in permutations(crashes))
    mean = fmean(sum(crash.wrong for crash in order[:shown]) for order in orders)
    assert expected_wrong(crashes, shown) == pytest.approx(mean)
