"""Lists the files inside a folder, and picks those that an --include pattern names."""

import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from evaluator.errors import InputError

_NOT_THE_PROJECT = frozenset(
    {".git", ".hg", ".svn", "node_modules", "site-packages", "__pycache__", ".venv", ".tox"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".gradle", ".idea", ".DS_Store"}
)


def files_under(root: Path) -> Iterator[str]:
    """Paths of the ordinary files inside a folder, in a fixed order. Links may not lead out."""
    real_root = root.resolve()
    for folder, subfolders, names in os.walk(real_root):
        subfolders[:] = sorted(name for name in subfolders if name not in _NOT_THE_PROJECT)
        for name in sorted(set(names) - _NOT_THE_PROJECT):
            path = Path(folder, name)
            if path.is_file() and (
                not path.is_symlink() or path.resolve().is_relative_to(real_root)
            ):
                yield path.relative_to(real_root).as_posix()


def matching_paths(pattern: str, paths: Iterable[str], root: Path) -> list[str]:
    """A pattern with no folder matches at any depth."""
    relative = pattern.replace("\\", "/").removeprefix(f"{root.resolve().as_posix()}/")
    if relative.startswith(("/", "~")) or ".." in relative.split("/"):
        raise InputError(f"--include {pattern} leads outside {root}; give a path within it")
    parts = tuple(part for part in relative.split("/") if part not in ("", "."))
    if len(parts) == 1 and not relative.startswith("./"):
        parts = ("**", *parts)
    return [path for path in paths if _glob_matches(parts, path.split("/"))]


def _glob_matches(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    """A pattern that matches a folder takes all that is in it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_glob_matches(pattern[1:], parts[skip:]) for skip in range(len(parts)))
    matches = bool(parts) and (parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0]))
    return matches and _glob_matches(pattern[1:], parts[1:])
