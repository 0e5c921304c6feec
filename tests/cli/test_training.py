import json

from tests.support.records import (
    CART_TRACE,
    answer_rows,
    cart_sample,
    import_rows,
    read_lines,
    skeleton,
    write_lines,
)

RIGHT = skeleton()
ASSISTANT = "python:tests.support.records:answer_the_same"


def test_only_clean_right_answers_are_taught(driftgate, tmp_path):
    replies = [
        f"```json\n{json.dumps(RIGHT)}\n```",
        json.dumps(RIGHT),
        skeleton(category="type_misuse"),
        skeleton(fault_location="cart.js:8"),
        skeleton(evidence_from_stack=["const invented = true;"]),
        "{",
    ]
    rows = answer_rows(replies) + answer_rows([RIGHT], "other")
    import_rows(
        driftgate, tmp_path, rows, samples=[cart_sample(), cart_sample("other", truth=None)]
    )
    told = driftgate("export", "s", "--training", tmp_path / "t.jsonl", "--json").json
    [line] = read_lines(tmp_path / "t.jsonl")
    assert [message["role"] for message in line["messages"]] == ["system", "user", "assistant"]
    assert CART_TRACE in line["messages"][1]["content"]
    assert json.loads(line["messages"][2]["content"]) == RIGHT
    assert told["left_out"] == {
        "wrong": 2,
        "repeated word for word": 1,
        "with invented evidence": 1,
        "invalid": 1,
        "without a label": 1,
    }


def test_a_right_place_with_a_failing_fix_is_taught_only_if_its_cause_is_confirmed(
    driftgate, tmp_path
):
    rows = answer_rows([skeleton(fault_hypothesis="No such sku.")], fix_passed=False, verdict=True)
    import_rows(driftgate, tmp_path, rows + answer_rows([RIGHT], model="b", fix_passed=False))
    told = driftgate("export", "s", "--training", tmp_path / "t.jsonl", "--json").json
    assert (told["examples"], told["left_out"]) == (1, {"with a fix that fails": 1})


def test_the_crashes_of_one_group_are_set_aside_together(driftgate, tmp_path):
    samples = [
        cart_sample(f"{group}{error}", trace=CART_TRACE.replace("Type", group + error), group=group)
        for group in "AB"
        for error in ("Range", "Syntax", "Eval")
    ]
    rows = [row for sample in samples for row in answer_rows([RIGHT], sample["id"])]
    import_rows(driftgate, tmp_path, rows, samples=samples)
    told = driftgate("export", "s", "--training", tmp_path / "t.jsonl", "--json").json
    assert [name[0] for name in told["held_out"]] in (["A"] * 3, ["B"] * 3)


def test_crashes_set_aside_are_unseen_and_can_be_swept_and_compared(driftgate, tmp_path):
    errors = [f"{name}Error" for name in ("Type", "Range", "Syntax", "Eval", "Reference")]
    samples = [
        cart_sample(f"{error}-{copy}", trace=CART_TRACE.replace("TypeError", error), question=copy)
        for error in errors
        for copy in "ab"
    ]
    options = ("--model", ASSISTANT, "--categoriser", "none", "-n", 2)
    driftgate("sweep", write_lines(tmp_path / "s.jsonl", samples), *options, "--name", "base")
    out = tmp_path / "t.jsonl"
    told = driftgate("export", "base", "--training", out, "--hold-out", 0.4, "--json").json
    aside = {name.partition("-")[0] for name in told["held_out"]}
    assert (len(aside), len(told["held_out"]), told["examples"]) == (2, 4, 6)
    assert not any(error in out.read_text() for error in aside)
    fresh = ("--db", tmp_path / "fresh.db", "--json")
    swept = driftgate("sweep", told["held_out_samples"], *options, *fresh).json
    assert [cell["correct"] for cell in swept["cells"]] == [True] * 4
    driftgate("sweep", told["held_out_samples"], *options, "--name", "tuned")
    assert "4 samples" in driftgate("compare", "base", "tuned").out


def test_an_explanation_without_a_reply_is_taught_as_prose(driftgate, tmp_path):
    row = {"sample_id": "cart", "model": "m", "locations": ["cart.js:2"]}
    samples = [cart_sample(truth={"locations": ["cart.js:2"]})]
    import_rows(driftgate, tmp_path, [row, row | {"hypothesis": "No such sku."}], samples=samples)
    assert (
        "1 with no explanation" in driftgate("export", "s", "--training", tmp_path / "t.jsonl").out
    )
    [line] = read_lines(tmp_path / "t.jsonl")
    assert "short paragraph" in line["messages"][0]["content"]
    assert line["messages"][-1]["content"] == "No such sku.\nThe fault is in cart.js:2."


def test_with_no_label_nothing_is_written(driftgate, tmp_path):
    import_rows(driftgate, tmp_path, answer_rows([RIGHT]), samples=[cart_sample(truth=None)])
    outcome = driftgate("export", "s", "--training", tmp_path / "t.jsonl")
    assert (outcome.status, "1 without a label" in outcome.err) == (2, True)
    assert not (tmp_path / "t.jsonl").exists()
