import json
import shlex
import sqlite3
import sys
import tempfile
from contextlib import closing

import pytest

from evaluator.assistants.checkout_choice import with_checkouts
from evaluator.code.history import git
from evaluator.common.errors import InputError
from evaluator.gate.gate import Gate
from evaluator.loading.samples import load_samples
from evaluator.setups.setup import Setup
from evaluator.store.database import open_database
from evaluator.store.samples import load_sample, store_sample
from tests.support.file_trees import write_tree
from tests.support.records import read_lines
from tests.support.repositories import commit
from tests.support.sweeps import spawned, wait_until

AGENT = """
import json, os, pathlib, subprocess, sys, time
request = json.load(sys.stdin)
log = subprocess.getoutput("git log --all --format=%s")
seen = {"input": request, "environment": dict(os.environ), "cwd": os.getcwd(), "log": log}
seen["files"] = {str(file): file.read_text() for file in pathlib.Path().rglob("*.py")}
caller = pathlib.Path(os.environ["DRIFTGATE_CALLER_DIR"])
with open(caller / "seen.jsonl", "a") as file:
    file.write(json.dumps(seen) + "\\n")
while (caller / "wait").exists():
    time.sleep(0.05)
pathlib.Path("cart.py").write_text("TOTAL = 30\\n")
print(json.dumps({"fault_hypothesis": "The total is wrong.", "category": "other",
    "fault_location": os.path.abspath("cart.py"),
    "evidence_from_stack": ["AssertionError"], "verification_code": "print(1)"}))
"""
MODEL = f'cmd:{shlex.quote(sys.executable)} -S "$DRIFTGATE_CALLER_DIR"/agent.py'
TEST = "import cart\nassert cart.TOTAL == 3\n"
TRACE = (
    'Traceback (most recent call last):\n  File "tests/test_cart.py", line 2, in <module>\n'
    "    assert cart.TOTAL == 3\nAssertionError\n"
)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A repository with a fixed bug, and its sample as it was harvested without `tests`."""
    repo = tmp_path / "shop"
    crashed = commit(repo, {"cart.py": "TOTAL = 2\n"}, "Start")
    fix = commit(repo, {"cart.py": "TOTAL = 3\n", "tests/test_cart.py": TEST}, "Mend the total")
    sample = {
        "id": f"assertion-{crashed[:7]}",
        "trace": TRACE,
        "commit": crashed,
        "sources": {"tests/test_cart.py": TEST},
        "truth": {"fix_commit": fix},
    }
    write_tree(tmp_path, {"agent.py": AGENT, "bugs.jsonl": json.dumps(sample), "tmp/.keep": ""})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("DRIFTGATE_DB", str(tmp_path / "runs.db"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return repo


def sweep(*options, model=MODEL):
    return "sweep", "bugs.jsonl", "--name=s", "--categoriser=none", "--model", model, *options


def query(shop, sql):
    with closing(sqlite3.connect(shop.parent / "runs.db")) as connection, connection:
        return [value for (value,) in connection.execute(sql)]


def leftovers(shop):
    return list((shop.parent / "tmp").glob("driftgate-*"))


def test_each_request_has_its_own_checkout_and_learns_nothing_of_the_fix(shop, driftgate):
    assert driftgate(*sweep("--repo=shop", "--repeats=3")).status == 0
    seen = read_lines(shop.parent / "seen.jsonl")
    assert len({run["cwd"] for run in seen}) == 3
    fix = git(shop, "rev-parse", "HEAD").decode()[:7]
    for run in seen:
        assert run["input"]["checkout"] == run["cwd"] == run["environment"]["PWD"]
        assert run["files"] == {"cart.py": "TOTAL = 2\n", "tests/test_cart.py": TEST}
        for secret in (fix, "Mend", "bugs.jsonl", "runs.db", str(shop)):
            assert secret not in json.dumps(run)
    patches = query(shop, "SELECT patch FROM answers")
    assert [patch.endswith("-TOTAL = 2\n+TOTAL = 30\n") for patch in patches] == [True] * 3
    replies = map(json.loads, query(shop, "SELECT text FROM answers"))
    assert [reply["fault_location"] for reply in replies] == ["cart.py"] * 3
    assert not git(shop, "status", "-s")
    assert not leftovers(shop)


def test_a_resume_clears_up_after_a_kill(shop, driftgate):
    (shop.parent / "wait").touch()
    with spawned(*sweep("--repo=shop", "--repeats=2")):
        wait_until((shop.parent / "seen.jsonl").exists)
    assert leftovers(shop)
    (shop.parent / "wait").unlink()
    assert driftgate(*sweep("--repo=shop", "--repeats=2")).status == 0
    assert not leftovers(shop)


def test_answers_from_inside_and_outside_a_checkout_are_never_mixed(shop, driftgate):
    config = f"[[setup]]\nname = 'agent'\nmodel = '''{MODEL}'''\n"
    write_tree(shop.parent, {"off.toml": f"{config}checkout = false\n", "on.toml": config})
    command = ("sweep", "bugs.jsonl", "--name=s", "--categoriser=none", "--repo=shop")
    assert driftgate(*command, "--config=off.toml", "--repeats=2").status == 0
    assert "cannot be mixed" in driftgate(*command, "--config=on.toml", "--repeats=3").err
    query(shop, "UPDATE setups SET spec = json_remove(spec, '$.checkout')")  # As 0.2.0 stored it.
    for repeats in (3, 4):
        resumed = driftgate(*command, "--config=on.toml", f"--repeats={repeats}")
        assert resumed.status == 0
        assert "was begun without checkouts" in resumed.err
    seen = read_lines(shop.parent / "seen.jsonl")
    assert [(run["cwd"], "checkout" in run["input"]) for run in seen] == [
        (str(shop.parent), False)
    ] * 4


@pytest.mark.parametrize(
    ("given", "rewritten"),
    [
        ("./agent.py --fast", "{}/agent.py --fast"),
        ("python agent.py | tee out", "python {}/agent.py | tee out"),
        ("run --with=shop/cart.py 'a b'", "run --with={}/shop/cart.py 'a b'"),
        ("A=1 python -m agent", 'PYTHONPATH="$PYTHONPATH":{} A=1 python -m agent'),
    ],
)
def test_a_relative_command_is_refused_with_its_rewrite(shop, given, rewritten):
    model = "cmd:" + rewritten.format('"$DRIFTGATE_CALLER_DIR"')
    with pytest.raises(InputError) as error:
        with_checkouts(Setup(name="a", model=f"cmd:{given}"), has_repo=True)
    assert f"Write: {shlex.quote(model)}." in str(error.value)
    assert with_checkouts(Setup(name="a", model=model), has_repo=True).checkout
    assert not with_checkouts(Setup(name="a", model=f"cmd:{given}"), has_repo=False).checkout


def test_a_missing_commit_is_never_replaced_by_another(shop, driftgate):
    write_tree(shop.parent, {"bugs.jsonl": json.dumps({"trace": TRACE, "commit": "abc1234"})})
    outcome = driftgate(*sweep("--repo=shop", "--repeats=2"))
    assert outcome.status
    assert "no checkout can be made" in outcome.err
    assert not (shop.parent / "seen.jsonl").exists()


def test_the_gate_gives_a_function_a_copy_of_the_working_tree(shop, monkeypatch):
    source = (
        "import pathlib\nseen = []\ndef ask(crash):\n"
        "    file = pathlib.Path(crash['checkout'], 'cart.py')\n"
        "    seen.append(file.read_text())\n    file.write_text('')\n    return '{}'\n"
    )
    write_tree(shop.parent, {"copying_agent.py": source, "shop/cart.py": "TOTAL = 9\n"})
    monkeypatch.syspath_prepend(shop.parent)
    Gate("python:copying_agent:ask", repo=shop).diagnose(TRACE)
    assert set(sys.modules.pop("copying_agent").seen) == {"TOTAL = 9\n"}
    assert (shop / "cart.py").read_text() == "TOTAL = 9\n"
    wait_until(lambda: not leftovers(shop))


def test_a_crash_that_was_not_the_fixs_test_is_not_shown_that_test(shop):
    row = json.loads((shop.parent / "bugs.jsonl").read_text())
    rows = [row, row | {"id": "live"}, row | {"id": "named", "tests": "tests/test_cart.py::it"}]
    write_tree(shop.parent, {"bugs.jsonl": "\n".join(map(json.dumps, rows))})
    samples = load_samples([shop.parent / "bugs.jsonl"], repo=shop)
    assert [(sample.tests, bool(sample.tests_commit)) for sample in samples] == [
        (("tests/test_cart.py",), True),
        ((), False),
        (("tests/test_cart.py::it",), True),
    ]


def test_a_working_tree_that_has_the_fix_is_warned_of(shop, caplog):
    row = json.loads((shop.parent / "bugs.jsonl").read_text()) | {"commit": None}
    write_tree(shop.parent, {"bugs.jsonl": json.dumps(row)})
    load_samples([shop.parent / "bugs.jsonl"], repo=shop)
    assert "already has its fix" in caplog.text


def test_a_changed_group_updates_the_sample_and_its_cells(shop, driftgate):
    driftgate(*sweep("--repo=shop", "--repeats=2"))
    [revision] = query(shop, "SELECT revision FROM cells")
    with open_database(shop.parent / "runs.db") as database, database.transaction():
        assert store_sample(database, load_sample(database, 1).changed(group="total")) == 1
        assert load_sample(database, 1).group == "total"
    assert query(shop, "SELECT revision FROM cells") == [revision + 1]


def test_harvest_records_the_tests_and_names_a_shallow_clone(shop, driftgate):
    command = ("--test", f"{shlex.quote(sys.executable)} -S {{tests}}", "--reruns=0")
    driftgate("harvest", shop, *command, "--out=whole.jsonl")
    assert read_lines(shop.parent / "whole.jsonl")[0]["tests"] == ["tests/test_cart.py"]
    git(shop.parent, "clone", "-q", "--depth=1", shop.as_uri(), "shallow")
    assert "git fetch --unshallow" in driftgate("harvest", "shallow", *command, "--out=s.jsonl").out
