"""Rust's panics, with or without a backtrace, and the reports of anyhow, eyre and color-eyre."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evaluator.crashes.languages.found import (
    ELISION,
    Found,
    Raised,
    Reader,
    assemble,
    line_at,
    look_ahead,
    look_back,
    make_frame,
    next_filled,
)
from evaluator.crashes.trace import Frame, path_parts

_PANIC = re.compile(r"\s*+thread '.*?'(?: \(\d++\))? (?:panicked at (.*)|has overflowed its stack)")
_PLACE = re.compile(r"(\S.*?):(\d++)(?::\d++)?:?(?: (.*))?$")
_OLD_PLACE = re.compile(r"(.*)', (\S.*\.rs):(\d++)(?::\d++)?\s*$")
_BACKTRACE = re.compile(r"\s*+[Ss]tack backtrace:")
_FUNCTION = re.compile(r"\s*+\d++: ++(?:0x[\da-f]++ - )?(\S.*?)(?:::h[\da-f]{16})?$")
_FRAME_PLACE = re.compile(r"\s*+at (\S.*?):(\d++)(?::\d++)?\s*$")
_NOTE = re.compile(r"\s*+(?:note: (?:run with|Some details)|fatal runtime error)")
_AFTER_MESSAGE = re.compile(r"\s*+(?:$|thread '|note: |[Ss]tack backtrace:|fatal runtime|```)")
_REPORT = re.compile(r"\s*+(Error): (.*)")
_NAME_END = re.compile(r" with \w++=|(?:::h[\da-f]{16})? \(inlined\)")
_BETWEEN_FRAMES = re.compile(r"\s*+(?:⋮|\d++ [│>]|at <unknown)")

_COLOURED_PANIC = re.compile(r"\s*+The application panicked \(crashed\)")
_EYRE_REPORT = re.compile(r"\s*+Error:(?: |$)")
_LOCATION = re.compile(r"\s*+Location: *+(.*)")
_RUST_PLACE = re.compile(r"\s*+(\S.*\.rs):(\d++)(?::\d++)?\s*$")
_RULE = re.compile(r"\s*+━++ (?:BACK|SPAN)TRACE ")
# A section, or the heading of the next crash.
_SECTION = re.compile(
    "|".join(p.pattern for p in (_LOCATION, _RULE, _BACKTRACE, _COLOURED_PANIC, _PANIC))
    + r"|Error:(?: |$)"
)
_LABEL = re.compile(r"^\s*+(?:Message:|Error:|\d++:)?\s*+")
_MESSAGE_LINES = 40


def _read(lines: Sequence[str], row: int, floor: int) -> Found | None:
    if _COLOURED_PANIC.match(lines[row]) or _LOCATION.match(lines[row]) or _RULE.match(lines[row]):
        return _read_eyre(lines, row, floor)
    start, site = row, None
    if panic := _PANIC.match(lines[row]):
        raised, site, end = _read_panic(lines, row, panic[1])
    elif _BACKTRACE.match(lines[row]):
        report = look_back(lines, row, floor, _REPORT, 15)
        raised, end = Raised(report[1][1], report[1][2]) if report else Raised(), row
        start = report[0] if report else row
    elif row > floor and _FRAME_PLACE.match(lines[row]) and _FUNCTION.match(lines[row - 1]):
        raised, start, end = Raised(), row - 1, row - 1
    else:
        return None
    end += not line_at(lines, end).strip() and bool(_BACKTRACE.match(line_at(lines, end + 1)))
    if not panic or _BACKTRACE.match(line_at(lines, end)):
        end = _read_backtrace(lines, end, raised.frames)
    if site and not any(_same_place(site, frame) for frame in raised.frames):
        raised.frames.insert(0, site)
    if not (panic or raised.frames):
        return None
    end += bool(_NOTE.match(line_at(lines, end)))
    return assemble("rust", range(start, end), [raised])


def _read_eyre(lines: Sequence[str], row: int, floor: int) -> Found | None:
    """A heading, and then sections: the location, spans, the backtrace and the program's own."""
    is_panic = bool(_COLOURED_PANIC.match(lines[row]))
    report = None if is_panic else look_back(lines, row, floor, _EYRE_REPORT, _MESSAGE_LINES)
    start = report[0] if report else row
    sites: list[Frame] = []
    stacks: dict[str, list[Frame]] = {}
    end, message_end = row, None
    while section := look_ahead(lines, end + (is_panic and end == row), _SECTION, _MESSAGE_LINES):
        at, line = section[0], lines[section[0]]
        if location := _LOCATION.match(line):
            place = _RUST_PLACE.match(location[1] or line_at(lines, at + 1))
            if not place or (stacks and not is_panic) or len(sites) > is_panic:
                break
            end = at + 1 + (not location[1])
            sites.append(make_frame("rust", place[1], place[2], None, end - 1))
        elif _RULE.match(line) or _BACKTRACE.match(line):
            title = "spans" if "SPANTRACE" in line else "calls"
            if title in stacks:
                break
            end = _read_backtrace(lines, next_filled(lines, at + 1), stacks.setdefault(title, []))
        else:
            break
        message_end = message_end or at
    frames = stacks.pop("calls", None) or stacks.pop("spans", [])
    if sites and not any(_same_place(sites[0], frame) for frame in frames):
        frames.insert(0, sites[0])
    if not frames:
        return None
    texts = (_LABEL.sub("", line) for line in lines[start + is_panic : message_end or start])
    error_type = "panic" if is_panic else "Error" if report else None
    raised = Raised(error_type, "\n".join(filter(None, texts)), frames)
    return assemble("rust", range(start, min(end, len(lines))), [raised], stacks.get("spans", ()))


