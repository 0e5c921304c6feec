import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from evaluator.store.samples import load_sample
from tests.support.records import CART_TRACE, cart_sample, read_lines, skeleton, write_lines

LOGS = Path(__file__).parents[1] / "fixtures" / "logs"


@pytest.fixture
def take(driftgate):
    def run(*arguments, name="s"):
        return driftgate("import", *arguments, "--name", name, "--categoriser", "none", "--json")

    return run


@pytest.fixture
def stored_traces(database):
    def read():
        rows = database.execute("SELECT name, id FROM samples").fetchall()
        return {name: load_sample(database, row).trace for name, row in rows}

    return read


def counts(outcome):
    assert outcome.status == 0, outcome.err
    return sorted((c["sample_id"], c["answers"], c["planned"]) for c in outcome.json["cells"])


@pytest.mark.parametrize("file", ["inspect.eval", "inspect.json.gz"])
def test_an_inspect_log_brings_its_samples_and_its_epochs_are_repeats(take, stored_traces, file):
    outcome = take(LOGS / file)
    assert counts(outcome) == [("cart", 3, 3), ("users", 3, 3)]
    [setup] = outcome.json["setups"]
    assert (setup["temperature"], setup["valid"], setup["input_tokens"]) == (0.7, 6, 600)
    assert (setup["grounded_share"]["mean"], setup["cost"]) == (1, None)
    assert stored_traces().keys() == {"cart", "users"}
    assert stored_traces()["cart"] == CART_TRACE


def test_a_second_run_adds_repeats_and_the_same_run_adds_none(take):
    take(LOGS / "inspect.eval")
    assert counts(take(LOGS / "inspect.json.gz")) == [("cart", 6, 6), ("users", 6, 6)]
    assert "New answers: 0. Already held: 6" in take(LOGS / "inspect.eval").err


def test_a_failed_request_is_no_answer_and_leaves_its_cell_unfinished(take):
    outcome = take(LOGS / "inspect-failures.eval")
    assert counts(outcome) == [("1", 2, 2), ("2", 0, 2)]
    assert not outcome.json["complete"]
    assert "Requests that failed: 2" in outcome.err


def test_a_given_sample_is_found_by_its_trace_whatever_the_tool_numbered_it(take, tmp_path):
    given = [cart_sample("2"), {"id": "1", "trace": "KeyError: 'name'"}]
    outcome = take(LOGS / "inspect-failures.eval", "--samples", write_lines(tmp_path / "s", given))
    assert counts(outcome) == [("1", 0, 2), ("2", 2, 2)]
    assert [cell["label"] for cell in outcome.json["cells"]] == ["unlabelled", "labelled"]


def test_an_archive_that_is_cut_off_is_called_damaged(take, tmp_path):
    (tmp_path / "cut.eval").write_bytes((LOGS / "inspect.eval").read_bytes()[:9000])
    outcome = take(tmp_path / "cut.eval")
    assert (outcome.status, "cut.eval is damaged" in outcome.err) == (2, True)


def test_an_archive_of_something_else_is_named_as_one(take, tmp_path):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("notes.txt", "x")
    assert "a zip archive" in take(tmp_path / "other.zip").err


@pytest.mark.parametrize("file", ["promptfoo.json.gz", "promptfoo.jsonl.gz"])
def test_promptfoo_columns_are_setups_that_share_their_samples(take, stored_traces, file):
    outcome = take(LOGS / file)
    assert sorted(setup["answers"] for setup in outcome.json["setups"]) == [3, 3, 6, 6]
    # Its assertions failed on this crash, which makes the replies no less answers.
    assert [cell for cell in counts(outcome) if cell[0] == "cart"] == [("cart", 3, 3)] * 4
    assert (len(stored_traces()), stored_traces()["cart"]) == (2, CART_TRACE)
    assert {setup["cost"] for setup in outcome.json["setups"]} == {None}


@pytest.mark.parametrize("step", [1, -1])
def test_replies_from_promptfoos_cache_do_not_vote_twice(take, step):
    files = [LOGS / "promptfoo.json.gz", LOGS / "promptfoo-cached.json.gz"][::step]
    assert "New answers: 18. Already held: 18" in take(*files).err


def test_a_variable_in_a_file_is_read_from_the_prompt(take, stored_traces):
    report = take(LOGS / "promptfoo-files.json.gz", "--arm", "free-text").json
    assert [(one["temperature"], one["valid"]) for one in report["setups"]] == [(0, 2), (1, 2)]
    [trace] = stored_traces().values()
    assert "ValueError: bad" in trace
    assert "the secret answer" not in trace


def batch_row(custom_id, **body):
    reply = {
        "role": "assistant",
        "content": json.dumps(skeleton(confidence=int(custom_id[-1]) / 9)),
    }
    body = body or {"choices": [{"message": reply, "finish_reason": "stop"}]}
    response = {"status_code": 200, "body": {"id": f"r-{custom_id}", "model": "m-1"} | body}
    return {"id": "batch_req", "custom_id": custom_id, "response": response, "error": None}


