import numpy as np
import pytest
from scipy import stats

from evaluator.metrics.intervals import binomial_interval, mean, t_interval


def test_the_mean_leaves_out_what_is_unknown():
    assert mean([1, None, 0, 0.5]) == 0.5
    assert mean([None]) is None


@pytest.mark.parametrize("values", [[0.1, 0.9], [0.2, 0.5, 0.4, 1.0, 0.3]])
def test_the_t_interval_agrees_with_scipy(values):
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert t_interval(values) == pytest.approx(tuple(expected))


def test_one_sample_has_no_interval():
    assert t_interval([0.4]) is None
    assert binomial_interval([1]) is None


@pytest.mark.parametrize(("hits", "size"), [(0, 5), (1, 2), (3, 7), (4, 5), (5, 5)])
def test_the_binomial_interval_agrees_with_scipy(hits, size):
    expected = stats.binomtest(hits, size).proportion_ci()
    assert binomial_interval([1] * hits + [0] * (size - hits)) == pytest.approx(tuple(expected))


def test_coverage_holds_at_five_samples():
    draws = np.random.default_rng(1).beta(2, 2, size=(2000, 5))
    covered = [low <= 0.5 <= high for low, high in map(t_interval, draws.tolist())]
    assert np.mean(covered) >= 0.93
