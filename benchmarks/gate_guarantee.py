"""Checks the guarantee, coverage and early stopping on recorded runs of real models.

    python -m benchmarks.gate_guarantee [SPLITS]

The runs are third-party data at ../shared/recorded-votes. They go through `import` and the same
functions as `calibrate`. A threshold is chosen on a random half of the bugs. It misses when its
error on all the bugs is over the target; coverage and answers used are those of the other half.
"""

import random
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

from benchmarks.gate_simulation import by_eye
from evaluator.calibration.calibrate import tally_at
from evaluator.calibration.certify import Target, auroc, certify, risk_steps
from evaluator.calibration.labelled import CalibrationData, load_calibration_data
from evaluator.exchange.importing import import_answers
from evaluator.gate.rule import ThresholdRule, stop_early
from evaluator.loading import load_samples
from evaluator.results.cache import read_cell
from evaluator.store.cells import find_cell
from evaluator.store.database import Database, open_database
from evaluator.store.sweeps import StoredSetup, sweep_setups

VOTES = Path(__file__).parents[2] / "shared" / "recorded-votes"
ERRORS = (0.15, 0.25, 0.35)


@dataclass(frozen=True)
class Figures:
    missed: float
    missed_by_eye: float
    certified: float
    coverage: float
    answers_used: float | None
    """Over the splits that certify a threshold: the others ask nothing."""


def import_votes(database: Database, folder: Path) -> list[StoredSetup]:
    samples = load_samples([folder / "samples.jsonl"])
    sweep = import_answers(database, "votes", [folder / "answers.jsonl"], samples).sweep
    return sweep_setups(database, sweep)


def answers_used_at(
    database: Database, stored: StoredSetup, data: CalibrationData
) -> Callable[[float], list[int]]:
    cells = [
        read_cell(database, stored, find_cell(database, stored, crash.sample_id)).answers
        for crash in data.crashes
        if crash.wrong is not None
    ]

    @cache
    def used_at(threshold: float) -> list[int]:
        rule = ThresholdRule(data.repeats, data.claim, data.score, threshold)
        return [stop_early(answers[: data.repeats], rule)[1] for answers in cells]

    return used_at


def measure(
    data: CalibrationData, used_at: Callable[[float], list[int]], target: Target, splits: int
) -> Figures:
    crashes, chance = data.labelled, random.Random(0)
    error_at = cache(lambda threshold: tally_at(crashes, threshold).error)
    missed = missed_by_eye = 0
    coverages, used = [], []
    for _ in range(splits):
        order = chance.sample(range(len(crashes)), len(crashes))
        held_out = order[len(order) // 2 :]
        steps = risk_steps(crashes[place] for place in order[: len(order) // 2])
        if eyed := by_eye(steps, target):
            missed_by_eye += error_at(eyed.threshold) > target.max_error
        if step := certify(steps, target):
            missed += error_at(step.threshold) > target.max_error
            coverages.append(fmean(crashes[place].score >= step.threshold for place in held_out))
            used.append(fmean(used_at(step.threshold)[place] for place in held_out))
    return Figures(
        missed / splits,
        missed_by_eye / splits,
        len(coverages) / splits,
        sum(coverages) / splits,
        fmean(used) if used else None,
    )


def main(splits: int = 1000) -> None:
    if not VOTES.is_dir():
        print("Skipped: the recorded runs are not at ../shared/recorded-votes.")
        return
    print(f"Recorded runs, {splits} random half splits, 90% confidence")
    print(
        f"{'model':20}{'AUROC':>6}{'target':>8}{'missed':>8}{'by eye':>8}{'certified':>11}"
        f"{'coverage':>10}  answers used"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        open_database(Path(folder, "votes.db"), create=True) as database,
    ):
        for stored in import_votes(database, VOTES):
            data = load_calibration_data(database, stored)
            used_at = answers_used_at(database, stored, data)
            for error in ERRORS:
                row = measure(data, used_at, Target(error), splits)
                used = f"{row.answers_used:.1f} of {data.repeats}" if row.answers_used else "n/a"
                print(
                    f"{stored.name:20}{auroc(data.labelled):6.3f}{error:8.0%}{row.missed:8.1%}"
                    f"{row.missed_by_eye:8.1%}{row.certified:11.1%}{row.coverage:10.1%}  {used}"
                )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
