"""`cmd:` and `python:` models."""

import json
import sys
import types

import pytest

from tests.support.stand_in_server import skeleton
from tests.support.sweeps import (
    answer_count,
    cell_sizes,
    query,
    resume_arguments,
    script_model,
    stored_bytes,
    write_config,
    write_samples,
)

ANSWERS = "print(json.dumps(answer))"
OWN_SHAPE = {"result": {"root_cause": "No sku.", "citations": ["at totalFor (cart.js:14:22)"]}}


@pytest.fixture
def function_model(monkeypatch):
    def register(function):
        monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(ask=function))
        return "python:mine:ask"

    return register


def test_a_command_gets_the_sample_and_nothing_of_its_truth(sweep, tmp_path):
    seen = tmp_path / "seen.json"
    model = script_model(tmp_path, f"json.dump(sample, open({str(seen)!r}, 'w'))\n{ANSWERS}")
    fields = {"sources": {"cart.js": "x"}, "truth": {"category": "other"}, "owner": "billing"}
    result = sweep("--model", model, "--json", samples=write_samples(tmp_path, 1, **fields), n=1)
    assert result.json["cells"][0]["valid"] == 1
    assert json.loads(seen.read_text()) == {
        "id": "s00",
        "trace": "TypeError: no sku in s00\n    at totalFor (cart.js:14:22)",
        "sources": {"cart.js": "x"},
        "question": None,
    }


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"{ANSWERS}\nsys.exit('the index is corrupt')", "status 1: the index is corrupt"),
        ("pass", "printed nothing"),
        ("while True: print('x' * 99999)", "bytes or more"),
        ("time.sleep(200)", "no reply within"),
    ],
)
def test_a_command_that_fails_gives_no_answer(sweep, tmp_path, db_path, body, cause):
    limit = ("--timeout", 0.2) if "sleep" in body else ()
    result = sweep("--model", script_model(tmp_path, body), *limit, samples=1)
    assert (result.status, answer_count(db_path)) == (2, 0)
    assert cause in result.err.partition("Error: ")[2]
    assert query(db_path, "SELECT requests FROM setups") == [(3,)]


def test_a_command_that_is_not_there_is_tried_once(sweep, db_path):
    result = sweep("--model", "cmd:./no-such-assistant")
    assert (result.status, query(db_path, "SELECT requests FROM setups")) == (2, [(1,)])
    assert "not found" in result.err


def test_a_command_need_not_read_a_large_sample(sweep, tmp_path):
    (tmp_path / "reply").write_text(json.dumps(skeleton()))
    samples = write_samples(tmp_path, 1, sources={"big.txt": "some line\n" * 30_000})
    assert sweep("--model", f"cmd:cat {tmp_path / 'reply'}", samples=samples, n=2).status == 0


def test_a_command_that_crashes_on_one_sample_answers_the_rest(sweep, tmp_path, db_path):
    model = script_model(tmp_path, f"assert sample['id'] != 's00'\n{ANSWERS}")
    assert sweep("--model", model, n=2).status == 3
    assert list(cell_sizes(db_path).values()) == [0, 2, 2]


def test_status_75_is_an_outage_to_wait_out(sweep, tmp_path, db_path):
    runs = str(tmp_path / "runs")
    body = f"open({runs!r}, 'a').write('.')\nif os.path.getsize({runs!r}) < 9: sys.exit(75)"
    assert sweep("--model", script_model(tmp_path, f"{body}\n{ANSWERS}"), samples=1).status == 0


def test_a_key_that_a_command_prints_is_masked(sweep, tmp_path, db_path, monkeypatch):
    monkeypatch.setenv("SEARCH_TOKEN", "tok-0123456789abcdef")
    body = (
        "key = os.environ['SEARCH_TOKEN']\nif sample['id'] == 's01': sys.exit(key)\n"
        f"answer['fault_hypothesis'] += key\n{ANSWERS}"
    )
    result = sweep("--model", script_model(tmp_path, body), samples=2, n=1)
    assert answer_count(db_path) == 1
    assert b"0123456789abcdef" not in stored_bytes(db_path) + (result.out + result.err).encode()


