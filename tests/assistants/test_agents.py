"""`agent:`, with scripted programs that replay what the real ones printed."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from evaluator import Gate
from evaluator.assistants.config import build_setup
from evaluator.assistants.envelopes import read_envelope
from evaluator.assistants.kinds import instructions_digest, with_usual_concurrency
from evaluator.assistants.pricing import envelope_cost
from evaluator.common.errors import InputError
from evaluator.gate.binding import Binding
from tests.support.repositories import commit
from tests.support.sweeps import query, write_config, write_samples
from tools.check_agents import ANSWER, BUG, FILES, FIX, MESSAGE, MODELS, TRACE, TURN_COST

FIXTURES = Path(__file__).parents[1] / "fixtures/agents"
TURNS = {"claude": 5, "codex": 3, "gemini": 4}
PROGRAM = """#!{python} -S
import json, os, sys, time
prompt = sys.stdin.read()
printed = {run!r} if prompt else {login!r}
if prompt:
    started = time.time()
    time.sleep({seconds})
    if os.path.exists("cart.py"):
        code = open("cart.py").read()
        open("cart.py", "w").write(code.replace({bug!r}, {fix!r}))
    call = dict(arguments=sys.argv[1:], prompt=prompt, folder=os.getcwd(), variables=[*os.environ])
    call |= dict(tmp=os.environ["TMPDIR"], started=started, ended=time.time())
    print(json.dumps(call), file=open({log!r}, "a"))
