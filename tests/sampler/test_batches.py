"""`sweep --batch`, against a stand-in that is held to the types of both providers' SDKs."""

import json
import sqlite3
import threading
from contextlib import closing

import pytest

from evaluator.assistants.batch_apis import AnthropicBatches, OpenAIBatches
from evaluator.sampler import batch_account, batching
from tests.support.batch_stand_in import EXPIRED, LOST, BatchStandIn, HeldBatch
from tests.support.stand_in_server import Completion, Reset, Response, error, rate_limited, skeleton
from tests.support.sweeps import (
    NO_EMBEDDING,
    answer_count,
    cell_sizes,
    query,
    sample_of,
    spawned,
    stored_bytes,
    wait_until,
    write_config,
    write_samples,
)

OPENAI, ANTHROPIC = "openai/gpt-6.2-sol", "anthropic/claude-sonnet-5"
"""Both list $2 and $10 for a million tokens."""
EACH = (100 * 1 + 50 * 5) / 1e6
A_CENT_EACH = ("--price-input", 0, "--price-output", 400, "--max-tokens", 50)
KEY = "key-0123456789abcdef"
both = pytest.mark.parametrize("model", [OPENAI, ANTHROPIC])


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(batching, "SHORTEST_POLL_S", 0.01)
    monkeypatch.setattr(batch_account, "SETTLING_S", 0.1)
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, KEY)
    with BatchStandIn(key=KEY) as server:
        yield server


@pytest.fixture
def batch(sweep, provider):
    def run(*arguments, model=OPENAI, **settings):
        return sweep(*provider.options(model), "--batch", "--patience", 5, *arguments, **settings)

    return run


def creates(call):
    return call.startswith("POST") and call.endswith("/batches")


def once(when, fault):
    """An `intercept` that puts `fault(serve)` in place of the first such call."""
    met = []

    def intercept(call, serve):
        if when(call) and not met:
            met.append(call)
            return fault(serve)
        return serve()

    return intercept


def after_serving(outcome):
    return lambda serve: (serve(), outcome)[1]


@pytest.mark.parametrize("model", [OPENAI, ANTHROPIC, "anthropic/claude-opus-4-1"])
def test_results_in_any_order_reach_their_cells(batch, provider, db_path, model):
    provider.respond = lambda r: skeleton(fault_hypothesis=f"In {sample_of(r)}\u2028no sku.")
    result = batch("--json", model=model)
    assert (result.status, provider.sizes, provider.count) == (0, [12], 0)
    assert [cell["valid"] for cell in result.json["cells"]] == [4, 4, 4]
    rows = query(
        db_path,
        "SELECT name, text FROM answers JOIN cells ON cells.id = cell_id"
        " JOIN samples ON samples.id = sample_row",
    )
    assert all(name in text for name, text in rows)
    assert KEY.encode() not in stored_bytes(db_path) + result.err.encode()


@both
def test_answers_are_priced_at_the_batch_rate(batch, model):
    report = batch("--json", model=model).json
    assert report["setups"][0]["cost"] == pytest.approx(12 * EACH)
    assert report["spend"] == pytest.approx({"requests": 12, "known": 12 * EACH, "reserved": 0})


def test_a_batch_holds_the_very_request_that_would_have_gone_alone(sweep, provider, tmp_path):
    text = (
        f'[[setup]]\nmodel = "openai/x"\napi_base = "{provider.url}"\ntemperature = 0.3\n'
        'max_tokens = 99\nheaders = { X-Team = "a" }\nparams.extra_body = { top_p = 0.5 }'
    )
    config = ("--config", write_config(tmp_path, text))
    sweep(*config, samples=1, n=1)
    sweep(*config, "--batch", samples=1, n=2)
    [held] = provider.batches
    assert list(held.requests.values()) == [provider.requests[0].body]
    assert held.headers["x-team"] == "a"


@both
@pytest.mark.parametrize("fault", [EXPIRED, error(500), error(400, "Odd.")], ids=range(3))
def test_failed_and_expired_requests_are_asked_again(batch, provider, model, fault):
    provider.respond = lambda request: fault if request.number in (2, 5, 6, 7, 8) else None
    result = batch("--json", model=model)
    assert (result.status, provider.sizes) == (0, [12, 5])
    assert result.json["spend"] == pytest.approx(
        {"requests": 17, "known": 12 * EACH, "reserved": 0}
    )


