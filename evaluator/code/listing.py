"""Lists the files of a working tree that may be read: all but those that git ignores."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from evaluator.code.history import git
from evaluator.common.errors import InputError
from evaluator.inputs.folders import files_under

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def unignored_files(root: Path) -> dict[str, str]:
    """Each file's path, and the path that it resolves to. The two differ for a link."""
    root = root.resolve()
    present = [path for path in files_under(root) if not is_open_database(f"{root}/{path}")]
    allowed = _unignored(root, present)
    targets = {path: _target(root, path) for path in present if path in allowed}
    return {path: target for path, target in targets.items() if target in targets}


def is_open_database(file: str) -> bool:
    """SQLite's files must not be read meanwhile: closing one drops this process's locks on it."""
    return os.access(f"{file.removesuffix('-shm').removesuffix('-wal')}-shm", os.F_OK)


def listed_by_git(root: Path) -> list[str] | None:
    """None if git is not installed, or this is no repository that it trusts."""
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    try:
        return os.fsdecode(git(root, "-c", "core.fsmonitor=false", *listing)).split("\0")[:-1]
    except InputError:
        return None


def _target(root: Path, path: str) -> str:
    file = root / path
    return file.resolve().relative_to(root).as_posix() if file.is_symlink() else path


def _unignored(root: Path, present: list[str]) -> set[str]:
    if (listed := listed_by_git(root)) is None:
        return _IgnoreFiles(root).unignored(present)
    if listed in ([], ["./"]) and (ignore_files := _IgnoreFiles(root)).root_is_ignored:
        return ignore_files.unignored(present)
    allowed = set(listed)
    # A submodule, or any other repository within, is listed only as a folder.
    for entry in allowed.difference(present):
        inner, prefix = root / entry, f"{entry.rstrip('/')}/"
        if not inner.is_symlink() and _is_repository(inner):
            within = [path.removeprefix(prefix) for path in present if path.startswith(prefix)]
            allowed.update(prefix + path for path in _unignored(inner, within))
    return allowed


def _is_repository(folder: Path) -> bool:
    return os.access(folder / ".git", os.F_OK)


class _IgnoreFiles:
    """Git's rules for ignoring files, for where git itself cannot be asked."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._top = next(filter(_is_repository, (root, *root.parents)), root)
        self._rules = cache(self._read_rules)
        self._is_ignored = cache(self._match)
        self.root_is_ignored = self._is_ignored(root, "/")
        """The user named a folder that the repository around it ignores whole."""
        if self.root_is_ignored:
            self._top = root
            self._rules.cache_clear()
            self._is_ignored.cache_clear()

    def unignored(self, present: list[str]) -> set[str]:
        return {path for path in present if not self._is_ignored(self._root / path, "")}

    def _match(self, path: Path, ending: str) -> bool:
        """The nearest folder with a matching rule decides. `ending` is `/` for a folder."""
        if path == self._top:
            return False
        if self._is_ignored(path.parent, "/"):
            return True
        for folder in (parent for parent in path.parents if parent.is_relative_to(self._top)):
            match = self._rules(folder).check_file(f"{path.relative_to(folder)}{ending}")
            if match.include is not None:
                return match.include
        return False

    def _read_rules(self, folder: Path) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        files = [_global_excludes(self._root)] if folder == self._top else []
        files += [folder / ".git/info/exclude", folder / ".gitignore"]
        texts = (file.read_text("utf-8-sig", "replace") for file in files if file.is_file())
        return GitIgnoreSpec.from_lines(line for text in texts for line in text.splitlines())


def _global_excludes(root: Path) -> Path:
    with suppress(InputError):
        named = git(root, "config", "--path", "core.excludesFile")
        return root / os.fsdecode(named).rstrip("\n")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
