"""The guarantee itself, on synthetic crashes whose true error is known."""

import pytest
from scipy.stats import binom

from benchmarks.gate_simulation import (
    TARGET,
    WORLDS,
    by_eye,
    simulate,
    simulate_stopping,
    stopping_world,
)
from evaluator.calibration.certify import certify

TRIALS = 400
# A method that misses in exactly 10% of trials stays under this 999 times in 1,000.
MOST_MISSES = binom.ppf(0.999, TRIALS, 1 - TARGET.confidence) / TRIALS


@pytest.mark.parametrize("size", [60, 200])
@pytest.mark.parametrize("shape", WORLDS)
def test_the_certified_threshold_rarely_misses_its_target(shape, size):
    missed, _ = simulate(WORLDS[shape], size, TRIALS, certify)
    assert missed <= MOST_MISSES


@pytest.mark.parametrize("shape", WORLDS)
def test_a_threshold_picked_by_eye_fails_the_same_check(shape):
    missed, _ = simulate(WORLDS[shape], 60, TRIALS, by_eye)
    assert missed > 2 * MOST_MISSES


def test_the_guarantee_is_not_kept_by_showing_nothing():
    world = WORLDS["a cliff"]
    _, coverage = simulate(world, 500, 50, certify)
    assert coverage > world.true_coverage(0.61)


def test_a_threshold_certified_with_early_stopping_rarely_misses():
    world = stopping_world(600, 0)
    for labels, least_coverage in ((150, 0.1), (500, 0.2)):
        missed, coverage = simulate_stopping(world, size=labels, trials=200)
        assert missed <= 0.1
        assert coverage > least_coverage, "a gate that shows nothing cannot miss"
