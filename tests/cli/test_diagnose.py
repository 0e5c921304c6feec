import io
import json
import sys
import threading

import pytest

from evaluator import Gate
from tests.support.gate import (
    CHECKOUT,
    ERROR,
    SCRIPTED,
    TOTAL,
    TRACE,
    Script,
    policy_for,
    reply,
    rival,
)
from tests.support.stand_in_server import StandInServer, error

OURS = ("--model", SCRIPTED.model, "--categoriser", "none")
DEFAULT_RULE = (
    "Uncalibrated default rule: 5 answers, one story and category, evidence overlap above 0.6."
)


@pytest.fixture
def crash(tmp_path):
    path = tmp_path / "crash.txt"
    path.write_text(TRACE)
    return path


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "p.json"
    path.write_text(policy_for(max_error=0.075).to_json())
    return path


def test_a_diagnosis_as_an_end_user_reads_it(driftgate, crash):
    answer = reply(counter_evidence=[CHECKOUT, "It worked before."], verification_code="a()\nb()")
    Script.play(*[answer] * 5)
    done = driftgate("diagnose", crash, *OURS)
    assert (done.status, done.err) == (0, "")
    assert done.out.rpartition("d-")[0] == (
        "Diagnosis: The item has no sku.\n  Category: input_validation\n"
        "  Place: cart.js:14, in cart.js:totalFor\n\n"
        f"Evidence\n  {TOTAL}\n\n"
        f"Against it\n  {CHECKOUT}\n  It worked before. (not a line of the crash)\n\n"
        "To verify it\n  a()\n  b()\n\n"
        "Answers: 5 of at most 5; same category 100%, same place 100%, evidence overlap 1.00, "
        "story agreement\n  1.00.\n"
        f"{DEFAULT_RULE}\nDecision id: "
    )


def test_uncertain_as_an_end_user_reads_it(driftgate, crash):
    Script.play(reply(), rival(fault_location="cart.js:14", verification_code="assert(totalFor())"))
    done = driftgate("diagnose", crash, *OURS)
    assert done.status == 0
    assert done.out.partition("\n\nAnswers: 2 of at most 5")[0] == (
        "Uncertain: the evidence is not enough to name a cause.\n"
        "The answers do not agree enough.\n\n"
        "Where to look: cart.js:totalFor. The answers agree on the place.\n\n"
        f"Observed\n  {ERROR}\n  {TOTAL}  (cited by 1)\n  {CHECKOUT}  (cited by 1)\n\n"
        "Candidate causes, all unproven\n"
        "  - The cart is not awaited. (cart.js:totalFor, 1 answer)\n"
        "    Check: assert(totalFor())\n"
        "  - The item has no sku. (cart.js:totalFor, 1 answer)\n"
        "    Check: Look at the logs.\n\n"
        "Warning: The stories were not compared, so the answers may name rival causes: the "
        "categoriser is\n  none."
    )


def test_standard_input_with_a_policy(driftgate, policy, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TRACE.encode())))
    Script.play(*[reply(evidence_from_stack=[line]) for line in (TOTAL, CHECKOUT)] * 5)
    text = " ".join(driftgate("diagnose", "-", *OURS, "--policy", policy).out.split())
    assert "Warning: The agreement is only on the surface" in text
    assert "Answers: 10 of at most 10" in text
    assert "at most 7.5% of the diagnoses shown are wrong about the category" in text


def test_parallel_asks_before_any_answer_has_come(driftgate, crash):
    together = threading.Barrier(5, timeout=60)
    Script.play(*[lambda: together.wait() >= 0 and reply()] * 5)
    assert driftgate("diagnose", crash, *OURS, "--parallel", "--json").json["verdict"] == "show"


def test_what_an_assistant_prints_stays_out_of_the_json(driftgate, crash):
    Script.play(lambda: print("thinking") or "no", "no")
    done = driftgate("diagnose", crash, *OURS, "--json")
    assert (done.json["verdict"], done.err) == ("uncertain", "thinking\n")


def test_the_deadline_gives_uncertain(driftgate, crash):
    over = threading.Event()
    Script.play(over.wait)
    done = driftgate("diagnose", crash, *OURS, "--deadline", 0.1, "--json")
    over.set()
    assert (done.status, done.json["verdict"], done.json["diagnosis"]) == (0, "uncertain", None)
    assert done.err == "Warning: Too few answers came within 0.1 s.\n"


def test_a_checkout_and_redaction_shape_what_is_sent(driftgate, crash, tmp_path):
    (repo := tmp_path / "repo").mkdir()
    (repo / "notes.js").write_text("mail('ann@corp.io')\n")
    for flags, masked in (((), True), (("--no-redact",), False)):
        asked = Script.play("no")
        driftgate("diagnose", crash, *OURS, "--repo", repo, "--include", "notes.js", *flags)
        assert ("ann@corp.io" not in asked[0]["sources"]["notes.js"]) is masked


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*OURS, "--arm", "no-counter"), "its arm is no-counter, not skeleton"),
        ((), "a policy file may not choose a program to run"),
        (("--temperature", 1), "need its --model or --config too"),
        ((*OURS, "--model", "cmd:true"), "a gate asks one setup"),
    ],
)
def test_a_policy_is_refused_before_anything_is_asked(driftgate, crash, policy, arguments, message):
    asked = Script.play()
    done = driftgate("diagnose", crash, "--policy", policy, *arguments)
    assert (done.status, done.out, asked) == (2, "", [])
    assert message in done.err


