import json
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import pytest

from evaluator.code.history import git
from evaluator.harvest.output import HarvestOutput
from evaluator.loading.samples import load_samples
from evaluator.prompts.crash_text import crash_text
from tests.support.file_trees import write_tree
from tests.support.records import read_lines
from tests.support.repositories import commit
from tests.support.sweeps import wait_until

PYTHON = f"{shlex.quote(sys.executable)} -S {{tests}}"
CART = "def total(prices):\n    return sum(prices[1:])\n\n\ndef tax(price):\n    return price * 2\n"
FIXED = CART.replace("prices[1:]", "prices")


def check(line):
    return f"from shop import cart\n\n\ndef test_it():\n    {line}\n\n\ntest_it()\n"


TOTAL = check("# The first price was skipped.\n    assert cart.total([1, 2]) == 3  # sliced")


@pytest.fixture
def repo(tmp_path):
    commit(tmp_path / "shop", {"src/shop/__init__.py": "", "src/shop/cart.py": CART})
    return tmp_path / "shop"


def fix(repo, source=FIXED, test=TOTAL, message="Change"):
    return commit(repo, {"src/shop/cart.py": source, "tests/test_cart.py": test}, message)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "samples.jsonl"


@pytest.fixture
def harvest(driftgate, out):
    def run(repo, *options, test=PYTHON):
        return driftgate("harvest", repo, "--test", test, "--out", out, "--json", *options)

    return run


def test_a_fix_becomes_a_labelled_sample_that_gives_nothing_away(repo, harvest, out):
    parent = git(repo, "rev-parse", "HEAD").decode().strip()
    fixed = fix(repo, message="Count the first price")
    outcome = harvest(repo)
    assert "Running the code of" in outcome.err
    [sample] = load_samples([out])
    assert (sample.commit, sample.truth.fix_commit) == (parent, fixed)
    assert sample.truth.locations == ("src/shop/cart.py:total",)
    shown = crash_text(sample)
    assert "AssertionError" in shown
    assert "return sum(prices[1:])" in shown
    assert not [one for one in ("sum(prices)", "first price", "sliced", fixed[:7]) if one in shown]
    assert load_samples([out], repo=repo) == [sample]


def test_the_parents_code_runs_though_the_checkout_is_installed(repo, harvest, monkeypatch):
    fix(repo)
    write_tree(repo, {"src/shop/cart.py": FIXED + "# unsaved\n", "notes.txt": "mine"})

    def files():
        return {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}

    before = files()
    installed = f"import site; site.addsitedir({str(repo / 'src')!r}); import tests.test_cart"
    assert harvest(repo, test=shlex.join([sys.executable, "-Sc", installed])).json["kept"] == 1
    assert files() == before


@pytest.mark.parametrize(
    ("source", "test", "reason"),
    [
        (FIXED, check("assert cart.tax(1) == 2"), "passes_before"),
        (FIXED, check("assert cart.tax(1) == 3"), "fails_after"),
        (FIXED + "def (", TOTAL, "does_not_build"),
        (CART + "def ship():\n    return 1\n", check("cart.ship()"), "missing_name"),
        (CART.replace("(price)", "(price, n=1)"), check("cart.tax(1, n=2)"), "missing_name"),
        (FIXED.replace("* 2", "* 3"), TOTAL, "too_wide"),
    ],
)
def test_each_dropped_commit_has_its_reason(repo, harvest, source, test, reason):
    fix(repo, source, test)
    told = harvest(repo, "--max-locations", 1).json
    assert (told["kept"], told["dropped"]) == (0, {reason: 1})


def test_a_test_that_fails_only_at_first_is_flaky(repo, harvest, tmp_path):
    mark = repr(str(tmp_path / "ran"))
    fix(repo, test=check(f"f = open({mark}, 'a'); f.write('x'); assert f.tell() > 1"))
    assert harvest(repo).json["dropped"] == {"flaky": 1}


def test_a_run_has_a_time_limit(repo, harvest):
    fix(repo)
    assert harvest(repo, "--timeout", 0.1, test="sleep 60").json["dropped"] == {"timed_out": 1}


def three_commits(repo):
    fix(repo)
    fix(repo, FIXED.replace("* 2", "* 2 + 0"), check("pass"))
    fix(repo, FIXED.replace("* 2", "* 3"), check("assert cart.tax(1) == 3"))


def test_it_resumes_to_the_samples_of_one_parallel_run(repo, harvest, out, driftgate, tmp_path):
    three_commits(repo)
    assert harvest(repo, "--limit", 1, "--jobs", 1).json["kept"] == 1
    with out.open("a") as file:
        file.write('{"id": "cut sh')
    assert harvest(repo, "--jobs", 1).json["test_runs"] == 5
    again = harvest(repo).json
    assert (again["kept"], again["dropped"], again["test_runs"]) == (2, {"passes_before": 1}, 0)
    assert harvest(repo, "--retry").json["test_runs"] == 1
    whole = tmp_path / "whole.jsonl"
    told = driftgate("harvest", repo, "--test", PYTHON, "--out", whole, "--jobs", 3).out
    assert "Kept 2 samples" in told
    assert "1  the tests pass before the fix" in told
    assert read_lines(whole) == read_lines(out)
    assert harvest(repo, "--since", "HEAD~1").json["candidates"] == 1


def test_an_interrupt_keeps_what_was_found(repo, harvest, out, monkeypatch):
    three_commits(repo)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(HarvestOutput, "drop", interrupt)
    outcome = harvest(repo)
    assert (outcome.status, "Resume with: driftgate harvest" in outcome.err) == (3, True)
    assert len(read_lines(out)) == 1


