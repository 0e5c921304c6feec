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
from typing import IO, TYPE_CHECKING, cast

from evaluator.errors import InputError
from evaluator.inputs import limits

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

STANDARD_INPUT = Path("-")

_UTF_8 = ("ascii", "utf_8")
# A trace has few words that are not ASCII, too few to choose among all of the library's encodings.
_ENCODINGS = [
    *(*_UTF_8, "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "cp866", "gb18030", "cp932", "euc_jp", "cp949", "cp950"),
]
_MOST_NOISE = 0.2
_SAMPLE_BYTES = 16 * limits.MEGABYTE
_FORMATS = (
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
        return str(_recognise(stream.read(), display_name(path)))


def decode(data: bytes, name: str) -> str:
    if len(data) > limits.MAX_FILE_BYTES:
        raise limits.file_too_large(name)
    return str(_recognise(_unzipped(io.BytesIO(data), name).read(), name))


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Stream a file of any size, in the encoding of its first lines."""
    name = display_name(path)
    with _open_bytes(path) as stream:
        sample = stream.read(_SAMPLE_BYTES)
        if rest_of_line := stream.readline(limits.MAX_LINE_CHARACTERS):
            sample += rest_of_line
            sample += bytes(-len(sample) % 4)  # In UTF-16 and UTF-32, zeros complete a line end.
        encoding = _recognise(sample, name).encoding
        del sample
        stream.seek(0)
        codec = "utf_8_sig" if encoding in _UTF_8 else encoding
        try:
            yield io.TextIOWrapper(stream, codec, newline="")
        except UnicodeDecodeError as error:
            raise InputError(f"{name} changes its encoding midway; save it as UTF-8") from error


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def without_lone_surrogates(text: str) -> str:
    """JSON can spell half of an emoji, which no file or database can hold."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def _recognise(data: bytes, name: str) -> "CharsetMatch":
    from charset_normalizer import from_bytes

    for signature, description in _FORMATS:
        if data.startswith(signature):
            raise BinaryFileError(f"{name} is a binary file: {description}")
    # A `charset=` in a crash speaks of the program's data, and not of this file. Colour codes and
    # mojibake count as noise, so the threshold is wide, and UTF-8 wins whenever it is offered.
    matches = from_bytes(data, threshold=2, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    match = min(matches, key=lambda each: each.encoding not in _UTF_8, default=None)
    if match and (match.bom or match.encoding in _UTF_8):
        return match
    if not match or match.chaos > _MOST_NOISE:
        raise BinaryFileError(
            f"{name} is a binary file, or text in a mixed or unknown encoding; save it as UTF-8"
        )
    _log.warning("%s is not UTF-8; reading it as %s", name, match.encoding)
    return match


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
