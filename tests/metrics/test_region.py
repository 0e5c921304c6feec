from fractions import Fraction

import pytest

from evaluator.code.places import place_of
from evaluator.metrics.region import (
    RunningVotes,
    VoteBounds,
    group_nearby,
    is_in_tests,
    without_overload,
)

HALF = Fraction(1, 2)


def test_a_group_of_lines_keeps_its_file_and_its_span():
    [(first,), (second,)] = group_nearby([["a.py:14"], ["shop/a.py:12"]])
    assert first == second == "shop/a.py:12-14"
    assert (place_of(first).file, place_of(first).lines) == (
        place_of("shop/a.py:12").file,
        (12, 14),
    )


@pytest.mark.parametrize(
    ("region", "in_tests"),
    [
        ("tests/a.py:total", True),
        ("shop/a.py:test_connection", False),
        ("shop.CartTest.add", True),
        ("shop.tests.helper", True),
        ("shop.Latest.testify", False),
    ],
)
def test_the_file_says_whether_a_region_is_a_test_and_without_one_the_name_does(region, in_tests):
    assert is_in_tests(region) is in_tests


@pytest.mark.parametrize(
    ("region", "bare"),
    [
        ("Cart.add(int, String)", "Cart.add"),
        ("app/(shop)/A.java:add(int)", "app/(shop)/A.java:add"),
        ("app/(shop)/a.js:add", "app/(shop)/a.js:add"),
    ],
)
def test_only_the_last_brackets_are_an_overload(region, bare):
    assert without_overload(region) == bare


@pytest.mark.parametrize(
    ("ballots", "leader", "rival", "most"),
    [
        ([["f"], [], ["f"]], 2, 0, 2),
        ([["g"], ["f"], ["f"]], 2, 1, 2),
        ([["f", "g"], ["f"]], 1 + HALF, HALF, 1 + HALF),
        ([["A.f"], ["A.f"], ["B.f"]], 2, 1, 2),
        ([["A.f"], ["A.f"], ["f"]], 2, 1, 3),
        ([["f"], ["A.f"], ["A.f"]], 2, 1, 3),
        ([["A.f", "f"], ["A.f"]], 1 + HALF, 1, 2),
        ([["A.f"]] * 3 + [["g"], ["B.g"]], 3, 2, 3),
        ([["a.py:3"], ["a.py:3"], ["a.py:40"]], 2, 3, 3),
    ],
    ids=[
        "an abstention is no vote",
        "the leader came second",
        "a split vote",
        "namesakes in two classes",
        "a short spelling may join the leader or stay apart",
        "in either order",
        "two spellings in one answer may be one whole vote",
        "two rivals may join",
        "a bare line is its own rival",
    ],
)
def test_the_bounds_of_the_votes_are_as_narrow_as_the_spellings_allow(ballots, leader, rival, most):
    assert RunningVotes(ballots).bounds() == VoteBounds(leader, rival, most)


def test_abstentions_alone_have_no_bounds():
    assert RunningVotes([[], []]).bounds() is None


def test_a_copy_of_the_votes_goes_on_alone():
    votes = RunningVotes([["A.f"], ["A.f"]])
    other = votes.copy()
    other.add(["f"])
    assert (votes.bounds(), other.bounds()) == (VoteBounds(2, 0, 2), VoteBounds(2, 1, 3))
