from itertools import permutations, product
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.calibration.certify import Scored, Step, auroc, expected_wrong, risk_steps
from evaluator.calibration.labelled import find_selection

crash = st.builds(Scored, st.sampled_from([0.0, 0.2, 0.5, 0.501, 1.0]), st.booleans())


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


def test_more_crashes_than_there_are_cannot_be_shown():
    with pytest.raises(ValueError, match=r"^cannot show 2 of 1 crashes$"):
        expected_wrong([Scored(1.0, False)], 2)


def test_labels_taken_from_high_or_low_scores_are_noticed():
    high, low = [1.0, 0.8] * 10, [0.2, 0.6] * 15
    selection = find_selection("score", high, low)
    assert selection.labelled_mean == pytest.approx(0.9)
    assert selection.unlabelled_mean == pytest.approx(0.4)
    assert selection.unlabelled == 30
    assert selection.p_value < 1e-6
    assert find_selection("score", low, high)


@pytest.mark.parametrize(
    ("labelled", "unlabelled"),
    [
        ([1.0, 0.4] * 20, [0.4, 1.0] * 50),
        ([1.0] * 9, [1.0] * 9),
        ([1.0, 0.2], []),
        ([], [1.0, 0.2]),
    ],
)
def test_a_fair_draw_is_not_suspected(labelled, unlabelled):
    assert find_selection("score", labelled, unlabelled) is None
