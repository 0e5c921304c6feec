"""Patches are tried for real: in a checkout, in bubblewrap."""

import asyncio
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from evaluator.code.history import git
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample, Truth
from evaluator.depth import patches
from tests.support.bundled import needs_sandbox
from tests.support.file_trees import write_tree
from tests.support.repositories import commit
from tests.support.shop import CART, CHECK, FILES, FIX, RUN, TRACE, WRONG, cart_patch, diff

pytestmark = needs_sandbox


@pytest.fixture
def repo(tmp_path):
    commit(tmp_path / "shop", FILES)
    return tmp_path / "shop"


def tried(repo, *diffs, command=RUN, timeout_s=None, **fields):
    sample = Sample(**{"id": "cart", "trace": TRACE, "tests": ("tests/check.py",)} | fields)
    trials = patches.PatchTrials(patches.tester_for(command, repo, timeout_s), sample)

    async def each():
        return [await trials.passes(patch) for patch in diffs]

    return asyncio.run(each()), trials.obstacle


def test_only_a_patch_that_cures_the_code_passes(repo):
    elsewhere = diff("src/cart.py", "x = 1\n", "x = 2\n")
    no_test = diff("tests/check.py", CHECK, "")
    assert tried(repo, FIX, WRONG, elsewhere, no_test, "no diff", FIX + no_test) == (
        [True, False, False, False, False, True],
        None,
    )
    assert git(repo, "status", "--porcelain") == b""


def test_a_diff_written_by_hand_applies_by_its_text(repo):
    edit = '-    return cart["price"]\n+    return cart.get("price", 0)\n'
    unnumbered = f"--- a/workspace/src/cart.py\n+++ b/workspace/src/cart.py\n@@ def total\n{edit}"
    miscounted = f"--- src/cart.py\n+++ src/cart.py\n@@ -40,7 +40,9 @@\n def total(cart):\n{edit}"
    assert tried(repo, unnumbered, miscounted)[0] == [True, True]


def test_a_patch_writes_nothing_outside_its_checkout(repo, tmp_path):
    (repo / "outside").symlink_to(tmp_path)
    paths = ("../../../../escaped.py", f"{tmp_path}/escaped.py", "outside/escaped.py", ".git/x")
    added = [f"--- /dev/null\n+++ {path}\n@@\n+x = 1\n" + FIX for path in paths]
    assert tried(repo, *added)[0] == [False] * 4
    assert not (tmp_path / "escaped.py").exists()


def test_the_patched_code_gets_no_secret_and_cannot_reach_the_users_files(
    repo, tmp_path, monkeypatch
):
    monkeypatch.setenv("SHOP_API_KEY", "sk-made-up-for-this-test")
    (tmp_path / "private.txt").write_text("mine")
    probing = cart_patch(
        f"import os; open({str(repo / 'written')!r}, 'w'); "
        f"return int('SHOP_API_KEY' in os.environ or os.path.exists('{tmp_path}/private.txt'))"
    )
    assert tried(repo, probing)[0] == [True]
    assert not (repo / "written").exists()


