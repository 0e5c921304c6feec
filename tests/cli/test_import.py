import csv
import json

import pytest
from scipy.stats import mannwhitneyu

from tests.support.records import (
    CALL,
    LOOKUP,
    PRICE,
    answer_rows,
    cart_sample,
    import_rows,
    skeleton,
    write_lines,
)

MIXED = [
    skeleton(),
    skeleton(fault_location="cart.js:totalFor", evidence_from_stack=[LOOKUP]),
    skeleton(category="type_misuse", evidence_from_stack=[PRICE, "an invented line"]),
    skeleton(fault_location="cart.js:9", evidence_from_stack=[CALL], verification_code="Maybe."),
    "I cannot put that in JSON",
]


@pytest.fixture
def take(driftgate, tmp_path):
    return lambda rows, *options, **more: import_rows(driftgate, tmp_path, rows, *options, **more)


def test_a_cell_worked_by_hand(take):
    report = take(answer_rows(MIXED), "--json").json
    [cell] = report["cells"]
    assert report["complete"] is True
    assert (cell["answers"], cell["valid"], cell["invalid"]) == (5, 4, {"unparsable": 1})
    assert cell["categories"] == {"input_validation": 3, "type_misuse": 1}
    assert cell["entropy"] == pytest.approx(0.811278)
    assert cell["cause_certainty"] == 0.6
    assert cell["jaccard"] == pytest.approx((1 / 2 + 1 / 3) / 6)
    assert cell["grounded_share"] == 5 / 6
    assert (cell["falsifiability"], cell["weak_share"]) == (0.75, 0.25)
    assert (cell["region"], cell["region_consensus"]) == ("cart.js:totalFor", 0.6)
    assert cell["pattern"] == "scattered"
    assert (cell["category_correct"], cell["region_correct"], cell["correct"]) == (True,) * 3
    assert (cell["cost"], cell["latency_s"], cell["rubric_score"]) == (None,) * 3
    entropy = report["setups"][0]["entropy"]
    assert (entropy["mean"], entropy["low"], entropy["high"]) == (cell["entropy"], None, None)


def test_locations_alone_leave_the_other_metrics_unknown(take):
    ballots = [["cart.js:2"], ["cart.js:3", "cart.js:9"], []]
    rows = [{"sample_id": "cart", "model": "m", "locations": named} for named in ballots]
    [cell] = take(rows, "--json").json["cells"]
    assert (cell["valid"], cell["region_consensus"], cell["correct"]) == (3, 0.5, True)
    for key in ("entropy", "cause_certainty", "jaccard", "falsifiability", "pattern"):
        assert cell[key] is None
    assert cell["category_correct"] is None
    assert cell["too_small"] is True


def test_a_hypothesis_alone_gets_its_category_from_its_text(take):
    text = "The promise returned by fetchUser is never awaited, so the result is read too early."
    rows = [{"sample_id": "cart", "model": "m", "hypothesis": text}] * 2
    [cell] = take(rows, "--json", "--categoriser", "embedding").json["cells"]
    assert (cell["categories"], cell["meaning_entropy"]) == ({"async_handling": 2}, 0)
    [unread] = take(rows, "--json", "--categoriser", "none").json["cells"]
    assert (unread["categories"], unread["meaning_entropy"]) == ({}, None)


def test_a_truth_from_another_category_list_marks_nothing_wrong(take, tmp_path):
    categories = tmp_path / "categories.toml"
    categories.write_text('data = "bad data"\ncode = "bad code"\n')
    rows = answer_rows([skeleton(category="data")] * 2)
    report = take(rows, "--json", "--categories", categories).json
    [cell] = report["cells"]
    assert (cell["category"], cell["category_correct"]) == ("data", None)
    assert any("'input_validation', is not in this setup's list" in n for n in report["notes"])


def test_a_truth_is_read_whatever_its_case_and_spaces(take):
    samples = [cart_sample(truth={"category": "Input Validation"})]
    [cell] = take(answer_rows([skeleton()]), "--json", samples=samples).json["cells"]
    assert cell["category_correct"] is True


def test_a_judge_that_gave_nothing_usable_is_counted(take):
    judged = {"arm": "free-text", "driftgate": {"followups": {"judge_extraction": "Sorry?"}}}
    rows = answer_rows(["No such sku."], **judged) + answer_rows(["No sku."], arm="free-text")
    assert "The judge gave nothing usable for 1 answer" in take(rows, "--json").out


def test_no_valid_answer_is_wrong_not_unknown(take):
    [cell] = take(answer_rows(["", "no"]), "--json").json["cells"]
    assert (cell["answers"], cell["cause_certainty"], cell["correct"]) == (2, 0, False)
    assert cell["pattern"] == "insufficient"


@pytest.mark.parametrize("numbered", [True, False])
def test_importing_twice_doubles_nothing_and_a_grown_file_adds_the_rest(take, numbered):
    rows = answer_rows([skeleton()] * 4)
    rows = [row | {"repeat": i} for i, row in enumerate(rows)] if numbered else rows
    take(rows[:3])
    assert take(rows[:3], "--json").json["cells"][0]["answers"] == 3
    grown = take(rows, "--json")
    assert grown.json["cells"][0]["answers"] == 4
    assert "New answers: 1. Already held: 3." in grown.err


