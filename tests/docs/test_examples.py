"""Runs the manual's examples, page by page. A stand-in server answers for every hosted model."""

import gzip
import json
import re
import shlex
import shutil
import sys
import textwrap
import tomllib
from datetime import date
from pathlib import Path

import pytest

from evaluator.answers.answer import Answer
from evaluator.assistants.config import load_config
from evaluator.cli.main import cli
from evaluator.common.folders import bundled_folder
from evaluator.exchange.recorded import recording_path
from evaluator.metrics import summary
from evaluator.store.database import database_path
from tests.support.manual import CHECKOUT, PAGES, blocks
from tests.support.stand_in_server import StandInServer, skeleton, skeleton_reply

# These are parsed, so a wrong command or option still fails, but they are not run.
NOT_RUN = {
    r"^dashboard": "it serves until it is stopped",
    r"^serve": "tests/service runs it, with its curl",
    r"^harvest": "it needs a repository's history, which tests/harvest builds",
    r"--cluster": "it needs other machines",
    r"anthropic/": "the stand-in speaks OpenAI's protocol",
    r"--run-checks": "the sandbox has tests of its own",
    r"agent:|--repo \.\./shop": "it needs an agent and a repository",
    r"^(labels draw|calibrate) shop|sheet\.csv": "it needs 30 labelled bugs",
    r"^feedback d-": "the id is of a decision that was not made here",
}


def _commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        if found := re.search(r"(?:^|\| |bin/)driftgate ([^|]+)", line):
            yield shlex.split(found[1], comments=True)


def _hosted(text):
    """The embedded models take minutes, and have tests of their own."""
    return text.replace("local/", "openai/")


def _parse(arguments):
    command, context = cli, None
    while hasattr(command, "get_command"):
        command, arguments = command.get_command(context, arguments[0]), arguments[1:]
        assert command, "no such command"
    # click keeps the help option of a command's first context, so this one has the real settings.
    context = command.context_class(command, **cli.context_settings)
    command.make_parser(context).parse_args(arguments)


def _reply(request):
    """Valid under every arm that the examples use."""
    answer = skeleton_reply(request) if request.schema else skeleton()
    if "counter_evidence" in answer:
        answer["counter_evidence"] = answer["evidence_from_stack"]
    return answer


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """The files that the examples speak of."""
    folder = tmp_path / "project"
    crash = (bundled_folder("samples") / "lambda-order" / "trace.txt").read_text()
    for name in ("invoice-total", "cart-total"):
        shutil.copytree(bundled_folder("samples") / name, folder / "crashes" / name)
    for path in ("crashes/payments.log", "crash.txt"):
        (folder / path).write_text(crash)
    for name in ("samples", "tests"):
        (folder / name).symlink_to(CHECKOUT / name)
    (folder / "results").mkdir()
    one_cell = gzip.decompress(recording_path().read_bytes()).splitlines()[:5]
    (folder / "results/experiment.jsonl.gz").write_bytes(gzip.compress(b"\n".join(one_cell)))
    (tmp_path / "shop").mkdir()
    harvested = {"id": "a1b2c3d", "trace": crash, "truth": {"locations": ["index.js:handler"]}}
    (folder / "shop.jsonl").write_text(json.dumps(harvested))
    answer = {"sample_id": "cart-total", "model": "ours", "response": "The item has no price."}
    (folder / "answers.jsonl").write_text(json.dumps(answer))
    (folder / "setups.toml").write_text('[[setup]]\nname = "ours"\nmodel = "gpt-6-sol"\n')
    monkeypatch.chdir(folder)
    with StandInServer(_reply) as server:
        for variable in ("OPENAI_API_BASE", "OPENAI_BASE_URL"):
            monkeypatch.setenv(variable, server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "a key for the stand-in")
        yield server.url


def _run(arguments, driftgate, url, monkeypatch):
    _parse(arguments)
    if any(re.search(pattern, " ".join(arguments)) for pattern in NOT_RUN):
        return
    if "$baseline" in arguments:
        arguments = [f"nightly-{date.min}" if one == "$baseline" else one for one in arguments]
        with monkeypatch.context() as earlier:
            earlier.setattr(
                "evaluator.cli.commands.sweep_command.series_name", lambda s: f"{s}-{date.min}"
            )
            driftgate("sweep", "crashes/", "--model", "gpt-6-sol", "--series", "nightly")
    if arguments[0] == "labels" and not database_path().exists():
        driftgate("sweep", "crashes/", "--model", "gpt-6-sol")
    arguments = [url if one.startswith("http://") else _hosted(one) for one in arguments]
    with Path("crash.txt").open() as piped, monkeypatch.context() as shell:
        shell.setattr(sys, "stdin", piped)
        result = driftgate(*arguments)
    # The stand-in ignores schemas, and the probe is right to say so.
    assert result.status == (arguments[0] == "probe"), (arguments, result.err)


def _add_metric(method):
    """Declares the method on a subclass, and leaves the product's own metrics as they were."""
    names = dict(vars(summary))
    exec("class Trial(CellSummary):\n" + textwrap.indent(method, "    "), names)
    [(key, declared)] = summary.declared_values(names["Trial"]).items()
    assert declared.metric.key == key
    assert names["Trial"]([Answer(1, hypothesis="The cart is empty.")])[key] == 4
    assert names["Trial"]([])[key] is None


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_examples_run(page, driftgate, workplace, monkeypatch):
    for language, code in blocks(page.read_text()):
        if language == "sh":
            for arguments in _commands(code):
                _run(arguments, driftgate, workplace, monkeypatch)
        elif language == "python" and code.startswith("@metric"):
            _add_metric(code)
        elif language == "python":
            exec(_hosted(code), {"__name__": "example"})
        elif language == "toml":
            Path("example.toml").write_text(code)
            assert len(load_config(Path("example.toml"))) == len(tomllib.loads(code)["setup"])
        elif language == "json":
            assert json.loads(code)


def test_a_wrong_option_in_an_example_is_caught():
    [arguments] = _commands("pytest | driftgate diagnose - --polisy p.json  # a comment")
    with pytest.raises(Exception, match="--polisy"):
        _parse(arguments)