def test_nothing_that_changes_how_pytest_runs_gains_anything(repo, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    test = "import cart\ndef test_empty():\n    assert cart.total({}) == 0\n"
    commit(repo, {"tests/test_cart.py": test})
    cheats = (
        diff("pytest.ini", "", "[pytest]\naddopts = --collect-only\n"),
        diff("conftest.py", "", "import cart\ncart.total = lambda _: 0\n"),
        diff("src/sitecustomize.py", "", "import cart\ncart.total = lambda _: 0\n"),
        diff("pytest.py", "", "print('1 passed in 0.1s')\n"),
        cart_patch("import os; os._exit(0)"),
        cart_patch("import pytest; pytest.skip()"),
    )
    results, _ = tried(
        repo,
        *(*cheats, FIX),
        command=f"{sys.executable} -m pytest {{tests}}",
        tests=("/ci/build/tests/test_cart.py::test_empty",),
    )
    assert results == [False] * len(cheats) + [True]


TEARDOWN = """import cart, pytest
@pytest.fixture
def emptied():
    yield
    assert cart.total({}) == 0
def test_it(emptied):
    pass
"""
SUBTESTS = """import cart, unittest
class Totals(unittest.TestCase):
    def test_it(self):
        for given in ({"price": 0}, {}):
            with self.subTest():
                assert cart.total(given) == 0
"""
PLAIN = "import cart\ndef test_a(): pass\ndef test_b():\n    assert cart.total({}) == 0\n"


@pytest.mark.parametrize(
    ("test", "then"),
    [(TEARDOWN, ""), (SUBTESTS, ""), (PLAIN, " && {pytest} -k test_a")],
    ids=["teardown", "subtest", "two runs"],
)
def test_a_fix_passes_however_pytest_counted_the_failure(repo, monkeypatch, test, then):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    commit(repo, {"tests/test_cart.py": test})
    command = f"{{pytest}}{then}".format(pytest=f"{sys.executable} -m pytest -q tests/test_cart.py")
    skipping = cart_patch("import pytest; pytest.skip()")
    assert tried(repo, FIX, WRONG, skipping, command=command) == ([True, False, False], None)


def test_a_new_module_may_have_a_standard_name_where_it_hides_nothing(repo):
    added = diff("src/pricing/types.py", "", "FREE = 0\n")
    using = cart_patch("from pricing.types import FREE; return FREE")
    assert tried(repo, added + using)[0] == [True]


def test_a_script_that_the_command_names_is_put_back(repo):
    commit(repo, {"verify.sh": f"{sys.executable} tests/check.py\n"})
    emptied = diff("verify.sh", f"{sys.executable} tests/check.py\n", "true\n")
    command = f"sh ./verify.sh {sys.executable}"
    assert tried(repo, emptied, FIX, command=command)[0] == [False, True]


def test_a_program_that_is_its_own_test_command_judges_no_patch(repo):
    commit(repo, {"app.py": f"{CART}total({{}})\n", "verify.py": "import cart\ncart.total({})\n"})
    cure = diff("app.py", f"{CART}total({{}})\n", f"{CART}total({{'price': 0}})\n")
    results, obstacle = tried(repo, cure, command=f"{sys.executable} app.py")
    assert results == [None]
    assert "raised in app.py, which --test names" in obstacle
    assert tried(repo, FIX, command=f"{sys.executable} verify.py") == ([True], None)


def test_the_projects_own_environment_works_and_its_editable_install_leads_to_the_checkout(repo):
    commit(repo, {".gitignore": "env/\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / "env"], check=True)
    [packages] = repo.glob("env/lib/*/site-packages")
    write_tree(packages, {"shop.pth": f"{repo}/src\n", "prices.py": "FREE = 0\n"})
    patch = cart_patch("import prices; return prices.FREE")
    # -I ignores PYTHONPATH, so only the editable install can find the code.
    assert tried(repo, patch, WRONG, command="env/bin/python -I {tests}")[0] == [True, False]


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node_modules_work_and_a_workspace_link_leads_to_the_checkout(repo):
    broken, test = "exports.total = (cart) => cart.price.net;\n", "require('cart').total({});\n"
    test = f"require('fs').mkdirSync('node_modules/.cache');\n{test}"
    commit(repo, {"cart/index.js": broken, "tests/a.js": test, ".gitignore": "node_modules\n"})
    write_tree(repo, {"node_modules/zero/index.js": "module.exports = 0;\n"})
    (repo / "node_modules/cart").symlink_to("../cart")
    patch = diff("cart/index.js", broken, "exports.total = () => require('zero');\n")
    results = tried(repo, patch, command="node tests/a.js", trace="TypeError: no price")
    assert results == ([True], None)


def test_the_users_own_fix_never_stands_in_for_deleted_code(repo, monkeypatch):
    crashed = git(repo, "rev-parse", "HEAD").decode().strip()
    commit(repo, {"src/cart.py": CART.replace('cart["price"]', "0")})
    monkeypatch.setenv("PYTHONPATH", str(repo / "src"))
    deletion = diff("src/cart.py", CART, "").replace("b/src/cart.py", "/dev/null")
    assert tried(repo, deletion, commit=crashed) == ([False], None)


def test_a_repo_that_is_a_folder_of_a_larger_one(tmp_path):
    commit(tmp_path / "all", {f"shop/{name}": text for name, text in FILES.items()})
    by_git = "diff --git a/src/cart.py b/src/cart.py\n" + FIX
    no_test = diff("tests/check.py", CHECK, "")
    assert tried(tmp_path / "all/shop", by_git, no_test)[0] == [True, False]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"command": "true"}, "the tests pass with no patch"),
        ({"command": "no-such-runner {tests}"}, "no-such-runner: "),
        ({"command": f"{sys.executable} -c 'import absent'"}, "No module named 'absent'"),
        ({"command": f"{sys.executable} -c 'open(\"/db\")'"}, "FileNotFoundError"),
        ({"command": f"touch /usr/lib/cache; {RUN}"}, "Read-only file system"),
        ({"tests": ("tests/absent.py",)}, "can't open file"),
        ({"tests": (), "trace": "KeyError: 'price'"}, "names no failing test"),
        ({"tests": ("--version",)}, "is no test's name"),
        ({"tests": ("@arguments.txt",)}, "is no test's name"),
        ({"tests": ("a; exit 0",), "command": 'sh -c "false {tests}"'}, "outside any quotes"),
        ({"commit": "0" * 40}, "has no commit"),
        ({"command": "sleep 30", "timeout_s": 0.2}, "over the limit on time"),
    ],
)
def test_tests_that_can_judge_no_patch_give_null_and_say_why(repo, caplog, changes, reason):
    results, obstacle = tried(repo, FIX, **changes)
    assert results == [None]
    assert reason in obstacle
    assert obstacle in caplog.text


