import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaluator.metrics.significance import holm, samples_needed, sign_flip_p_value


@given(st.lists(st.integers(-6, 6), max_size=9))
def test_small_tests_match_counting_every_flip(tenths):
    flips = list(itertools.product((-1, 1), repeat=len(tenths)))
    extreme = sum(abs(np.dot(signs, tenths)) >= abs(sum(tenths)) for signs in flips)
    assert sign_flip_p_value([tenth / 10 for tenth in tenths]) == extreme / len(flips)


def test_thirty_differences_are_exact_however_many_zeros_stand_beside_them():
    assert sign_flip_p_value([0.1] * 30 + [0] * 900) == 2 / 2**30


@pytest.mark.parametrize("size", [31, 500])
def test_a_simulated_p_value_is_never_zero(size):
    assert sign_flip_p_value([1] * size) == 1 / 20_000


@pytest.mark.parametrize(("up", "down"), [(27, 13), (13, 27), (110, 90), (50_300, 49_700)])
def test_large_tests_agree_with_the_binomial_test(up, down):
    expected = stats.binomtest(up, up + down).pvalue
    assert sign_flip_p_value([0.5] * up + [-0.5] * down) == pytest.approx(expected, rel=0.08)


def test_the_largest_tests_use_the_normal_limit():
    p_value = sign_flip_p_value([2] * 271 + [-2] * 230)
    assert p_value == pytest.approx(2 * stats.norm.sf(41 / math.sqrt(501)))


def test_a_simulated_p_value_is_the_same_in_any_order():
    differences = np.random.default_rng(1).normal(0.2, 1, 60).tolist()
    assert sign_flip_p_value(differences) == sign_flip_p_value(differences[::-1])


def test_holm_steps_down_never_falls_and_stops_at_one():
    corrected = holm({"d": 0.9, "a": 0.01, "b": 0.011, "c": 0.6})
    assert corrected == pytest.approx({"a": 0.04, "b": 0.04, "c": 1, "d": 1})


@pytest.mark.parametrize("tests", [1, 2, 3, 4, 7, 13, 24])
def test_the_samples_needed_are_the_fewest_that_can_pass(tests):
    needed = samples_needed(tests)
    assert sign_flip_p_value([1] * needed) * tests <= 0.05
    assert sign_flip_p_value([1] * (needed - 1)) * tests > 0.05


def test_with_nothing_to_test_the_need_is_that_of_one_test():
    assert samples_needed(0) == 6