def test_an_unusable_reply_is_paid_for_and_a_lost_one_keeps_its_reserve(batch, provider):
    faults = {1: Completion("{", "error"), 2: LOST}
    provider.respond = lambda request: faults.get(request.number)
    result = batch(*A_CENT_EACH, "--json")
    assert (result.status, provider.sizes) == (0, [12, 2])
    assert result.json["spend"] == pytest.approx({"requests": 14, "known": 0.13, "reserved": 0.01})


@both
def test_a_sample_that_keeps_failing_is_skipped(batch, provider, db_path, model):
    too_long = error(400, "The prompt is too long.")
    provider.respond = lambda request: too_long if sample_of(request) == "s01" else None
    result = batch(model=model)
    assert (result.status, provider.sizes) == (3, [12, 4])
    assert "skipped the sample s01: too long" in result.err


def test_batches_that_all_expire_end_the_run(batch, provider):
    provider.respond = lambda _: EXPIRED
    result = batch(samples=6)
    assert (result.status, provider.sizes) == (3, [24] * 4)
    assert "completion window expired" in result.err


def test_a_refused_schema_mode_gives_way_to_the_next(batch, provider):
    refusal = error(400, "Invalid parameter: 'response_format' is not supported.")
    provider.respond = lambda request: refusal if "response_format" in request.body else None
    assert [cell["valid"] for cell in batch("--json").json["cells"]] == [4, 4, 4]
    assert all("tools" in body for body in provider.batches[1].requests.values())


@pytest.mark.parametrize(("model", "api"), [(OPENAI, OpenAIBatches), (ANTHROPIC, AnthropicBatches)])
def test_the_limits_on_a_batch_s_size_are_kept(batch, provider, monkeypatch, model, api):
    monkeypatch.setattr(api, "max_requests", 5)
    assert (batch(model=model).status, provider.sizes) == (0, [5, 5, 2])
    max_bytes = provider.batches[0].size_in_bytes * 3 // 4
    monkeypatch.setattr(api, "max_bytes", max_bytes)
    assert (batch(model=model, name="other").status, provider.sizes[3:]) == (0, [3] * 4)


def test_a_limit_on_enqueued_tokens_is_found_and_kept(batch, provider, db_path):
    full = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
    provider.refuse = lambda held: full if len(held.requests) > 4 else None
    assert (batch().status, answer_count(db_path), len(provider.billed)) == (0, 12, 12)
    assert provider.sizes[:3] == [12, 6, 3]


def test_a_batch_that_fails_whole_for_its_model_stops_the_setup(batch, provider):
    provider.refuse = lambda _: {"code": "model_not_found", "message": "Not in the Batch API."}
    result = batch("--json")
    assert (result.status, provider.sizes, result.json["spend"]["reserved"]) == (2, [12], 0)
    assert "Not in the Batch API" in result.err


@both
def test_the_cap_holds_before_submission_and_leaves_whole_cells(batch, provider, db_path, model):
    result = batch(*A_CENT_EACH, "--max-cost", 0.095, model=model)
    assert (result.status, provider.sizes) == (3, [8, 1])
    assert "raise --max-cost" in result.err
    assert list(cell_sizes(db_path).values()) == [4, 4, 1]
    assert (batch(*A_CENT_EACH, "--max-requests", 11, model=model).status, provider.sizes[2:]) == (
        3,
        [2],
    )


@pytest.mark.parametrize(("cap", "status"), [(0.05, 3), (0.7, 0)])
def test_the_cap_holds_without_max_tokens(batch, provider, db_path, cap, status):
    def long_winded(request):
        written = min(6000, request.body.get("max_completion_tokens", 6000))
        return Completion(skeleton(), "stop" if written == 6000 else "length", usage=(100, written))

    provider.respond = long_winded
    assert batch("--max-cost", cap).status == status
    assert sum(100 + 5 * one.usage[1] for one in provider.billed) / 1e6 <= cap
    assert not query(db_path, "SELECT 1 FROM answers WHERE finish_reason = 'length'")