def test_a_copy_of_a_file_counts_once_and_another_file_adds(driftgate, tmp_path):
    files = [
        write_lines(tmp_path / name, answer_rows([response]))
        for name, response in (("a.jsonl", "one"), ("copy.jsonl", "one"), ("b.jsonl", "two"))
    ]
    samples = write_lines(tmp_path / "samples.jsonl", [cart_sample()])
    result = driftgate("import", *files, "--samples", samples, "--name", "s", "--json")
    assert result.json["cells"][0]["answers"] == 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"sample_id": "nope", "model": "m", "response": "x"}, "no sample 'nope'"),
        ({"sample_id": "cart", "response": "x"}, "model"),
        ({"sample_id": "cart", "model": "m"}, "no answer"),
        ({"sample_id": "cart", "model": "m", "response": "x", "repeat": -1}, "repeat"),
        ({"sample_id": "cart", "model": "m", "response": "x", "repeat": 1}, "different answer 1"),
        ({"sample_id": "cart", "model": "m", "response": "x", "arm": "odd"}, "unknown arm"),
        ({"sample_id": "cart", "model": "m", "locations": [3]}, "list of texts"),
        ({"sample_id": "cart", "model": "m", "response": "x", "driftgate": {"format": 9}}, "newer"),
    ],
)
def test_one_bad_row_imports_nothing(take, driftgate, bad, message):
    result = take([*answer_rows([skeleton()]), bad])
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "answers.jsonl line 2" in result.err
    assert message in result.err
    assert driftgate("list", "--json").json == {"sweeps": []}


def test_a_changed_sample_is_refused_by_what_changed(take):
    take(answer_rows([skeleton()]))
    result = take(answer_rows([skeleton()]), samples=[cart_sample(trace="Error: other")])
    assert result.status == 2
    assert "cart has changed (trace)" in result.err


def test_a_changed_truth_is_a_new_label_in_every_sweep(take, driftgate):
    take(answer_rows([skeleton()]), name="old")
    take(answer_rows([skeleton()]), samples=[cart_sample(truth={"category": "other"})], name="new")
    assert driftgate("report", "old", "--json").json["cells"][0]["correct"] is False


def test_two_temperatures_of_one_model_are_two_setups(take):
    rows = [*answer_rows(["a"], temperature=0), *answer_rows(["b"], temperature=1)]
    take(rows)
    assert [one["temperature"] for one in take(rows, "--json").json["setups"]] == [0, 1]


def test_a_changed_answer_map_reads_the_stored_replies_again(take, tmp_path):
    rows = answer_rows([{"result": {"why": "No such sku.", "lines": [LOOKUP]}}] * 2, model="ours")
    assert take(rows, "--json").json["cells"][0]["valid"] == 0
    config = tmp_path / "ours.toml"
    config.write_text(
        '[[setup]]\nname = "ours"\nmodel = "ours"\n[setup.answer_map]\n'
        'fault_hypothesis = "result.why"\nevidence_from_stack = "result.lines"\n'
    )
    [cell] = take(rows, "--json", "--config", config).json["cells"]
    assert (cell["answers"], cell["valid"], cell["jaccard"]) == (2, 2, 1)
    assert cell["falsifiability"] is None
    assert take(rows, "--json").json["cells"][0]["valid"] == 2


def test_a_spreadsheet_gives_what_json_lines_give(take, driftgate, tmp_path):
    expected = take(answer_rows(MIXED), "--json").json["cells"]
    sheet = tmp_path / "answers.csv"
    with sheet.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Our answers"], [], ["Sample ID", "Model", "Response"]])
        writer.writerows(["cart", "m", r if isinstance(r, str) else json.dumps(r)] for r in MIXED)
    options = ("--samples", tmp_path / "samples.jsonl", "--categoriser", "none", "--json")
    assert driftgate("import", sheet, "--name", "sheet", *options).json["cells"] == expected


def test_with_a_checkout_citations_are_grounded_in_it(take, tmp_path):
    repo = tmp_path / "repo"
    repo.mkdir()
    (repo / "stock.js").write_text("function restock(shelf) {\n  shelf.count = 0;\n}\n")
    (repo / "notes.md").write_text("Write to shop@example.com\n")
    rows = answer_rows([skeleton(evidence_from_stack=["stock.js:2"])])
    assert take(rows, "--json").json["cells"][0]["grounded_share"] == 0
    assert take(rows, "--json", "--repo", repo, name="r").json["cells"][0]["grounded_share"] == 1

    rows = answer_rows([skeleton(evidence_from_stack=["Write to shop@example.com"])])
    options = ("--json", "--repo", repo, "--include", "*.md")
    assert take(rows, *options, name="masked").json["cells"][0]["grounded_share"] == 0
    assert take(rows, *options, "--no-redact", name="raw").json["cells"][0]["grounded_share"] == 1


RECORDED = {
    "gpt-4o": (213, 10, 164, 0.6355, 0.844),
    "gpt-4-0613": (345, 2, 186, 0.5320, 0.805),
    "gpt-3.5-turbo-0613": (345, 5, 146, 0.3744, 0.835),
    "qwen2.5-coder": (345, 5, 110, 0.3581, 0.799),
    "llama3.1": (345, 5, 104, 0.2840, 0.792),
}


def test_recorded_votes_give_the_published_table(driftgate, shared):
    votes = shared / "recorded-votes"
    samples = ("--samples", votes / "samples.jsonl")
    report = driftgate("import", votes / "answers.jsonl", *samples, "--name", "v", "--json").json
    measured = {}
    for setup in report["setups"]:
        cells = [cell for cell in report["cells"] if cell["setup"] == setup["setup"]]
        right = [cell["region_consensus"] for cell in cells if cell["region_correct"]]
        wrong = [cell["region_consensus"] for cell in cells if cell["region_correct"] is False]
        auroc = mannwhitneyu(right, wrong).statistic / len(right) / len(wrong)
        consensus = round(setup["region_consensus"]["mean"], 4)
        row = (len(cells), *setup["cell_sizes"], len(right), consensus, round(auroc, 3))
        measured[setup["model"]] = row
    assert measured == RECORDED