def _read_panic(
    lines: Sequence[str], row: int, rest: str | None
) -> tuple[Raised, Frame | None, int]:
    if rest is None:
        return Raised("stack overflow"), None, row + 1
    # Before Rust 1.73 the message came first, in quotes.
    if rest.startswith("'") and (old := look_ahead(lines, row, _OLD_PLACE, _MESSAGE_LINES)):
        last, place = old
        message = "\n".join([*lines[row:last], place[1]]).partition("panicked at '")[2]
        return (
            Raised("panic", message),
            make_frame("rust", place[2], place[3], None, last),
            last + 1,
        )
    after = look_ahead(lines, row + 1, _AFTER_MESSAGE, _MESSAGE_LINES)
    end = min(len(lines), row + 2)
    if after and (after[1][0].strip() or after[0] < end or _is_comparison(lines, end)):
        end = after[0]
    elif not after and _is_comparison(lines, end):
        end = min(len(lines), end + 2)
    found = _PLACE.match(rest)
    site = make_frame("rust", found[1], found[2], None, row) if found else None
    message = "\n".join([(found and found[3]) or "", *lines[row + 1 : end]])
    return Raised("panic", message), site, end


def _is_comparison(lines: Sequence[str], row: int) -> bool:
    return line_at(lines, row).lstrip().startswith("left:")


def _read_backtrace(lines: Sequence[str], row: int, frames: list[Frame]) -> int:
    row += bool(_BACKTRACE.match(line_at(lines, row)))
    while row < len(lines):
        if function := _FUNCTION.match(lines[row]):
            name = _NAME_END.split(function[1], maxsplit=1)[0]
            frames.append(make_frame("rust", None, None, name, row))
        elif frames and (place := _FRAME_PLACE.match(lines[row])):
            last = frames[-1]
            placed = make_frame("rust", place[1], place[2], last.function, row)
            frames[-1] = replace(placed, rows=range(last.rows.start, row + 1))
        elif not (ELISION.match(lines[row]) or _BETWEEN_FRAMES.match(lines[row])):
            break
        row += 1
    return row


def _same_place(site: Frame, frame: Frame) -> bool:
    """The heading's path is relative to the workspace, and the backtrace's to the crate."""
    pairs = zip(path_parts(site.file or "")[::-1], path_parts(frame.file or "")[::-1], strict=False)
    return frame.line == site.line and all(one == other for one, other in pairs)


READER = Reader(
    r"thread '|[Ss]tack backtrace:|at \S.*\.rs:\d|The application panicked|Location:|━++ [BS]",
    _read,
)
