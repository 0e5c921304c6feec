"""Lists the files of a working tree that may be read: all but those that git ignores."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from evaluator.code.history import git, nul_separated
from evaluator.common.errors import InputError
from evaluator.inputs.folders import files_under

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def unignored_files(root: Path) -> dict[str, str]:
    """Each file's path, and the path that it resolves to. The two differ for a link."""
    root = root.resolve()
    allowed = set(unignored_paths(root))
    targets = {
        path: _target(root, path)
        for path in files_under(root)
        if path in allowed and not is_open_database(f"{root}/{path}")
    }
    return {path: target for path, target in targets.items() if target in targets}


def unignored_paths(root: Path) -> Iterator[str]:
    """The paths that git would take. Some may be deleted files, or links that lead anywhere."""
    listed = _listed_by_git(root)
    if listed in ([], ["./"]):  # There is no git, or it keeps nothing of this folder.
        yield from filter(_IgnoreFiles(root).allows, files_under(root))
        return
    for path in dict.fromkeys(entry.rstrip("/") for entry in listed):
        # A submodule, or any other repository within, is listed only as a folder.
        if _is_repository(f"{root}/{path}") and not (root / path).is_symlink():
            yield from (f"{path}/{inner}" for inner in unignored_paths(root / path))
        else:
            yield path


def is_open_database(file: str) -> bool:
    """SQLite's files must not be read meanwhile: closing one drops this process's locks on it."""
    return os.access(f"{file.removesuffix('-shm').removesuffix('-wal')}-shm", os.F_OK)


def _listed_by_git(root: Path) -> list[str]:
    """Empty if git is not installed, or this is no repository that it trusts."""
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    try:
        return nul_separated(git(root, "-c", "core.fsmonitor=false", *listing))
    except InputError:
        return []


def _target(root: Path, path: str) -> str:
    file = root / path
    return file.resolve().relative_to(root).as_posix() if file.is_symlink() else path


def _is_repository(folder: Path | str) -> bool:
    return os.access(f"{folder}/.git", os.F_OK)


class _IgnoreFiles:
    """Git's rules for ignoring files, for where git itself cannot be asked."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._top = next(filter(_is_repository, (root, *root.parents)), root)
        self._rules = cache(self._read_rules)
        self._is_ignored = cache(self._match)
        if self._is_ignored(root, "/"):
            # The user named a folder that the repository around it ignores whole.
            self._top = root
            self._rules.cache_clear()
            self._is_ignored.cache_clear()

    def allows(self, path: str) -> bool:
        return not self._is_ignored(self._root / path, "")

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
