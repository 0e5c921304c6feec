"""Reads a git repository's commits and files, with no checkout and no write."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evaluator.common.errors import InputError

NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
"""For a temporary checkout. The user's settings could sign, filter or reformat what is written."""

_ORDINARY_FILE = "100"
"""The start of a regular file's mode. Links and submodules have other modes."""
# Git sets these inside a hook. They would point every command at the user's own checkout.
_HOOK_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
)
_RAW_DIFF = ("--raw", "-z", "--no-abbrev", "--find-renames", "--relative")


@dataclass(frozen=True, slots=True)
class Change:
    """One changed file. A path is None where the file does not exist."""

    old_path: str | None
    new_path: str | None
    old_blob: str = ""
    new_blob: str = ""
    new_mode: str = ""

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""


@dataclass(frozen=True, slots=True)
class Commit:
    id: str
    parent: str | None
    changes: tuple[Change, ...]


def git_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def git(
    folder: Path,
    *arguments: str,
    given: bytes = b"",
    variables: Mapping[str, str] | None = None,
    check: bool = True,
) -> bytes:
    """Run git, and return what it prints."""
    command = ["git", "--literal-pathspecs", "-c", f"core.hooksPath={os.devnull}", "-C", folder]
    try:
        done = subprocess.run(
            [*map(str, command), *arguments],
            input=given,
            capture_output=True,
            start_new_session=True,  # A first Ctrl-C lets the requests in flight finish.
            env={**git_environment(), **(variables or {})},
        )
    except FileNotFoundError:
        raise InputError("reading commits takes the git command, which is not installed") from None
    if done.returncode and check:
        reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(f"git cannot read {folder}: {reason.removeprefix('fatal: ')}")
    return done.stdout


def nul_separated(output: bytes) -> list[str]:
    """The entries that a git command prints with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


class Repository:
    """Paths are relative to `root`, which may be a folder within the repository."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def prefix(self) -> str:
        """The path of `root` within the repository. Raises InputError outside one."""
        return os.fsdecode(git(self.root, "rev-parse", "--show-prefix")).strip("\n")

    @property
    def is_shallow(self) -> bool:
        return git(self.root, "rev-parse", "--is-shallow-repository").strip() == b"true"

    def resolve(self, revision: str) -> str:
        """The full hash of the commit that a hash, tag or branch names."""
        _ = self.prefix
        try:
            named = f"{revision.strip()}^{{commit}}"
            found = git(self.root, "rev-parse", "--verify", "--end-of-options", named)
        except (InputError, ValueError):
            raise InputError(
                f"{self.root} has no commit {revision[:80]!r}; check it, or fetch it"
            ) from None
        return found.decode().strip()

    def commit(self, revision: str) -> Commit:
        """A merge is compared with its first parent."""
        return next(self._log("--no-walk", "--diff-merges=first-parent", self.resolve(revision)))

    def commits(self, since: str | None = None) -> Iterator[Commit]:
        """From HEAD backwards, without merges."""
        older = [f"^{self.resolve(since)}"] if since else []
        return self._log("--no-merges", self.resolve("HEAD"), *older)

    def _log(self, *arguments: str) -> Iterator[Commit]:
        output = git(
            self.root, "log", "--no-show-signature", "--format=%H %P", *_RAW_DIFF, *arguments, "--"
        )
        fields = map(os.fsdecode, output.split(b"\0"))
        heading: list[str] = []
        changes: list[Change] = []
        for field in fields:
            if field.lstrip().startswith(":"):
                changes += _change(field, fields)
                continue
            if heading:
                yield Commit(heading[0], heading[1] if heading[1:] else None, tuple(changes))
            heading, changes = field.split(), []

    def files(self, commit: str) -> dict[str, tuple[str, int]]:
        """Each ordinary file's blob and size, by its path."""
        listing = nul_separated(git(self.root, "ls-tree", "-r", "-l", "-z", commit))
        entries = (entry.partition("\t") for entry in listing)
        return {
            path: (about.split()[2], int(about.split()[3]))
            for about, _, path in entries
            if about.startswith(_ORDINARY_FILE)
        }

    def blobs(self, ids: Iterable[str]) -> dict[str, bytes]:
        wanted = list(dict.fromkeys(ids))
        output = git(self.root, "cat-file", "--batch", given="\n".join(wanted).encode())
        contents, start = {}, 0
        for blob in wanted:
            end = output.index(b"\n", start)
            size = output[start:end].split()[-1]
            if not size.isdigit():
                raise InputError(f"{self.root} lacks the file {blob}; is it a partial clone?")
            contents[blob] = output[end + 1 : end + 1 + int(size)]
            start = end + int(size) + 2
        return contents

    def diff(self, commit: Commit, changes: Iterable[Change]) -> str:
        paths = [path for change in changes for path in (change.old_path, change.new_path) if path]
        between = (commit.parent or commit.id, commit.id)
        options = ("-p", "--find-renames", "--relative")
        return git(self.root, "diff-tree", *options, *between, "--", *paths).decode(
            errors="replace"
        )


def _change(about: str, paths: Iterator[str]) -> list[Change]:
    old_mode, new_mode, old_blob, new_blob, status = about.strip().removeprefix(":").split()
    old_path = next(paths)
    new_path = next(paths) if status[0] in "RC" else old_path
    old, new = old_mode.startswith(_ORDINARY_FILE), new_mode.startswith(_ORDINARY_FILE)
    paths_kept = old_path if old else None, new_path if new else None
    change = Change(*paths_kept, old_blob, new_blob, new_mode)
    return [change] if old or new else []
