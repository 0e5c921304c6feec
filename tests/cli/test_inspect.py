import json
import shlex
import sys

import pytest

from tests.support.file_trees import write_tree

EARLIER = "RangeError: too big\n    at grow (/var/task/pool.js:4:9)"
LAST = (
    "TypeError: no sku for ann@example.com\n"
    "    at total (/var/task/src/cart.js:2:9)\n"
    "    at next (/var/task/node_modules/router/index.js:7:1)"
)


@pytest.fixture
def log(tmp_path):
    files = {
        "app.log": "\nINFO served\n".join([EARLIER, EARLIER, LAST]),
        "repo/src/cart.js": "function total(item) {\n  return item.sku;\n}\n",
        "repo/rows.sql": "select 41;\n" * 900,
    }
    return write_tree(tmp_path, files) / "app.log"


def test_json_describes_the_last_crash_and_lists_all(driftgate, log, db_path):
    outcome = driftgate("inspect", log, "--json")
    shown = outcome.json
    assert (outcome.status, shown["language"], shown["error_type"]) == (
        0,
        "javascript",
        "TypeError",
    )
    assert shown["origin"] == {"file": "/var/task/src/cart.js", "line": 2}
    assert [(f["function"], f["in_app"]) for f in shown["frames"]] == [
        ("total", True),
        ("next", False),
    ]
    assert [(c["error_type"], c["occurrences"]) for c in shown["crashes"]] == [
        ("RangeError", 2),
        ("TypeError", 1),
    ]
    assert "no sku for [EMAIL]" in shown["prompt"]
    assert "too big" not in shown["prompt"]
    assert "describing the last" in outcome.err
    assert not db_path.exists()


def test_text(driftgate, log):
    out = driftgate("inspect", log, "--repo", log.parent / "repo").out
    assert "(2 times)" in out
    assert "Origin    /var/task/src/cart.js:2 in total" in out
    assert "Sources   src/cart.js (lines 1-3)" in out
    assert "return item.sku;" in out


def test_a_symptom_has_nulls(driftgate, tmp_path):
    write_tree(tmp_path, {"note.txt": "The page is blank"})
    shown = driftgate("inspect", tmp_path / "note.txt", "--json").json
    assert [shown[key] for key in ("language", "error_type", "origin", "frames")] == [None] * 3 + [
        []
    ]


def test_no_redact(driftgate, log):
    assert "ann@example.com" not in driftgate("inspect", log).out
    assert "ann@example.com" in driftgate("inspect", log, "--no-redact", "--json").json["prompt"]


def test_included_files_are_trimmed_to_the_context(driftgate, log):
    arguments = ("inspect", log, "--json", "--repo", log.parent / "repo", "--include", "*.sql")
    whole, trimmed = (
        driftgate(*arguments).json,
        driftgate(*arguments, "--context-tokens", 3000).json,
    )
    assert (whole["prompt"].count("select 41;"), whole["trimmed"]) == (900, None)
    assert 0 < trimmed["prompt"].count("select 41;") < 900
    assert "lines of source" in trimmed["trimmed"]


def test_each_setup_has_its_own_prompt(driftgate, log):
    shown = driftgate("inspect", log, "--json", "--arm", "skeleton", "--arm", "no-counter").json
    assert ["counter_evidence" in setup["prompt"] for setup in shown["setups"]] == [True, False]


@pytest.mark.parametrize("options", [(), ("--arm", "no-counter")])
def test_it_shows_exactly_what_the_users_assistant_receives(driftgate, tmp_path, options):
    received = tmp_path / "received.json"
    write_tree(tmp_path, {"crash.log": LAST})
    script = f"import sys; open({str(received)!r}, 'w').write(sys.stdin.read()); print('{{}}')"
    setup = ("--model", "cmd:" + shlex.join([sys.executable, "-c", script]), *options)
    shown = driftgate("inspect", tmp_path / "crash.log", "--json", *setup).json
    assert not received.exists()
    driftgate("sweep", tmp_path / "crash.log", "-n", 1, *setup)
    assert json.loads(shown["prompt"]) == json.loads(received.read_text())


def test_a_binary_file_is_one_clear_line(driftgate, tmp_path):
    write_tree(tmp_path, {"core": b"\x7fELF\x02\x01"})
    outcome = driftgate("inspect", tmp_path / "core")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert "is a binary file" in outcome.err
