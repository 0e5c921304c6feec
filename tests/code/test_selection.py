import json

import pytest

from evaluator.code.selection import CRASH_TOKENS, _tokens
from evaluator.crashes.sample import Sample
from evaluator.loading.samples import load_samples, read_crashes
from evaluator.prompts.crash_text import crash_text
from evaluator.store.plan import sweep_samples
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import find_sweep
from tests.support.file_trees import write_tree
from tests.support.records import write_lines

FILLER = "".join(f"def other_{n}(value):\n    return value + {n}\n\n\n" for n in range(600))
CART = (
    f"def total(prices):\n    return add_up(prices)\n\n\n{FILLER}def add_up(p):\n    return p[1]\n"
)
TESTS = (
    "def test_other():\n    assert other_7(1)\n\n\n"
    "def test_total():\n    assert total([1, 2]) == 3\n" + "\n" * 40
)
FILES = {"shop/cart.py": CART, "tests/test_cart.py": TESTS, "shop/unused.py": FILLER.upper()}


def trace(path, line, function, code):
    frame = f'  File "/app/{path}", line {line}, in {function}\n    {code}'
    return f"Traceback (most recent call last):\n{frame}\nAssertionError"


FAILED = trace("tests/test_cart.py", 6, "test_total", "assert total([1, 2]) == 3")
CRASHED = trace("shop/cart.py", 2406, "add_up", "return p[1]")


def read(text, **options):
    return read_crashes(text, **options)[0]


@pytest.fixture
def repo(tmp_path):
    write_tree(tmp_path / "repo", FILES)
    return tmp_path / "repo"


def test_a_failed_assertion_brings_what_it_calls_and_not_its_neighbours(repo):
    shown = crash_text(read(FAILED, repo=repo))
    assert "return add_up(prices)" in shown
    assert "2406|     return p[1]" in shown
    assert "other_" not in shown


@pytest.mark.parametrize("text", [FAILED, CRASHED])
def test_large_inline_sources_are_selected_as_a_checkout_is(repo, text):
    inline = read(json.dumps({"id": "a", "trace": text, "sources": FILES}))
    assert inline.sources == FILES
    assert crash_text(inline).count("| ") < 120
    listed = {line for line in crash_text(read(text, repo=repo)).split("\n") if "| " in line}
    assert listed <= set(crash_text(inline).split("\n"))


def test_small_sources_and_given_excerpts_are_left_alone():
    assert not any(sample.excerpts for sample in load_samples([]))
    row = {"id": "a", "trace": FAILED, "sources": FILES, "excerpts": {"shop/cart.py": [[1, 2]]}}
    assert read(json.dumps(row)).excerpts == {"shop/cart.py": ((1, 2),)}


def test_the_budget_goes_first_to_what_the_test_speaks_of(tmp_path):
    body = "".join(f"    value = value * {n} + 1\n" for n in range(30))
    names = [*(f"step_{n}" for n in range(40)), "apply_discount"]
    source = "".join(f"def {name}(value):\n{body}\n" for name in names)
    source += "def total(value):\n" + "".join(f"    {name}(value)\n" for name in names)
    test = "def test_discount():\n    assert total(1)\n"
    write_tree(tmp_path, {"cart.py": source, "test_cart.py": test})
    failed = trace("test_cart.py", 2, "test_discount", "assert total(1)")
    shown = crash_text(read(failed, repo=tmp_path))
    assert "def apply_discount" in shown
    assert CRASH_TOKENS / 2 < _tokens(shown) <= CRASH_TOKENS


def test_a_line_that_differs_from_the_trace_is_warned_of(repo, caplog):
    read(CRASHED, repo=repo)
    assert not caplog.text
    read(CRASHED.replace("2406", "2"), repo=repo)
    assert "prints `return p[1]`, but the source has `return add_up(prices)`" in caplog.text
    caplog.clear()
    read(json.dumps({"id": "a", "trace": CRASHED, "sources": {"cart.py": "\n" * 3000}}))
    assert "cart.py:2406 is not the code that crashed" in caplog.text


def test_where_no_line_is_printed_the_function_is_compared(tmp_path, caplog):
    write_tree(tmp_path, {"a.js": "function one() {\n  x();\n}\nfunction two() {\n  y();\n}\n"})
    read("Error: e\n    at two (/app/a.js:5:3)", repo=tmp_path)
    assert not caplog.text
    read("Error: e\n    at two (/app/a.js:2:3)", repo=tmp_path)
    assert "the trace is in two, but that line is not" in caplog.text


@pytest.mark.parametrize("inline", [True, False])
def test_a_sweep_of_the_first_release_keeps_its_code(
    driftgate, database, repo, tmp_path, monkeypatch, inline
):
    row = {"id": "a", "trace": FAILED} | ({"sources": FILES} if inline else {})
    model = ("--model", "python:tests.support.records:answer_the_same", "--categoriser", "none")
    sweep = ("sweep", write_lines(tmp_path / "s.jsonl", [row]), *model, "--repo", repo, "-n", 2)

    def stored(name) -> Sample:
        [(_, place, _)] = sweep_samples(database, find_sweep(database, name))
        return load_sample(database, place)

    with monkeypatch.context() as unselected:
        unselected.setattr("evaluator.code.checkout.select_code", lambda _, whole, __: whole)
        assert driftgate(*sweep, "--name", "old", "--max-requests", 1).status == 3
    database.execute("UPDATE sweeps SET product_version = '0.1.0'")
    before = stored("old")
    resumed = driftgate(*sweep, "--name", "old", "--json")
    assert (resumed.json["requests_sent"], resumed.json["complete"]) == (1, True)
    driftgate(*sweep, "--name", "new")
    assert stored("old") == before != stored("new")
