"""The text form that is given to structured stacks, such as Sentry's, in any language.

A runtime's own form cannot say which frames the event marks as the application's.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import ELISION, Lines

_TITLE = re.compile(r"\s*+Error event \((\w++)\), innermost frame first$")
_RELATION = r"(?i:caused by|suppressed|member \d++)"
_LABEL = re.compile(rf"({_RELATION}(?:, {_RELATION})*+): ")
_HEADING = re.compile(r"\s*+(.*?)(?:: (.*))?$")
_FRAME = re.compile(r"\s*+at (.+?) \((.*?)(?::(\d++))?\)( \[library\])?$")
_UNKNOWN = "unknown"
TRIGGER = r"Error event \("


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
    members: Sequence[Sequence["EventError"]] = ()
    """For an exception group, the chain of each member. No member caused another."""
    suppressed: Sequence[Sequence["EventError"]] = ()


def render_event(language: str | None, chain: Sequence[EventError]) -> str:
    """`chain` runs from the reported error to its deepest cause."""
    title = f"Error event ({language or _UNKNOWN}), innermost frame first"
    return "\n".join([title, *_chain_lines(chain, ())])


def _chain_lines(chain: Sequence[EventError], relations: tuple[str, ...]) -> Iterator[str]:
    """A label such as `Member 2, caused by` leads from the reported error to this one."""
    for depth, error in enumerate(chain):
        own = (*relations, "caused by") if depth else relations
        message = (error.message or "").strip().replace("\n", "\n    | ")
        heading = (error.error_type or _UNKNOWN) + (f": {message}" if message else "")
        yield f"{', '.join(own).capitalize()}: {heading}" if own else heading
        for frame in error.frames:
            place = (frame.file or _UNKNOWN) + (f":{frame.line}" if frame.line else "")
            mark = "" if frame.in_app else " [library]"
            yield f"  at {frame.function or _UNKNOWN} ({place}){mark}"
            if frame.source and frame.source.strip():
                yield f"      {frame.source.strip()}"
        for number, member in enumerate(error.members, 1):
            yield from _chain_lines(member, (*own, f"member {number}"))
        for suppressed in error.suppressed:
            yield from _chain_lines(suppressed, (*own, "suppressed"))


def read(lines: Lines, row: int) -> Found | None:
    title = _TITLE.match(lines[row])
    if not title or row + 1 == len(lines):
        return None
    chain, asides, current = list[Raised](), Raised(), Raised()
    end = row + 1
    margin = lines[row][: title.start(1) - len("Error event (")]
    while end < len(lines):
        line = lines[end].removeprefix(margin)
        label = _LABEL.match(line)
        if (label or not chain) and (heading := _HEADING.match(line, label.end() if label else 0)):
            # As in a printed group, the first member stands for the cause.
            relations = set(label[1].lower().split(", ")) if label and chain else set()
            if relations <= {"caused by", "member 1"}:
                chain.append(current := Raised(_known(heading[1]), heading[2]))
            else:
                current = asides
        elif line.startswith("  at ") and (call := _FRAME.match(line)):
            frame = make_frame("", _known(call[2]), call[3], _known(call[1]), end)
            current.frames.append(replace(frame, in_app=not call[4]))
        elif line.startswith("      ") and current.frames:
            current.extend_last_frame(end)
        elif not (line.startswith("    |") or ELISION.match(line)):
            break
        end += 1
    return assemble(_known(title[1]), range(row, end), chain, asides.frames)


def _known(text: str) -> str | None:
    return None if text == _UNKNOWN else text
