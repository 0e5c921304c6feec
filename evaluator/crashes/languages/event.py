"""The text form that is given to structured stacks, such as Sentry's, in any language.

A runtime's own form could not carry the event's word on which frames are the application's.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evaluator.crashes.languages.found import (
    ELISION,
    Found,
    Raised,
    Reader,
    assemble,
    make_frame,
)

_TITLE = re.compile(r"\s*+Error event \((\w++)\), innermost frame first$")
_HEADING = re.compile(r"\s*+(?:Caused by: )?(.*?)(?:: (.*))?$")
_FRAME = re.compile(r"\s*+at (.+?) \((.*?)(?::(\d++))?\)( \[library\])?$")
_UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class EventFrame:
    file: str | None
    line: int | None
    function: str | None
    in_app: bool
    source: str | None = None


@dataclass(frozen=True, slots=True)
class EventError:
    error_type: str | None
    message: str | None
    frames: Sequence[EventFrame]
    """From the innermost outwards."""


def render_event(language: str | None, chain: Sequence[EventError]) -> str:
    """`chain` runs from the reported error to its deepest cause."""
    lines = [f"Error event ({language or _UNKNOWN}), innermost frame first"]
    for depth, error in enumerate(chain):
        message = (error.message or "").strip().replace("\n", "\n    | ")
        heading = (error.error_type or _UNKNOWN) + (f": {message}" if message else "")
        lines.append(f"Caused by: {heading}" if depth else heading)
        for frame in error.frames:
            place = (frame.file or _UNKNOWN) + (f":{frame.line}" if frame.line else "")
            mark = "" if frame.in_app else " [library]"
            lines.append(f"  at {frame.function or _UNKNOWN} ({place}){mark}")
            if frame.source and frame.source.strip():
                lines.append(f"      {frame.source.strip()}")
    return "\n".join(lines)


def _read(lines: Sequence[str], row: int, floor: int) -> Found | None:
    title = _TITLE.match(lines[row])
    if not title or row + 1 == len(lines):
        return None
    language = _known(title[1])
    chain: list[Raised] = []
    end = row + 1
    margin = lines[row][: title.start(1) - len("Error event (")]
    while end < len(lines):
        line = lines[end].removeprefix(margin)
        if (not chain or line.startswith("Caused by: ")) and (heading := _HEADING.match(line)):
            chain.append(Raised(_known(heading[1]), heading[2]))
        elif line.startswith("  at ") and (call := _FRAME.match(line)):
            frame = make_frame("", _known(call[2]), call[3], _known(call[1]), end)
            chain[-1].frames.append(replace(frame, in_app=not call[4]))
        elif line.startswith("      ") and (frames := chain[-1].frames):
            frames[-1] = replace(frames[-1], rows=range(frames[-1].rows.start, end + 1))
        elif not (line.startswith("    |") or ELISION.match(line)):
            break
        end += 1
    return assemble(language, range(row, end), chain)


def _known(text: str) -> str | None:
    return None if text == _UNKNOWN else text


READER = Reader(r"Error event \(", _read)
