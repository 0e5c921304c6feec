"""Checks the guarantee, coverage and early stopping on recorded runs of real models.

    python -m benchmarks.gate_guarantee [--splits K] [--seeds K] [--db FILE]

A threshold is chosen on a random half of the bugs, as `calibrate` chooses it. Coverage, places and
answers are those of the other half. A miss is an error over the target: on all the bugs, which
flatters it, or on the other half alone, which adds that half's own noise.

Then `labels draw` and `calibrate` run with many seeds. A miss is a bound under the error of all the
bugs that the rule shows.
"""

import argparse
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from benchmarks.gate_simulation import by_eye
from benchmarks.recorded_runs import add_database_option, prose_runs, runs_database, vote_runs
from evaluator.calibration.bugs import Bugs
from evaluator.calibration.calibrate import certified_threshold
from evaluator.calibration.certify import Target, auroc
from evaluator.calibration.draws import DrawnBugs, calibrate_draw, new_draw
from evaluator.calibration.labelled import RungData, load_calibration_data
from evaluator.calibration.replay import Replay
from evaluator.gate.score import Claim

ERRORS = (0.15, 0.25)
LEAST_COVERAGE = {
    ("java-gpt-4o", 0.15): 0.85,
    ("python-gpt-4o", 0.15): 0.30,
    ("python-gpt-4o", 0.25): 0.55,
}
DRAWN = ("java-gpt-4o", "python-gpt-4o")


@dataclass(frozen=True)
class Figures:
    missed: float
    missed_held_out: float
    missed_by_eye: float
    coverage: float
    """It counts as 0 where nothing is certified."""
    places: float | None
    answers_used: float | None
    """Over the splits that certify a threshold: the others ask nothing."""


def measure(crashes: Replay, target: Target, splits: int) -> Figures:
    chance = np.random.default_rng(0)
    missed = missed_held_out = missed_by_eye = coverage = 0
    places, used = [], []
    for _ in range(splits):
        chosen = chance.permutation(len(crashes)) < len(crashes) // 2
        half, held_out = crashes.among(chosen), crashes.among(~chosen)
        if eyed := by_eye(half.every_step, target):
            missed_by_eye += crashes.step(eyed.threshold).error > target.max_error
        if threshold := certified_threshold(half, target):
            step = held_out.step(threshold)
            missed += crashes.step(threshold).error > target.max_error
            missed_held_out += step.wrong > target.max_error * step.shown
            coverage += step.shown / len(held_out)
            places += held_out.at_stop("size", threshold)[held_out.shown(threshold)].tolist()
            used.append(held_out.at_stop("answers", threshold).mean())
    shares = (count / splits for count in (missed, missed_held_out, missed_by_eye, coverage))
    return Figures(*shares, *(fmean(values) if values else None for values in (places, used)))


def print_splits(name: str, data: RungData, splits: int) -> None:
    crashes, unstopped = data.labelled, data.labelled.without_stopping()
    for error in ERRORS:
        row, asking_all = (measure(each, Target(error), splits) for each in (crashes, unstopped))
        wanted = f"{least:.0%}" if (least := LEAST_COVERAGE.get((name, error))) else ""
        sizes = ""
        if row.places and row.answers_used:
            sizes = f"{row.places:8.2f}  {row.answers_used:.1f} of {data.rung.stopping.looks[-1]}"
        print(
            f"{name:20}{len(crashes):5}{auroc(crashes.scored):7.3f}{error:8.0%}{row.missed:8.1%}"
            f"{row.missed_held_out:10.1%}{row.missed_by_eye:8.1%}{row.coverage:10.1%}{wanted:>8}"
            f"{asking_all.coverage:12.1%}{sizes}",
            flush=True,
        )


def print_draws(name: str, bugs: Bugs, seeds: int) -> None:
    bounds = []
    for seed in range(seeds):
        draw = new_draw(bugs, 30, 0.3, seed)
        cells = [cell for cell in bugs.cells if cell.cell.crash_key in draw.crash_keys]
        bounds.append(calibrate_draw(DrawnBugs(draw, bugs, cells, Claim.REGION), 0.9)[1])
    # The seed does not change the rule.
    shown = RungData.of(draw.rung.rule, bugs.cells).labelled.step(draw.rung.threshold)
    missed = fmean(bound < shown.error for bound in bounds)
    print(
        f"{name:20}{draw.shown / draw.bugs:7.1%}{shown.error:8.1%}{fmean(bounds):12.1%}"
        f"{min(bounds):8.1%}{max(bounds):9.1%}{missed:8.1%}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=200)
    add_database_option(parser)
    options = parser.parse_args()
    with runs_database(options.db) as database:
        runs = prose_runs(database) | vote_runs(database)
        sets = {name: load_calibration_data(database, stored) for name, stored in runs.items()}
    print(f"Recorded runs, {options.splits} random half splits, 90% confidence")
    print(
        f"{'runs':20}{'bugs':>5}{'AUROC':>7}{'target':>8}{'missed':>8}{'held out':>10}{'by eye':>8}"
        f"{'coverage':>10}{'wanted':>8}{'asking all':>12}{'places':>8}  answers"
    )
    for name, data in sets.items():
        print_splits(name, data.rungs[0], options.splits)
    print(f"\nA draw of 30 labels, {options.seeds} seeds, 90% confidence")
    print(
        f"{'runs':20}{'shown':>7}{'error':>8}{'mean bound':>12}{'lowest':>8}{'highest':>9}"
        f"{'missed':>8}"
    )
    for name in DRAWN:
        print_draws(name, sets[name].bugs, options.seeds)


if __name__ == "__main__":
    main()
