"""Files that git ignores are never read."""

import shutil

import pytest

from evaluator.code.checkout import Checkout
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from tests.support.file_trees import write_tree
from tests.support.repositories import commit

LINE = "margin = compute('not for clients')"
IGNORED = ["local.py", "app/nested.py", "cache/a.py", "excluded.py", "a.mine", "lib/inner.py"]
LINKS = {"to_ignored.py": "local.py", "to_git.py": ".git/note.py", "to_env.py": ".env"}
READABLE = {"app/cart.py", "app/new.py", "app/local.py", "lib/util.py", "to_cart.py"}


@pytest.fixture(params=["git", "no git"])
def repo(request, tmp_path, monkeypatch):
    root = tmp_path / "shop"
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "absent"))
    write_tree(tmp_path, {"config/git/ignore": "*.mine\n"})
    rules = {".gitignore": "local.py\r\ncache/\n", "app/.gitignore": "nested.py\n!local.py\n"}
    commit(root, {"app/cart.py": "total = 1\n", **rules})
    commit(root / "lib", {"util.py": "x = 1\n", ".gitignore": "inner.py\n"})
    write_tree(root, dict.fromkeys([*IGNORED, ".git/note.py", ".env"], f"{LINE}\n"))
    write_tree(root, {".git/info/exclude": "excluded.py\n", "app/new.py": "y", "app/local.py": "z"})
    for link, target in (LINKS | {"to_cart.py": "app/cart.py"}).items():
        (root / link).symlink_to(target)
    if request.param == "no git":
        monkeypatch.setenv("PATH", str(tmp_path / "absent"))
    return root


def crash(*paths):
    frames = "".join(f'  File "/srv/{path}", line 1, in f\n' for path in paths)
    return Sample(id="a", trace=f"Traceback (most recent call last):\n{frames}KeyError: 1\n")


def test_only_what_git_would_take_is_listed(repo):
    assert {path for path in Checkout(repo).paths() if ".gitignore" not in path} == READABLE
    assert "nested.py" not in Checkout(repo / "app").paths()


def test_no_frame_citation_quote_or_include_reaches_the_rest(repo):
    checkout, closed = Checkout(repo), [*IGNORED, *LINKS, ".git/note.py"]
    attached = checkout.attach(crash("app/cart.py", *closed))
    cited = checkout.files_cited(f"See app/new.py, {' '.join(closed)} and `{LINE}`", crash())
    assert ("app/cart.py" in attached.sources, "app/new.py" in cited) == (True, True)
    assert LINE not in repr([attached.sources, cited, checkout.peek(closed)])
    with pytest.raises(InputError, match="files that git ignores are never read"):
        checkout.attach(crash(), include=["excluded.py"])


def test_a_file_that_became_a_link_after_the_listing_is_not_read(repo):
    checkout = Checkout(repo)
    assert "app/new.py" in checkout.paths()
    (repo / "app/new.py").unlink()
    (repo / "app/new.py").symlink_to(repo / "local.py")
    assert checkout.text("app/new.py") is None


def test_a_copy_with_no_history_keeps_to_its_ignore_files(repo):
    shutil.rmtree(repo / ".git")
    assert set(Checkout(repo).paths()) & set(IGNORED) == {"excluded.py"}


def test_an_ignored_folder_can_itself_be_the_checkout(repo):
    assert Checkout(repo / "cache").paths() == ["a.py"]


def test_a_folder_of_nothing_but_ignored_files_is_empty(repo):
    write_tree(repo, {"settings/local.py": LINE})
    assert Checkout(repo / "settings").paths() == []


def test_a_committed_file_is_not_ignored_whatever_the_patterns(tmp_path):
    commit(tmp_path / "r", {"gen.py": "x = 1\n"})
    commit(tmp_path / "r", {".gitignore": "gen.py\n"})
    assert "gen.py" in Checkout(tmp_path / "r").paths()