sys.stdout.write(printed["stdout"])
sys.stderr.write(printed["stderr"])
sys.exit(printed["status"])
"""


def recorded(agent, name):
    return json.loads((FIXTURES / f"{agent}.json").read_text())[name]


def model_of(agent):
    return f"agent:{agent}/{MODELS[agent]}"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a scripted agent first on PATH. Returns a function that lists its runs."""
    folder, log = tmp_path / "bin", tmp_path / "runs.jsonl"
    folder.mkdir()
    log.touch()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    for name in ("CODEX_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)

    def write(agent, run="fixed", *, logged_in=True, seconds=0):
        login = recorded(agent, "logged_out")
        login = {"stdout": "", "stderr": "", "status": 0} if logged_in else login
        run = recorded(agent, run) if isinstance(run, str) else run
        values = {"run": run, "login": login, "seconds": seconds, "log": str(log)}
        (folder / agent).write_text(
            PROGRAM.format(python=sys.executable, bug=BUG, fix=FIX, **values)
        )
        (folder / agent).chmod(0o755)
        return lambda: [json.loads(line) for line in log.read_text().splitlines()]

    return write


@pytest.fixture
def ask(sweep, tmp_path):
    """Sweeps one crash of the repository `shop`."""
    samples = write_samples(tmp_path, 1, trace=TRACE, commit=commit(tmp_path / "shop", FILES))

    def run(model, *options, n=1, **settings):
        arguments = ("--model", model, "--repo", tmp_path / "shop", *options)
        return sweep(*arguments, samples=samples, n=n, **settings)

    return run


def test_no_test_can_run_an_installed_agent():
    for agent in MODELS:
        result = subprocess.run([agent, "--version"], capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (127, "tests never run a real agent\n")


@pytest.mark.parametrize("agent", MODELS)
def test_a_run_gives_an_answer_a_patch_and_a_cost(agent, install, ask, driftgate, tmp_path):
    runs = install(agent)
    result = ask(model_of(agent), "--max-cost", 1)
    assert result.status == 0
    assert "is working on s00" in result.err
    assert "`messages`" not in result.err
    driftgate("export", "night", "--out", tmp_path / "out.jsonl")
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert (row["valid"], row["arm"]) == (True, "fix")
    assert row["hypothesis"] == ANSWER["fault_hypothesis"]
    assert f"+    return {FIX}" in row["patch"]
    assert row["cost"] == pytest.approx(TURNS[agent] * TURN_COST[agent])
    assert (row["input_tokens"], row["output_tokens"]) == (TURNS[agent] * 1000, TURNS[agent] * 50)

    [run] = runs()
    assert run["arguments"][-2:] == ["--model", MODELS[agent]]
    assert TRACE in run["prompt"]
    assert "fault_hypothesis" in run["prompt"]
    assert "fix that with the smallest edit" in run["prompt"]
    assert not {"DRIFTGATE_CALLER_DIR", "DRIFTGATE_DB", "OLDPWD"} & {*run["variables"]}
    assert not Path(run["folder"]).exists()
    assert not Path(run["tmp"]).exists()
    assert BUG in (tmp_path / "shop/cart.py").read_text()
    unsafe = ("danger", "bypass", "yolo", "resume", "continue")
    assert not [word for word in unsafe if word in " ".join(run["arguments"]).lower()]


@pytest.mark.parametrize(
    "message",
    [
        "{answer}\n\nI changed `last` to `{{'a': 1}}[0]`.",
        "The test does:\n```python\nassert last({{1: 2}})\n```\nSo: {answer}",
        '```json\n{{"passed": 3}}\n```\n```json\n{answer}\n```\n```diff\n-a\n+b\n```\nDone.',
    ],
)
def test_the_answer_is_read_from_among_prose(message, install, ask):
    envelope = json.loads(recorded("claude", "fixed")["stdout"])
    envelope["result"] = message.format(answer=json.dumps(ANSWER, indent=2))
    install("claude", {"stdout": json.dumps(envelope), "stderr": "", "status": 0})
    assert ask("agent:claude", "--require", "valid_share>=1").status == 0


@pytest.mark.parametrize("agent", MODELS)
def test_a_missing_login_is_told_before_any_run(agent, install, ask, db_path):
    runs = install(agent, logged_in=False)
    result = ask(f"agent:{agent}")
    assert (result.status, runs()) == (2, [])
    assert f"`{agent}` is not logged in" in result.err


def test_codex_needs_no_login_with_a_key_or_another_provider(install, ask, tmp_path, monkeypatch):
    install("codex", logged_in=False)
    with monkeypatch.context() as patch:
        patch.setenv("CODEX_API_KEY", "made-up")
        assert ask("agent:codex").status == 0
    (tmp_path / "config.toml").write_text('model_provider = "ollama"')
    assert ask("agent:codex").status == 0


def test_a_missing_program_is_told_with_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="npm install -g @google/gemini-cli"):
        Gate("agent:gemini", repo=tmp_path).diagnose(TRACE)


def test_an_agent_needs_a_repository(install, sweep):
    runs = install("claude")
    result = sweep("--model", "agent:claude")
    assert (result.status, runs()) == (2, [])
    assert "--repo" in result.err


def test_with_no_checkout_it_runs_in_an_empty_folder(install, sweep, tmp_path):
    runs = install("claude")
    config = write_config(tmp_path, '[[setup]]\nmodel = "agent:claude"\ncheckout = false')
    assert sweep("--config", config, samples=1, n=1).status == 0
    assert Path(runs()[0]["folder"]) == Path(runs()[0]["tmp"]).resolve()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("agent:cursor",), "choose from agent:claude, agent:codex, agent:gemini"),
        (("agent:",), "unknown agent"),
        (("agent:claude/",), "unknown agent"),
        (("agent:claude/--dangerously-skip-permissions",), "unknown agent"),
        (("agent:claude", "--temperature", 0), "would ignore temperature"),
        (("agent:claude", "--max-tokens", 9), "would ignore max_tokens"),
        (("agent:codex", "--max-cost", 1), "name a listed model"),
        (("agent:codex/unlisted", "--max-cost", 1), "name a listed model"),
        (("openai/gpt-4o", "--arm", "fix"), "needs an agent that edits files"),
    ],
)
def test_a_setup_that_cannot_work_is_refused(arguments, cause, ask):
    result = ask(*arguments)
    assert result.status == 2
    assert cause in result.err


@pytest.mark.parametrize("agent", MODELS)
def test_a_rejected_key_is_not_tried_again(agent, install, ask):
    runs = install(agent, "rejected_key")
    result = ask(model_of(agent))
    assert (result.status, len(runs())) == (2, 1)
    assert "API key not valid" in result.err
    assert "--api-key-env" not in result.err


@pytest.mark.parametrize(
    ("agent", "cost"), [("claude", 0.00267), ("codex", None), ("gemini", 0.0013)]
)
def test_a_run_that_fails_midway_has_a_cost_if_it_reports_tokens(agent, cost):
    envelope = read_envelope(recorded(agent, "failed_midway")["stdout"])
    assert "Refused by the stand-in" in envelope.error
    assert envelope_cost(envelope, build_setup({"model": model_of(agent)})) == pytest.approx(cost)


