import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evaluator.metrics.entropy import corrected_entropy, entropy, running_entropy

cells = st.lists(st.sampled_from("abcdef"), min_size=2, max_size=30)


def scipy_bits(categories):
    return stats.entropy(list(Counter(categories).values()), base=2)


@given(cells)
def test_agrees_with_scipy(categories):
    assert entropy(categories) == pytest.approx(scipy_bits(categories))


@given(cells)
def test_correction_is_the_leave_one_out_jackknife_within_bounds(categories):
    size = len(categories)
    left_out = [scipy_bits(categories[:i] + categories[i + 1 :]) for i in range(size)]
    jackknife = size * scipy_bits(categories) - (size - 1) * np.mean(left_out)
    corrected = corrected_entropy(categories, 6)
    assert corrected == pytest.approx(min(jackknife, math.log2(6)))
    assert 0 <= entropy(categories) <= corrected + 1e-12


@given(cells, st.randoms())
def test_order_does_not_matter(categories, random):
    shuffled = random.sample(categories, len(categories))
    assert entropy(shuffled) == entropy(categories)
    assert corrected_entropy(shuffled, 6) == corrected_entropy(categories, 6)


@pytest.mark.parametrize("categories", [[], ["a"]])
def test_unknown_under_two_answers(categories):
    assert entropy(categories) is None
    assert corrected_entropy(categories, 6) is None


def test_unanimity_is_a_plain_zero():
    assert str(entropy(["a"] * 5)) == "0.0"
    assert str(corrected_entropy(["a"] * 5, 6)) == "0.0"


def test_the_ceiling_follows_the_number_of_categories():
    assert corrected_entropy(["a", "b"], 2) == 1
    assert corrected_entropy(["a", "b"], 6) == 2


def test_running_entropy_passes_over_answers_without_a_category():
    assert running_entropy(["a", None, "b", "b", "a"]) == [
        None,
        None,
        1,
        pytest.approx(0.918, abs=1e-3),
        1,
    ]
