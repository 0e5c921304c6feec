"""Swift's crashes: the runtime's backtracer, its older dumps, and Apple's crash reports."""

import re

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import ELISION, Lines
from evaluator.crashes.trace import Frame

_TRAP = re.compile(
    r"\s*+(?:(\S.*?\.swift):(\d++): )?(Fatal error|Precondition failed|Assertion failed)"
    r"(?:: (.*?))??(?::? file (\S.*\.swift), line (\d++))?\s*$"
)
_BANNER = re.compile(
    r"\s*+(?:(?:\*\*\*|💣) (?:(Swift runtime failure): (.*?)"
    r"|Program crashed: (?!Signal \d)(.*?)( at 0x\w++)?)(?: \*\*\*)?\s*$"
    r"|Exception Type: ++(\w++)(.*))"
)
_STACK_TITLE = re.compile(r"\s*+(?:Thread \d++ (?:\".*\" )?[Cc]rashed:|Current stack trace:)")
_NUMBERED = re.compile(
    r"\s*+\d++ ++(?P<marks>(?:\[\w++\] ++)*+)(?:(?P<image>[^\s\[]\S*+(?: \S++){0,3}?)\s++(?=0x))?"
    r"(?P<address>0x[\da-f]++ *+)?(?P<rest>.*)"
)
_ADDRESSED = re.compile(r"\s*+(?P<address>0x[\da-f]++)(?P<marks>)(?P<image>)(?:, |$)(?P<rest>.*)")
_PLACE = re.compile(r"(.*) (?:at (\S.*?)(?::(\d++)(?::\d++)?)?|\(([^():]++):(\d++)\))\s*$")
_OFFSET = re.compile(r" \+ \d++(?: in \S.*)?$| in [\w.+-]++$")
_BETWEEN_FRAMES = re.compile(r"[\s*]*+(?:\d*+ *+[│|]|$)")
_HEADING_LINES = 40
TRIGGER = (
    r"\S[^:]*+(?<=\.swift):\d++: [FPA]"
    r"|(?:Fatal error|Precondition failed|Assertion failed): .*\.swift"
    r"|(?:\*\*\*|💣) (?:Swift|Program)|Exception Type: |Thread \d++ (?:\"|[Cc]rashed)"
    r"|Current stack trace:"
)


def read(lines: Lines, row: int) -> Found | None:
    raised, site, first = Raised(), None, row
    if trap := _TRAP.match(lines[row]):
        if not (trap[1] or trap[5]):
            return None
        raised = Raised(trap[3], trap[4])
        site = make_frame("native", trap[1] or trap[5], trap[2] or trap[6], None, row)
    elif banner := _BANNER.match(lines[row]):
        error_type, message = banner[1] or banner[3] or banner[5], banner[2] or banner[6]
        raised = Raised(error_type, message)
    title = lines.below(row, _STACK_TITLE, 400 if "Type:" in lines[row] else _HEADING_LINES)
    if title and not _another_crash_between(lines, row, title.row, bool(trap)):
        first = title.row
    end = _read_frames(lines, first + 1, raised.frames)
    if site and not any(_is_at(site, frame) for frame in raised.frames):
        # The heading has only the module's name for a folder, so the backtrace's frame is better.
        raised.frames.insert(0, site)
    return assemble("native", range(row, end), [raised]) if raised.frames else None


def _another_crash_between(lines: Lines, row: int, title: int, is_trap: bool) -> bool:
    patterns = (_TRAP,) if is_trap else (_TRAP, _BANNER)
    return any(lines.above(title, pattern, title - row, floor=row + 1) for pattern in patterns)


def _is_at(site: Frame, frame: Frame) -> bool:
    name = (site.file or "").rpartition("/")[2]
    return frame.line == site.line and (frame.file or "").endswith(name)


def _read_frames(lines: Lines, row: int, frames: list[Frame]) -> int:
    end = row
    while row < len(lines) and row - end < 12:
        if frame := _frame(lines, row):
            frames.append(frame)
            end = row = frame.rows.stop
        elif ELISION.match(lines[row]) or _BETWEEN_FRAMES.match(lines[row]):
            row += 1
        else:
            break
    return end


def _frame(lines: Lines, row: int) -> Frame | None:
    entry = _NUMBERED.match(lines[row]) or _ADDRESSED.match(lines[row])
    if not entry:
        return None
    is_wrapped = lines.at(row + 1).lstrip().startswith("at ")
    text = f"{entry['rest']} {lines[row + 1].strip()}" if is_wrapped else entry["rest"]
    place = _PLACE.match(text) if "." in text or "<" in text else None
    symbol = place[1] if place else text.rstrip()
    if not (entry["address"] or entry["marks"] or _OFFSET.search(symbol)):
        return None
    file, line = (place[2] or place[4], place[3] or place[5]) if place else (None, None)
    function = _OFFSET.sub("", symbol, count=1).partition("(")[0] or symbol.partition(" + ")[0]
    return make_frame("native", file, line, function.strip(), row, row + 1 + is_wrapped)
