import pytest

from evaluator.metrics.shift import Shift, measure_shift


def ballots(letters):
    return [(letter,) for letter in letters]


def test_steady_and_equal_sides_do_not_move():
    assert measure_shift([(ballots("a" * 10), ballots("a" * 10))] * 4) == Shift(4, 0, 0, 1)


def test_a_steady_answer_that_changes_moves_all_the_way():
    shift = measure_shift([(ballots("aaaaa"), ballots("bbbbb"))] * 3)
    assert (shift.distance, shift.p_value) == (pytest.approx(1), 1 / 2_000)
    assert shift.noise == pytest.approx((200 * 0.2 + 50 * 0.6 + 2) / 252, abs=0.01)
    assert shift.beyond_noise == pytest.approx(1 - shift.noise)


def test_the_p_value_is_the_share_of_deals_that_lie_as_far_apart():
    shift = measure_shift([(ballots("aa"), ballots("bb"))])
    assert shift.p_value == pytest.approx(2 / 6, abs=0.03)
    assert shift.noise == pytest.approx(shift.p_value, abs=0.001)


def test_answers_that_never_repeat_are_all_noise():
    shift = measure_shift([(ballots("abc"), ballots("def"))] * 5)
    assert (shift.beyond_noise, shift.p_value) == (pytest.approx(0), 1)


@pytest.mark.parametrize(
    ("a", "b", "distance"),
    [
        (ballots("ab"), ballots("aaab"), 0.25),
        ([("a", "b")], [("a",)], 0.5),
        ([(), ("a",)], ballots("aa"), 0.5),
    ],
    ids=["unequal sides", "a split vote", "an abstention"],
)
def test_the_distance_is_between_shares_of_votes(a, b, distance):
    assert measure_shift([(a, b)]).distance == pytest.approx(distance)


def test_a_sample_needs_answers_on_both_sides():
    one_sided = [(ballots("a"), []), ([], ballots("a"))]
    assert measure_shift(one_sided) is None
    assert measure_shift([*one_sided, (ballots("a"), ballots("b"))]).samples == 1


def test_it_gives_the_same_figures_every_time():
    samples = [(ballots("aabc"), ballots("abbb"))] * 3
    assert measure_shift(samples) == measure_shift(samples)
