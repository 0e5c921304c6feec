"""Writes a file whole or not at all, and never over the user's work."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evaluator.common.errors import InputError


def check_replaceable(
    path: Path,
    is_expendable: Callable[[Path], bool],
    expected: str,
    *,
    force: bool,
    inputs: Iterable[Path | None] = (),
) -> None:
    """Raise InputError unless writing `path` loses nothing, or the user has said `--force`.

    `is_expendable` recognises the command's own earlier output, and `expected` names that for the
    message. One of the command's `inputs` is refused even with `force`.
    """
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is not a regular file; choose another path")
    if any(source and source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this command; choose another file")
    if force or not path.stat().st_size:
        return
    with suppress(InputError, ValueError, LookupError, TypeError, RecursionError):
        if is_expendable(path):
            return
    raise InputError(
        f"{path} exists already, and may hold your work: it is not {expected}. Choose another "
        "file, or replace it with --force"
    )


def check_appendable(
    path: Path, has_expected_start: Callable[[bytes], bool], expected: str
) -> None:
    """Raise InputError if the file is of another kind, which appending would spoil."""
    if not path.is_file():
        return
    start = b""
    with suppress(PermissionError), path.open("rb") as file:  # It may be write-only.
        start = file.read(4096)
    if start.strip() and not has_expected_start(start):
        raise InputError(f"{path} is not {expected}, and would be spoilt; choose another file")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path. It takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)  # A file that was made private stays so.
        draft.replace(path)
    except OSError as error:
        if error.filename not in (None, draft, str(draft)):
            raise
        cause = f"not written: {error.strerror or error}"
        raise OSError(error.errno, cause, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
