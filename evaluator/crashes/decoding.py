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

from evaluator.crashes import limits
from evaluator.crashes.encodings import guess_encoding, wide_encoding
from evaluator.errors import InputError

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
