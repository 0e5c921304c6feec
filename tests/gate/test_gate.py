"""The gate when it asks. Its assistant is a scripted function."""

import asyncio
import gc
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evaluator import DriftgateError, Gate
from evaluator.assistants.base import AskError, Assistant, Failure, Provenance, Reply
from evaluator.assistants.kinds import create_assistant
from evaluator.crashes.sample import RubricItem, Sample
from evaluator.gate.binding import Conditions
from evaluator.gate.rule import StoppingRule
from evaluator.setups.setup import Limits, Setup
from tests.support.gate import SCRIPTED, TRACE, Script, policy_for, reply, rival

CONFIG = f"""
[[setup]]
name = "scripted"
model = "{SCRIPTED.model}"
categoriser = "none"
[[setup]]
name = "other"
model = "cmd:true"
"""


@pytest.fixture
def stalled():
    """A step that gives no reply while the test runs."""
    over = threading.Event()
    yield lambda: over.wait() and reply()
    over.set()


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    monkeypatch.setattr("evaluator.gate.asker.PATIENCE_S", 0)


class Batched(Assistant):
    """Gives four like answers at a time, and counts how many requests overlap."""

    batch_size = 4

    def __init__(self):
        self.setups, self.counts, self.reply = [], [], reply()
        self.open = self.most_open = self.closed = 0

    async def ask(self, prompt, count=1):
        self.counts.append(count)
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        await asyncio.sleep(0)
        self.open -= 1
        return [Reply(json.dumps(self.reply), provenance=Provenance("x-2"))] * count

    def prompt_budget(self):
        return 3000

    async def close(self):
        self.closed += 1


@pytest.fixture
def batched(monkeypatch):
    assistant = Batched()
    monkeypatch.setattr(
        "evaluator.gate.asker.create_assistant",
        lambda setup: assistant.setups.append(setup) or assistant,
    )
    return assistant


def unreachable():
    raise ConnectionError("no route")


def diagnose(gate, way, **options):
    if way == "async":
        return asyncio.run(gate.adiagnose(TRACE, **options))

    async def in_a_running_loop():
        return gate.diagnose(TRACE, **options)

    return gate.diagnose(TRACE, **options) if way == "sync" else asyncio.run(in_a_running_loop())


WAYS = pytest.mark.parametrize("way", ["sync", "async", "sync in a loop"])


@WAYS
def test_it_asks_no_more_than_it_needs(way):
    gate = Gate(setup=SCRIPTED)
    for answers, verdict, used in (
        ([reply()] * 5, "show", 5),
        ([reply(), rival()] * 3, "uncertain", 2),
    ):
        asked = Script.play(*answers)
        decision = diagnose(gate, way, deadline_s=200)
        assert (decision.verdict, decision.answers_used, len(asked)) == (verdict, used, used)
        assert (decision.cut_short, decision.setup) == (None, "scripted")
    assert asked[0]["trace"].strip() == TRACE.strip()


@pytest.mark.parametrize(
    ("threshold", "verdict", "used"), [(0.6, "show", 3), (None, "uncertain", 0)]
)
def test_a_policy_stops_early_either_way(threshold, verdict, used):
    asked = Script.play(*[reply()] * 10)
    policy = policy_for(threshold=threshold, stopping=StoppingRule.early(10))
    decision = Gate(setup=SCRIPTED, policy=policy).diagnose(TRACE)
    assert (decision.verdict, decision.answers_used, len(asked)) == (verdict, used, used)


@WAYS
def test_the_deadline_fails_closed(way, stalled):
    Script.play(*[reply()] * 4, stalled)
    decision = diagnose(Gate(setup=SCRIPTED), way, deadline_s=0.2)
    assert (decision.verdict, decision.cut_short) == ("uncertain", "deadline")
    assert decision.reason == "Too few answers came within 0.2 s."


@pytest.mark.parametrize("seconds", [-1, float("inf"), float("nan")])
def test_an_impossible_deadline_is_refused(seconds):
    with pytest.raises(DriftgateError, match=f"^a deadline is .* from now, not {seconds}$"):
        Gate(setup=SCRIPTED).diagnose(TRACE, deadline_s=seconds)


@WAYS
def test_a_provider_failure_fails_closed_and_keeps_the_answers_that_came(way):
    Script.play(unreachable, *[reply()] * 9)
    decision = diagnose(Gate(setup=SCRIPTED, policy=policy_for()), way)
    assert (decision.verdict, decision.cut_short) == ("uncertain", "provider")
    assert decision.reason.startswith("The model could not be asked: no answer for 0 s")
    assert decision.answers_used == decision.checks[0].answers == 9


