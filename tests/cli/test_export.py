import csv
import json
from itertools import count

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.records import (
    LOOKUP,
    PRICE,
    answer_rows,
    cart_sample,
    import_rows,
    read_lines,
    skeleton,
    write_lines,
)

_names = count()


def test_a_row_holds_the_reply_and_what_was_read_from_it(driftgate, tmp_path):
    fenced = f"```json\n{json.dumps(skeleton(evidence_from_stack=['cart.js:2', 'invented']))}\n```"
    rows = answer_rows([fenced]) + answer_rows(["{"], finish_reason="length")
    import_rows(driftgate, tmp_path, rows)
    out = tmp_path / "new" / "out.jsonl"
    assert "Wrote 2 answers" in driftgate("export", "s", "--out", out).out
    good, cut = read_lines(out)
    assert (good["sample_id"], good["model"], good["repeat"]) == ("cart", "m", 1)
    assert (good["response"], good["valid"], good["invalid_reason"]) == (fenced, True, None)
    assert (good["category"], good["falsifiability"]) == ("input_validation", 1)
    assert good["repairs"]
    assert good["evidence"] == [
        {"quote": "cart.js:2", "span": LOOKUP},
        {"quote": "invented", "span": None},
    ]
    assert (cut["valid"], cut["invalid_reason"], cut["category"]) == (False, "truncated", None)


skeletons = st.builds(
    skeleton,
    category=st.sampled_from(["other", "Type Misuse", "invented"]),
    fault_hypothesis=st.text(max_size=12),
    evidence_from_stack=st.lists(st.sampled_from([LOOKUP, PRICE, "=1+1"]), max_size=2),
)
answers = st.one_of(
    st.fixed_dictionaries({"response": skeletons | st.text(max_size=8)}),
    st.fixed_dictionaries(
        {"locations": st.lists(st.sampled_from(["cart.js:2", "a.B.f(int, long)"]), max_size=2)},
        optional={"hypothesis": st.sampled_from(["No such sku.", "-1 is used", "two\nlines"])},
    ),
)
rows = st.lists(
    st.builds(
        lambda model, usage, answer: {"sample_id": "cart", "model": model} | usage | answer,
        st.sampled_from(["m", "n"]),
        st.fixed_dictionaries({}, optional={"cost": st.floats(0, 1), "input_tokens": st.just(7)}),
        answers,
    ),
    min_size=1,
    max_size=6,
)


@pytest.mark.parametrize("ending", ["jsonl", "jsonl.gz", "csv", "parquet"])
@settings(max_examples=15)
@given(rows=rows)
def test_importing_an_export_gives_the_same_report(driftgate, tmp_path, ending, rows):
    name = f"s{next(_names)}"
    before = import_rows(driftgate, tmp_path, rows, "--json", name=name).json
    out = tmp_path / f"out.{ending}"
    assert driftgate("export", name, "--out", out, "--json").json["answers"] == len(rows)
    samples = ("--samples", tmp_path / "samples.jsonl")
    after = driftgate("import", out, *samples, "--name", f"{name}-again", "--json").json
    assert after | {"sweep": name} == before


def test_an_export_of_an_import_of_an_export_is_the_same_file(driftgate, tmp_path):
    import_rows(driftgate, tmp_path, answer_rows([skeleton(), "no"]))
    first, second = tmp_path / "first.jsonl", tmp_path / "second.jsonl"
    driftgate("export", "s", "--out", first)
    driftgate("import", first, "--samples", tmp_path / "samples.jsonl", "--name", "again")
    driftgate("export", "again", "--out", second)
    assert second.read_bytes() == first.read_bytes()


def test_half_a_surrogate_pair_stops_no_format(driftgate, tmp_path):
    rows = answer_rows([json.dumps(skeleton(fault_hypothesis="cut \ud83d")), "bare \ud83d"])
    assert import_rows(driftgate, tmp_path, rows).status == 0
    for ending in ("jsonl", "csv", "parquet"):
        assert driftgate("export", "s", "--out", tmp_path / f"out.{ending}").status == 0
    assert "cut \\ud83d" in read_lines(tmp_path / "out.jsonl")[0]["response"]


def test_parquet_keeps_numbers_and_unknowns(driftgate, tmp_path):
    import_rows(driftgate, tmp_path, answer_rows([skeleton(), "no"]))
    driftgate("export", "s", "--out", tmp_path / "out.parquet")
    frame = pd.read_parquet(tmp_path / "out.parquet")
    assert frame["valid"].tolist() == [True, False]
    assert frame["falsifiability"].isna().tolist() == [False, True]


def test_no_csv_cell_runs_as_a_formula(driftgate, tmp_path):
    rows = answer_rows(["=cmd()", skeleton(fault_hypothesis="@SUM(A1)", verification_code="+1")])
    import_rows(driftgate, tmp_path, rows)
    driftgate("export", "s", "--out", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any("cmd()" in cell for cell in cells)
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_an_export_read_against_changed_samples_warns(driftgate, tmp_path):
    import_rows(driftgate, tmp_path, answer_rows([skeleton()]))
    driftgate("export", "s", "--out", tmp_path / "out.jsonl")
    samples = write_lines(tmp_path / "bare.jsonl", [cart_sample(sources={})])
    result = driftgate("import", tmp_path / "out.jsonl", "--samples", samples, "--name", "bare")
    assert "differ from those that the answers were given for" in result.err


def test_an_unknown_ending_is_refused_and_writes_nothing(driftgate, tmp_path):
    import_rows(driftgate, tmp_path, answer_rows([skeleton()]))
    result = driftgate("export", "s", "--out", tmp_path / "out.xlsx")
    assert (result.status, ".parquet" in result.err) == (2, True)
    assert not (tmp_path / "out.xlsx").exists()
