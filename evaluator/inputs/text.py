"""Opens a user's file as text, whatever its encoding, and refuses what is not text."""

import codecs
import gzip
import io
import logging
import re
import sys
import zlib
from pathlib import Path
from typing import IO

from evaluator.errors import InputError
from evaluator.inputs import limits

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# A trace holds a few non-ASCII words, too few for a statistical detector. These are the blocks
# in which each encoding keeps its everyday characters, the narrowest first.
_EVERYDAY_BLOCKS = (
    ("cp949", rb"[\xb0-\xc8][\xa1-\xfe]", 6),
    ("gb18030", rb"[\xa1\xa3\xb0-\xd7][\xa1-\xfe]", 1),
    ("cp932", rb"[\x81-\x83\x88-\x98][\x40-\x7e\x80-\xfc]", 2),
    ("euc_jp", rb"[\xa1\xa3-\xa5\xb0-\xcf][\xa1-\xfe]", 2),
    ("cp950", rb"[\xa1\xa4-\xc6][\x40-\x7e\xa1-\xfe]", 2),
)
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

STANDARD_INPUT = Path("-")

_log = logging.getLogger(__name__)
_GZIP = b"\x1f\x8b"
_HEAD_BYTES = 2**16
_FORMATS = (
    (b"PK\x03\x04", "a zip archive or a workbook; unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Office file; save it as CSV or text"),
    (b"\x89PNG", "an image; list it under `screenshots` in a sample"),
    (b"\xff\xd8\xff", "an image; list it under `screenshots` in a sample"),
    (b"GIF8", "an image; list it under `screenshots` in a sample"),
    (b"%PDF-", "a PDF; save the crash as text"),
    (b"\x7fELF", "a program or a core dump; give the output of gdb's `bt` instead"),
)
# Terminals write bells, backspaces, shifts and escapes. A rotated log can hold a run of zeros.
_NEVER_IN_TEXT = re.compile(r"[\x01-\x06\x10-\x19\x1c-\x1f]|\x00+")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, told by a byte order mark or by a zero in every other byte."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def guess_encoding(lines: bytes) -> str:
    """The likeliest encoding of some lines that are not all valid UTF-8."""
    as_utf8 = lines.decode("utf-8", "replace")
    damaged = as_utf8.count("\ufffd")
    if sum(not character.isascii() for character in as_utf8) >= 3 * damaged:
        return "utf-8"
    runs = _HIGH_RUN.findall(lines)
    high_bytes = sum(map(len, runs))
    if high_bytes < 1.4 * len(runs):
        return "cp1252"  # Accented letters stand alone among plain ones.
    for encoding, block, fewest in _EVERYDAY_BLOCKS:
        characters = re.findall(rb"(" + block + rb")|[\x80-\xff].?", lines)
        everyday = sum(map(bool, characters))
        if everyday >= max(fewest, len(characters) * (1 if encoding == "cp949" else 0.9)):
            return encoding
    return _single_byte_encoding(lines, runs)


def _single_byte_encoding(lines: bytes, runs: list[bytes]) -> str:
    if max(map(len, runs)) <= 3:
        return "cp1252"
    from charset_normalizer import from_bytes

    # The detector would take the trace's English for the language of the text.
    words = b" ".join(runs)
    best = from_bytes(words, cp_isolation=["cp1251", "cp866", "koi8_r", "cp1253"]).best()
    best = best or from_bytes(lines).best()
    return best.encoding if best else "cp1252"


def without_lone_surrogates(text: str) -> str:
    """JSON can spell half of an emoji, which no file or database can hold."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


class BinaryFileError(InputError):
    """The file is not text."""


def display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def open_text(path: Path) -> IO[str]:
    """Open for reading line by line, with line ends as they are. `-` is standard input."""
    name = display_name(path)
    if path == STANDARD_INPUT:
        return _as_text(_in_memory(sys.stdin.buffer, name), name)
    try:
        stream: IO[bytes] = path.open("rb")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    try:
        if not path.is_file():
            with stream:  # A pipe can be read only once.
                return _as_text(_in_memory(stream, name), name)
        return _as_text(stream, name)
    except BaseException:
        stream.close()
        raise


def decode(data: bytes, name: str) -> str:
    if len(data) > limits.MAX_FILE_BYTES:
        raise file_too_large(name)
    with _as_text(io.BytesIO(data), name) as stream:
        return stream.read()


def read_text(path: Path) -> str:
    if path.is_file() and path.stat().st_size > limits.MAX_FILE_BYTES:
        raise file_too_large(str(path))
    with open_text(path) as stream:
        return stream.read()


def file_too_large(name: str) -> InputError:
    return limits.too_large(name, limits.MAX_FILE_BYTES, "split it, or pass the part that matters")


def _in_memory(stream: IO[bytes] | gzip.GzipFile, name: str) -> io.BytesIO:
    copy = io.BytesIO()
    while chunk := stream.read(limits.MEGABYTE):
        copy.write(chunk)
        if copy.tell() > limits.MAX_FILE_BYTES:
            raise file_too_large(name)
    copy.seek(0)
    return copy


def _as_text(stream: IO[bytes], name: str) -> IO[str]:
    if _head(stream).startswith(_GZIP):
        stream = _decompressed(stream, name)
    head = _head(stream)
    encoding = wide_encoding(head)
    _refuse_binary(head, encoding, name)
    encoding = encoding or _narrow_encoding(stream, name)
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding, errors="replace", newline="")


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    return head


def _decompressed(stream: IO[bytes], name: str) -> io.BytesIO:
    try:
        with stream, gzip.GzipFile(fileobj=stream) as archive:
            return _in_memory(archive, name)
    except (OSError, EOFError, zlib.error) as error:
        raise BinaryFileError(f"{name} is a damaged gzip file: {error}") from error


def _refuse_binary(head: bytes, encoding: str | None, name: str) -> None:
    for signature, description in _FORMATS:
        if head.startswith(signature):
            raise BinaryFileError(f"{name} is a binary file: {description}")
    text = head.decode(encoding or "latin-1", "replace")
    if len(_NEVER_IN_TEXT.findall(text)) > max(1, len(text.replace("\0", "")) / 50):
        raise BinaryFileError(f"{name} is a binary file, not text")


def _narrow_encoding(stream: IO[bytes], name: str) -> str:
    decoder = codecs.getincrementaldecoder("utf-8")()
    while chunk := stream.read(limits.MEGABYTE):
        try:
            decoder.decode(chunk)
        except UnicodeDecodeError:
            break
    else:
        return "utf-8-sig"
    lines = b"\n".join(line for line in chunk.split(b"\n") if not line.isascii())
    first = _NOT_ASCII.search(lines)
    evidence = lines[first.start() :][:_HEAD_BYTES] if first else b""
    encoding = "utf-8" if _head(stream).startswith(codecs.BOM_UTF8) else guess_encoding(evidence)
    if encoding == "utf-8":
        _log.warning("%s has bytes that are not UTF-8, which are read as \ufffd", name)
        return "utf-8-sig"
    _log.info("%s is not UTF-8; reading it as %s", name, encoding)
    return encoding
