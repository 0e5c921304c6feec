"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path. It takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.filename not in (None, draft, str(draft)):
            raise
        cause = f"not written: {error.strerror or error}"
        raise OSError(error.errno, cause, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