def test_in_parallel_it_waits_for_no_request_beyond_those_that_it_needs(monkeypatch):
    class Fading(Assistant):
        asked = 0

        async def ask(self, prompt, count=1):
            self.asked += 1
            if self.asked == 4:
                raise AskError("no route", Failure.TRANSIENT)
            if self.asked > 4:
                await asyncio.Event().wait()
            return [Reply(json.dumps(reply()))]

    assistant, policy = Fading(), policy_for(stopping=StoppingRule.early(10))
    monkeypatch.setattr("evaluator.gate.asker.create_assistant", lambda _: assistant)
    decision = Gate(setup=SCRIPTED, policy=policy, parallel=True).diagnose(TRACE)
    assert (decision.verdict, decision.answers_used, assistant.asked) == ("show", 3, 10)


def test_a_tie_goes_to_the_answer_asked_first_not_the_quickest(batched):
    async def ask(prompt, count=1):
        batched.counts.append(count)
        first = len(batched.counts) == 1
        for _ in range(20 * first):
            await asyncio.sleep(0)
        return [Reply(json.dumps(reply() if first else rival()))]

    batched.ask, batched.batch_size = ask, 1
    gate = Gate(setup=SCRIPTED, policy=policy_for(repeats=2, threshold=0.5), parallel=True)
    assert gate.diagnose(TRACE).diagnosis.category == "input_validation"
    assert batched.counts == [1, 1]


@WAYS
def test_a_wrong_setup_is_raised(way):
    with pytest.raises(DriftgateError, match="cannot use python:json:nothing") as raised:
        diagnose(Gate("python:json:nothing"), way)
    assert raised.value.exit_status == 2


@pytest.mark.parametrize(("concurrency", "most_open"), [(None, 3), (1, 1)])
def test_answers_are_asked_in_batches_within_the_limit(batched, concurrency, most_open):
    setup = SCRIPTED.model_copy(update={"limits": Limits(concurrency=concurrency)})
    assert Gate(setup=setup, policy=policy_for()).diagnose(TRACE).answers_used == 10
    assert (batched.counts, batched.most_open) == ([4, 4, 2], most_open)


