"""Checks the guarantee, coverage and early stopping on recorded runs of real models.

    python -m benchmarks.gate_guarantee [--splits K] [--db FILE]

A threshold is chosen on a random half of the bugs, as `calibrate` chooses it. It misses when its
error on all the bugs is over the target; coverage and answers are those of the other half.
"""

import argparse
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from benchmarks.gate_simulation import by_eye
from benchmarks.recorded_runs import add_database_option, prose_runs, runs_database, vote_runs
from evaluator.calibration.calibrate import certified_threshold
from evaluator.calibration.certify import Target, auroc
from evaluator.calibration.labelled import load_calibration_data
from evaluator.calibration.replay import Replay

ERRORS = (0.15, 0.25)


@dataclass(frozen=True)
class Figures:
    missed: float
    missed_by_eye: float
    certified: float
    coverage: float
    answers_used: float | None
    """Over the splits that certify a threshold: the others ask nothing."""


def measure(crashes: Replay, target: Target, splits: int) -> Figures:
    chance = np.random.default_rng(0)
    missed = missed_by_eye = 0
    coverages, used = [], []
    for _ in range(splits):
        chosen = chance.permutation(len(crashes)) < len(crashes) // 2
        half, held_out = crashes.among(chosen), crashes.among(~chosen)
        if eyed := by_eye(half.steps, target):
            missed_by_eye += crashes.step(eyed.threshold).error > target.max_error
        if threshold := certified_threshold(half, target):
            missed += crashes.step(threshold).error > target.max_error
            coverages.append(held_out.step(threshold).shown / len(held_out))
            used.append(held_out.at_stop("answers", threshold).mean())
    shares = (count / splits for count in (missed, missed_by_eye, len(coverages), sum(coverages)))
    return Figures(*shares, fmean(used) if used else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=1000)
    add_database_option(parser)
    options = parser.parse_args()
    with runs_database(options.db) as database:
        print(f"Recorded runs, {options.splits} random half splits, 90% confidence")
        print(
            f"{'model':20}{'AUROC':>6}{'target':>8}{'missed':>8}{'by eye':>8}{'certified':>11}"
            f"{'coverage':>10}{'asking all':>12}  answers used"
        )
        for name, stored in (prose_runs(database) | vote_runs(database)).items():
            data = load_calibration_data(database, stored)
            for error in ERRORS:
                row, unstopped = (
                    measure(crashes, Target(error), options.splits)
                    for crashes in (data.labelled, data.labelled.without_stopping())
                )
                used = f"{row.answers_used:.1f} of {data.repeats}" if row.answers_used else "n/a"
                print(
                    f"{name:20}{auroc(data.labelled.scored):6.3f}{error:8.0%}{row.missed:8.1%}"
                    f"{row.missed_by_eye:8.1%}{row.certified:11.1%}{row.coverage:10.1%}"
                    f"{unstopped.coverage:12.1%}  {used}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
