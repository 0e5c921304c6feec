"""How often real stack traces are read rightly: language, error type and frame count."""

import json
from collections import Counter
from pathlib import Path

from evaluator.crashes.parse import parse_trace
from evaluator.loading.samples import read_crashes

DATA = Path(__file__).parents[2] / "shared" / "real-crashes" / "crashes.jsonl"


def measure(path: Path) -> tuple[Counter, list[tuple]]:
    """How many rows state each fact, and every misreading as (id, fact, stated, read)."""
    stated, misses = Counter(), []
    for line in path.read_text(encoding="utf-8").split("\n")[:-1]:
        row = json.loads(line)
        parsed = parse_trace(read_crashes(row["trace"].encode())[-1].trace)
        read = {
            "language": parsed.language,
            "error_type": parsed.error_type,
            "frames_expected": len(parsed.frames),
        }
        for fact in read.keys() & row.keys():
            stated[fact] += 1
            if read[fact] != row[fact]:
                misses.append((row["id"], fact, row[fact], read[fact]))
    return stated, misses


def main() -> None:
    if not DATA.is_file():
        print("Skipped: the third-party traces are not at ../shared/real-crashes")
        return
    stated, misses = measure(DATA)
    for fact, total in sorted(stated.items()):
        right = total - sum(miss[1] == fact for miss in misses)
        print(f"{fact}: {right} of {total} ({right / total:.1%})")
    for sample_id, fact, expected, read in misses:
        print(f"  {sample_id}: {fact} is {expected}, read as {read}")


if __name__ == "__main__":
    main()