@both
@pytest.mark.parametrize("naming", [("--name", "night"), (), ("--series", "nightly")])
def test_the_same_command_collects_in_the_morning(
    batch, driftgate, provider, monkeypatch, model, naming
):
    provider.running = True
    for _ in range(2):
        evening = batch("--no-wait", "--json", *naming, model=model, name=None)
        assert (evening.status, provider.sizes) == (3, [12])
        assert "12 of its requests are pending" in evening.err
        for user in ("cli.commands.sweep_command", "sampler.uncollected"):
            monkeypatch.setattr(f"evaluator.{user}.series_name", lambda s: f"{s}-tomorrow")
    assert evening.json["spend"]["known"] == 0 < evening.json["spend"]["reserved"]
    assert "12 pending" in driftgate("list").out
    provider.running = False
    assert (batch(*naming, model=model, name=None).status, provider.sizes) == (0, [12])


def test_what_is_pending_is_not_asked_in_any_other_way(batch, sweep, provider, db_path):
    provider.running = True
    batch("--no-wait")
    assert (sweep(*provider.options(OPENAI)).status, provider.count) == (3, 0)
    assert batch("--dry-run", "--json", n=5).json["requests"] == 3
    assert "has changed" in batch("--max-tokens", 9).err
    assert (batch("--no-wait", n=5).status, provider.sizes) == (3, [12, 3])
    provider.running, provider.respond = False, lambda r: EXPIRED if sample_of(r) == "s02" else None
    provider.intercept = once(lambda call: "output-batch_1" in call, _then_answer(provider))
    assert (sweep(*provider.options(OPENAI), n=5).status, provider.count) == (0, 5)
    assert (answer_count(db_path), len(provider.billed)) == (15, 10)


def _then_answer(provider):
    def fault(serve):
        provider.respond = lambda _: None
        return serve()

    return fault


@both
@pytest.mark.parametrize(
    "fault",
    [
        after_serving(Reset()),
        after_serving(error(502)),
        lambda _: Reset(),
        lambda _: error(500),
        lambda _: rate_limited(0),
    ],
    ids=["taken, reply lost", "taken, 502", "reset", "500", "429"],
)
def test_a_submission_that_fails_is_paid_once(batch, provider, model, fault):
    provider.intercept = once(creates, fault)
    result = batch("--json", model=model)
    assert (result.status, provider.sizes) == (0, [12])
    assert result.json["spend"] == pytest.approx(
        {"requests": 12, "known": 12 * EACH, "reserved": 0}
    )


@pytest.mark.parametrize("taken", [True, False])
def test_someone_else_s_batch_of_the_same_size_is_not_taken_for_ours(batch, provider, taken):
    def fault(serve):
        if taken:
            serve()
        theirs = {f"theirs-{n}": {"model": "m", "messages": []} for n in range(12)}
        provider.batches.append(HeldBatch("msgbatch_theirs", theirs, {}, 0))
        return Reset()

    provider.intercept, provider.page_size = once(creates, fault), 1
    result = batch("--json", model=ANTHROPIC)
    assert (result.status, provider.sizes, result.json["complete"]) == (0, [12, 12], True)


def test_a_batch_that_cannot_be_sought_is_not_sent_again(batch, provider):
    lose_reply = once(creates, after_serving(Reset()))
    provider.intercept = lambda call, serve: (
        error(503) if call == "GET /v1/batches" else lose_reply(call, serve)
    )
    result = batch("--patience", 0.3)
    assert (result.status, provider.sizes) == (3, [12])
    assert "cannot be looked up" in result.err


@both
def test_a_kill_as_the_batch_is_taken_does_not_pay_twice(batch, provider, tmp_path, model):
    killed = threading.Event()
    provider.intercept = once(creates, lambda serve: (serve(), killed.wait(120), Reset())[2])
    arguments = (write_samples(tmp_path), "-n", 4, "--name", "night", *NO_EMBEDDING, "--batch")
    with spawned("sweep", *arguments, *provider.options(model)):
        wait_until(lambda: provider.batches)
    killed.set()
    result = batch("--json", model=model)
    assert (result.status, provider.sizes) == (0, [12])
    assert result.json["spend"] == pytest.approx(
        {"requests": 12, "known": 12 * EACH, "reserved": 0}
    )