def test_one_assistant_serves_many_threads_and_is_closed_with_the_gate(batched):
    gate = Gate("openai/x", api_base="http://127.0.0.1:1/v1")
    gate.diagnose(TRACE)
    with ThreadPoolExecutor(4) as pool:
        decisions = list(pool.map(gate.diagnose, [TRACE] * 8))
    assert {(one.verdict, one.answers_used) for one in decisions} == {("show", 5)}
    assert len({one.id for one in decisions}) == 8
    [setup] = batched.setups
    assert (setup.model, setup.api_base, batched.closed) == ("openai/x", "http://127.0.0.1:1/v1", 0)
    del gate, pool
    gc.collect()
    assert batched.closed == 1


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_can_use_its_parents_gate(batched):
    gate = Gate(setup=SCRIPTED)
    gate.diagnose(TRACE)
    if not (child := os.fork()):
        try:
            shown = gate.diagnose(TRACE, deadline_s=60).verdict == "show"
            os._exit(0 if shown and len(batched.setups) == 2 else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_trimmed_crash_is_pointed_out(batched):
    frames = "".join(f"    at step{number} (deep.js:{number}:1)\n" for number in range(1, 400))
    [warning] = Gate(setup=SCRIPTED).diagnose(Sample(id="a", trace=TRACE + frames)).warnings
    assert warning.startswith("The crash was trimmed to fit the model: ")


def test_a_policy_is_not_certified_for_another_version_of_the_model(batched):
    def standing(*versions):
        policy = policy_for(max_error=0.1, conditions=Conditions(model_versions=versions))
        decision = Gate(setup=SCRIPTED, policy=policy).diagnose(TRACE)
        return decision.policy.status, *decision.warnings

    assert standing() == standing("x-1", "x-2") == ("certified",)
    assert standing("x-1") == (
        "uncertified",
        "The certificate does not hold: it was not calibrated on x-2, which answered.",
    )


def test_a_decision_records_its_score_and_who_answered(batched):
    decision = Gate(setup=SCRIPTED, policy=policy_for()).diagnose(TRACE)
    assert (decision.score, decision.model_versions) == (1, ("x-2",))
    assert Gate(policy=policy_for()).decide(TRACE, [reply(), rival()]).score == 0.5
    assert Gate(policy=policy_for()).decide(TRACE, []).score is None
    assert Gate().decide(TRACE, [reply()] * 5).score is None


def test_a_judge_reads_each_answer_but_grades_no_rubric(monkeypatch):
    setup = SCRIPTED.model_copy(update={"categoriser": "judge", "judge": SCRIPTED})
    unstated = {key: value for key, value in reply().items() if key != "category"}
    sample = Sample(id="a", trace=TRACE, rubric=(RubricItem(description="d", points=1),))
    judge = Batched()
    judge.reply = {"category": "other"}
    monkeypatch.setattr(
        "evaluator.gate.asker.create_assistant",
        lambda asked: create_assistant(asked) if asked.judge else judge,
    )
    Script.play(*[unstated] * 5)
    assert Gate(setup=setup).diagnose(sample).diagnosis.category == "other"
    assert judge.counts == [1] * 5
    monkeypatch.setattr("evaluator.gate.asker.create_assistant", create_assistant)
    Script.play(unstated, *[unreachable] * 3)
    assert Gate(setup=setup).diagnose(sample).cut_short == "provider"


def test_the_checkout_is_attached_to_what_is_asked(tmp_path):
    (tmp_path / "cart.js").write_text("\n" * 13 + "notify('ann@corp.io');\n")
    for redact in (True, False):
        asked = Script.play("no")
        Gate(setup=SCRIPTED, repo=tmp_path, redact=redact).diagnose(TRACE)
        assert ("ann@corp.io" in asked[0]["sources"]["cart.js"]) is not redact


def test_a_config_gives_the_named_setup_or_the_policys(tmp_path):
    config, policy = tmp_path / "c.toml", tmp_path / "p.json"
    config.write_text(CONFIG)
    policy.write_text(policy_for().to_json())
    assert Gate(config=config, setup="other").decide(TRACE, []).setup == "other"
    assert Gate(config=str(config), policy=str(policy)).decide(TRACE, []).setup == "scripted"
    with pytest.raises(
        DriftgateError, match=r"^a gate asks one setup; choose among scripted, other$"
    ):
        Gate(config=config)


def test_a_policy_alone_asks_its_own_setup(batched):
    setup = Setup(name="h", model="openai/x", temperature=0.3)
    assert Gate(policy=policy_for(setup)).diagnose(TRACE).verdict == "show"
    assert batched.setups == [setup]
    reworded = policy_for(setup).setup.model_copy(update={"prompt": "older wording"})
    with pytest.raises(DriftgateError, match="the prompt's wording differs"):
        Gate(policy=policy_for(setup).model_copy(update={"setup": reworded})).diagnose(TRACE)


def test_a_policy_from_imported_answers_warns_when_it_is_used_to_ask(batched, caplog):
    Gate(setup=SCRIPTED, policy=policy_for()).diagnose(TRACE)
    assert not caplog.messages
    policy = policy_for(SCRIPTED.model_copy(update={"imported": True}))
    Gate(setup=SCRIPTED, policy=policy).diagnose(TRACE)
    assert caplog.messages == [
        "The policy was made from imported answers. It holds only if they were asked with this "
        "prompt and these parameters, which cannot be checked."
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "this gate has no model to ask: name one, or call decide() with answers"),
        (
            {"model": "a", "setup": "b"},
            "give a model, or a config and one of its setups, but not both",
        ),
        (
            {"model": "a", "config": "b"},
            "give a model, or a config and one of its setups, but not both",
        ),
        ({"api_base": "http://127.0.0.1:1"}, "api_base needs a model"),
        ({"setup": "b"}, "the setup 'b' is a name in a config: give the config too"),
        (
            {"setup": SCRIPTED.model_copy(update={"arm": "two-in-one"})},
            "the arm two-in-one gives several answers in one reply, so their agreement is no "
            "evidence; choose another arm",
        ),
        (
            {"policy": policy_for()},
            "the policy is for the setup scripted, but a policy file may not choose a program to "
            "run or a file to load; name the setup by its model or its config",
        ),
        (
            {"policy": policy_for(), "setup": SCRIPTED.model_copy(update={"version": "2"})},
            "the policy was made for the setup scripted and does not hold for scripted: its "
            "version is 2, not unset. Give the options that its sweep had, or calibrate that setup",
        ),
    ],
)
def test_a_gate_that_cannot_ask_says_why(options, message):
    asked = Script.play()
    with pytest.raises(DriftgateError) as raised:
        Gate(**options).diagnose(TRACE)
    assert (str(raised.value), asked) == (message, [])


def test_decisions_are_appended_to_the_log(tmp_path, caplog):
    log = tmp_path / "new" / "folder" / "log.jsonl"
    decisions = [Gate(log=log).decide(TRACE, answers) for answers in ([reply()] * 5, [])]
    assert list(map(json.loads, log.read_text().splitlines())) == [d.as_json() for d in decisions]
    gate = Gate(log=log)
    log.unlink()
    log.mkdir()
    decision = gate.decide(TRACE, [reply()] * 5)
    assert caplog.messages[0].startswith(f"The decision {decision.id} was not logged: [Errno 21]")
    with pytest.raises(DriftgateError, match=r"log\.jsonl cannot be written: Is a directory$"):
        Gate(log=log)
