"""The CPU of one `Gate.diagnose` as repeats grow, when its verdict stays open to the last answer.

The answers are scripted, and no text model reads them.
"""

import tempfile
import time
from pathlib import Path

from evaluator import Gate
from tests.support.gate import SCRIPTED, TRACE, Script, policy_for, reply, rival

SIZES = (10, 100, 300)


def seconds(repeats: int, folder: Path) -> float:
    weights = {"cause_certainty": 3, "jaccard": 1, "region_consensus": 1}
    policy = policy_for(repeats=repeats, threshold=0.5, weights=weights)
    (path := folder / "policy.json").write_text(policy.to_json())
    gate = Gate(setup=SCRIPTED, policy=path)
    Script.play(*[reply(), rival()] * (repeats // 2))
    started = time.process_time()
    decision = gate.diagnose(TRACE)
    taken = time.process_time() - started
    if decision.answers_used < 0.9 * repeats:
        raise SystemExit(f"it stopped at {decision.answers_used} of {repeats} answers")
    return taken


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        taken = {size: min(seconds(size, Path(name)) for _ in range(3)) for size in SIZES}
    for size, cpu in taken.items():
        print(f"{size:4} repeats: {cpu:.3f} s")
    print(f"From 100 to 300: {taken[300] / taken[100]:.1f} times, for 9.1 times the pairs")


if __name__ == "__main__":
    main()
