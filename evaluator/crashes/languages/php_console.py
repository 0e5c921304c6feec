"""PHP exceptions as consoles draw them: Symfony Console, and Collision for Laravel and Pest."""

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

_PLACE = r"(?P<file>(?:[A-Za-z]:|phar:)?[^:]+?) ?: ?(?P<line>\d++)\s*$"
_CLASS = r"[A-Z][\w\\@]*+"

_BOX_TITLE = re.compile(r"\s*+In (\S.*) line (\d++):\s*$")
_BOX_CLASS = re.compile(rf"\s*+\[({_CLASS})(?: \(-?\w++\))?\]\s*$")
_TRACE_TITLE = re.compile(r"\s*+Exception trace:\s*$")
_BOX_ENTRY = re.compile(rf"\s*+(?:(?P<call>[^\s(]*+)\(.*\) )?at (?:n/a:n/a\s*$|{_PLACE})")

_THROW_SITE = re.compile(rf"\s*+at {_PLACE}")
_EXCERPT = re.compile(r"[\s>➜]*+\d++(?:[▕|]|: )")
_BADGE = re.compile(
    rf"\s*+(?:(?:FAILED|•) +\S.* [>›] .*?(?: {{2,}}({_CLASS}))?"
    rf"|(?=\w*(?:Exception|Error|\\))({_CLASS})(?: {{1,2}}: (.*))?)\s*$"
)
_NUMBERED_PLACE = re.compile(rf"\s*+(?:\d++ ++)?(?!\d++ ){_PLACE}")
_NUMBERED = re.compile(r"\s*+\d++ {2,}+\S")
_CALL = re.compile(r"\s*+(?:\d++ ++)?([\w\\{}:>@$/.-]++)\(")
_HIDDEN = re.compile(r"\s*+\+\d++ vendor frames")
_MESSAGE_LINES = 60


def _read(lines: Sequence[str], row: int, floor: int) -> Found | None:
    if site := _THROW_SITE.match(lines[row]):
        return _read_collision(lines, row, floor, site)
    chain, end = list[Raised](), row
    # Each previous exception gets a box of its own, under that of its effect.
    while box := _read_box(lines, next_filled(lines, end)):
        if any(box[0].message == known.message for known in chain[-9:]):
            break
        chain.append(box[0])
        end = box[1]
    return assemble("php", range(row, end), chain) if chain else None


def _read_box(lines: Sequence[str], start: int) -> tuple[Raised, int] | None:
    """Only `-v` prints the class and the trace, and only versions since 3.4 the title."""
    title = _BOX_TITLE.match(line_at(lines, start))
    row = next_filled(lines, start + 1) if title else start
    named = _BOX_CLASS.match(line_at(lines, row))
    if not named and not (title and title[1].endswith(".php")):
        return None
    first = end = row + bool(named)
    while end < min(len(lines), first + _MESSAGE_LINES) and _is_in_box(lines[end]):
        end += 1
    message = "\n".join(line.strip() for line in lines[first:end])
    raised = Raised(named[1] if named else None, message)
    if _TRACE_TITLE.match(line_at(lines, below := next_filled(lines, end))):
        end = _read_box_trace(lines, below + 1, raised)
    if title and not raised.frames:
        raised.frames.append(make_frame("php", title[1], title[2], None, start))
    return (raised, min(end, len(lines))) if raised.frames else None


def _is_in_box(line: str) -> bool:
    """An empty line of the message is padded to the box's width."""
    is_next = _TRACE_TITLE.match(line) or _BOX_TITLE.match(line) or _BOX_CLASS.match(line)
    return line.startswith("  ") and not is_next


def _read_box_trace(lines: Sequence[str], row: int, raised: Raised) -> int:
    """After a bare throw site, each entry names the function that holds the entry before it."""
    entries: list[tuple[re.Match[str], int]] = []
    while row < len(lines):
        if entry := _BOX_ENTRY.match(lines[row]):
            entries.append((entry, row))
        elif not ELISION.match(lines[row]):
            break
        row += 1
    calls = [entry["call"] for entry, _ in entries]
    functions = calls if calls and calls[0] else [*calls[1:], None]
    for (entry, at), function in zip(entries, functions, strict=False):
        raised.frames.append(make_frame("php", entry["file"], entry["line"], function, at))
    return row


def _read_collision(
    lines: Sequence[str], row: int, floor: int, site: re.Match[str]
) -> Found | None:
    end = row + 1
    while _EXCERPT.match(line_at(lines, end)):
        end += 1
    if not site["file"].endswith(".php") and "▕" not in line_at(lines, row + 1):
        return None
    badge = look_back(lines, row, floor, _BADGE, _MESSAGE_LINES)
    if not badge and end == row + 1:
        return None
    raised = Raised(frames=[make_frame("php", site["file"], site["line"], None, row, end)])
    if badge:
        raised.error_type = badge[1][1] or badge[1][2]
        texts = [badge[1][3] or "", *lines[badge[0] + 1 : row]]
        raised.message = "\n".join(text.strip() for text in texts).strip()
    end = _read_callers(lines, end, raised)
    return assemble("php", range(badge[0] if badge else row, end), [raised])


def _read_callers(lines: Sequence[str], end: int, raised: Raised) -> int:
    """An entry is a place and the function called there. Before version 4 the call came first."""
    # Advice on the cure may stand between the excerpt and the first entry.
    first = look_ahead(lines, end, _NUMBERED, 8)
    if first and look_back(lines, first[0], end, _BADGE, 8):
        return end
    row, is_adjacent = first[0] if first else next_filled(lines, end), True
    while row < len(lines):
        if _NUMBERED.match(lines[row]):
            place, call = _NUMBERED_PLACE.match(lines[row]), _CALL.match(line_at(lines, row + 1))
            if not place:
                call, place = (
                    _CALL.match(lines[row]),
                    _NUMBERED_PLACE.match(line_at(lines, row + 1)),
                )
            if not place:
                break
            end = row + 1 + bool(call or not _NUMBERED.match(place.string))
            is_adjacent &= not _HIDDEN.match(lines[row - 2]) and not _HIDDEN.match(lines[row - 1])
            if call and is_adjacent and not call[1].endswith("::"):
                raised.frames[-1] = replace(raised.frames[-1], function=call[1])
            raised.frames.append(make_frame("php", place["file"], place["line"], None, row, end))
            is_adjacent = True
        elif _HIDDEN.match(lines[row]):
            end, is_adjacent = row + 1, False
        else:
            break
        row = next_filled(lines, end)
    return end


READER = Reader(
    r"In \S.* line \d++:|\[[A-Z][\w\\@]*+(?: \(-?\w++\))?\]\s*$|at \S.*: ?\d++\s*$", _read
)
