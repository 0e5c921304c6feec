import pytest

from evaluator.code.places import place_of
from evaluator.metrics.region import group_nearby, is_in_tests, without_overload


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
