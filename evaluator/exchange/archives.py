"""Opens a zip archive, and turns any damage into an `InputError`."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path

from pydantic import ValidationError

from evaluator.common.errors import InputError, first_problem

# inspect_ai compresses with Zstandard.
if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

Archive = zipfile.ZipFile

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, ZstdError, LZMAError, EOFError, OSError),
    *(RuntimeError, ValueError, LookupError, TypeError, OverflowError),
)


@contextmanager
def opened_archive(path: Path) -> Iterator[Archive]:
    """Nothing is unpacked to disk, and no member yields more bytes than it declares."""
    try:
        with Archive(path) as archive:
            yield archive
    except _DAMAGE as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else str(error)
        raise InputError(f"{path} is damaged: {cause[:200] or 'it is cut off'}") from None


def member_names(path: Path) -> list[str]:
    """The names in a zip archive. Empty if neither suffix nor first bytes say that it is one."""
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04" and path.suffix.lower() not in (".zip", ".eval"):
            return []
    with opened_archive(path) as archive:
        return archive.namelist()
