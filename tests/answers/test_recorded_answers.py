"""The benchmark of real answers: its arithmetic, and its targets for places and overlap."""

import sys

import pandas as pd
import pytest

from benchmarks import recorded_answers
from benchmarks.recorded_answers import SETS, Reference, benchmark, figures


def test_the_figures_leave_out_unknown_scores_and_name_each_miss():
    cells = pd.DataFrame(
        {
            "region_correct": pd.array([True, True, False, None], dtype="boolean"),
            "region_consensus": [1, 0.5, 0.5, 0.2],
            "jaccard": [0.1, None, 0.3, None],
        }
    )
    assert list(figures(cells, Reference(4, 0.8, 0.75, 0.62))) == [
        "right places: 2 of 4, 1 unmarked; plain method 4, -50.0% (target within 4%, A MISS)",
        "mean consensus: 0.550, of 4 cells",
        "AUROC of consensus: 0.875 (target 0.75); plain method 0.8",
        "cells with evidence overlap: 50.0% (target 90%, A MISS)",
        "AUROC of evidence overlap: 0.000 (target 0.62, A MISS)",
    ]


@pytest.mark.parametrize("name", SETS)
def test_real_answers_meet_the_targets(name, shared, tmp_path):
    judged = [line for line in benchmark(name, tmp_path, "none") if "(target" in line]
    assert len(judged) >= 2
    assert [line for line in judged if "A MISS" in line] == []


def test_without_the_data_it_says_why_it_skips(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(recorded_answers, "DATA", tmp_path / "absent")
    monkeypatch.setattr(sys, "argv", ["recorded_answers"])
    recorded_answers.main()
    assert capsys.readouterr().out.startswith("Skipped: the third-party answers are not at")
