"""How well the scores for a place and for a cause tell right from wrong on recorded runs.

    python -m benchmarks.gate_score [--stories] [--db FILE]

A logistic fit on one language is tested on the other. The gate's own signals and weights were
chosen with all three sets in view.
"""

import argparse
import csv
from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.recorded_runs import (
    SHARED,
    add_database_option,
    cause_runs,
    prose_run,
    prose_runs,
    runs_database,
)
from benchmarks.stories import logistic_fit
from evaluator.calibration.certify import Scored, auroc
from evaluator.gate.score import SIGNALS, WEIGHTS, Claim, Score, supported_signals
from evaluator.metrics.summary import CellSummary
from evaluator.results.cache import agreements
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

TARGETS = {"java-gpt-4o": 0.88, "java-gpt-3.5": 0.84, "python-gpt-4o": 0.78}
RATED = "java-gpt-3.5"
NAMES = tuple(WEIGHTS[Claim.REGION])
GATE = Score.for_claim(Claim.REGION, SIGNALS)
_RESAMPLES = 1000

Cells = Mapping[str, CellSummary]


def cells_of(database: Database, stored: StoredSetup) -> Cells:
    return {one.cell.sample_id: one.agreement for one in agreements(database, stored)}


def signals(cells: Sequence[CellSummary]) -> np.ndarray:
    return np.array([[cell[name] or 0 for name in NAMES] for cell in cells])


def fitted_weights(cells: Sequence[CellSummary]) -> np.ndarray:
    right = np.array([bool(cell.region_correct) for cell in cells], float)
    weights = logistic_fit(signals(cells), right)[:-1]
    return weights / weights.sum()


def for_a_right_place(cells: Sequence[CellSummary], scores: Sequence[float]) -> float | None:
    return auroc(map(Scored, scores, (not cell.region_correct for cell in cells)))


def print_places(sets: Mapping[str, Cells]) -> None:
    print(f"AUROC for a right place. Weights are of {', '.join(NAMES)}")
    print(f"{'':16}{'votes':>7}{'fitted':>8}{'gate':>7}{'target':>8}  fitted on the other language")
    for name, held in sets.items():
        language, cells = name.split("-")[0], list(held.values())
        others = (one for key, one in sets.items() if not key.startswith(language))
        weights = fitted_weights([cell for other in others for cell in other.values()])
        votes, fitted, gate = (
            for_a_right_place(cells, scores)
            for scores in (
                [cell.region_consensus or 0 for cell in cells],
                (signals(cells) @ weights).tolist(),
                [GATE.of(cell, Claim.REGION) for cell in cells],
            )
        )
        print(f"{name:16}{votes:7.3f}{fitted:8.3f}{gate:7.3f}{TARGETS[name]:8}  {weights.round(2)}")


def print_explanations(cells: Cells) -> None:
    """Each rated answer takes its cell's value. The interval resamples bugs, not answers."""
    by_bug: dict[str, list[bool]] = {}
    with (SHARED / f"recorded-answers/{RATED}.ratings.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            by_bug.setdefault(row["sample_id"], []).append(row["accurate"] != "true")

    def area(key: str, bugs: Sequence[str]) -> float | None:
        return auroc(Scored(cells[bug][key] or 0, wrong) for bug in bugs for wrong in by_bug[bug])

    bugs = list(by_bug)
    draws = np.random.default_rng(0).choice(bugs, (_RESAMPLES, len(bugs))).tolist()
    print(f"AUROC for an accurate explanation, on {sum(map(len, by_bug.values()))} ratings")
    for key in ("story_agreement", "region_consensus"):
        low, high = np.quantile([area(key, draw) for draw in draws], (0.025, 0.975))
        print(f"{key:18}{area(key, bugs):.2f}  {low:.2f} to {high:.2f}")


def print_causes(database: Database) -> None:
    """On every cell, though `calibrate` would count each of their six bugs once."""
    cells = [cell for run in cause_runs(database) for cell in cells_of(database, run).values()]
    score = Score.for_claim(Claim.HYPOTHESIS, supported_signals(cells))
    columns = {name: [cell[name] or 0 for cell in cells] for name in score.signals}
    columns[score.text] = [score.of(cell, Claim.HYPOTHESIS) for cell in cells]
    wrong = [not cell.cause_correct for cell in cells]
    print(f"AUROC for a right cause, in {wrong.count(False)} of {len(cells)} cells. Wanted: 0.70")
    for name, values in columns.items():
        print(f"{auroc(map(Scored, values, wrong)):.3f}  {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stories", action="store_true", help="also the rated explanations; slow")
    add_database_option(parser)
    options = parser.parse_args()
    with runs_database(options.db) as database:
        print_places({name: cells_of(database, run) for name, run in prose_runs(database).items()})
        print_causes(database)
        if options.stories:
            print_explanations(cells_of(database, prose_run(database, RATED, stories=True)))


if __name__ == "__main__":
    main()
