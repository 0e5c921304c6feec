"""PHP's uncaught exceptions and fatal errors, also as Laravel, Xdebug and PHPUnit print them."""

import re
from dataclasses import replace

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import Hit, Lines

_CLASS = r"[A-Za-z_][\w\\]*+"
_ENTRY = re.compile(
    r"\s*+#\d++ (?:(\S.*?)\((\d++)\): ?|\[internal function\]: |(?=\{main\}))([^(\s]*+)"
)
_HEADING = re.compile(
    rf"(?:.*?Uncaught (?:exception ')?|\s*+Next (?:exception ')?|.*?\[object\] \("
    r"|\s*+(?=[\w\\]*(?:Exception|Error)[: ]))"
    rf"({_CLASS})(?:' with message '|\(code: \w++\): |: | (?=in )|$)(.*)"
)
_SITE = re.compile(r"(?:(.*) )?(?:in|at) ((?:[A-Za-z]:)?[^:]+?)(?::| on line )(\d++)\)?\s*$")
_THROWN = re.compile(r"\s*+thrown in .* on line \d")
_FATAL = re.compile(r"\s*+(?:PHP )?((?:Recoverable f|F)atal error|Parse error): ++(?!Uncaught)(.*)")
_XDEBUG_ENTRY = re.compile(
    r"\s*+(?:PHP ++)?(?:[\d.]++ ++\d++ ++)?\d++\. ([^(\s]++)\(.*\) (\S.*):(\d++)$"
)
_UNIT_TEST = re.compile(r"\s*+\d++\) [\w\\]++::")
_UNIT_PLACE = re.compile(r"\s*+(\S.*\.php):(\d++)$")
_MESSAGE_LINES = 20
TRIGGER = r"#\d++ [^\s0]|(?:PHP )?(?:Fatal|Parse|Recoverable fatal) error: |\d++\) [\w\\]++::"


def read(lines: Lines, row: int) -> Found | None:
    if fatal := _FATAL.match(lines[row]):
        return _read_fatal(lines, row, fatal)
    if "Uncaught " in lines[row] and not lines.below(row + 1, _ENTRY, _MESSAGE_LINES):
        return _read_cut_off(lines, row)
    if _UNIT_TEST.match(lines[row]):
        return _read_test_failure(lines, row)
    if not _ENTRY.match(lines[row]):
        return None
    chain: list[Raised] = []
    start, end = -1, lines.floor
    while True:
        heading = lines.above(row, _HEADING, _MESSAGE_LINES, floor=end)
        if chain and not (heading and re.match(r"\s*+(?:Next |\[previous)", lines[heading.row])):
            break
        raised = _raised(lines, heading, row) if heading else Raised()
        start = start if chain else heading.row if heading else row
        # PHP prints the cause first. Laravel prints it last.
        is_effect = heading is not None and lines[heading.row].lstrip().startswith("Next ")
        chain.insert(0 if is_effect else len(chain), raised)
        end = _read_entries(lines, row, raised)
        following = lines.below(end, _ENTRY, _MESSAGE_LINES)
        if not following:
            break
        row = following.row
    end += bool(_THROWN.match(lines.at(end)))
    return assemble("php", range(start, end), chain)


def _raised(lines: Lines, heading: Hit, entries_row: int) -> Raised:
    texts = [heading[2], *lines[heading.row + 1 : entries_row]]
    raised = Raised(heading[1].replace("\\\\", "\\"), heading[2])
    for offset, text in reversed(list(enumerate(texts))):
        if site := _SITE.match(text):
            raised.message = "\n".join([*texts[:offset], site[1] or ""])
            raised.frames.append(make_frame("php", site[2], site[3], None, heading.row + offset))
            break
    return raised


def _read_entries(lines: Lines, row: int, raised: Raised) -> int:
    """Each entry gives a call's place, and names the function of the frame before it."""
    entries, end = lines.consecutive(row, _ENTRY, skip_elisions=True)
    frames = raised.frames
    for entry in entries:
        if frames and frames[-1].rows.stop >= entry.row - 2 and not frames[-1].function:
            frames[-1] = replace(frames[-1], function=entry[3].replace("\\\\", "\\") or None)
        if entry[3] != "{main}":
            frames.append(make_frame("php", entry[1], entry[2], None, entry.row))
    return end


def _read_cut_off(lines: Lines, row: int) -> Found | None:
    heading = lines.below(row, _HEADING, 1)
    raised = _raised(lines, heading, row + 1) if heading else Raised()
    return assemble("php", range(row, row + 1), [raised]) if raised.frames else None


def _read_fatal(lines: Lines, row: int, fatal: re.Match[str]) -> Found | None:
    site = _SITE.match(fatal[2])
    if not site or " on line " not in fatal[2]:
        return None
    raised = Raised(fatal[1], site[1], [make_frame("php", site[2], site[3], None, row)])
    end = row + 1
    if re.match(r"\s*+(?:PHP )?(?:Stack trace|Call Stack):", lines.at(end)):
        end = _read_entries(lines, end + 1, raised)
        entries, end = lines.consecutive(end, _XDEBUG_ENTRY)
        callers = [make_frame("php", entry[2], entry[3], None, entry.row) for entry in entries]
        raised.frames += [frame for frame in reversed(callers) if frame.line]
    return assemble("php", range(row, end), [raised])


def _read_test_failure(lines: Lines, row: int) -> Found | None:
    place = lines.below(row + 1, _UNIT_PLACE, 3 * _MESSAGE_LINES)
    if not place or lines.above(place.row, _UNIT_TEST, 3 * _MESSAGE_LINES, floor=row + 1):
        return None
    heading = _HEADING.match(lines[row + 1])
    message = heading[2] if heading else "\n".join(lines[row + 1 : place.row])
    entries, end = lines.consecutive(place.row, _UNIT_PLACE)
    frames = [make_frame("php", entry[1], entry[2], None, entry.row) for entry in entries]
    return assemble(
        "php", range(row, end), [Raised(heading[1] if heading else None, message, frames)]
    )