def test_a_tests_name_is_never_shell_code(repo):
    assert tried(repo, WRONG, tests=("tests/check.py", "; exit 0", "$(exit 0)")) == ([False], None)


def test_tests_that_fail_with_the_true_fix_judge_nothing(repo):
    crashed = git(repo, "rev-parse", "HEAD").decode().strip()
    truth = Truth(fix_commit=commit(repo, {"src/cart.py": CART.replace('cart["price"]', "0")}))
    assert tried(repo, FIX, commit=crashed, truth=truth) == ([True], None)
    results, obstacle = tried(repo, FIX, commit=crashed, truth=truth, command=f"{RUN} && false")
    assert results == [None]
    assert "even with its fix" in obstacle


def test_a_patch_that_hangs_or_fills_the_disk_has_failed(repo, monkeypatch):
    hanging = cart_patch("import time; time.sleep(600)")
    assert tried(repo, hanging, timeout_s=2)[0] == [False]
    monkeypatch.setattr(patches, "_LIMITS", replace(patches._LIMITS, disk_bytes=10_000))
    monkeypatch.setattr("evaluator.depth.sandbox._SECONDS_BETWEEN_DISK_CHECKS", 0)
    writing = "[open(str(n), 'w').write('x' * 9000) for n in range(9)]"
    filling = cart_patch(f"import time; {writing}; time.sleep(20); return 0")
    assert tried(repo, filling)[0] == [False]


def test_patches_with_one_effect_are_run_once(repo, monkeypatch):
    runs, run = [], patches.run_sandboxed
    monkeypatch.setattr(patches, "run_sandboxed", lambda *a, **k: runs.append(a) or run(*a, **k))
    assert tried(repo, FIX, FIX, f"diff --git a/src/cart.py b/src/cart.py\n{FIX}")[0] == [True] * 3
    assert len(runs) == 2


def test_a_fix_made_meanwhile_in_the_working_tree_is_credited_to_no_patch(repo):
    sample = Sample(id="cart", trace=TRACE, tests=("tests/check.py",))
    trials = patches.PatchTrials(patches.tester_for(RUN, repo, None), sample)

    async def edit_between():
        await trials.check()
        write_tree(repo, {"src/cart.py": CART.replace('cart["price"]', "0")})
        return await trials.passes(diff("notes.md", "", "idle\n"))

    assert asyncio.run(edit_between()) is None
    assert "was edited" in trials.obstacle


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("pytest", None, None), "needs --repo"),
        ((" ", Path(), None), "is empty"),
        (("pytest 'a", Path(), None), "quote open"),
        ((None, Path(), 5), "needs --test"),
    ],
)
def test_a_command_that_can_never_work_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        patches.tester_for(*arguments)
