import gzip
import json
import os
import shutil
import subprocess
import sys

import pytest

from evaluator.code import trees
from evaluator.code.comments import without_new_comments
from evaluator.code.history import git
from evaluator.code.trees import Revision, fresh_checkout
from evaluator.store.database import open_database
from tests.support.file_trees import write_tree
from tests.support.repositories import commit

WHO = ("-c", "user.name=test", "-c", "user.email=test@example.com")


@pytest.fixture
def repo(tmp_path):
    commit(tmp_path / "my: shop", {"cart.py": "old\n", ".gitignore": ".env\n"}, "First")
    return tmp_path / "my: shop"


def files(tree):
    found = (path.relative_to(tree.top) for path in tree.top.rglob("*") if path.is_file())
    return {str(path) for path in found if path.parts[0] != ".git"}


def test_a_checkout_has_the_failing_tests_and_the_past_but_no_future(repo):
    crashed = commit(repo, {"cart.py": "buggy\n", "tests/test_old.py": "pass\n"}, "Second")
    changes = {"tests/test_cart.py": "# Off by one.\nassert 0\n", "tests/test_old.py": None}
    fix = commit(repo, changes | {"cart.py": "fixed\n", "tests/data.py": "# Data.\n"}, "Fix it")
    git(repo, "tag", "later")
    git(repo, "remote", "add", "origin", "../elsewhere")
    git(repo, "gc", "-q")
    with fresh_checkout(Revision(repo, crashed, fix)) as tree:
        assert files(tree) == {".gitignore", "cart.py", "tests/test_cart.py", "tests/data.py"}
        assert (tree.root / "tests/test_cart.py").read_text() == "\nassert 0\n"
        assert (tree.root / "tests/data.py").read_text() == "# Data.\n"
        assert git(tree.root, "log", "--all", "--format=%s").endswith(b"\nSecond\nFirst\n")
        assert not git(tree.root, "status", "-s") + git(tree.root, "remote") + git(tree.root, "tag")
        objects = git(tree.root, "cat-file", "--batch-all-objects", "--batch")
        assert b"buggy" in objects
        for future in ("fixed\n", "Fix it", "Off by one", fix):
            assert future.encode() not in objects
        for file in filter(os.path.isfile, (tree.top / ".git").rglob("*")):
            assert str(repo).encode() not in file.read_bytes()
        git(tree.root, "fsck", "--strict")
        assert tree.changes() is None
    assert not tree.top.exists()


def test_the_history_is_bounded_and_a_shallow_clone_serves(repo, tmp_path, monkeypatch):
    commit(repo, {"cart.py": "2\n"}, "Second")
    last = commit(repo, {"cart.py": "3\n"}, "Third")
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), "shallow")
    monkeypatch.setattr(trees, "HISTORY_COMMITS", 2)
    for source, log in ((repo, b"Third\nSecond\n"), (tmp_path / "shallow", b"Third\n")):
        with fresh_checkout(Revision(source, last)) as tree:
            assert git(tree.root, "log", "--format=%s") == log


def test_checkouts_that_share_a_pack_outlive_each_other(repo):
    first = fresh_checkout(Revision(repo, "HEAD"))
    first.__enter__()
    with fresh_checkout(Revision(repo, "HEAD")) as second:
        first.__exit__(None, None, None)
        assert git(second.root, "show", "HEAD:cart.py") == b"old\n"
    with fresh_checkout(Revision(repo, "HEAD")) as third:
        assert git(third.root, "show", "HEAD:cart.py") == b"old\n"