def test_a_command_gets_a_temperature_only_if_it_passes_it_on(sweep, tmp_path, db_path):
    model = script_model(tmp_path, f"answer['confidence'] = float(sys.argv[1])\n{ANSWERS}")
    assert "would ignore the temperature" in sweep("--model", model, "--temperature", 0.25).err
    model += " $DRIFTGATE_TEMPERATURE"
    report = sweep("--model", model, "--temperature", 0.25, "--json", samples=1, n=1).json
    assert report["cells"][0]["confidence"] == 0.25


def test_a_function_gets_a_temperature_only_if_it_takes_one(sweep, function_model):
    ignoring = sweep("--model", function_model(lambda _: skeleton()), "--temperature", 0.25)
    assert (ignoring.status, "would ignore the temperature" in ignoring.err) == (2, True)
    model = function_model(lambda _, temperature: skeleton(confidence=temperature))
    report = sweep("--model", model, "--temperature", 0.25, "--json").json
    assert report["cells"][0]["confidence"] == 0.25


def test_an_arm_reaches_a_function_as_messages_with_a_warning(sweep, function_model):
    seen = []
    model = function_model(lambda request: seen.append(request) or skeleton())
    result = sweep("--model", model, "--arm", "be-consistent", samples=1, n=1)
    assert "no sku in s00" in seen[0]["messages"][-1]["content"]
    assert "Unless it uses them" in result.err


def test_a_function_gets_the_config_s_categories_and_params(sweep, function_model, tmp_path):
    seen = []
    model = function_model(lambda request: seen.append(request) or skeleton(category="ours"))
    text = f'[[setup]]\nmodel = "{model}"\nparams.depth = 2\ncategories = {{ ours = "a", b = "b" }}'
    assert sweep("--config", write_config(tmp_path, text), samples=1, n=1).status == 0
    assert (list(seen[0]["categories"]), seen[0]["params"]) == (["ours", "b"], {"depth": 2})


async def coroutine(_):
    return skeleton()


def chatty(sample):
    print("thinking...")
    assert sample["sources"].pop("cart.js")
    return json.dumps(skeleton())


@pytest.mark.parametrize("function", [coroutine, chatty])
def test_kinds_of_function(sweep, function_model, tmp_path, function):
    samples = write_samples(tmp_path, 1, sources={"cart.js": "x"})
    report = sweep("--model", function_model(function), "--json", samples=samples).json
    assert report["cells"][0]["valid"] == 4


def test_a_function_is_found_in_the_working_directory(sweep, tmp_path, monkeypatch):
    (tmp_path / "local_helper.py").write_text(f"def ask(sample): return {skeleton()!r}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert sweep("--model", "python:local_helper:ask").status == 0


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (lambda _: sys.exit(1), "SystemExit"),
        (lambda _: None, "returned None"),
        (lambda _: object(), "what JSON can hold"),
        (lambda: skeleton(), "too many positional"),
        (lambda _: __import__("time").sleep(3), "no reply within"),
    ],
)
def test_a_function_that_fails_gives_no_answer(sweep, function_model, db_path, function, cause):
    limit = ("--timeout", 0.1) if "within" in cause else ()
    result = sweep("--model", function_model(function), *limit, samples=1)
    assert (result.status, answer_count(db_path)) == (2, 0)
    assert cause in result.err


@pytest.mark.parametrize("model", ["python:no_such_module:ask", "python:json:nope", "python:json"])
def test_a_function_that_is_not_there(sweep, model):
    result = sweep("--model", model)
    assert (result.status, model in result.err) == (2, True)


def test_ten_invalid_answers_stop_a_setup_until_they_are_mapped(
    sweep, function_model, tmp_path, db_path
):
    config = write_config(tmp_path, f'[[setup]]\nmodel = "{function_model(lambda _: OWN_SHAPE)}"\n')
    for _ in range(2):
        result = sweep("--config", config, n=6)
        assert (result.status, answer_count(db_path)) == (2, 10)
        assert json.dumps(OWN_SHAPE) in result.err
        assert "answer_map" in result.err
        assert "result.root_cause, result.citations" in result.err
    config.write_text(
        config.read_text() + '[setup.answer_map]\nfault_hypothesis = "result.root_cause"\n'
        'evidence_from_stack = "result.citations"\n'
    )
    report = sweep("--config", config, "--json", n=6).json
    assert ([cell["valid"] for cell in report["cells"]], report["requests_sent"]) == ([6] * 3, 8)