def test_mistakes_are_named_and_nothing_is_overwritten(repo, harvest, out, tmp_path):
    fix(repo)
    assert "the test command cannot run" in harvest(repo, test="no-such-runner {tests}").err
    assert "has no commit 'v9'" in harvest(repo, "--since", "v9").err
    out.write_text(mine := json.dumps({"id": "a", "trace": "x"}))
    assert "were not harvested" in harvest(repo).err
    assert out.read_text() == mine


@pytest.mark.parametrize(
    "content",
    [
        b'{"id": "a", "trace": "caf\xe9"}',
        b'{"id": "a", "trace": "x",}',
        b'{"id": "a", "trace": "x", "truth": {"fix_commit": "v1.2"}}',
        b'{"commit": "abc',
        b"null",
    ],
)
def test_a_file_that_only_resembles_a_harvest_is_left_as_it_is(repo, harvest, out, content):
    fix(repo)
    out.write_bytes(content)
    assert "name another file" in harvest(repo).err
    assert (out.read_bytes(), list(out.parent.glob(".*.dropped"))) == (content, [])


def test_secret_variables_are_withheld_unless_passed_and_then_masked(
    repo, harvest, out, monkeypatch
):
    monkeypatch.setenv("SERVICE_TOKEN", token := "plumtreeoverthewall")
    monkeypatch.setenv("DATABASE_URL", "postgres://shop:hunter2@db/shop")
    monkeypatch.setenv("REGION", "north")
    seen = "[os.getenv(name) for name in ('SERVICE_TOKEN', 'DATABASE_URL', 'REGION')]"
    fix(repo, test=check(f"import os; assert cart.total([1, 2]) == 3, {seen}"))
    assert "SERVICE_TOKEN" in harvest(repo, "--reruns", 0).err
    assert "[None, None, 'north']" in read_lines(out)[0]["trace"]
    out.unlink()
    harvest(repo, "--reruns", 0, "--pass-env", "SERVICE_TOKEN")
    assert "['[REDACTED]', None, 'north']" in read_lines(out)[0]["trace"]
    mistaken = harvest(repo, "--pass-env", f"SERVICE_TOKEN={token}")
    assert (mistaken.status, token in mistaken.err) == (2, False)


def test_one_harvest_has_the_file_and_the_next_clears_up_after_a_kill(
    repo, harvest, out, tmp_path, monkeypatch
):
    fix(repo)
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    command = [sys.executable, "-c", "from evaluator.cli.main import main; main()", "harvest", repo]
    waiting = f"touch {shlex.quote(str(tmp_path / 'began'))}; sleep 60"
    with subprocess.Popen([*command, "--test", waiting, "--out", out]) as first:
        try:
            wait_until((tmp_path / "began").exists)
            assert f"another harvest is writing {out}" in harvest(repo).err
        finally:
            first.kill()
    assert list(temporary.rglob("cart.py"))
    assert harvest(repo, "--reruns", 0).json["kept"] == 1
    assert not list(temporary.iterdir())


def test_a_failed_write_names_the_file_and_leaves_whole_lines(repo, harvest, out, monkeypatch):
    three_commits(repo)
    harvest(repo, "--limit", 1, "--reruns", 0)
    before, keep = out.read_bytes(), HarvestOutput.keep

    def keep_with_little_room(record, sample):
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 50, usual[1]))
        try:
            return keep(record, sample)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    monkeypatch.setattr(HarvestOutput, "keep", keep_with_little_room)
    assert f"{out}: not written" in harvest(repo, "--reruns", 0, "--jobs", 1).err
    assert out.read_bytes() == before


def test_a_full_disk_is_not_held_against_a_commit(repo, harvest, monkeypatch):
    fix(repo)
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        assert "no space is left for a temporary tree" in harvest(repo, test="false").err
    assert harvest(repo, test="false").json["test_runs"] == 2


JAVASCRIPT = (
    "node {tests}",
    ("lib/cart.js", "exports.total = function (prices) {\n  return prices.length - 1;\n};\n"),
    "test/cart.test.js",
    "const assert = require('assert');\nassert.equal(require('../lib/cart').total([1]), 1);\n",
    "lib/cart.js:total",
)
JAVA = (
    "javac -J-XX:TieredStopAtLevel=1 -d out -sourcepath src {tests} && java -ea -cp out CartTest",
    ("src/Cart.java", "class Cart {\n  static int total(int n) {\n    return n - 1;\n  }\n}\n"),
    "test/CartTest.java",
    "class CartTest {\n  public static void main(String[] a) {\n    assert Cart.total(1) == 1;\n"
    "  }\n}\n",
    "src/Cart.java:Cart.total",
)


@pytest.mark.parametrize("case", [JAVASCRIPT, JAVA], ids=["javascript", "java"])
def test_other_languages(tmp_path, harvest, out, case):
    command, (path, source), test_path, test, location = case
    if not shutil.which(program := command.split()[0]):
        pytest.skip(f"{program} is not installed")
    commit(tmp_path / "r", {path: source})
    commit(tmp_path / "r", {path: source.replace(" - 1", ""), test_path: test})
    assert harvest(tmp_path / "r", "--reruns", 0, test=command).json["kept"] == 1
    [sample] = load_samples([out])
    assert sample.truth.locations == (location,)
    assert "AssertionError" in sample.trace
    assert " - 1;" in crash_text(sample)