@both
def test_an_interrupt_while_results_are_stored_counts_none_twice(
    batch, provider, db_path, monkeypatch, model
):
    add_answers = batch_account.add_answers

    def until_the_sixth(*arguments):
        if answer_count(db_path) == 5:
            raise KeyboardInterrupt
        return add_answers(*arguments)

    with monkeypatch.context() as night:
        night.setattr(batch_account, "add_answers", until_the_sixth)
        assert (batch(model=model).status, answer_count(db_path)) == (3, 5)
    report = batch("--json", model=model).json
    assert (report["complete"], provider.sizes) == (True, [12])
    assert report["spend"] == pytest.approx({"requests": 12, "known": 12 * EACH, "reserved": 0})


def test_a_batch_that_is_gone_is_asked_again_only_once_it_is_past_keeping(batch, provider, db_path):
    provider.running = True
    batch("--no-wait", *A_CENT_EACH)
    provider.running, provider.batches[0].id = False, "another project's"
    result = batch(*A_CENT_EACH)
    assert (result.status, provider.sizes) == (2, [12])
    assert "a key of the project that submitted it" in result.err
    with closing(sqlite3.connect(db_path)) as connection, connection:
        connection.execute("UPDATE batches SET sent_at = '2020-01-01T00:00:00+00:00'")
    spend = batch(*A_CENT_EACH, "--json").json["spend"]
    assert spend == pytest.approx({"requests": 24, "known": 0.12, "reserved": 0.12})


def test_results_are_fetched_from_our_own_endpoint_only(batch, provider):
    with BatchStandIn() as elsewhere:
        calls = []
        elsewhere.intercept = lambda call, _: calls.append(call) or error(404)
        provider.intercept = lambda _, serve: Response(
            200, serve().body.replace(provider.url, elsewhere.url)
        )
        assert (batch(model=ANTHROPIC).status, calls) == (0, [])


def test_a_judge_reads_the_collected_answers(batch, provider, db_path):
    result = batch("--judge", "openai/judge", "--categoriser", "judge", samples=1)
    assert (result.status, provider.sizes, provider.count) == (0, [4], 4)


def test_two_in_one_shares_a_request(batch, provider):
    report = batch("--arm", "two-in-one", "--json", samples=1, n=5).json
    assert (provider.sizes, report["cells"][0]["valid"]) == ([3], 5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--model", "ollama_chat/x"), "needs OpenAI's or Anthropic's batch API"),
        (("--model", "cmd:true"), "needs OpenAI's or Anthropic's batch API"),
        (("--cluster", "tcp://127.0.0.1:1"), "either --batch or --cluster"),
        (("--temperature", 0.2, "--arm", "skeleton"), "leave the temperature out"),
    ],
)
def test_what_cannot_go_in_a_batch_is_refused(batch, provider, arguments, cause):
    result = batch(*arguments, model=ANTHROPIC)
    assert (result.status, provider.sizes, cause in result.err) == (2, [], True)


def test_a_model_of_the_responses_api_is_refused_and_not_asked(batch, provider):
    calls = []
    provider.intercept = lambda call, serve: calls.append(call) or serve()
    result = batch(model="openai/gpt-5.5-pro")
    assert (result.status, calls, "leave --batch out" in result.err) == (2, [], True)


def test_an_endpoint_without_batches_or_a_wrong_key_is_named(batch, provider, monkeypatch):
    provider.intercept = lambda *_: Response(404, json.dumps({"detail": "Not Found"}))
    result = batch("--json")
    assert (result.status, "takes no batches" in result.err) == (2, True)
    assert result.json["spend"] == {"requests": 0, "known": 0, "reserved": 0}
    monkeypatch.setenv("OPENAI_API_KEY", "wrong-0123456789abcdef")
    assert "provided: [key]" in batch().err


def write_logs(folder, numbers):
    folder.mkdir(exist_ok=True)
    for name, crashes in numbers.items():
        traces = (f"TypeError: no sku in s{n}\n    at total{n} (cart.js:1{n}:2)\n" for n in crashes)
        (folder / f"{name}.log").write_text("\n".join(traces))
    return folder


