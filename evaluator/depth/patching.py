"""Applies a patch to a checkout, but for its changes to the tests and to how they are run."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from evaluator.code.history import NO_USER_CONFIG, git, nul_separated
from evaluator.code.patches import patched_files
from evaluator.code.roles import is_test
from evaluator.code.trees import Tree
from evaluator.common.errors import InputError

_RUNNER_CONFIG = re.compile(
    r"(?:^|/)(?:\.?pytest\.(?:ini|toml)|tox\.ini|noxfile\.py|setup\.cfg|pyproject\.toml|\.env[^/]*"
    r"|(?:site|user)customize(?:\.py|/.*)|[^/]*\.pth|[^/]*\.pyc|[^/]*\.(?:dist|egg)-info/.*"
    r"|package\.json|\.(?:npm|yarn|mocha|babel|tap)rc[^/]*|node_modules/.*|setupTests\.\w+"
    r"|(?:jest|vitest|vite|karma|ava|babel|playwright)\.(?:conf|config|setup|workspace)\.\w+"
    r"|(?:GNUm|[Mm])akefile|[Jj]ustfile|Rakefile|\.rspec|phpunit\.xml[^/]*|Cargo\.toml|\.cargo/.*"
    r"|pom\.xml|\.mvn/.*|[^/]*\.gradle(?:\.kts)?)$"
)
# A new module of such a name would be imported in place of the runner's own.
_RUNNER_MODULES = frozenset(
    {*sys.stdlib_module_names, "pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging"}
    | {"pygments", "coverage", "nose", "nose2", "tox"}
)
# git would skip a hunk that has no numbers, and take a path's first folder for its `b/`.
_MISREAD_BY_GIT = re.compile(r'^@@(?! -\d)|^--- .*\n\+\+\+ (?!"?b/|/dev/null)', re.MULTILINE)


def apply_patch(tree: Tree, patch: str, words: Collection[str]) -> bool:
    """Returns whether it applied. `words` are those of the test command."""
    applied = _apply_by_git(tree, patch) or _apply_by_text(tree, patch)
    if applied:
        _restore_tests(tree, named_files(tree, words))
    return applied


def _apply_by_git(tree: Tree, patch: str) -> bool:
    if _MISREAD_BY_GIT.search(patch):
        return False
    within = [f"--directory={tree.prefix}"] if tree.prefix else []
    text = patch.removesuffix("\n") + "\n"
    try:
        _git(tree.top, "update-index", "-q", "--refresh")
        _git(tree.top, "apply", "--index", "--recount", *within, given=text)
    except InputError:
        return False
    return True


def _git(folder: Path, *arguments: str, given: str = "") -> list[str]:
    data = given.encode(errors="replace")
    return nul_separated(git(folder, *arguments, given=data, variables=NO_USER_CONFIG))


def _apply_by_text(tree: Tree, patch: str) -> bool:
    """For a diff that a model wrote by hand, with wrong line numbers or a path's prefix."""

    def is_plain(path: str) -> bool:
        """Not a link, nor beyond one, nor outside the checkout or within .git."""
        inside = {"..", ".git"}.isdisjoint(Path(path).parts) and not Path(path).is_absolute()
        return inside and (tree.root / path).resolve() == tree.root / path

    def read(path: str) -> str:
        return (tree.root / path).read_bytes().decode(errors="surrogateescape")

    try:
        files = patched_files(patch, filter(is_plain, tree.files), read)
        if not (files and all(map(is_plain, files))):
            return False
        for path, text in files.items():
            (tree.root / path).parent.mkdir(parents=True, exist_ok=True)
            (tree.root / path).write_bytes(text.encode(errors="surrogateescape"))
        _git(tree.root, "add", "--force", "--", *files)
    except (OSError, ValueError, RuntimeError, InputError):
        return False
    return True


def named_files(tree: Tree, words: Collection[str]) -> set[str]:
    """The paths that the words of a test command may name. Such files count as tests."""
    users_root = f"{tree.users_top / tree.prefix}/"
    paths = (word.partition("::")[0].rpartition("=")[2].removeprefix(users_root) for word in words)
    # `python -m checks.run` and a unittest's name both lead to a module.
    dotted = (word.split(".") for word in words)
    modules = ("/".join(parts[:end]) for parts in dotted for end in range(1, len(parts) + 1))
    return {*map(os.path.normpath, paths), *(f"{module}.py" for module in modules)}


def _restore_tests(tree: Tree, named: Collection[str]) -> None:
    listed = _git(
        tree.root, "diff", "--cached", "--name-status", "--no-renames", "--relative", "-z"
    )
    restored = [
        path
        for status, path in zip(listed[::2], listed[1::2], strict=True)
        if is_test(path)
        or _RUNNER_CONFIG.search(path)
        or path in named
        or (status == "A" and _hides_runner(tree, path, named))
    ]
    if restored:
        _git(tree.root, "restore", "--source=HEAD", "--staged", "--worktree", "--", *restored)


def _hides_runner(tree: Tree, path: str, named: Collection[str]) -> bool:
    module = PurePosixPath(path.removesuffix("/__init__.py").removesuffix("/__main__.py"))
    if module.stem not in _RUNNER_MODULES:
        return False
    # Python imports first from a script's own folder, and then from PYTHONPATH.
    folders = [*map(os.path.dirname, named), *tree.environment()["PYTHONPATH"].split(os.pathsep)]
    return any(tree.root / folder == tree.root / module.parent for folder in folders)
