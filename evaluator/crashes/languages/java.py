"""Stack traces of the JVM: Java, Kotlin, Scala, Groovy and Android."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from evaluator.crashes.languages.found import (
    ELISION,
    Found,
    Raised,
    Reader,
    assemble,
    indent_of,
    line_at,
    look_back,
    make_frame,
)
from evaluator.crashes.languages.libraries import JVM_LIBRARIES
from evaluator.crashes.trace import Frame

_PLACE = (
    r"(?:([^():/\\]*\.(?:java|kts?|scala|groovy|gradle|clj[cs]?|jsp|aj)|SourceFile|<generated>"
    r"|<console>)(?::(-?\d++))?|Native Method|Unknown Source(?::\d++)?|(?:\w*+|r8-[\w-]++):\d++)"
)
_CALL = rf"at ((?:[^\s(/]*+/){{0,3}}+[^\s(.]++\.[^(]*+(?<! ))\({_PLACE}\)"
_FRAME = re.compile(rf"\s*+{_CALL}")
_CLASS = r"(?:[a-zA-Z_][\w$]*+\.)++[A-Z][\w$]*+"
_THROWABLE = r"(?:[\w$]++\.)*+(?=[A-Z])[\w$]*(?:Exception|Error|Throwable|Failure)(?:\$[\w$]++)?"
_HEADING = re.compile(
    rf"\s*+(?:Exception in thread \".*?\" |Caused by: )?({_CLASS}|{_THROWABLE})(?::\s?(.*)|\s*$)"
)
_CERTAIN_HEADING = re.compile(
    rf"\s*+(?:Exception in thread \".*?\" |Caused by: |(?=[a-z]\w*+\.\w))({_THROWABLE})(?::\s?(.*)|\s*$)"
    rf"|Exception in thread \".*?\" ([\w.$]++)(?::\s?(.*)|\s*$)"
)
_HEADING_IN_LOG_LINE = re.compile(rf".*?(?<![\w.$])(?=[a-z]\w*+\.\w)({_THROWABLE})(?:: (.*)|$)")
_LINK = re.compile(
    r"\s*+(Caused by|Suppressed|Wrapped by): ?(?:\[CIRCULAR REFERENCE: ?)?([\w.$]++):? ?(.*)"
)
_FILLER = re.compile(
    r"\s*+(?:\.\.\. \d++ |at \S++\(|- (?:locked|waiting|parking)|\(Coroutine boundary\))"
)
_TEST_CLASS = re.compile(r"(?:Tests?|TestCase|Spec)(?:\$[^.]*)?\.[^.]+$|\.Test[A-Z]\w*\.test")
_MESSAGE_LINES = 400
_STRAY_LINES = 2


@lru_cache(maxsize=2**14)
def _call(line: str) -> tuple[str | None, str | None, str] | None:
    frame = _FRAME.match(line)
    if not frame:
        return None
    name = re.sub(r"/(?:0x)?[\da-f]+(?=\.[^./]+$)", "", frame[1])  # A lambda's address.
    number = frame[3] if frame[3] and frame[3].isdecimal() else None
    return frame[2], number, name.rpartition("/")[2]


def _read(lines: Sequence[str], row: int, floor: int) -> Found | None:
    if not _call(lines[row]):
        return None
    start, first = _heading(lines, row, floor)
    chain, asides = [first], Raised()
    current, margin, end = first, indent_of(lines[row]), row
    aside_indent: int | None = None
    while (row := _next_part(lines, end, bool(current.frames))) >= 0:
        end = row + 1
        if call := _call(lines[row]):
            current.frames.append(make_frame("java", *call, row))
        elif link := _LINK.match(lines[row]):
            indent = indent_of(lines[row])
            if link[1] == "Suppressed" or (aside_indent is not None and indent >= max(margin, 1)):
                asides.frames += current.frames if aside_indent is not None else []
                current, aside_indent = Raised(), indent
                continue
            asides.frames += current.frames if aside_indent is not None else []
            current, aside_indent = Raised(link[2], link[3]), None
            chain.insert(0 if link[1] == "Wrapped by" else len(chain), current)
    asides.frames += current.frames if aside_indent is not None else []
    _claim_tested_library(chain)
    return assemble("java", range(start, end), chain, asides.frames)


def _next_part(lines: Sequence[str], row: int, has_frames: bool) -> int:
    """The next row of this trace, past stray log lines or a cause's long message; else -1."""
    after_link = not has_frames and bool(_LINK.match(line_at(lines, row - 1)))
    for below in range(row, min(len(lines), row + 1 + (60 if after_link else _STRAY_LINES))):
        line = lines[below]
        if _call(line) or _LINK.match(line):
            return below
        if below == row and (_FILLER.match(line) or ELISION.match(line)):
            return below
        if _HEADING.match(line) or _heading_in_log_line(line):
            return below if after_link and below == row and _is_nested_message(lines, row) else -1
    return -1


def _is_nested_message(lines: Sequence[str], row: int) -> bool:
    return lines[row - 1].rstrip().endswith(":")


def _heading_in_log_line(line: str) -> re.Match[str] | None:
    return _HEADING_IN_LOG_LINE.match(line) if "Exception" in line or "Error" in line else None


def _heading(lines: Sequence[str], row: int, floor: int) -> tuple[int, Raised]:
    above = line_at(lines, row - 1) if row > floor else ""
    found = look_back(lines, row, floor, _HEADING, 1)
    certain = look_back(lines, row, floor, _CERTAIN_HEADING, _MESSAGE_LINES)
    if certain and not (found and "." in found[1][1]) and certain[0] >= row - 1:
        found = certain
    if not found and (inside := _heading_in_log_line(above)) and not _opens(lines, certain, floor):
        found = row - 1, inside
    found = found or certain or look_back(lines, row, floor, _HEADING, 10)
    if not found:
        return row, Raised()
    start, match = found
    error_type, message = match.groups()[:2] if match[1] else match.groups()[2:]
    return start, Raised(error_type, "\n".join([message or "", *lines[start + 1 : row]]))


def _opens(lines: Sequence[str], heading: tuple[int, re.Match[str]] | None, floor: int) -> bool:
    """Whether a heading opens the text, so that all below it is its message."""
    return heading is not None and heading[0] == 0


def _claim_tested_library(chain: list[Raised]) -> None:
    """A library whose own tests are on the stack is the application."""
    packages = {
        ".".join(name.split(".")[:-2][:3]) + "."
        for raised in chain
        for frame in raised.frames
        if (name := frame.function or "")
        and "Test" in name
        and _TEST_CLASS.search(name)
        and JVM_LIBRARIES.match(name)
        and not re.match(
            r"junit\.|org\.(?:junit|gradle|testng|apache\.(?:tools|maven))|.*\.TestCase\.", name
        )
    }
    if packages:
        for raised in chain:
            raised.frames = [_claimed(frame, tuple(packages)) for frame in raised.frames]


def _claimed(frame: Frame, packages: tuple[str, ...]) -> Frame:
    return replace(frame, in_app=True) if (frame.function or "").startswith(packages) else frame


READER = Reader(r"at [^(]++\(", _read)
