"""How well each metric predicts a right diagnosis in the recorded experiment.

    python -m benchmarks.experiment [--db FILE]

Each figure is an AUROC over one setup's cells, with a 95% bootstrap interval over crashes. A metric
for which lower is better is turned round, so that over 0.5 always means that it helps.
Then it says whether `calibrate` would let rival stories veto a cause on these labels.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from evaluator import load_cells
from evaluator.calibration.certify import Scored, auroc
from evaluator.calibration.labelled import load_calibration_data
from evaluator.exchange.recorded import recorded_database
from evaluator.metrics.summary import METRICS
from evaluator.store.database import open_database
from evaluator.store.sweeps import find_sweep, sweep_setups

PREDICTORS = (
    *("entropy", "cause_certainty", "story_agreement", "jaccard", "grounded_share"),
    *("falsifiability", "region_consensus", "confidence"),
)
OUTCOMES = ("correct", "category_correct", "region_correct")
_RESAMPLES = 1000


def estimate(cells: pd.DataFrame, predictor: str, outcome: str) -> str:
    known = cells[[predictor, outcome]].dropna().to_numpy(float)
    sign = -1 if METRICS[predictor].better == "lower" else 1
    crashes = [Scored(sign * value, not right) for value, right in known]
    if (area := auroc(crashes)) is None:
        return "n/a"
    draws = np.random.default_rng(0).choice(len(crashes), (_RESAMPLES, len(crashes)))
    areas = (auroc(crashes[place] for place in draw) for draw in draws)
    low, high = np.quantile([one for one in areas if one is not None], (0.025, 0.975))
    return f"{area:.2f} ({low:.2f} to {high:.2f})"


def print_vetoes(path: Path) -> None:
    with open_database(path) as database:
        for stored in sweep_setups(database, find_sweep(database, None)):
            data = load_calibration_data(database, stored).rungs[0]
            labelled = [cell.agreement for cell in data.labelled_cells]
            rivals, others = (
                [not data.claim.is_right(cell) for cell in labelled if cell.rival_stories is rival]
                for rival in (True, False)
            )
            print(
                f"{stored.name}, {data.claim}: wrong in {sum(rivals)} of {len(rivals)} cells with "
                f"rival stories, and {sum(others)} of {len(others)} without. "
                f"They veto: {'yes' if data.rung.stories.floor else 'no'}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path, help="read its latest sweep in place of the recording")
    path = parser.parse_args().db or recorded_database()
    cells = load_cells(db=path)
    for setup, own in cells.groupby("setup"):
        counts = (f"{key} {own[key].sum():.0f} of {own[key].count()}" for key in OUTCOMES)
        print(f"{setup}: {', '.join(counts)}")
        for predictor in PREDICTORS:
            row = "".join(f"{estimate(own, predictor, outcome):>22}" for outcome in OUTCOMES)
            print(f"  {METRICS[predictor].title:18}{row}", flush=True)
    print_vetoes(path)


if __name__ == "__main__":
    main()
