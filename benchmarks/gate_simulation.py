"""Checks the guarantee on synthetic crashes whose true error is known at every threshold.

python -m benchmarks.gate_simulation [TRIALS]
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from evaluator.answers.answer import Answer
from evaluator.calibration.calibrate import certified_threshold
from evaluator.calibration.certify import (
    Scored,
    Step,
    Target,
    certify,
    lowest_certifiable_error,
    risk_steps,
)
from evaluator.calibration.replay import Replay, looks_at
from evaluator.gate.rule import StoppingRule, ThresholdRung
from evaluator.gate.score import Claim, Score
from evaluator.metrics.summary import CellSummary, MetricInputs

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
    showing = (step for step in steps if step.threshold > 0 and step.shown)
    meeting = [step for step in showing if step.error <= target.max_error]
    return meeting[-1] if meeting else None


def simulate(world: World, size: int, trials: int, method: Method) -> tuple[float, float]:
    """How often the chosen threshold's true error is over the target, and its mean coverage."""
    random = np.random.default_rng(0)
    chosen = [method(risk_steps(world.draw(size, random)), TARGET) for _ in range(trials)]
    thresholds = [step.threshold for step in chosen if step]
    missed = sum(world.true_error(threshold) > TARGET.max_error for threshold in thresholds)
    return missed / trials, sum(map(world.true_coverage, thresholds)) / trials


def simulate_lowest(world: World, size: int, trials: int) -> float:
    """How often the lowest error that the labels certify, taken as the target, is missed."""
    random, missed = np.random.default_rng(0), 0
    for _ in range(trials):
        steps = risk_steps(world.draw(size, random))
        if error := lowest_certifiable_error(steps, TARGET):
            missed += world.true_error(certify(steps, Target(error)).threshold) > error
    return missed / trials


def stopping_world(crashes: int, temptation: float, places: int = 1) -> Replay:
    """Ten votes a crash, as the default rule of `calibrate` replays them.

    `temptation` is the share of crashes on which a wrong place is the model's favourite.
    """
    random = np.random.default_rng(0)
    score = Score.for_claim(Claim.REGION, ("place_votes", "place_focus"))
    rule = ThresholdRung(Claim.REGION, score, None, StoppingRule.early(10), places=places)
    setting = MetricInputs(mark_region=lambda region: (region == "place0", None))
    looks = []
    for _ in range(crashes):
        appeal = np.full(5, 0.4)
        appeal[int(random.random() < temptation)] += 12 * random.random() ** 2
        votes = random.choice(5, 10, p=random.dirichlet(appeal))
        answers = [Answer(n, regions=(f"place{vote}",)) for n, vote in enumerate(votes, 1)]
        firsts = {n: CellSummary(answers[:n], setting, cost=None) for n in range(2, 11)}
        looks.append(looks_at(firsts, rule))
    return Replay(looks)


def simulate_stopping(world: Replay, size: int, trials: int) -> tuple[float, float]:
    """As `simulate`. Labelled crashes are drawn with replacement, so the world's error is true."""
    random = np.random.default_rng(0)
    draws = (world.among(random.choice(len(world), size)) for _ in range(trials))
    chosen = filter(None, (certified_threshold(draw, TARGET) for draw in draws))
    steps = list(map(cache(world.step), chosen))
    missed = sum(step.error > TARGET.max_error for step in steps)
    return missed / trials, sum(step.shown for step in steps) / len(world) / trials


def main(trials: int = 4000) -> None:
    print(f"Synthetic data, {trials} trials a row, at most 15% error with 90% confidence")
    print(
        f"{'risk curve':34}{'labels':>7}{'missed':>9}{'coverage':>10}"
        f"{'missed by eye':>15}{'at the lowest':>15}"
    )
    for name, world in WORLDS.items():
        for size in SIZES:
            missed, coverage = simulate(world, size, trials, certify)
            missed_by_eye, _ = simulate(world, size, trials, by_eye)
            lowest = simulate_lowest(world, size, trials // 4)
            print(
                f"{name:34}{size:7}{missed:9.1%}{coverage:10.1%}{missed_by_eye:15.1%}{lowest:15.1%}"
            )
    for temptation, places in ((0.0, 1), (0.05, 1), (0.05, 3)):
        crashes = stopping_world(3000, temptation, places)
        name = f"stopping, {temptation:.0%} misled, lists of {places}"
        for size in SIZES:
            missed, coverage = simulate_stopping(crashes, size, trials)
            print(f"{name:34}{size:7}{missed:9.1%}{coverage:10.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
