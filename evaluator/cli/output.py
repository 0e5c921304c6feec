"""Writes a command's result to standard output, and its notices to standard error."""

import json
import os
import re
import sys
from pathlib import Path
from typing import TextIO

import click

from evaluator.common.files import check_appendable

force_option = click.option(
    "--force", is_flag=True, help="Replace the file even if it may hold your work."
)

_DATA_ENDINGS = (".toml", ".csv", ".json", ".jsonl", ".html")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def print_json(document: object) -> None:
    _print_result(json.dumps(document, allow_nan=False))


def print_text(text: str) -> None:
    _print_result(_harmless(text, sys.stdout))


def append_summary(path: Path | None, command: str, text: str, *, failed: bool) -> None:
    """As Markdown, in a fence that nothing in the text can close."""
    if path is None:
        return
    is_data = path.resolve().suffix.lower() in _DATA_ENDINGS
    check_appendable(path, lambda start: not is_data and _is_prose(start), "a Markdown file")
    fence = "`" * (1 + max(map(len, re.findall("`+", f"`` {text}"))))
    heading = f"### driftgate {command}{': FAILED' if failed else ''}"
    with path.open("a", encoding="utf-8") as summary:
        summary.write(f"{heading}\n\n{fence}text\n{_harmless(text, summary)}\n{fence}\n\n")


def _is_prose(start: bytes) -> bool:
    return b"\0" not in start and not start.startswith(b"{")


def _print_result(text: str) -> None:
    """A reader that has seen enough, such as `head`, does not change the exit status."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        _silence(sys.stdout)


def print_notice(text: str) -> None:
    """A log that can take no more must not stop a sweep."""
    try:
        print(_harmless(text, sys.stderr), file=sys.stderr, flush=True)
    except OSError:
        _silence(sys.stderr)


def _harmless(text: str, stream: TextIO) -> str:
    """Crashes and replies are not ours, so they must not steer the terminal, or fail to encode."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return _CONTROL_CHARACTERS.sub("\ufffd", text).encode(encoding, "replace").decode(encoding)


def _silence(stream: TextIO) -> None:
    """Python would complain again when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
