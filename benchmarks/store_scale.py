"""How import, analysis and the report grow with a sweep's size, on synthetic answers.

The reference for `report` is pandas reading the same sweep's JSON Lines export.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.sweep_rig import DRIFTGATE, Usage, measure
from evaluator.setups.categories import DEFAULT_CATEGORIES

MODELS = 5
REPEATS = 10
# In one piece pandas needs many gigabytes.
_CHUNKED = "lines=True, chunksize=50_000"


def _sample(number: int) -> dict:
    source = (
        f"def total_{number}(order):\n    items = order['items_{number}']\n"
        "    return sum(item.price for item in items)\n\n\n"
        f"def checkout(order):\n    return total_{number}(order)\n"
    )
    trace = (
        'Traceback (most recent call last):\n  File "/srv/app/cart.py", line 7, in checkout\n'
        f'    return total_{number}(order)\n  File "/srv/app/cart.py", line 2, in total_{number}\n'
        f"    items = order['items_{number}']\nKeyError: 'items_{number}'"
    )
    truth = {"category": "input_validation", "locations": ["cart.py:2"]}
    return {"id": f"crash-{number}", "trace": trace, "sources": {"cart.py": source}, "truth": truth}


def _response(sample: dict, chance: random.Random) -> str:
    """No two hypotheses or steps are the same, so that no cache flatters the result."""
    mark = chance.randrange(10**9)
    return json.dumps(
        {
            "fault_hypothesis": f"The order {mark} has no items key, and nothing checks for it.",
            "category": chance.choices(list(DEFAULT_CATEGORIES), [9, 1, 1, 2, 1, 1])[0],
            "fault_location": f"cart.py:{chance.choice([2, 2, 3, 7])}",
            "evidence_from_stack": chance.sample(sample["trace"].splitlines()[1:], 2),
            "counter_evidence": [],
            "verification_code": f"assert 'items' in order, {mark}",
            "confidence": round(chance.random(), 2),
        }
    )


def _write_sweep(folder: Path, answers: int) -> list[object]:
    """Write the files, and return the arguments that import them."""
    chance = random.Random(0)
    samples_file, answers_file = folder / f"samples-{answers}.jsonl", folder / f"{answers}.jsonl"
    with samples_file.open("w") as samples, answers_file.open("w") as rows:
        for sample in map(_sample, range(answers // MODELS // REPEATS)):
            print(json.dumps(sample), file=samples)
            for model in range(MODELS):
                row = {"sample_id": sample["id"], "model": f"synthetic-{model}"}
                for _ in range(REPEATS):
                    print(json.dumps(row | {"response": _response(sample, chance)}), file=rows)
    database = folder / f"{answers}.db"
    return ["import", answers_file, "--samples", samples_file, "--name", "s", "--db", database]


def _import(folder: Path, answers: int, categoriser: str) -> Usage:
    usage = measure(
        *DRIFTGATE, *_write_sweep(folder, answers), "--categoriser", categoriser, folder=folder
    )
    print(
        f"import and analysis of {answers:,} answers, --categoriser {categoriser}: "
        f"{usage.wall_s:.1f} s, {usage.cpu_s:.1f} s of CPU "
        f"({usage.cpu_s / answers * 1000:.2f} ms an answer), {usage.peak_mb:.0f} MB",
        flush=True,
    )
    return usage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=1_000_000, help="the larger size")
    size = parser.parse_args().answers
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _import(folder, size // 100, "embedding")
        small, large = _import(folder, size // 10, "none"), _import(folder, size, "none")
        print(
            f"ten times the answers: {large.wall_s / small.wall_s:.1f}x as long, "
            f"{large.cpu_s / small.cpu_s:.1f}x the CPU (target 12x)",
            flush=True,
        )
        database, export = ("--db", folder / f"{size}.db"), folder / "export.jsonl"
        measure(*DRIFTGATE, "export", "s", "--out", export, *database, folder=folder)
        read = f"import pandas; [0 for _ in pandas.read_json({str(export)!r}, {_CHUNKED})]"
        pandas = measure(sys.executable, "-c", read, folder=folder).wall_s
        print(f"pandas reads the export: {pandas:.1f} s")
        for options in ([], ["--json"]):
            report = measure(*DRIFTGATE, "report", *options, *database, folder=folder)
            print(
                f"{' '.join(['report', *options])}: {report.wall_s:.2f} s, "
                f"{report.wall_s / pandas:.3f}x pandas (target under 1), {report.peak_mb:.0f} MB"
            )


if __name__ == "__main__":
    main()
