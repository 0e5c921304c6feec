"""How well the default rule tells rival causes from paraphrases, and what that costs.

    python -m benchmarks.stories [--fit]

The cells are model-written and model-labelled. In each, all five answers have one category, place
and quote, so only their stories can keep the diagnosis back. `--fit` prints the reader's weights.
"""

import argparse
import tomllib
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from evaluator import Gate
from evaluator.answers.entailment import infer
from evaluator.answers.stories import closeness, longer_first
from evaluator.gate.decision import Decision

CASES = Path(__file__).with_name("text_cases")
_RIDGE = 0.005

Case = dict[str, Any]


def cases_of(path: Path) -> list[Case]:
    return tomllib.loads(path.read_text("utf-8"))["cell"]


def decide(crash: str, hypotheses: list[str]) -> Decision:
    shared = {
        "category": "input_validation",
        "evidence_from_stack": [max(crash.splitlines(), key=len).strip()],
        "counter_evidence": [],
        "verification_code": "Look at the logs.",
        "confidence": 0.7,
    }
    answers = [{"fault_hypothesis": text, **shared} for text in hypotheses]
    return Gate().decide({"trace": crash}, answers)


def mixes(case: Case) -> Iterator[tuple[str, list[str]]]:
    """The two that dissent from three differ from each other too, or else are one rival twice."""
    same, rivals = case["paraphrases"], case["rivals"]
    yield "paraphrases", same
    yield "4 against 1", [*same[:2], rivals[-1], *same[2:4]]
    yield "3 against 2", [same[0], rivals[-1], same[1], rivals[-1], same[2]]
    yield "3, 1 and 1", [same[0], rivals[-1], same[1], rivals[-2], same[2]]
    yield "rivals", rivals


def shown_shares(cases: list[Case]) -> dict[str, float]:
    shown: dict[str, list[bool]] = {}
    for case in cases:
        for kind, texts in mixes(case):
            shown.setdefault(kind, []).append(decide(case["crash"], texts).verdict == "show")
    return {kind: fmean(marks) for kind, marks in shown.items()}


def logistic_fit(values: NDArray[np.float64], marks: NDArray[np.float64]) -> NDArray[np.float64]:
    """The weights, and last the intercept."""
    rows = np.column_stack([values, np.ones(len(values))])

    def loss(weights: NDArray[np.float64]) -> float:
        odds = rows @ weights
        return float((np.logaddexp(0, odds) - marks * odds).sum() + _RIDGE * weights @ weights)

    return minimize(loss, np.zeros(rows.shape[1])).x


def fit() -> None:
    rows = []
    for case in cases_of(CASES / "stories_tuning.toml"):
        own = [
            (*closeness(*pair, case["crash"]), *infer(*longer_first(*pair)), kind != "rivals")
            for kind in ("paraphrases", "echoes", "rivals")
            for pair in combinations(case.get(kind, ()), 2)
        ]
        pairs = np.array(own, float)
        # These rivals happen to be the shorter, which must not be learnt.
        pairs[:, 3] = pairs[:, 3].mean()
        rows.append(pairs)
    table = np.concatenate(rows)
    for name, columns in (("BY_WORDS", 4), ("BY_BOTH", 6)):
        weights = logistic_fit(table[:, :columns], table[:, -1])
        print(name, "=", tuple(weights.round(2).tolist()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", action="store_true")
    if parser.parse_args().fit:
        fit()
        return
    print("The share of cells that the default rule shows")
    for path in sorted(CASES.glob("stories_*.toml")):
        cases = cases_of(path)
        shares = "".join(f"  {kind}: {share:.0%}" for kind, share in shown_shares(cases).items())
        print(f"{path.stem.removeprefix('stories_')}, {len(cases)} crashes{shares}", flush=True)


if __name__ == "__main__":
    main()
