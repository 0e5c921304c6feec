"""The gate tries each answer's patch before it decides."""

import json
import sys
import time

import psutil
import pytest

from evaluator import Gate
from tests.support.bundled import needs_sandbox
from tests.support.repositories import commit
from tests.support.shop import FILES, FIX, RUN, TRACE, WRONG, cart_patch

pytestmark = needs_sandbox

CRASH = {"trace": TRACE, "tests": ["tests/check.py"]}
ANSWER = {
    "category": "input_validation",
    "counter_evidence": [],
    "confidence": 0.7,
    "fault_hypothesis": "`total` reads a price that an empty cart lacks.",
    "fault_location": "src/cart.py:2",
    "evidence_from_stack": ['return cart["price"]'],
    "verification_code": "assert 'price' in cart",
}


@pytest.fixture
def repo(tmp_path):
    commit(tmp_path / "shop", FILES)
    return tmp_path / "shop"


@pytest.fixture
def agent(tmp_path):
    """An assistant that gives the same answer each time, and makes this change."""

    def patching(patch):
        (tmp_path / "patch").write_text(patch)
        (tmp_path / "answer").write_text(json.dumps(ANSWER))
        return f"cmd:git apply {tmp_path}/patch && cat {tmp_path}/answer"

    return patching


@pytest.mark.parametrize(("patch", "shown"), [(FIX, True), (WRONG, False)])
def test_answers_that_agree_are_shown_only_if_their_patch_passes(repo, agent, patch, shown):
    decision = Gate(agent(patch), repo=repo, test=RUN).diagnose(CRASH)
    assert (decision.verdict == "show") is shown


def test_a_callers_claim_that_a_patch_passed_is_checked(repo):
    def shown(patch):
        answer = {"response": json.dumps(ANSWER), "patch": patch, "fix_passed": True}
        return Gate(repo=repo, test=RUN).decide(CRASH, [answer] * 10).verdict == "show"

    assert (shown(FIX), shown(WRONG)) == (True, False)


def test_the_deadline_ends_the_tests_and_shows_no_untried_answer(repo, agent):
    marker = "--hangs-until-the-deadline"
    gate = Gate(agent(cart_patch("while True: pass")), repo=repo, test=f"{RUN} {marker}")
    decision = gate.diagnose(CRASH, deadline_s=3)
    assert (decision.verdict, decision.cut_short) == ("uncertain", "deadline")
    for _ in range(100):
        if not any(marker in (p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])):
            return
        time.sleep(0.1)
    pytest.fail("the tests still run")


def test_diagnose_takes_the_tests_from_the_crash_and_the_code_from_the_commit(
    driftgate, repo, agent, tmp_path
):
    test = "import unittest, cart\nclass T(unittest.TestCase):\n"
    test += "  def test_x(self): assert not cart.total({})\n"
    commit(repo, {"tests/test_cart.py": test})
    commit(repo, {"src/cart.py": "def total(cart):\n    return 0\n"})
    (tmp_path / "crash.log").write_text(
        f"ERROR: test_x (tests.test_cart.T.test_x)\n{'-' * 70}\n{TRACE}"
    )
    arguments = ("diagnose", tmp_path / "crash.log", "--repo", repo, "--json", "--test-timeout", 30)
    arguments += ("--test", f"{sys.executable} -m unittest {{tests}}", "--model")
    verdicts = [
        driftgate(*arguments, agent(patch), "--commit", "HEAD~").json["verdict"]
        for patch in (FIX, WRONG)
    ]
    assert [verdict == "show" for verdict in verdicts] == [True, False]
    assert "has no commit 'absent'" in driftgate(*arguments, "cmd:true", "--commit", "absent").err


def test_serve_refuses_tests_that_have_no_repository(driftgate):
    refused = driftgate("serve", "--port", 0, "--test", RUN, "--test-timeout", 30)
    assert (refused.status, "--test needs --repo" in refused.err) == (2, True)