def test_a_damaged_database_does_not_withhold_the_diagnosis(driftgate, crash, db_path):
    db_path.write_text("not a database" * 100)
    Script.play(*[reply()] * 5)
    done = driftgate("diagnose", crash, *OURS, "--json")
    assert (done.status, done.json["verdict"]) == (0, "show")
    assert "The decision was not stored" in done.err


def test_from_a_sweep_to_a_policy_to_a_hosted_diagnosis(driftgate, crash, tmp_path):
    policy, state = tmp_path / "hosted.json", {"failure": None}
    with StandInServer(lambda _: state["failure"] or reply()) as server:
        setup = (*server.options(), "--categoriser", "none")
        assert driftgate("sweep", crash, *setup, "-n", 4).status == 0
        driftgate("calibrate", "--threshold", 0.7, "--out", policy)
        done = driftgate("diagnose", crash, *setup, "--policy", policy, "--json")
        assert (done.json["verdict"], done.json["answers_used"], server.count) == ("show", 3, 7)
        assert server.requests[0].body == server.requests[-1].body
        assert "holds no endpoint" in driftgate("diagnose", crash, "--policy", policy).err

        state["failure"] = error(429, "You exceeded your quota.", "insufficient_quota")
        done = driftgate("diagnose", crash, *setup, "--json")
        assert (done.status, done.json["verdict"]) == (3, "uncertain")
        state["failure"] = error(401, "Incorrect API key.", "invalid_api_key")
        done = driftgate("diagnose", crash, *setup, "--json")
        assert (done.status, done.out) == (2, "")


def test_feedback_on_a_diagnosis_becomes_an_example_for_other_crashes(driftgate, crash, tmp_path):
    Script.play(*[reply()] * 5)
    decision = driftgate("diagnose", crash, *OURS, "--json").json
    done = driftgate("feedback", decision["id"], "--outcome", "confirmed", "--minutes", 4)
    assert done.out.startswith(f"Recorded: {decision['id']} was confirmed.")
    assert "uncalibrated 1 of 1 1 0 0 100% 4" in " ".join(done.out.split())
    other = tmp_path / "other.txt"
    other.write_text("RangeError: too deep\n    at walk (tree.js:2:1)\n")
    with StandInServer() as server:
        driftgate(
            "sweep", crash, other, *server.options(), "--categoriser", "none", "--examples", "-n", 1
        )
    taught = {
        "RangeError" in one.text: "The item has no sku." in one.text for one in server.requests
    }
    assert taught == {True: True, False: False}


def test_feedback_on_a_replicas_log_warns_and_exports(driftgate, policy, tmp_path):
    log = tmp_path / "replica.log"
    gate = Gate(policy=policy, log=log)
    first, second = (gate.decide(TRACE, [reply()] * 10).id for _ in range(2))
    assert driftgate("import", log, "--json").json == {"decisions": 2}
    assert driftgate("import", log, "--json").json == {"decisions": 0}
    driftgate("feedback", first, "--outcome", "confirmed")
    driftgate("feedback", second, "--outcome", "ignored")
    done = driftgate(
        "feedback", first, "--outcome", "refuted", "--cause", "=1+1", "--author", "qa", "--json"
    )
    [record] = done.json["setups"]
    assert (record["confirmed"], record["refuted"], record["ignored"]) == (0, 1, 1)
    assert done.err.startswith("Warning: scripted: the live error is 100% (1 of 1 refuted), above")
    for name in ("set.jsonl", "set.csv"):
        assert driftgate("feedback", "--export", tmp_path / name).status == 0
    last = json.loads((tmp_path / "set.jsonl").read_text().splitlines()[-1])
    assert (last["hypothesis"], last["real_cause"], last["author"]) == (
        "The item has no sku.",
        "=1+1",
        "qa",
    )
    assert ",'=1+1," in (tmp_path / "set.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("d-0", "--outcome", "refuted"), "there is no decision 'd-0'"),
        (("d-0",), "say what came of it with --outcome"),
        (("--minutes", 0), "name the decision by the ID"),
        (("d-0", "--outcome", "refuted", "--minutes", "nan"), "a number of 0 or more, not nan"),
        (("--export", "set.xlsx"), "--export writes .jsonl or .csv"),
    ],
)
def test_wrong_feedback_is_refused(driftgate, crash, arguments, message):
    Script.play("no")
    driftgate("diagnose", crash, *OURS)
    done = driftgate("feedback", *arguments)
    assert (done.status, message in done.err) == (2, True)
