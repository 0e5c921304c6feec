"""`sweep --test`, and what the reports say of it."""

import json
import sys

import pytest

from evaluator.depth import patches
from tests.support.bundled import needs_sandbox
from tests.support.repositories import commit
from tests.support.shop import FILES, RUN, TRACE, WRONG

pytestmark = needs_sandbox

AGENT = """
import json, os, sys
calls = open(sys.argv[1], "a+")
calls.seek(0)
number = len(calls.read())
calls.write("x")
text = "The cart has no price in `total`."
if sys.argv[2][number % 3] == "f":
    open("src/cart.py", "w").write("def total(cart):\\n    return 0\\n")
elif sys.argv[2][number % 3] == "w":
    text += "\\n\\n```diff\\n" + WRONG + "```\\n"
print(json.dumps({"type": "result", "subtype": "success", "result": text, "total_cost_usd": 0.5}))
"""


@pytest.fixture
def sweep(driftgate, tmp_path):
    commit(tmp_path / "shop", FILES)
    (tmp_path / "agent.py").write_text(f"WRONG = {WRONG!r}{AGENT}")
    sample = {"id": "cart", "trace": TRACE, "tests": ["tests/check.py"]}
    (tmp_path / "cart.jsonl").write_text(json.dumps(sample))

    def run(*more, edits="ffw", name="shop", command="sweep"):
        """`edits` has a letter for each call: a fix, a wrong fenced diff, or no patch."""
        agent = f"cmd:{sys.executable} {tmp_path}/agent.py {tmp_path}/calls {edits}"
        return driftgate(
            *(command, tmp_path / "cart.jsonl", "--repo", tmp_path / "shop", "--model", agent),
            *("--arm", "free-text", "--categoriser", "none", "--name", name, "--concurrency", 1),
            *(("-n", 3) if command == "sweep" else ()),
            *more,
        )

    return run


def test_a_resume_tries_the_stored_patches_and_every_report_has_the_result(
    sweep, driftgate, tmp_path, monkeypatch
):
    [untried] = sweep("--json").json["setups"]
    assert (untried["fix_share"]["mean"], untried["cost_per_fix"]) == (None, None)
    runs, run = [], patches.run_sandboxed
    monkeypatch.setattr(patches, "run_sandboxed", lambda *a, **k: runs.append(a) or run(*a, **k))
    report = sweep("--test", RUN, "--test-timeout", 30, "--json").json
    [setup] = report["setups"]
    assert (report["requests_sent"], len(runs)) == (0, 3)
    means = [setup[key]["mean"] for key in ("fix_share", "fix_always", "fix_ever")]
    assert means == [pytest.approx(2 / 3), 0, 1]
    assert (setup["patches"], setup["cost_per_fix"]) == ({"passed": 2, "failed": 1}, 0.75)

    text = " ".join(sweep("--test", RUN, "--test-timeout", 30).out.split())
    assert len(runs) == 3
    assert "cost $1.50; $0.75 for each passing fix" in text
    text = " ".join(driftgate("report", "--details").out.split())
    assert "passing fixes 0.67 1 always fixed 0.00 1 ever fixed 1.00 1" in text
    assert "$0.75 for each passing fix" in text
    driftgate("report", "shop", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("Cost of a fix", "$0.75", "Always fixed", "Ever fixed"))
    checks = ("cost_per_fix<=0.75", "cost_per_fix<0.7", "fix_ever==1", "fix_always==1")
    assert [driftgate("report", "shop", "--require", c).status for c in checks] == [0, 1, 0, 1]

    sweep("--test", RUN, edits="fnn", name="idle")
    compared = driftgate("compare", "shop", "idle", "--json").json
    assert compared["cost_per_fix"] == {"a": 0.75, "b": 1.5, "difference": 0.75}
    assert compared["metrics"]["fix_always"]["difference"] == 1
    assert "cost/passing fix" in driftgate("compare", "shop", "idle").out
    assert "2 answers had no patch" in driftgate("report", "idle").out


def test_tests_that_judge_nothing_are_told_of_before_any_request(sweep, tmp_path):
    assert "the tests pass with no patch" in sweep("--test", "true", "--max-requests", 0).err
    assert not (tmp_path / "calls").exists()
    report = sweep("--test", "true", "--max-requests", 9, "--json").json
    assert report["setups"][0]["patches"] == {"untried": 3}
    assert "No patch can be tried for cart: the tests pass" in " ".join(report["notes"])
    assert "No patch can be tried" not in sweep("--test", RUN).out


def test_nothing_is_spent_when_no_tests_can_run(sweep, tmp_path):
    refused = sweep("--test", "no-such-runner {tests}", "--max-request-cost", 1)
    assert (refused.status, (tmp_path / "calls").exists()) == (2, False)
    assert "no sample's tests can run" in refused.err
    corrected = sweep("--test", RUN, "--max-request-cost", 1, "--json")
    assert corrected.json["setups"][0]["patches"] == {"passed": 2, "failed": 1}
    free = sweep("--test", "no-such-runner {tests}", "--json", name="free")
    assert (free.status, free.json["setups"][0]["patches"]) == (0, {"untried": 3})


def test_another_test_command_tries_the_patches_again(sweep):
    def patches_with(command):
        return sweep("--test", command, "--json").json["setups"][0]["patches"]

    assert patches_with(f"{RUN} && false") == {"failed": 3}
    assert patches_with("no-such-runner") == {"failed": 3}
    assert patches_with(RUN) == {"passed": 2, "failed": 1}


def test_only_an_arm_that_the_command_may_ignore_is_warned_of(sweep):
    assert "only as `messages`" not in sweep().err
    assert "only as `messages`" in sweep("--arm", "be-consistent", name="other").err


def test_check_tries_patches_too(sweep):
    report = sweep("--test", RUN, "--test-timeout", 30, "--json", edits="fff", command="check").json
    assert report["setups"][0]["fix_share"]["mean"] == 1


def test_a_fault_in_reading_a_reply_does_not_lose_it(sweep, driftgate, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("evaluator.sampler.answering.add_cited_files", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            sweep()
    assert driftgate("report", "--json").json["setups"][0]["answers"] == 1
