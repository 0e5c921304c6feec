"""Temporary checkouts, in which tests and coding agents run.

A checkout is a new repository that is given only the objects of one commit and its recent
ancestors. So it holds nothing later, and no git command in it can reach the user's repository.
"""

import logging
import os
import re
import shutil
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path

from evaluator.code.comments import without_new_comments
from evaluator.code.fixes import changed_files
from evaluator.code.history import NO_USER_CONFIG, Repository, git, git_environment, nul_separated
from evaluator.code.installed import DEPENDENCIES, Installed
from evaluator.code.roles import is_test, runnable_tests
from evaluator.code.working_tree import copy_working_tree
from evaluator.common.errors import InputError
from evaluator.common.scratch import scratch_folder
from evaluator.common.secrets import is_secret_variable
from evaluator.crashes.sample import Sample

HISTORY_COMMITS = 50
"""Copying a whole history would cost many times more than the files do."""

_log = logging.getLogger(__name__)
_SUBMODULE_MODE = "160000"
_LEFT_BY_TOOLS = ("__pycache__", "*.pyc", ".*_cache", ".hypothesis", ".coverage", "*.egg-info")
_CONFIG = """
[user]
    name = driftgate
    email = driftgate@localhost
[core]
    compression = 0
    fsync = none
    excludesFile = /dev/null
    attributesFile = /dev/null
[gc]
    auto = 0
"""
_OUR_VARIABLES = ("DRIFTGATE_DB", "DRIFTGATE_TOKEN", "OLDPWD")


@dataclass(frozen=True, slots=True)
class Revision:
    """What a checkout holds. It is small, since it travels with each request."""

    repo: Path
    commit: str | None = None
    """None for the working tree as it stands."""
    tests_commit: str | None = None
    """A commit whose changes to test files are added. Its other changes are left out."""

    @classmethod
    def of(cls, repo: Path, sample: Sample) -> "Revision":
        return cls(repo.resolve(), sample.commit, sample.tests_commit)


@contextmanager
def fresh_checkout(revision: Revision, *, link_installed: bool = True) -> Iterator["Tree"]:
    """The checkout is removed after the block. Raises InputError if it cannot be made."""
    with scratch_folder() as folder:
        tree = Tree(revision, folder.resolve())
        tree.installed.copy_generated()
        if link_installed:
            tree.installed.link_folders()
        yield tree


def withheld_variables(passed: Collection[str] = ()) -> list[str]:
    """A repository's tests get no secret that the user did not pass by name."""
    secret = {name for name, value in os.environ.items() if is_secret_variable(name, value)}
    return sorted(secret.difference(passed))


