"""Compares the manual's deterministic figures with what the commands give today.

A table or a text block is checked when `<!-- from: COMMAND -->` stands before it. A `driftgate`
command is run on a database that holds the recorded experiment.
"""

import os
import re
import shlex
import subprocess
import sys
from functools import cache

import pytest

from tests.support.manual import CHECKOUT, PAGES

_FIGURE = re.compile(r"<!-- from: (.+?) -->\n+(```text\n.*?```|(?:\|[^\n]*\n)+)", re.DOTALL)
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?%?")
_SLOW = ("_simulation", "gate_guarantee", "gate_score")
# Quantised models round differently on other processors, so only `make figures` checks these.
_OF_STORIES = ("benchmarks.stories", "benchmarks.experiment", "recorded_verdict", "compare ")
_THIRD_PARTY = ("gate_guarantee", "gate_score", "real_crashes")


def _figures():
    for page in PAGES:
        for command, block in _FIGURE.findall(page.read_text()):
            marks = [pytest.mark.slow] * any(name in command for name in _SLOW + _OF_STORIES)
            yield pytest.param(command, block, marks=marks, id=f"{page.name}: {command}")


def _in_order(wanted, given):
    remaining = iter(given)
    return all(item in remaining for item in wanted)


def unsupported(block, output):
    """A text block's lines must be the output's. A row's numbers must stand in one line of it."""
    lines = output.splitlines()
    if block.startswith("```"):
        printed = {" ".join(line.split()) for line in lines} | {"", "..."}
        return [line for line in block.splitlines()[1:-1] if " ".join(line.split()) not in printed]
    printed = [_NUMBER.findall(line) for line in lines]
    return [
        row
        for row in block.splitlines()[2:]
        if not any(_in_order(_NUMBER.findall(row.split("|", 2)[2]), line) for line in printed)
    ]


@pytest.fixture(scope="module")
def output_of(tmp_path_factory):
    environment = os.environ | {"DRIFTGATE_DB": str(tmp_path_factory.mktemp("figures") / "f.db")}

    @cache
    def run(command):
        program, *arguments = shlex.split(command)
        if program == "driftgate":
            arguments = ["-c", "from evaluator.cli.main import main; main()", *arguments]
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=CHECKOUT, env=environment, text=True
        )

    run("driftgate import results/experiment.jsonl.gz --name recorded")
    return run


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("command", "block"), list(_figures()))
def test_a_figure_is_what_its_command_gives(command, block, output_of, request):
    if any(name in command for name in _THIRD_PARTY):
        request.getfixturevalue("shared")
    assert unsupported(block, output_of(command)) == []


def test_every_mark_has_a_figure():
    for page in PAGES:
        text = page.read_text()
        assert text.count("<!-- from:") == len(_FIGURE.findall(text)), page


def test_a_wrong_figure_is_caught(output_of):
    command, block = _FIGURE.search((CHECKOUT / "docs/chat-model.md").read_text()).groups()
    wrong = re.sub(r"\d\.\d\d", "9.87", block, count=1)
    [caught] = unsupported(wrong, output_of(command))
    assert "9.87" in caught


def test_a_wrong_or_misplaced_number_in_a_table_is_caught():
    table = "| Model | Missed | Coverage |\n|---|---|---|\n| gpt-4o | {} | {} |\n"
    output = "gpt-4o  1.1%  45.8%  58.2%\nother  2.5%  9.1%"
    assert not unsupported(table.format("1.1%", "58.2%"), output)
    for cells in (("1.2%", "58.2%"), ("58.2%", "1.1%"), ("1.1%", "9.1%")):
        assert unsupported(table.format(*cells), output)
