"""Imported prose, read from its text or by a judge. Every answer here is written, not a model's."""

import pytest

from tests.support.records import LOOKUP, PRICE, answer_rows, cart_sample, import_rows, skeleton
from tests.support.stand_in_server import StandInServer, error
from tests.support.sweeps import script_model, write_samples

PROSE = f"The bug is in `totalFor`, because `{PRICE}` uses an entry that is undefined."
CHECKED = f"{PROSE}\n\nTo confirm, print `item.sku` before the lookup: it should be unknown."
EXTRACTION = {
    "fault_location": "cart.js:9",
    "evidence_from_stack": [LOOKUP],
    "verification_code": "assert(catalogue[item.sku] === undefined)",
}
FREE_TEXT = ("--arm", "free-text")


@pytest.fixture
def take(driftgate, tmp_path):
    return lambda rows, *options, **more: import_rows(driftgate, tmp_path, rows, *options, **more)


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def respond(request):
        if request.body["model"] != "judge":
            return error(404, "no such model")
        return {"category": "other"} if "category" in request.schema["properties"] else EXTRACTION

    with StandInServer(respond) as server:
        yield server


def asking(server, model="judge"):
    return "--judge", f"openai/{model}", "--judge-api-base", server.url, "--json"


def notes(report):
    return " ".join(report["notes"])


def test_prose_is_invalid_until_the_flag_that_the_report_names_is_given(take):
    rows = answer_rows([PROSE, CHECKED, PROSE + '\n\n```js\ntotalFor({"sku": 1})\n```'])
    before = take(rows, "--json").json
    assert "all 3 answers. To read prose, import them with `--arm free-text`" in notes(before)
    assert "probe" not in notes(before)
    after = take(rows, "--json", *FREE_TEXT, name="again").json
    [cell] = after["cells"]
    assert (cell["valid"], cell["region"], cell["region_correct"]) == (3, "cart.js:totalFor", True)
    assert "Read from text, with no judge: the cause, evidence and check of 3" in notes(after)
    assert "No check was offered in 2 of 3 answers" in notes(after)


def test_a_sweep_is_told_to_sweep_with_the_flag(driftgate, tmp_path):
    model = script_model(tmp_path, f"print({PROSE!r})")
    options = ("--model", model, "-n", 2, "--categoriser", "none", "--json")
    report = driftgate("sweep", write_samples(tmp_path, 1), *options).json
    assert "To read prose, sweep with `--arm free-text`." in notes(report)


@pytest.mark.parametrize(
    "replies",
    [
        [PROSE, skeleton(), skeleton()],
        ['{"fault_hypothesis": "No such sku, and'] * 3,
        ['Here it is: {"cause": "The sku is not in the catalogue."}'] * 3,
        ["I'm sorry, but I can't help with that."] * 3,
        [""] * 3,
        ["<think>The sku may be"] * 3,
    ],
)
def test_other_faults_are_not_blamed_on_prose(take, replies):
    report = notes(take(answer_rows(replies), "--json").json)
    assert "Invalid" in report
    assert "free-text" not in report


def test_no_check_scores_0_and_a_note_says_why(take, driftgate):
    take(answer_rows([PROSE] * 2), *FREE_TEXT)
    printed = driftgate("report", "--details").out
    assert "No check was offered in all 2 answers" in printed
    assert (
        take(answer_rows([PROSE] * 2), *FREE_TEXT, "--json").json["cells"][0]["falsifiability"] == 0
    )


def test_quotes_with_no_source_to_check_are_not_reported_as_found(take, driftgate):
    trace_line = "TypeError: Cannot read properties of undefined (reading 'price')"
    rows = answer_rows([f"{PROSE} It fails with `{trace_line}`."] * 2)
    take(rows, *FREE_TEXT, samples=[cart_sample(sources={})])
    printed = " ".join(driftgate("report", "--details").out.split())
    assert "grounded quotes 1.00" in printed
    assert "Not checked against a source" in printed
    assert "Not checked" not in take(answer_rows([skeleton()] * 2), "--json", name="json").out


def test_the_flag_outranks_the_rows_but_never_mixes_two_arms(take):
    rows = answer_rows([PROSE], arm="skeleton")
    assert take(rows, *FREE_TEXT, "--json").json["cells"][0]["valid"] == 1
    mixed = take(rows + answer_rows([PROSE], arm="renamed"), *FREE_TEXT, name="mixed")
    assert (mixed.status, "skeleton and renamed" in mixed.err) == (2, True)


@pytest.mark.parametrize("key", ["response", "hypothesis"])
def test_a_judge_reads_each_answer_once(take, judge, key):
    rows = [{"sample_id": "cart", "model": "m", key: PROSE}] * 3
    options = FREE_TEXT if key == "response" else ()
    assert take(rows, *options, "--json").json["cells"][0]["region"] == "cart.js:totalFor"
    judged = take(rows, *options, *asking(judge)).json
    [cell] = judged["cells"]
    assert (cell["region"], cell["falsifiability"]) == ("cart.js:checkout", 1)
    assert (judged["requests_sent"], cell["read_from_text"]) == (3, 0)
    assert PROSE in judge.requests[-1].text
    assert take(rows, *options, *asking(judge)).json["requests_sent"] == 0
    assert take(rows, *options, "--json").json["cells"] == [cell]
    assert len(judge.requests) == 3


def test_a_capped_judge_resumes_and_can_categorise(take, judge):
    rows, options = answer_rows([PROSE] * 3), (*FREE_TEXT, "--categoriser", "judge", *asking(judge))
    capped = take(rows, *options, "--max-requests", 2)
    assert (capped.status, len(judge.requests), "Resume with" in capped.err) == (3, 2, True)
    done = take(rows, *options)
    assert (done.status, len(judge.requests)) == (0, 6)
    assert done.json["cells"][0]["categories"] == {"other": 3}


def test_a_mistyped_judge_loses_no_answer_and_can_be_replaced(take, judge):
    rows = answer_rows([PROSE] * 2)
    failed = take(rows, *FREE_TEXT, *asking(judge, "jugde"))
    assert (failed.status, failed.json["cells"][0]["valid"]) == (2, 2)
    assert take(rows, *FREE_TEXT, *asking(judge)).json["requests_sent"] == 2
    assert "the judge" in take(rows, *FREE_TEXT, *asking(judge, "another")).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--arm", "prose"), "unknown arm"),
        (("--categoriser", "judge"), "--judge"),
        (("--max-requests", 0), "--judge"),
        (("--judge", "cmd:true", "--judge-api-base", "http://127.0.0.1:1"), "hosted --judge"),
        (("--max-request-cost", 1), "--judge"),
        (("--judge", "python:json:dumps", "--max-cost", 1), "cap with --max-requests"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(take, db_path, options, message):
    result = take(answer_rows([PROSE]), *options)
    assert (result.status, message in result.err, db_path.exists()) == (2, True, False)
