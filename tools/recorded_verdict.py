"""Prints what `driftgate diagnose` says when it is given one cell of the recorded experiment.

python -m tools.recorded_verdict SAMPLE SETUP [--db FILE]
"""

import argparse
from pathlib import Path

from evaluator import Gate, load_answers
from evaluator.common.folders import bundled_folder
from evaluator.exchange.recorded import recorded_database
from evaluator.loading.samples import load_samples
from evaluator.reporting.decision_text import decision_text
from evaluator.setups.setup import Setup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample")
    parser.add_argument("setup")
    parser.add_argument("--db", type=Path, help="Read its latest sweep in place of the recording.")
    options = parser.parse_args()
    answers = load_answers(db=options.db or recorded_database())
    cell = answers[(answers.sample_id == options.sample) & (answers.setup == options.setup)]
    if cell.empty:
        parser.error(f"{options.setup} has no answer to {options.sample}")
    [crash] = load_samples([bundled_folder("samples") / options.sample])
    first = cell.iloc[0]
    gate = Gate(setup=Setup(name=options.setup, model=first.model, arm=first.arm, imported=True))
    print(decision_text(gate.decide(crash, cell.sort_values("repeat").response)))


if __name__ == "__main__":
    main()
