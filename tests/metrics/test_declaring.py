"""Adds a metric to a copy of the package, as docs/architecture.md says to."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import evaluator
from tests.support.records import answer_rows, import_rows, skeleton

TRIAL = """
    @metric("Hypothesis length", "Words in a hypothesis.", "lower", ceiling=None)
    def hypothesis_words(self) -> float | None:
        return mean(len(one.hypothesis.split()) for one in self.usable if one.hypothesis)

"""
PROGRAM = """
import evaluator
from evaluator.cli.main import run

assert run(["report", "--require", "hypothesis_words<=3"]) == 0
assert run(["report", "--require", "hypothesis_words<3"]) == 1
assert run(["report", "--html", "report.html", "--details"]) == 0
assert run(["compare", "s", "s"]) == 0
print(evaluator.load_cells()["hypothesis_words"].tolist())
"""


def test_a_metric_added_to_one_file_shows_on_an_existing_database(driftgate, tmp_path):
    import_rows(driftgate, tmp_path, answer_rows([skeleton(fault_hypothesis="No such sku.")] * 3))
    copy = shutil.copytree(Path(evaluator.__file__).parent, tmp_path / "evaluator")
    file, place = copy / "metrics" / "summary.py", "    # The metrics.\n"
    file.write_text(file.read_text("utf-8").replace(place, place + TRIAL), "utf-8")

    run = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr
    *lines, cells = run.stdout.splitlines()
    words = [line.split()[:4] for line in lines]
    assert ["hypothesis", "length", "3.00", "1"] in words
    assert ["hypothesis", "length", "3.00", "3.00"] in words
    assert json.loads(cells) == [3]
    assert "Hypothesis length" in (tmp_path / "report.html").read_text("utf-8")
    assert "hypothesis_words" not in driftgate("report", "--json").json["cells"][0]
