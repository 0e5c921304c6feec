"""Mutation testing of the code that the numbers rest on. It fails under 90% in any group.

Each group runs in build/mutants/GROUP, where `mutmut results` then lists the survivors.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
TARGET = 0.9

# The sources to mutate, under evaluator/, and the tests that should notice.
GROUPS = {
    "validator": (
        ["answers/answer.py", "answers/validation.py", "answers/repair.py", "answers/reasoning.py"],
        [f"tests/answers/test_{name}.py" for name in ("validation", "repair", "reasoning")],
    ),
    "grounding": (
        ["answers/grounding.py", "code/document.py"],
        ["tests/answers/test_grounding.py"],
    ),
    "metrics": (["metrics/*"], ["tests/metrics"]),
    # The simulation and the subprocess are too slow to run for each mutant.
    "gate": (
        ["gate/*", "calibration/*"],
        ["tests/gate", "tests/calibration", "-k", "not test_guarantee and not needs_no_database"],
    ),
}


def _prepare(folder: Path, modules: list[str], tests: list[str]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("evaluator", "tests", "benchmarks"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("*.pyc"))
    settings = {
        "source_paths": ["evaluator"],
        "also_copy": ["benchmarks"],
        "only_mutate": [f"evaluator/{module}" for module in modules],
        "pytest_add_cli_args_test_selection": tests,
        "pytest_add_cli_args": ["-p", "no:xdist"],
        "preload_modules": ["scipy.stats"],
        "timeout_multiplier": 4.0,
        "timeout_constant": 3.0,
    }
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    project = (CHECKOUT / "pyproject.toml").read_text()
    (folder / "pyproject.toml").write_text(f"{project}\n[tool.mutmut]\n{table}")


def _share_dead(group: str, workers: int) -> float:
    folder = CHECKOUT / "build" / "mutants" / group
    _prepare(folder, *GROUPS[group])
    mutmut = Path(sys.executable).with_name("mutmut")
    with (folder / "run.log").open("w") as log:
        for step in (["run", "--max-children", str(workers)], ["export-cicd-stats"]):
            subprocess.run([mutmut, *step], cwd=folder, stdout=log, stderr=log, check=True)
    counts = json.loads((folder / "mutants" / "mutmut-cicd-stats.json").read_text())
    dead, total = counts["killed"] + counts["timeout"], counts["total"]
    print(
        f"{group}: {dead} of {total} mutants died ({dead / total:.1%}), {counts['timeout']} "
        f"of them by time-out; {counts['no_tests']} were reached by no test",
        flush=True,
    )
    return dead / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--group", action="append", choices=GROUPS, help="default: all")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    shares = [_share_dead(group, options.workers) for group in options.group or GROUPS]
    sys.exit(min(shares) < TARGET)


if __name__ == "__main__":
    main()
