"""Rust's panics, with or without a backtrace, and the reports of anyhow, eyre and color-eyre."""

import re
from dataclasses import replace

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import ELISION, Lines
from evaluator.crashes.trace import Frame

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
TRIGGER = r"thread '|[Ss]tack backtrace:|at \S.*\.rs:\d|The application panicked|Location:|━++ [BS]"


def read(lines: Lines, row: int) -> Found | None:
    if _COLOURED_PANIC.match(lines[row]) or _LOCATION.match(lines[row]) or _RULE.match(lines[row]):
        return _read_eyre(lines, row)
    start, site = row, None
    if panic := _PANIC.match(lines[row]):
        raised, site, end = _read_panic(lines, row, panic[1])
    elif _BACKTRACE.match(lines[row]):
        report = lines.above(row, _REPORT, 15)
        raised, end = Raised(report[1], report[2]) if report else Raised(), row
        start = report.row if report else row
    elif _FRAME_PLACE.match(lines[row]) and _FUNCTION.match(lines.previous(row)):
        raised, start, end = Raised(), row - 1, row - 1
    else:
        return None
    end += not lines.at(end).strip() and bool(_BACKTRACE.match(lines.at(end + 1)))
    if not panic or _BACKTRACE.match(lines.at(end)):
        end = _read_backtrace(lines, end, raised.frames)
    if site:
        raised.add_site(site)
    if not (panic or raised.frames):
        return None
    end += bool(_NOTE.match(lines.at(end)))
    return assemble("rust", range(start, end), [raised])


def _read_eyre(lines: Lines, row: int) -> Found | None:
    """A heading, and then sections: the location, spans, the backtrace and the program's own."""
    is_panic = bool(_COLOURED_PANIC.match(lines[row]))
    report = None if is_panic else lines.above(row, _EYRE_REPORT, _MESSAGE_LINES)
    start = report.row if report else row
    sites: list[Frame] = []
    stacks: dict[str, list[Frame]] = {}
    end, message_end = row, None
    while section := lines.below(end + (is_panic and end == row), _SECTION, _MESSAGE_LINES):
        at, line = section.row, lines[section.row]
        if location := _LOCATION.match(line):
            place = _RUST_PLACE.match(location[1] or lines.at(at + 1))
            if not place or (stacks and not is_panic) or len(sites) > is_panic:
                break
            end = at + 1 + (not location[1])
            sites.append(make_frame("rust", place[1], place[2], None, end - 1))
        elif _RULE.match(line) or _BACKTRACE.match(line):
            title = "spans" if "SPANTRACE" in line else "calls"
            if title in stacks:
                break
            end = _read_backtrace(lines, lines.next_filled(at + 1), stacks.setdefault(title, []))
        else:
            break
        message_end = message_end or at
    frames = stacks.pop("calls", None) or stacks.pop("spans", [])
    if not (frames or sites):
        return None
    texts = (_LABEL.sub("", line) for line in lines[start + is_panic : message_end or start])
    error_type = "panic" if is_panic else "Error" if report else None
    raised = Raised(error_type, "\n".join(filter(None, texts)), frames)
    if sites:
        raised.add_site(sites[0])
    return assemble("rust", range(start, min(end, len(lines))), [raised], stacks.get("spans", ()))


def _read_panic(lines: Lines, row: int, rest: str | None) -> tuple[Raised, Frame | None, int]:
    site: Frame | None
    if rest is None:
        return Raised("stack overflow"), None, row + 1
    # Before Rust 1.73 the message came first, in quotes.
    if rest.startswith("'") and (old := lines.below(row, _OLD_PLACE, _MESSAGE_LINES)):
        message = "\n".join([*lines[row : old.row], old[1]]).partition("panicked at '")[2]
        site = make_frame("rust", old[2], old[3], None, old.row)
        return Raised("panic", message), site, old.row + 1
    after = lines.below(row + 1, _AFTER_MESSAGE, _MESSAGE_LINES)
    end = min(len(lines), row + 2)
    if after and (after[0].strip() or after.row < end or _is_comparison(lines, end)):
        end = after.row
    elif not after and _is_comparison(lines, end):
        end = min(len(lines), end + 2)
    found = _PLACE.match(rest)
    site = make_frame("rust", found[1], found[2], None, row) if found else None
    message = "\n".join([(found and found[3]) or "", *lines[row + 1 : end]])
    return Raised("panic", message), site, end


def _is_comparison(lines: Lines, row: int) -> bool:
    return lines.at(row).lstrip().startswith("left:")


def _read_backtrace(lines: Lines, row: int, frames: list[Frame]) -> int:
    row += bool(_BACKTRACE.match(lines.at(row)))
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
