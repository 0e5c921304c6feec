"""Lists the files inside a folder, and picks those that an --include pattern names."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

from evaluator.common.errors import InputError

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


def is_of_the_project(path: str) -> bool:
    return _NOT_THE_PROJECT.isdisjoint(path.split("/"))


def matching_paths(pattern: str, paths: Iterable[str], root: Path) -> list[str]:
    """As in a .gitignore: a pattern with no folder matches at any depth, and a folder takes all."""
    from pathspec import GitIgnoreSpec

    relative = pattern.replace("\\", "/").removeprefix(f"{root.resolve().as_posix()}/")
    if relative.startswith(("/", "~")) or ".." in relative.split("/"):
        raise InputError(f"--include {pattern} leads outside {root}; give a path within it")
    glob = posixpath.normpath(relative)
    rule = "**" if glob == "." else f"/{glob}" if "/" in relative.rstrip("/") else f"**/{glob}"
    # Brackets may be part of a name, as in pages/[id].js.
    return list(GitIgnoreSpec.from_lines([rule, rule.replace("[", r"\[")]).match_files(paths))
