import pytest

from evaluator.calibration.labelled import find_selection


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
