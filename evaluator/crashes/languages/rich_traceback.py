"""Python tracebacks in the boxes that Rich draws, as Typer and structlog print them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evaluator.crashes.languages.found import (
    Found,
    Raised,
    Reader,
    assemble,
    line_at,
    look_ahead,
    make_frame,
)
from evaluator.crashes.languages.python import CHAIN_LINK, ERROR

_TOP = r"[╭┌]─++ Traceback \(most recent call last\)"
_TOP_LINE = re.compile(rf"\s*+{_TOP}")
_INSIDE = re.compile(r"\s*+[│╰└]")
_ENTRY = re.compile(r"\s*+│ (\S+):(\d++) in(?: (\S++))? *+│")


def _read(lines: Sequence[str], row: int, floor: int) -> Found:
    start = row
    chain: list[Raised] = []
    while True:
        raised, end = _read_box(lines, row + 1)
        chain.insert(0, raised)
        link = look_ahead(lines, end, CHAIN_LINK, 6)
        top = link and look_ahead(lines, link[0], _TOP_LINE, 4)
        if not top:
            return assemble("python", range(start, end), chain)
        row = top[0]


def _read_box(lines: Sequence[str], row: int) -> tuple[Raised, int]:
    frames = []
    while _INSIDE.match(line_at(lines, row)):
        if entry := _ENTRY.match(lines[row]):
            frames.append(make_frame("python", entry[1], entry[2], entry[3], row))
        elif frames:
            frames[-1] = replace(frames[-1], rows=range(frames[-1].rows.start, row + 1))
        row += 1
    error = ERROR.match(line_at(lines, row))
    error_type, message = error.groups() if error else (None, None)
    return Raised(error_type, message, frames[::-1]), row + bool(error)


READER = Reader(_TOP, _read)
