"""Opens a user's file as text, whatever its encoding, and refuses what is not text."""

import gzip
import io
import logging
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from evaluator.common.errors import InputError
from evaluator.inputs import limits

STANDARD_INPUT = Path("-")

# A trace has few words that are not ASCII, too few to choose among all of the library's encodings.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp866", "gb18030", "cp932", "euc-jp", "cp949", "big5hkscs"),
)
# The part of a UTF-8 character that `tail -c` or `head -c` leaves, but not the cp1252 é of café.
_CUT_START = re.compile(rb"\A[\x80-\xbf]{1,3}+(?=(?:[\xc2-\xf4][\x80-\xbf]++)*+(?![\x80-\xff]))")
_CUT_END = re.compile(
    rb"(?!(?<=[A-Za-z])[^\xc3\xc5\xe2]\s*\Z)"
    rb"(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\s*\Z"
)
_SAMPLE_BYTES = 16 * limits.MEGABYTE
_BINARY_FORMATS = (
    (b"PK\x03\x04", "a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Office file; save it as CSV or text"),
    (b"\x89PNG", "an image; list it under `screenshots` in a sample"),
    (b"\xff\xd8\xff", "an image; list it under `screenshots` in a sample"),
    (b"GIF8", "an image; list it under `screenshots` in a sample"),
    (b"%PDF-", "a PDF; save the crash as text"),
    (b"\x7fELF", "a program or a core dump; give the output of gdb's `bt` instead"),
    (b"SQLite format 3", "a database"),
)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

_log = logging.getLogger(__name__)


class BinaryFileError(InputError):
    """The file is not text."""


def read_text(path: Path) -> str:
    """The whole text, with line ends as they are. `-` is standard input."""
    if path.is_file() and path.stat().st_size > limits.MAX_FILE_BYTES:
        raise limits.file_too_large(str(path))
    with _open_bytes(path) as stream:
        return _as_text(stream.read(), display_name(path))


def decode(data: bytes, name: str) -> str:
    if len(data) > limits.MAX_FILE_BYTES:
        raise limits.file_too_large(name)
    return _as_text(_unzipped(io.BytesIO(data), name).read(), name)


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Stream a file of any size, in the encoding of its first lines."""
    name = display_name(path)
    with _open_bytes(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
        # If chardet saw the whole file, a bad byte can only be a character that was cut off.
        errors = "replace" if len(sample) < _SAMPLE_BYTES else "strict"
        encoding = _encoding(sample, name)
        del sample
        stream.seek(0)
        try:
            yield io.TextIOWrapper(stream, encoding, errors, newline="")
        except UnicodeDecodeError as error:
            raise InputError(f"{name} changes its encoding midway; save it as UTF-8") from error


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def without_lone_surrogates(text: str) -> str:
    """JSON can spell half of an emoji, which no file or database can hold."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def _as_text(data: bytes, name: str) -> str:
    return data.decode(_encoding(data, name), errors="replace")


def _encoding(data: bytes, name: str) -> str:
    import chardet

    for signature, description in _BINARY_FORMATS:
        if data.startswith(signature):
            raise BinaryFileError(f"{name} is a binary file: {description}")
    sample = _detection_sample(data)
    encoding = chardet.detect(
        sample,
        max_bytes=len(sample) + 1,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise BinaryFileError(
            f"{name} is a binary file, or text in a mixed or unknown encoding; save it as UTF-8"
        )
    if not encoding.startswith("utf"):
        _log.warning("%s is not UTF-8; reading it as %s", name, encoding)
    return encoding


def _detection_sample(data: bytes) -> bytes:
    """The lines for chardet. ASCII frames, colour codes and cut characters mislead it."""
    if b"\0" in data[:200].lstrip(b"\0"):  # In UTF-16 and UTF-32 every line shows the encoding.
        return data
    whole = _CUT_START.sub(b"", data, count=1)
    if cut := _CUT_END.search(whole, len(whole) - 8):
        whole = whole[: cut.start()]
    lines = io.BytesIO(whole)
    header = next(lines, b"")  # Context for chardet, when the rest is only a name or two.
    sample = header + b"".join(line for line in lines if not line.isascii())
    return b"" if sample.isascii() else sample.replace(b"\x1b", b"")


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    name = display_name(path)
    if path == STANDARD_INPUT:
        yield _unzipped(_in_memory(sys.stdin.buffer, name), name)
        return
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    with stream:  # A pipe can be read only once.
        yield _unzipped(stream if path.is_file() else _in_memory(stream, name), name)


def _unzipped(stream: IO[bytes], name: str) -> IO[bytes]:
    is_gzip = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    if not is_gzip:
        return stream
    unzipped = gzip.GzipFile(fileobj=stream)
    try:
        # Seeking keeps nothing, so a file that is too large is refused before it fills the memory.
        size = unzipped.seek(limits.MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BinaryFileError(f"{name} is a damaged gzip file: {error}") from error
    if size > limits.MAX_FILE_BYTES:
        raise limits.file_too_large(name)
    unzipped.seek(0)
    return cast(IO[bytes], unzipped)


def _in_memory(stream: IO[bytes], name: str) -> io.BytesIO:
    copy = io.BytesIO()
    while chunk := stream.read(limits.MEGABYTE):
        copy.write(chunk)
        if copy.tell() > limits.MAX_FILE_BYTES:
            raise limits.file_too_large(name)
    copy.seek(0)
    return copy
