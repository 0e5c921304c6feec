"""Temporary folders that do not outlast their owner for long, even after `kill -9`.

The owner locks a file in its folder, and the system drops that lock however the owner ends.
Whoever next needs a folder removes those whose lock is free.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_PREFIX = "driftgate-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder that only this user can read. It is removed after the block."""
    remove_abandoned()
    lock = None
    while lock is None:  # Another process may take a new folder for abandoned before it is locked.
        outer = Path(tempfile.mkdtemp(prefix=_PREFIX))
        lock = _lock(outer)
    with lock:
        try:
            (outer / "work").mkdir()
            yield outer / "work"
        finally:
            _remove(outer)


def remove_abandoned() -> None:
    """Remove this user's scratch folders whose owner is dead."""
    for outer in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            is_ours = not outer.is_symlink() and outer.stat().st_uid == os.getuid()
            if is_ours and (lock := _lock(outer)):
                with lock:
                    _remove(outer)


def _lock(outer: Path) -> BinaryIO | None:
    """The locked file, or None if the folder is in use or has just been removed."""
    path = outer / "lock"
    with suppress(BlockingIOError, FileNotFoundError):
        file = path.open("ab")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        except OSError:
            file.close()
            raise
        file.close()
    return None


def _remove(outer: Path) -> None:
    shutil.rmtree(outer / "work", ignore_errors=True)
    # Tests and package managers leave read-only folders, which cannot be emptied as they are.
    for folder, subfolders, _ in os.walk(outer):
        for path in (Path(folder, name) for name in subfolders):
            if not path.is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(outer / "work", ignore_errors=True)
    shutil.rmtree(outer, ignore_errors=True)