@pytest.mark.parametrize("tracked", [False, True])
def test_the_working_tree_comes_without_ignored_files_or_the_truth(repo, tracked):
    commit(repo, {"gone.py": "x\n", "data.json": '{"truth": true}'})
    (repo / "gone.py").unlink()
    row = json.dumps({"id": "a", "trace": "t", "truth": {"locations": ["answer.py"]}})
    write_tree(repo, {"cart.py": "edited\n", "new.py": "new\n", ".env": "KEY=1", "s.jsonl": row})
    write_tree(repo, {"bugs/a/sample.json": row, "bugs/a/fix/cart.py": "answer.py"})
    (repo / "sheet.csv").write_text("id,trace,truth_locations\na,t,answer.py\n", "utf-16")
    (repo / "s.jsonl.gz").write_bytes(gzip.compress(row.encode()))
    (repo / "link.py").symlink_to(repo / "cart.py")
    if tracked:
        commit(repo, {"s.jsonl": row})
    with open_database(repo / "runs.db", create=True), fresh_checkout(Revision(repo)) as tree:
        assert files(tree) == {".gitignore", "cart.py", "new.py", "data.json", "link.py"}
        assert b"answer.py" not in git(tree.root, "cat-file", "--batch-all-objects", "--batch")
        (tree.root / "link.py").write_text("again\n")
        assert "-edited\n+again\n" in tree.changes()
    assert (repo / "cart.py").read_text() == "edited\n"


def test_a_plain_folder_serves(tmp_path):
    write_tree(tmp_path / "shop", {"a.py": "1\n", ".gitignore": "*.log\n", "x.log": ""})
    with fresh_checkout(Revision(tmp_path / "shop")) as tree:
        assert files(tree) == {"a.py", ".gitignore"}
        (tree.root / "a.py").write_text("2\n")
        assert "-1\n+2\n" in tree.changes()


@pytest.mark.parametrize(
    "then", ["true", "git add -A && git commit -qm mine", "git checkout -qb mine", "rm -rf .git"]
)
@pytest.mark.parametrize("text", [b"new\r\n", b"caf\xe9\n", b"\0\1"])
def test_the_changes_apply_whatever_was_done_with_git(repo, then, text):
    with fresh_checkout(Revision(repo, "HEAD")) as tree:
        write_tree(tree.root, {".env": "ignored", "__pycache__/a.pyc": "", "pkg/new.py": "1\n"})
        (tree.root / "cart.py").write_bytes(text)
        subprocess.run(then, shell=True, cwd=tree.root, check=True)
        patch = tree.changes()
    git(repo, "apply", given=patch.encode())
    assert (repo / "cart.py").read_bytes() == text
    assert git(repo, "status", "-s", "--ignored") == b" M cart.py\n?? pkg/\n"


def test_a_file_added_to_a_committed_vendor_folder_is_in_the_patch(repo):
    commit(repo, {"vendor/old.py": ""})
    with fresh_checkout(Revision(repo, "HEAD")) as tree:
        write_tree(tree.root, {"vendor/new.py": "1\n", "node_modules/a/index.js": ""})
        assert "+++ b/vendor/new.py" in tree.changes()
        assert "node_modules" not in tree.changes()


def test_a_folder_within_a_repository_keeps_its_own_paths(repo):
    crashed = commit(repo, {"test/app/a.py": "1\n"})
    fix = commit(repo, {"test/app/a.py": "fixed\n", "test/app/tests/test_a.py": "assert 0\n"})
    with fresh_checkout(Revision(repo / "test/app", crashed, fix)) as tree:
        assert (tree.root / "tests/test_a.py").exists()
        (tree.root / "a.py").write_text("2\n")
        assert "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-1\n+2\n" in tree.changes()