def test_batch_output_is_matched_by_custom_id_and_put_in_order(take, driftgate, tmp_path):
    expired = {"custom_id": "cart-3", "response": None, "error": {"message": "It expired."}}
    output = write_lines(tmp_path / "out", [batch_row("cart-2"), expired, batch_row("cart#r1")])
    assert "name the batch's input file" in take(output).err
    outcome = take(output, "--samples", write_lines(tmp_path / "s", [cart_sample()]))
    assert counts(outcome) == [("cart", 2, 3)]
    driftgate("export", "s", "--out", tmp_path / "a.jsonl")
    assert [row["response_id"] for row in read_lines(tmp_path / "a.jsonl")] == [
        "r-cart#r1",
        "r-cart-2",
    ]


def test_a_batchs_input_file_gives_the_samples_and_temperatures(take, stored_traces, tmp_path):
    said = {"type": "message", "content": [{"type": "output_text", "text": "{"}]}
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    rows = [batch_row("q1"), batch_row("q2"), batch_row("q3", output=[said], **cut)]
    messages = [{"role": "system", "content": "Help."}, {"role": "user", "content": CART_TRACE}]
    asked = [
        {"custom_id": f"q{n}", "body": {"model": "m", "messages": messages, "temperature": n // 3}}
        for n in (1, 2, 3)
    ]
    report = take(write_lines(tmp_path / "out", rows), write_lines(tmp_path / "in", asked)).json
    assert [(cell["valid"], cell["invalid"]) for cell in report["cells"]] == [
        (2, {}),
        (0, {"truncated": 1}),
    ]
    assert list(stored_traces().values()) == [CART_TRACE]


ASKED = [{"role": "system", "content": "Help."}, {"role": "user", "content": CART_TRACE}]
SAID = {"role": "assistant", "content": json.dumps(skeleton())}
GENERATION = {"type": "GENERATION", "model": "m", "input": ASKED, "output": SAID}


def otlp():
    parts = [{"role": "assistant", "parts": [{"type": "text", "content": SAID["content"]}]}]
    values = {
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": json.dumps(ASKED),
        "gen_ai.output.messages": json.dumps(parts),
    }
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
    spans = [{"name": "GET /"}, *[{"name": "chat", "attributes": pairs}] * 2]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def sheet():
    row = {"Prompt": CART_TRACE, "Model Name": "m", "Answer": SAID["content"]}
    return pd.DataFrame([row] * 2).to_csv(index=False, sep=";")


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(
            {"data": [{"type": "SPAN", "output": None}, GENERATION, GENERATION], "meta": {}}
        ),
        f"{json.dumps(GENERATION)}\n" * 2,
        otlp(),
        sheet(),
    ],
    ids=["langfuse page", "langfuse lines", "otlp", "sheet"],
)
def test_the_map_that_the_error_suggests_reads_the_log(take, stored_traces, tmp_path, text):
    (tmp_path / "log").write_text(text)
    refused = take(tmp_path / "log")
    assert (refused.status, "Its fields are: " in refused.err) == (2, True)
    options = refused.err.partition("for example:")[2].split()
    [cell] = take(tmp_path / "log", *options).json["cells"]
    assert (cell["model"], cell["valid"]) == ("m", 2)
    assert list(stored_traces().values()) == [CART_TRACE]


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        ("reply=output", "FIELD is one of"),
        ("response=outptu", "no row that fits --map response=outptu. Its fields are: type, model"),
        ("cost=usage.cost", "no row that fits --map cost=usage.cost"),
    ],
)
def test_a_wrong_map_stores_nothing(take, stored_traces, tmp_path, pair, cause):
    log = write_lines(tmp_path / "log", [GENERATION])
    right = () if pair.startswith("response") else ("--map", "response=output")
    assert cause in " ".join(take(log, *right, "--map", pair).err.split())
    assert not stored_traces()


def test_logged_inputs_are_masked_and_never_share_a_cell_unnoticed(take, stored_traces, tmp_path):
    inputs = [f"{CART_TRACE}\nfor ann@corp.com", "KeyError: 'name'"]
    log = write_lines(tmp_path / "log", [{"bug": "a", "q": text, "a": "x"} for text in inputs])
    options = ["--map", "sample_id=bug", "--map", "trace=q", "--map", "response=a"]
    assert "Ids that stand for several inputs: 1" in take(log, *options).err
    assert len(stored_traces()) == 2
    assert "ann@corp.com" not in stored_traces()["a"]
    given = write_lines(tmp_path / "s", [cart_sample("a")])
    assert "mix the answers to different" in take(log, *options, "--samples", given, name="t").err