def test_claude_is_given_the_cost_ceiling_and_is_billed_for_reaching_it(install, ask, db_path):
    runs = install("claude", "over_budget")
    assert "raise --max-request-cost" in ask("agent:claude", "--max-request-cost", 0.004).err
    [run] = runs()
    assert run["arguments"][-2:] == ["--max-budget-usd", "0.004"]
    assert query(db_path, "SELECT spent FROM setups") == [(pytest.approx(0.00534),)]


@pytest.mark.parametrize("agent", ["claude", "gemini"])
def test_the_other_output_format_is_read(agent):
    envelope = read_envelope(recorded(agent, "other_format")["stdout"])
    assert (envelope.text, envelope.model) == (MESSAGE, MODELS[agent])
    cost = envelope_cost(envelope, build_setup({"model": "cmd:./agent"}))
    assert cost == pytest.approx(TURN_COST[agent])
    failed = recorded(agent, "other_format_rejected_key")
    assert "401" in read_envelope(failed["stdout"] or failed["stderr"]).error


@pytest.mark.parametrize(
    ("side_model", "side_tokens", "price", "cost"),
    [
        ("gemini-2.5-flash-lite", 10**6, None, 1.25 + 0.1),
        ("unlisted", 10**6, None, None),
        ("unlisted", 0, None, 1.25),
        ("unlisted", 10**6, {"input_per_million": 2, "output_per_million": 9}, 4),
        ("unlisted", 10**6, {"per_request": 0.5}, 0.5),
    ],
)
def test_each_model_s_tokens_have_its_own_price(side_model, side_tokens, price, cost):
    read = {"gemini-2.5-pro": 10**6, side_model: side_tokens}
    models = {name: {"tokens": {"prompt": n, "candidates": 0}} for name, n in read.items()}
    envelope = read_envelope(json.dumps({"response": "x", "stats": {"models": models}}))
    setup = build_setup({"model": "agent:gemini", "price": price})
    assert envelope_cost(envelope, setup) == pytest.approx(cost)


def test_codex_has_no_cost_unless_its_model_is_named(install, ask, db_path):
    install("codex")
    assert "will have no cost" in ask("agent:codex").err
    assert query(db_path, "SELECT cost, input_tokens FROM answers") == [(None, 3000)]


def test_a_dry_run_estimates_from_the_runs_already_priced(install, ask):
    runs, model = install("codex"), model_of("codex")
    unknown = ask(model, "--dry-run", "--json", n=10).json
    assert (unknown["requests"], unknown["cost"], unknown["input_tokens"]) == (10, None, None)
    assert "until a run is priced" in ask(model, "--dry-run").out
    ask(model, n=2, name="trial")
    known = ask(model, "--dry-run", "--json", n=10).json
    assert (known["cost"], known["input_tokens"]) == (pytest.approx(0.039), 30_000)
    assert "$0.039, by the mean of 2 earlier runs" in ask(model, "--dry-run", n=10).out
    assert len(runs()) == 2


def test_three_run_at_once_unless_told_otherwise(install, ask):
    runs = install("claude", seconds=0.5)
    ask("agent:claude", n=5)
    at_once = [sum(r["started"] <= run["started"] < r["ended"] for r in runs()) for run in runs()]
    assert len(at_once) == 5
    assert max(at_once) <= 3
    own_limit = build_setup({"model": "agent:claude", "limits": {"concurrency": 6}})
    assert with_usual_concurrency(own_limit).limits.concurrency == 6


def test_an_agent_has_defaults_of_its_own():
    setup = build_setup({"model": "agent:claude"})
    assert (setup.arm, setup.timeout_s) == ("fix", 1200)
    setup = build_setup({"model": "agent:claude", "arm": "skeleton", "timeout_s": 120})
    assert (setup.arm, setup.timeout_s) == ("skeleton", 120)


def test_a_policy_file_may_not_choose_an_agent():
    setup = build_setup({"model": "agent:claude"})
    bound = Binding.of(setup, instructions_digest(setup))
    assert "may not choose a program" in bound.obstacle_to_asking()
