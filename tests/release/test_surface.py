"""The documented names and flags, which change only on purpose."""

import inspect
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import click
import pytest
from pydantic import BaseModel

import evaluator
from evaluator.store.database import open_database
from evaluator.version import VERSION
from tests.support.manual import CHECKOUT
from tools.command_reference import commands


def _call(name, function):
    parameters = inspect.signature(function).parameters.values()
    yield name
    for place, parameter in enumerate(one for one in parameters if one.name != "self"):
        position = f"{place}: " if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name}({position}{parameter.name}{default})"


def _fields(name, schema, definitions):
    for choice in (schema, *schema.get("anyOf", []), schema.get("items", {})):
        model = definitions.get(choice.get("$ref", "").rpartition("/")[2], choice)
        for key, field in model.get("properties", {}).items():
            yield f"{name}.{key}"
            yield from _fields(f"{name}.{key}", field, definitions)


def _python_surface():
    for name in evaluator.__all__:
        value = getattr(evaluator, name)
        if inspect.isclass(value) and issubclass(value, BaseModel):
            schema = value.model_json_schema()
            yield from _fields(name, schema, schema["$defs"])
        elif inspect.isfunction(value) or name == "Gate":
            yield from _call(name, value)
        else:
            yield name
        for method, function in vars(value).items() if inspect.isclass(value) else ():
            if inspect.isfunction(function) and not method.startswith("_"):
                yield from _call(f"{name}.{method}", function)


def _flags():
    for context in commands():
        for parameter in context.command.params:
            if isinstance(parameter, click.Option):
                yield from ((context.command_path, flag) for flag in parameter.opts)


def surface():
    return sorted({*_python_surface(), *(" ".join(pair) for pair in _flags())})


def test_the_public_api_and_the_flags_are_the_pinned_ones():
    assert surface() == Path(__file__).with_name("surface.txt").read_text().splitlines()


def test_every_flag_is_given_in_some_test():
    tests = "".join(path.read_text() for path in (CHECKOUT / "tests").rglob("*.py"))
    assert not {flag for _, flag in _flags() if f'"{flag}"' not in tests}


def test_every_table_is_both_written_and_read(db_path):
    open_database(create=True).close()
    with closing(sqlite3.connect(db_path)) as connection:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        tables = {name for (name,) in connection.execute(query)}
    source = "".join(path.read_text() for path in (CHECKOUT / "evaluator").rglob("*.py"))
    assert tables <= set(re.findall(r'(?:INTO |\.insert\(\s*")(\w+)', source))
    assert tables <= set(re.findall(r"(?<!DELETE )(?:FROM|JOIN) (\w+)", source))


def test_version(driftgate):
    assert driftgate("--version").out == f"driftgate {VERSION}\n"


def _imports_of(code):
    probe = f"{code}\nimport sys; print(*sys.modules, file=sys.stderr)"
    run = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True)
    return set(run.stderr.split())


def test_help_loads_no_heavy_library():
    loaded = _imports_of("from evaluator.cli.main import run; run(['--help'])")
    assert not loaded & {"pydantic", "numpy", "rich", "litellm", "streamlit"}


@pytest.mark.parametrize("released", ["0.1.0"], indirect=True)
def test_reading_commands_and_the_gate_load_neither_litellm_nor_streamlit(released, tmp_path):
    reading = [
        ["report", "--html", str(tmp_path / "report.html")],
        ["list"],
        ["compare", "kept:ours", "kept:prose"],
        ["export", "kept", "--out", str(tmp_path / "out.jsonl")],
        ["calibrate", "kept", "--setup", "ours", "--out", str(tmp_path / "policy.json")],
        ["labels", "export", str(tmp_path / "labels.csv")],
        ["feedback"],
        ["inspect", str(released / "samples.jsonl"), "--model", "gpt-4o"],
    ]
    code = "from evaluator import Gate; from evaluator.cli.main import run\n"
    code += f"assert not any(run(command) for command in {reading!r})"
    assert not _imports_of(code) & {"litellm", "streamlit"}


@pytest.mark.parametrize(
    "arguments",
    [
        ["nonsense"],
        ["report", "--nonsense"],
        ["sweep", "no/such/folder"],
        ["sweep", "-n", "0"],
        ["sweep", "--model", "local/nonsense"],
        ["sweep", "--model", "missing.gguf"],
        ["sweep", "--arm", "nonsense"],
        ["import", "missing.jsonl", "--name", "x"],
        ["diagnose", "missing.log"],
        ["report", "--db", "/"],
    ],
    ids=" ".join,
)
def test_wrong_usage_is_one_line_and_status_2(driftgate, arguments):
    result = driftgate(*arguments)
    errors = [line for line in result.err.splitlines() if not line.startswith("No model was named")]
    assert (result.status, result.out, len(errors)) == (2, "", 1)
    assert errors[0].startswith("Error: ")