@pytest.mark.parametrize(
    ("overnight", "options", "sizes"),
    [
        ({"c": [3]}, (), [8, 4]),
        ({"b": [2, 3]}, (), [8, 4]),
        ({"b": [3], "b-old": [2]}, (), [8, 4]),
        ({"0": [3], "c": [4], "d": [5]}, ("--limit", 2), [8]),
        ({"c": [3]}, ("--series", "nightly"), [8]),
    ],
    ids=["a new log", "a longer log", "a rotated log", "a limit", "a series"],
)
def test_a_pending_batch_is_collected_though_the_crashes_changed(
    batch, provider, tmp_path, db_path, monkeypatch, overnight, options, sizes
):
    logs, provider.running = write_logs(tmp_path / "logs", {"a": [1], "b": [2]}), True
    batch("--no-wait", *options, samples=logs, name=None)
    monkeypatch.setattr("evaluator.sampler.uncollected.series_name", lambda s: f"{s}-tomorrow")
    provider.running = False
    result = batch(*options, samples=write_logs(logs, overnight), name=None)
    assert (result.status, provider.sizes, answer_count(db_path)) == (0, sizes, sum(sizes))
    assert query(db_path, "SELECT count(*) FROM sweeps") == [(1,)]


def test_other_crashes_or_another_model_get_a_sweep_of_their_own(
    batch, provider, tmp_path, db_path
):
    provider.running = True
    for number, model in ((1, OPENAI), (2, OPENAI), (2, ANTHROPIC)):
        logs = write_logs(tmp_path / f"logs{number}", {"a": [number]})
        batch("--no-wait", samples=logs, model=model, name=None)
    assert query(db_path, "SELECT count(*) FROM sweeps") == [(3,)]


@both
@pytest.mark.parametrize("collecting", [("--batch",), ()])
def test_a_cancelled_batch_stops_the_sweep(batch, sweep, provider, db_path, model, collecting):
    provider.running = True
    batch("--no-wait", model=model)
    provider.running, provider.batches[0].cancelled = False, True
    provider.respond = lambda request: EXPIRED if 5 < request.number <= 12 else None
    result = sweep(*provider.options(model), *collecting, "--json")
    assert (result.status, provider.sizes, provider.count, answer_count(db_path)) == (2, [12], 0, 5)
    assert "was cancelled at the provider" in result.err
    assert (result.json["spend"]["reserved"], provider.files) == (0, {})
    assert (batch(model=model).status, provider.sizes) == (0, [12, 7])


def test_a_new_crash_with_a_held_id_does_not_block_the_collection(batch, provider, tmp_path):
    samples, provider.running = write_samples(tmp_path), True
    batch("--no-wait", samples=samples, name=None)
    samples.write_text(samples.read_text().replace("no sku in s01", "another fault"))
    provider.running = False
    result = batch(samples=samples, name=None)
    assert (result.status, provider.sizes, "same ids: s01" in result.err) == (0, [12], True)


def uploads(call):
    return call == "POST /v1/files"


def deletes(call):
    return call.startswith("DELETE")


@pytest.mark.parametrize(
    ("when", "fault"),
    [
        (creates, lambda serve: serve()),
        (creates, lambda _: error(400, "Odd.")),
        (creates, lambda _: Reset()),
        (creates, after_serving(Reset())),
        (uploads, after_serving(Reset())),
        (deletes, lambda _: error(500)),
    ],
    ids=["collected", "refused", "never taken", "sought", "upload unanswered", "deletion retried"],
)
def test_no_file_is_left_at_the_provider(batch, provider, when, fault):
    provider.respond = lambda request: error(500) if request.number == 2 else None
    provider.intercept = once(when, fault)
    batch()
    assert provider.deleted
    assert provider.files == {}


def test_a_file_that_cannot_be_deleted_is_named_and_tried_again(batch, provider):
    provider.intercept = lambda call, serve: error(403) if deletes(call) else serve()
    result = batch()
    assert (result.status, "file-0 could not be deleted" in result.err) == (0, True)
    provider.intercept = lambda _, serve: serve()
    assert (batch().status, provider.sizes, provider.files) == (0, [12], {})


def test_an_interrupt_leaves_the_deletion_to_the_next_run(batch, provider, monkeypatch):
    async def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as night:
        night.setattr(OpenAIBatches, "delete_file", interrupted)
        assert (batch(name=None).status, len(provider.files)) == (3, 2)
    assert (batch(name=None).status, provider.sizes, provider.files) == (0, [12], {})


def test_deleting_a_sweep_deletes_its_files(batch, driftgate, provider):
    provider.running = True
    batch("--no-wait")
    assert list(provider.files) == ["file-0"]
    provider.running = False
    assert (driftgate("delete", "night").status, provider.files) == (0, {})
