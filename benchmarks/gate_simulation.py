"""Checks the guarantee on synthetic crashes whose true error is known at every threshold.

python -m benchmarks.gate_simulation [TRIALS]
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from evaluator.calibration.certify import Scored, Step, Target, certify, risk_steps

TARGET = Target(max_error=0.15, confidence=0.9)
SIZES = (50, 150, 500)

Method = Callable[[Sequence[Step], Target], Step | None]


@dataclass(frozen=True)
class World:
    """Each possible score, how common it is, and how often it is wrong."""

    scores: np.ndarray
    shares: np.ndarray
    errors: np.ndarray

    def true_error(self, threshold: float) -> float:
        shown = self.scores >= threshold
        return float(np.average(self.errors[shown], weights=self.shares[shown]))

    def true_coverage(self, threshold: float) -> float:
        return float(self.shares[self.scores >= threshold].sum())

    def draw(self, size: int, random: np.random.Generator) -> list[Scored]:
        picks = random.choice(len(self.scores), size, p=self.shares)
        wrong = random.random(size) < self.errors[picks]
        return list(map(Scored, self.scores[picks].tolist(), wrong.tolist()))


def _world(levels: int, error_at: Callable[[np.ndarray], np.ndarray]) -> World:
    scores = np.arange(1, levels + 1) / levels
    shares = 0.5 + scores
    return World(scores, shares / shares.sum(), error_at(scores))


WORLDS = {
    "error rises steadily": _world(100, lambda score: 0.02 + 0.5 * (1 - score)),
    "the same, five tied scores": _world(5, lambda score: 0.06 + 0.52 * (1 - score)),
    "a cliff": _world(100, lambda score: np.where(score > 0.6, 0.03, 0.6)),
    "just over the target throughout": _world(100, lambda score: np.full_like(score, 0.151)),
    "a safe top, then just over": _world(
        20, lambda score: np.select([score > 0.75, score > 0.7], [0.02, 0.92], 0.151)
    ),
    # The last two break the assumption under which the guarantee is proved.
    "confidently wrong at the top": _world(
        100, lambda score: np.select([score > 0.98, score > 0.6], [0.4, 0.03], 0.28)
    ),
    "error swings about the target": _world(
        20, lambda score: np.where(np.round(score * 20) % 2 == 0, 0.3, 0.0)
    ),
}


def by_eye(steps: Sequence[Step], target: Target) -> Step | None:
    """The lowest threshold whose observed error meets the target."""
    meeting = [step for step in steps if step.threshold > 0 and step.error <= target.max_error]
    return meeting[-1] if meeting else None


def simulate(world: World, size: int, trials: int, method: Method) -> tuple[float, float]:
    """How often the chosen threshold's true error is over the target, and its mean coverage."""
    random = np.random.default_rng(0)
    chosen = [method(risk_steps(world.draw(size, random)), TARGET) for _ in range(trials)]
    thresholds = [step.threshold for step in chosen if step]
    missed = sum(world.true_error(threshold) > TARGET.max_error for threshold in thresholds)
    return missed / trials, sum(map(world.true_coverage, thresholds)) / trials


def main(trials: int = 4000) -> None:
    print(f"Synthetic data, {trials} trials a row, at most 15% error with 90% confidence")
    print(f"{'risk curve':34}{'labels':>7}{'missed':>9}{'coverage':>10}{'missed by eye':>15}")
    for name, world in WORLDS.items():
        for size in SIZES:
            missed, coverage = simulate(world, size, trials, certify)
            missed_by_eye, _ = simulate(world, size, trials, by_eye)
            print(f"{name:34}{size:7}{missed:9.1%}{coverage:10.1%}{missed_by_eye:15.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
