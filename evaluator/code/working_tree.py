"""Copies the user's working tree, without what git ignores or what tells an assistant the truth."""

import os
import re
import shutil
import stat
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from evaluator.code.listing import is_open_database, unignored_paths

_DATA_FILES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
_TRUTH = re.compile(
    rb"\btruth(?:_|\W{1,24})(?:category|location|fix_commit)|\bfix_(?:commit|diff)\b", re.IGNORECASE
)
_DATABASE_HEADER = re.compile(rb"SQLite format 3\0.{52}DRFT", re.DOTALL)
_INSPECTED_BYTES = 2**22


def copy_working_tree(
    source: Path, target: Path, installed: Iterable[str]
) -> tuple[list[str], list[str]]:
    """Returns the paths that were copied, and those left out as labelled samples or databases."""
    skipped = tuple(f"{folder}/" for folder in installed)
    paths = [
        p for p in unignored_paths(source) if not (p.startswith(skipped) or "__pycache__/" in p)
    ]
    for folder in {path.rpartition("/")[0] for path in paths}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    copied, left_out = [], []
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):  # It is tracked, but was deleted.
            original, copy = f"{source}/{path}", f"{target}/{path}"
            status = os.lstat(original)
            if stat.S_ISLNK(status.st_mode):
                _copy_link(Path(original), Path(copy), source, target)
            elif not stat.S_ISREG(status.st_mode):
                continue
            elif is_open_database(original) or not _copy_unless_truth(original, copy, status):
                left_out.append(path)
                continue
            copied.append(path)
    # A sample folder also has the fix. SQLite and harvest keep further files beside their own.
    beside = tuple(re.sub(r"(?<=/)sample\.json$", "", path) for path in left_out)
    for path in (path for path in copied if path.startswith(beside)):
        (target / path).unlink()
    return [path for path in copied if not path.startswith(beside)], left_out


def _copy_unless_truth(original: str, copy: str, status: os.stat_result) -> bool:
    with open(original, "rb") as reading:  # noqa: PTH123 (pathlib would double the time)
        start = reading.read(_INSPECTED_BYTES)
        if _holds_truth(original.lower(), start):
            return False
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(copy, flags, stat.S_IMODE(status.st_mode) | 0o600), "wb") as writing:
            writing.write(start)
            shutil.copyfileobj(reading, writing)
    # Git reads a file again and again while it is as new as the index.
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    return True


def _holds_truth(name: str, start: bytes) -> bool:
    if not name.removesuffix(".gz").endswith(_DATA_FILES):
        return bool(_DATABASE_HEADER.match(start))
    if name.endswith(".gz"):
        with suppress(zlib.error):
            start = zlib.decompressobj(wbits=31).decompress(start, _INSPECTED_BYTES)
    return bool(_TRUTH.search(start.replace(b"\0", b"")))  # UTF-16 then reads as ASCII.


def _copy_link(original: Path, copy: Path, source: Path, target: Path) -> None:
    """A link into the user's tree must lead into the copy, or writing to it would change theirs."""
    leads_to, real = original.readlink(), Path(os.path.realpath(original))
    if leads_to.is_absolute() and real.is_relative_to(source):
        leads_to = target / real.relative_to(source)
    copy.symlink_to(leads_to)