class Tree:
    """A checkout at `top`, with a clean status. `root` is the counterpart of `--repo` in it."""

    def __init__(self, revision: Revision, folder: Path) -> None:
        repo = revision.repo.resolve(strict=True)
        prefix = _prefix(repo, revision.commit)
        self.users_top = repo.joinpath(*[".."] * (prefix or "").count("/")).resolve()
        self.top = folder / "tree" / self.users_top.name.replace(os.pathsep, "-")
        self.prefix = prefix or ""
        """The path from `top` to `root`, with a final slash. Empty if they are the same."""
        self.root = self.top / self.prefix
        # Changes are read through a copy of .git, since an agent may commit, reset or delete.
        self._git_dir = folder / "git"
        self.root.mkdir(parents=True)
        source = None if prefix is None else Repository(self.users_top)
        self.installed = Installed(self.users_top, self.top)
        self._create(source)
        if source and revision.commit:
            self._check_out(source, source.resolve(revision.commit), revision.tests_commit)
        else:
            self._copy_working_tree(source)
        self._tracked = nul_separated(self._git("ls-files", "-z"))
        # A committed `vendor` folder is source, to which a patch may add a file.
        committed = {folder for path in self._tracked for folder in path.split("/")[:-1]}
        ignored = [*(name for name in DEPENDENCIES if name not in committed), *_LEFT_BY_TOOLS]
        ignored += [f"/{path}" for path in (*self.installed.folders, *self.installed.generated)]
        (self._git_dir / "info/exclude").write_bytes(os.fsencode("\n".join(ignored) + "\n"))
        shutil.copytree(self._git_dir, self.top / ".git", copy_function=_link_or_copy)
        self.root.mkdir(parents=True, exist_ok=True)

    @cached_property
    def files(self) -> list[str]:
        """The paths from `root` of the files that it began with."""
        inside = (path for path in self._tracked if path.startswith(self.prefix))
        return [path.removeprefix(self.prefix) for path in inside]

    def changes(self) -> str | None:
        """All that was changed, added or committed under `root`, as a diff relative to it."""
        self._git("add", "--all", "--ignore-errors", check=False)
        relative = [f"--relative={self.prefix}"] if self.prefix else []
        command = ("diff-index", "--cached", "--patch", "--binary", *relative, "HEAD", "--")
        try:
            return self._git(*command).decode() or None
        except UnicodeDecodeError:  # Only a binary diff keeps another encoding's bytes as text.
            (self._git_dir / "info/attributes").write_text("* -diff\n")
            return self._git(*command).decode()

    def environment(self, withheld: Collection[str] = ()) -> dict[str, str]:
        """For a program run in `root`, so that it imports this code and not the user's."""
        variables = git_environment() | {"PYTHONDONTWRITEBYTECODE": "1", "PWD": str(self.root)}
        if self.installed.folders:  # `uv run` would download every package again.
            variables["UV_NO_SYNC"] = "1"
        for name in (*withheld, *_OUR_VARIABLES):
            variables.pop(name, None)
        variables |= self.installed.activation(variables)
        return variables | self.installed.search_paths(variables, self.root, self._tracked)

    def _git(
        self, *arguments: str, given: bytes = b"", reading: Path | None = None, check: bool = True
    ) -> bytes:
        """`reading` is an object store of the user's, which only this command can see."""
        variables = {"GIT_DIR": str(self._git_dir), "GIT_WORK_TREE": str(self.top)}
        if reading:
            quoted = str(reading).replace("\\", "\\\\").replace('"', '\\"')
            variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = f'"{quoted}"'
        variables |= NO_USER_CONFIG
        return git(self.top, *arguments, given=given, variables=variables, check=check)

    def _create(self, source: Repository | None) -> None:
        hashes = git(source.root, "rev-parse", "--show-object-format") if source else b"sha1"
        options = ("--template=", "--initial-branch=main", f"--object-format={hashes.decode()}")
        git(self.top, "init", "-q", *map(str.strip, options), variables=NO_USER_CONFIG)
        (self.top / ".git").rename(self._git_dir)
        (self._git_dir / "info").mkdir()
        with (self._git_dir / "config").open("a") as config:
            config.write(_CONFIG)

    def _copy_history(self, source: Repository, commit: str) -> None:
        listed = git(source.root, "rev-list", "--parents", f"-{HISTORY_COMMITS}", commit, "--")
        parents = {ids[0]: ids[1:] for ids in map(str.split, listed.decode().splitlines())}
        # A commit that shows no parent may be the edge of the user's own shallow clone.
        oldest = [id_ for id_, ids in parents.items() if not (ids and parents.keys() >= {*ids})]
        (self._git_dir / "shallow").write_text("".join(f"{id_}\n" for id_ in oldest))
        self._copy_objects(_git_path(source.root, "objects"), commit)
        self._git("update-ref", "HEAD", commit)

    def _copy_objects(self, store: Path, start: str) -> None:
        """Packing is half the work, so a checkout that still exists shares its pack."""
        packs = self._git_dir / "objects/pack"
        shared = _shared_pack(store, start)
        with shared.lock:
            with suppress(OSError):
                for file in shared.files:
                    os.link(file, packs / file.name)
                if shared.files:
                    shared.files = [packs / file.name for file in shared.files]
                    return
            options = ("-q", "--revs", "--window=0", "--delta-base-offset", "--missing=allow-any")
            given = f"{start}\n".encode()
            name = self._git("pack-objects", *options, f"{packs}/pack", given=given, reading=store)
            shared.files = list(packs.glob(f"pack-{name.decode().strip()}.*"))

    def _check_out(self, source: Repository, commit: str, tests_commit: str | None) -> None:
        """The files are written last, since git would read them all at each change to the index."""
        self._copy_history(source, commit)
        self._git("read-tree", commit)
        self._add_submodules(_git_path(source.root, "modules"), commit, "")
        if tests_commit:
            self._add_tests(source, tests_commit)
        self._commit("Add the failing tests and any submodules")
        self._git("checkout-index", "--all", "--index")

    def _add_submodules(self, modules: Path, tree: str, prefix: str) -> None:
        """Add them as ordinary folders, so that a patch covers their files too."""
        declared = self._git("config", "-z", f"--blob={tree}:.gitmodules", "--list", check=False)
        if not declared:
            return
        found = re.findall(r"submodule\.([^\n\0]+)\.path\n([^\0]+)", os.fsdecode(declared))
        names = {path: name for name, path in found}
        listing = os.fsdecode(self._git("ls-tree", "-r", "-z", tree))
        for commit, path in re.findall(rf"{_SUBMODULE_MODE} commit (\w+)\t([^\0]+)", listing):
            within = f"{prefix}{path}"
            stores = (modules / names.get(path, path), self.users_top / within / ".git")
            for store in (store for store in stores if (store / "objects").is_dir()):
                with suppress(InputError):
                    named = self._git("rev-parse", f"{commit}^{{tree}}", reading=store / "objects")
                    break
            else:
                _log_once(
                    logging.WARNING,
                    f"The submodule {within} is left empty, since {self.users_top} lacks its "
                    "commit. To fetch it, run: git submodule update --init --recursive",
                )
                continue
            files = named.decode().strip()
            self._copy_objects(store / "objects", files)
            self._git("update-index", "--force-remove", "--", within)
            self._git("read-tree", f"--prefix={within}/", files)
            self._add_submodules(store / "modules", files, f"{within}/")

    def _add_tests(self, source: Repository, revision: str) -> None:
        prefix = self.prefix  # A file is a test by its path from `root`, as in a sample.
        changes = [
            change
            for change in source.commit(revision).changes
            if change.path.startswith(prefix) and is_test(change.path.removeprefix(prefix))
        ]
        written = [change for change in changes if change.new_path]
        contents = source.blobs(change.new_blob for change in written)
        runnable = runnable_tests(change.path.removeprefix(prefix) for change in written)
        # Mode 0 removes a file.
        entries = [
            f"0 {change.old_blob}\t{change.old_path}" for change in changes if change.old_path
        ]
        for file in changed_files(source, written):
            change, content = file.change, contents[file.change.new_blob]
            with suppress(UnicodeDecodeError):
                if change.path.removeprefix(prefix) in runnable:
                    text = without_new_comments(change.path, file.old_text, content.decode())
                    content = text.encode()
            blob = self._git("hash-object", "-w", "--stdin", given=content).decode().strip()
            entries.append(f"{change.new_mode} {blob}\t{change.path}")
        listed = os.fsencode("".join(f"{entry}\0" for entry in entries))
        self._git("update-index", "-z", "--index-info", given=listed)

    def _copy_working_tree(self, source: Repository | None) -> None:
        copied, left_out = copy_working_tree(self.users_top, self.top, self.installed.folders)
        for path in (path for path in left_out if not path.endswith(("-wal", "-shm"))):
            _log_once(
                logging.INFO, f"Checkouts leave out {path}, which may hold labels or answers."
            )
        with suppress(InputError):  # A new repository has no commit yet.
            # The history would show a tracked file that was left out.
            if source and not (left_out and git(source.root, "ls-files", "--", *left_out)):
                self._copy_history(source, source.resolve("HEAD"))
        self._git("update-index", "--add", "-z", "--stdin", given=os.fsencode("\0".join(copied)))
        self._commit("Add the uncommitted changes")

    def _commit(self, message: str) -> None:
        """Commit the index if it differs from HEAD, so that `git diff` shows only later edits."""
        tree = self._git("write-tree").decode().strip()
        head = self._git("rev-parse", "-q", "--verify", "HEAD^{tree}", check=False).decode().strip()
        if tree != head:
            parent = ["-p", "HEAD"] if head else []
            commit = self._git("commit-tree", *parent, "-m", message, tree)
            self._git("update-ref", "HEAD", commit.decode().strip())


@dataclass
class _SharedPack:
    lock: threading.Lock = field(default_factory=threading.Lock)
    files: list[Path] = field(default_factory=list)
    """In the latest checkout of these objects, which may have been removed since."""


@lru_cache(maxsize=64)
def _shared_pack(store: Path, start: str) -> _SharedPack:
    return _SharedPack()


def _prefix(repo: Path, commit: str | None) -> str | None:
    """The folder's path within its repository. None if git does not keep its files."""
    try:
        prefix = Repository(repo).prefix
    except InputError:
        if commit and (repo / ".git").exists():
            raise  # Its working tree may hold the fix.
        return None
    return prefix if commit or not prefix or git(repo, "ls-files", "-z") else None


def _git_path(repo: Path, name: str) -> Path:
    return repo / os.fsdecode(git(repo, "rev-parse", "--git-path", name)).rstrip("\n")


def _link_or_copy(source: str, target: str) -> None:
    """Git never changes an object's file, so the two copies of .git can share them."""
    with suppress(OSError):
        if Path(source).parents[1].name == "objects":
            os.link(source, target)
            return
    shutil.copy2(source, target)


@cache
def _log_once(level: int, message: str) -> None:
    _log.log(level, "%s", message)