def test_a_submodule_is_at_the_commit_that_was_recorded(repo, tmp_path, caplog):
    commit(tmp_path / "lib", {"lib.py": "then\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", f"{tmp_path}/lib", "deps/lib")
    git(repo, *WHO, "commit", "-qm", "Add lib")
    commit(repo / "deps/lib", {"lib.py": "later\n"})
    for at, text in (("HEAD", "then"), (None, "later")):
        with fresh_checkout(Revision(repo, at)) as tree:
            objects = git(tree.root, "cat-file", "--batch-all-objects", "--batch")
            assert (b"later" in objects) == (at is None)
            (tree.root / "deps/lib/lib.py").write_text("mine\n")
            assert f"b/deps/lib/lib.py\n@@ -1 +1 @@\n-{text}\n+mine\n" in tree.changes()
    git(tmp_path, "clone", "-q", repo.as_uri(), "plain")
    with fresh_checkout(Revision(tmp_path / "plain", "HEAD")):
        assert "git submodule update --init" in caplog.text


@pytest.mark.parametrize("kind", ["path", "finder"])
def test_an_editable_install_does_not_lead_to_the_users_code(repo, tmp_path, monkeypatch, kind):
    crashed = commit(repo, {"python/pricing.py": "print('crashed')\n"})
    commit(repo, {"python/pricing.py": "print('fixed')\n"})
    site = tmp_path / "env/lib/python3.11/site-packages"
    if kind == "path":
        write_tree(site, {"shop.pth": f"{repo}/python\n"})
    else:
        mapping = {"pricing": f"{repo}/python/pricing"}
        write_tree(site, {"__editable___shop_finder.py": f"MAPPING = {mapping}\n"})
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin:{os.environ['PATH']}")
    program = [
        sys.executable,
        "-S",
        "-c",
        f"import site; site.addsitedir('{site}'); import pricing",
    ]
    with fresh_checkout(Revision(repo, crashed)) as tree:
        variables = tree.environment()
        assert subprocess.check_output(program, env=variables, cwd=tree.root) == b"crashed\n"


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("python", ["python", ".venv/bin/python", "where"])
def test_a_package_is_installed_into_the_checkouts_own_environment(tmp_path, monkeypatch, python):
    repo, users = tmp_path / "shop", tmp_path / "shop/.venv"
    commit(repo, {"cart.py": "old\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", users], check=True)
    [packages] = users.glob("lib/*/site-packages")
    write_tree(packages, {"prices.py": ""})
    # Like pip, this writes to the site-packages of the Python that runs it.
    install = "import prices, site; open(site.getsitepackages()[0] + '/new.py', 'w')"
    write_tree(users, {"bin/where": f"#!{users}/bin/python\n{install}\n"})
    (users / "bin/where").chmod(0o755)
    monkeypatch.setenv("PATH", f"{users}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("VIRTUAL_ENV", str(users))
    before = snapshot(users)
    with fresh_checkout(Revision(repo, "HEAD")) as tree:
        variables = tree.environment()
        command = f'{python} -c "{install}" && python -c "import new"'
        subprocess.run(command, shell=True, env=variables, cwd=tree.root, check=True)
        assert variables["VIRTUAL_ENV"] == str(tree.root / ".venv")
        assert tree.changes() is None
    assert snapshot(users) == before


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_npm_installs_into_the_checkouts_own_node_modules(tmp_path):
    def npm(folder, *arguments):
        options = ("--offline", "--no-audit", "--install-links", f"--cache={tmp_path}/cache")
        subprocess.run(["npm", *arguments, *options], cwd=folder, check=True)

    for name in ("old", "new"):
        described = json.dumps({"name": name, "version": "1.0.0", "bin": "index.js"})
        script = "#!/usr/bin/env node\n"
        write_tree(tmp_path / name, {"package.json": described, "index.js": script})
    repo = tmp_path / "shop"
    commit(repo, {"package.json": "{}"})
    npm(repo, "install", "--no-save", f"{tmp_path}/old")
    before = snapshot(repo / "node_modules")
    with fresh_checkout(Revision(repo, "HEAD")) as tree:
        subprocess.run("node_modules/.bin/old", cwd=tree.root, check=True)
        npm(tree.root, "install", f"{tmp_path}/new")
        subprocess.run("node_modules/.bin/new", cwd=tree.root, check=True)
    assert snapshot(repo / "node_modules") == before


def test_a_test_still_runs_without_its_new_comments():
    text = '#!/bin/python\nclass E(Exception):\n    """Why,\n    at length."""\n'
    assert (
        without_new_comments("t.py", "", text) == '#!/bin/python\nclass E(Exception):\n    ""\n\n'
    )