def test_allow_invalid_goes_on(sweep, function_model, db_path):
    result = sweep("--model", function_model(lambda _: "Hmm."), "--allow-invalid")
    assert (result.status, answer_count(db_path)) == (0, 12)


def test_with_a_checkout_its_citations_are_grounded_there(sweep, function_model, tmp_path):
    repo = tmp_path / "repo"
    repo.mkdir()
    (repo / "prices.js").write_text("const table = loadPrices(region);\n")
    model = function_model(lambda _: skeleton(evidence_from_stack=["prices.js:1"]))

    def grounded(*options):
        report = sweep("--model", model, "--json", *options, samples=1, name=None).json
        return report["cells"][0]["grounded_share"]

    assert (grounded(), grounded("--repo", repo)) == (0, 1)


@pytest.mark.parametrize("silenced", ["", ">/dev/null"])
def test_a_server_that_a_command_leaves_running_does_not_cost_its_answer(
    sweep, tmp_path, db_path, silenced
):
    running = tmp_path / "running"
    running.touch()
    server = f"while [ -e {running} ]; do sleep 0.1; done {silenced} &"
    model = script_model(tmp_path, ANSWERS).replace("cmd:", f"cmd:{server} ")
    result = sweep("--model", model, "--timeout", 20, "--max-requests", 1, samples=1, n=1)
    running.unlink()
    assert (result.status, answer_count(db_path)) == (0, 1)


def test_a_reply_that_comes_after_its_shell_has_ended_is_awaited(sweep, tmp_path):
    (tmp_path / "reply").write_text(json.dumps(skeleton()))
    model = f"cmd:(sleep 1.3; cat {tmp_path / 'reply'}) &"
    report = sweep("--model", model, "--json", samples=1, n=1).json
    assert (report["requests_sent"], report["cells"][0]["valid"]) == (1, 1)


def test_a_crash_is_not_said_to_be_waited_out(sweep):
    assert "(retrying a few times)" in sweep("--model", "cmd:exit 1", samples=1).err


def test_costs_reported_before_they_were_mapped_count_against_the_cap(
    sweep, function_model, tmp_path, db_path
):
    model = function_model(lambda _: OWN_SHAPE | {"usd": 0.02})
    setup = f'[[setup]]\nmodel = "{model}"\n'
    assert sweep("--config", write_config(tmp_path, setup), n=10).status == 2
    paths = 'answer_map = { fault_hypothesis = "result.root_cause", cost = "usd" }'
    for _ in range(2):
        result = sweep("--config", write_config(tmp_path, setup + paths), "--max-cost", 0.3, n=10)
        assert (result.status, answer_count(db_path)) == (3, 15)


def test_an_unnamed_sweep_stopped_by_a_mistake_says_how_to_keep_its_answers(
    sweep, driftgate, function_model, tmp_path
):
    setup = f'[[setup]]\nmodel = "{function_model(lambda _: OWN_SHAPE)}"\n'
    stopped = sweep("--config", write_config(tmp_path, setup), name=None)
    write_config(tmp_path, setup + 'answer_map.fault_hypothesis = "result.root_cause"')
    report = driftgate(*resume_arguments(stopped.err), "--json").json
    assert (stopped.status, report["complete"], report["requests_sent"]) == (2, True, 2)


def test_a_run_that_leaves_out_an_unfinished_setup_says_so(sweep, function_model):
    ours = ("--model", function_model(lambda _: skeleton()))
    assert sweep(*ours, "--model", "cmd:true", "--max-requests", 0).status == 3
    sweep(*ours)
    complaint = sweep(*ours).err
    assert "stays incomplete, as this run does not name cmd:true" in complaint
    assert "Nothing was asked in this run" in complaint
