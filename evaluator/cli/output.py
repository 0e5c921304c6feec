"""Writes a command's result to standard output, and its notices to standard error."""

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from evaluator.common.files import check_appendable

_DATA_ENDINGS = (".toml", ".csv", ".json", ".jsonl", ".html")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def print_json(document: object) -> None:
    _print(json.dumps(document, allow_nan=False))


def print_text(text: str) -> None:
    _print(_printable(text, sys.stdout))


def print_result(as_json: bool, document: object, text: str) -> None:
    if as_json:
        print_json(document)
    else:
        print_text(text)


def append_summary(
    path: Path | None, command: str, text: str, warnings: Sequence[str] = (), *, failed: bool
) -> None:
    """Appends the text as Markdown, in a fence that nothing in the text can close."""
    if path is None:
        return
    from evaluator.reporting.words import wrapped  # `--help` loads this module.

    text = "\n\n".join([text, *(wrapped(f"Warning: {warning}") for warning in warnings)])
    is_data = path.resolve().suffix.lower() in _DATA_ENDINGS
    check_appendable(path, lambda start: not is_data and _is_prose(start), "a Markdown file")
    fence = "`" * (1 + max(map(len, re.findall("`+", f"`` {text}"))))
    heading = f"### driftgate {command}{': FAILED' if failed else ''}"
    with path.open("a", encoding="utf-8") as summary:
        summary.write(f"{heading}\n\n{fence}text\n{_printable(text, summary)}\n{fence}\n\n")


def _is_prose(start: bytes) -> bool:
    return b"\0" not in start and not start.startswith(b"{")


def _print(text: str) -> None:
    """A closed pipe, as after `| head`, does not change the exit status."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        _silence(sys.stdout)


def print_notice(text: str) -> None:
    """A closed or full standard error must not stop a sweep."""
    try:
        print(_printable(text, sys.stderr), file=sys.stderr, flush=True)
    except OSError:
        _silence(sys.stderr)


def _printable(text: str, stream: TextIO) -> str:
    """Replaces terminal control codes in crashes and replies, and what the stream cannot encode."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return _CONTROL_CHARACTERS.sub("\ufffd", text).encode(encoding, "replace").decode(encoding)


def _silence(stream: TextIO) -> None:
    """Without this, Python reports the broken stream again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
