"""PHP exceptions as consoles draw them: Symfony Console, and Collision for Laravel and Pest."""

import re
from dataclasses import replace

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import Lines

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
TRIGGER = r"In \S.* line \d++:|\[[A-Z][\w\\@]*+(?: \(-?\w++\))?\]\s*$|at \S.*: ?\d++\s*$"


def read(lines: Lines, row: int) -> Found | None:
    if site := _THROW_SITE.match(lines[row]):
        return _read_collision(lines, row, site)
    chain, end = list[Raised](), row
    # Each previous exception gets a box of its own, under that of its effect.
    while box := _read_box(lines, lines.next_filled(end)):
        if any(box[0].message == known.message for known in chain[-9:]):
            break
        chain.append(box[0])
        end = box[1]
    return assemble("php", range(row, end), chain) if chain else None


def _read_box(lines: Lines, start: int) -> tuple[Raised, int] | None:
    """Only `-v` prints the class and the trace, and only versions since 3.4 the title."""
    title = _BOX_TITLE.match(lines.at(start))
    row = lines.next_filled(start + 1) if title else start
    named = _BOX_CLASS.match(lines.at(row))
    if not named and not (title and title[1].endswith(".php")):
        return None
    first = end = row + bool(named)
    while end < min(len(lines), first + _MESSAGE_LINES) and _is_in_box(lines[end]):
        end += 1
    message = "\n".join(line.strip() for line in lines[first:end])
    raised = Raised(named[1] if named else None, message)
    if _TRACE_TITLE.match(lines.at(below := lines.next_filled(end))):
        end = _read_box_trace(lines, below + 1, raised)
    if title and not raised.frames:
        raised.frames.append(make_frame("php", title[1], title[2], None, start))
    return (raised, min(end, len(lines))) if raised.frames else None


def _is_in_box(line: str) -> bool:
    """An empty line of the message is padded to the box's width."""
    is_next = _TRACE_TITLE.match(line) or _BOX_TITLE.match(line) or _BOX_CLASS.match(line)
    return line.startswith("  ") and not is_next


def _read_box_trace(lines: Lines, row: int, raised: Raised) -> int:
    """After a bare throw site, each entry names the function of the entry before it."""
    entries, end = lines.consecutive(row, _BOX_ENTRY, skip_elisions=True)
    calls = [entry["call"] for entry in entries]
    functions = calls if calls and calls[0] else [*calls[1:], None]
    for entry, function in zip(entries, functions, strict=False):
        raised.frames.append(make_frame("php", entry["file"], entry["line"], function, entry.row))
    return end


def _read_collision(lines: Lines, row: int, site: re.Match[str]) -> Found | None:
    _, end = lines.consecutive(row + 1, _EXCERPT)
    if not site["file"].endswith(".php") and "▕" not in lines.at(row + 1):
        return None
    badge = lines.above(row, _BADGE, _MESSAGE_LINES)
    if not badge and end == row + 1:
        return None
    raised = Raised(frames=[make_frame("php", site["file"], site["line"], None, row, end)])
    if badge:
        raised.error_type = badge[1] or badge[2]
        texts = [badge[3] or "", *lines[badge.row + 1 : row]]
        raised.message = "\n".join(text.strip() for text in texts).strip()
    end = _read_callers(lines, end, raised)
    return assemble("php", range(badge.row if badge else row, end), [raised])


def _read_callers(lines: Lines, end: int, raised: Raised) -> int:
    """An entry is a place and the function called there. Before version 4 the call came first."""
    # A suggested solution may be printed between the excerpt and the first entry.
    first = lines.below(end, _NUMBERED, 8)
    if first and lines.above(first.row, _BADGE, 8, floor=end):
        return end
    row, is_adjacent = first.row if first else lines.next_filled(end), True
    while row < len(lines):
        if _NUMBERED.match(lines[row]):
            place, call = _NUMBERED_PLACE.match(lines[row]), _CALL.match(lines.at(row + 1))
            if not place:
                call, place = _CALL.match(lines[row]), _NUMBERED_PLACE.match(lines.at(row + 1))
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
        row = lines.next_filled(end)
    return end
