"""Python tracebacks in the boxes that Rich draws, as Typer and structlog print them."""

import re

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import Lines
from evaluator.crashes.languages.python import ERROR, read_linked

TRIGGER = r"[╭┌]─++ Traceback \(most recent call last\)"
_TOP_LINE = re.compile(rf"\s*+{TRIGGER}")
_INSIDE = re.compile(r"\s*+[│╰└]")
_ENTRY = re.compile(r"\s*+│ (\S+):(\d++) in(?: (\S++))? *+│")


def read(lines: Lines, row: int) -> Found:
    chain, end = read_linked(lines, row, _read_box, _TOP_LINE, 4)
    return assemble("python", range(row, end), chain)


def _read_box(lines: Lines, top: int) -> tuple[Raised, int]:
    raised = Raised()
    inside, end = lines.consecutive(top + 1, _INSIDE)
    for line in inside:
        if entry := _ENTRY.match(lines[line.row]):
            raised.frames.append(make_frame("python", entry[1], entry[2], entry[3], line.row))
        elif raised.frames:
            raised.extend_last_frame(line.row)
    raised.frames.reverse()
    if error := ERROR.match(lines.at(end)):
        raised.error_type, raised.message = error.groups()
    return raised, end + bool(error)
