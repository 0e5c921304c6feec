"""PHP's uncaught exceptions and fatal errors, also as Laravel, Xdebug and PHPUnit print them."""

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
)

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


def _read(lines: Sequence[str], row: int, floor: int) -> Found | None:
    if fatal := _FATAL.match(lines[row]):
        return _read_fatal(lines, row, fatal)
    if "Uncaught " in lines[row] and not look_ahead(lines, row + 1, _ENTRY, _MESSAGE_LINES):
        return _read_cut_off(lines, row)
    if _UNIT_TEST.match(lines[row]):
        return _read_test_failure(lines, row)
    if not _ENTRY.match(lines[row]):
        return None
    chain: list[Raised] = []
    start, end = -1, floor
    while True:
        heading = look_back(lines, row, end, _HEADING, _MESSAGE_LINES)
        if chain and not (heading and re.match(r"\s*+(?:Next |\[previous)", lines[heading[0]])):
            break
        raised = _raised(lines, heading, row) if heading else Raised()
        start = start if chain else heading[0] if heading else row
        # PHP prints the cause first. Laravel prints it last.
        is_effect = heading is not None and lines[heading[0]].lstrip().startswith("Next ")
        chain.insert(0 if is_effect else len(chain), raised)
        end = _read_entries(lines, row, raised)
        following = look_ahead(lines, end, _ENTRY, _MESSAGE_LINES)
        if not following:
            break
        row = following[0]
    end += bool(_THROWN.match(line_at(lines, end)))
    return assemble("php", range(start, end), chain)


def _raised(lines: Sequence[str], heading: tuple[int, re.Match[str]], entries_row: int) -> Raised:
    start, match = heading
    texts = [match[2], *lines[start + 1 : entries_row]]
    raised = Raised(match[1].replace("\\\\", "\\"), match[2])
    for offset, text in reversed(list(enumerate(texts))):
        if site := _SITE.match(text):
            raised.message = "\n".join([*texts[:offset], site[1] or ""])
            raised.frames.append(make_frame("php", site[2], site[3], None, start + offset))
            break
    return raised


def _read_entries(lines: Sequence[str], row: int, raised: Raised) -> int:
    """An entry gives a call's place and the function called, which holds the frame before it."""
    while row < len(lines):
        if entry := _ENTRY.match(lines[row]):
            if (
                raised.frames
                and raised.frames[-1].rows.stop >= row - 2
                and not raised.frames[-1].function
            ):
                function = entry[3].replace("\\\\", "\\") or None
                raised.frames[-1] = replace(raised.frames[-1], function=function)
            if entry[3] != "{main}":
                raised.frames.append(make_frame("php", entry[1], entry[2], None, row))
        elif not ELISION.match(lines[row]):
            break
        row += 1
    return row


def _read_cut_off(lines: Sequence[str], row: int) -> Found | None:
    heading = _HEADING.match(lines[row])
    raised = _raised(lines, (row, heading), row + 1) if heading else Raised()
    return assemble("php", range(row, row + 1), [raised]) if raised.frames else None


def _read_fatal(lines: Sequence[str], row: int, fatal: re.Match[str]) -> Found | None:
    site = _SITE.match(fatal[2])
    if not site or " on line " not in fatal[2]:
        return None
    raised = Raised(fatal[1], site[1], [make_frame("php", site[2], site[3], None, row)])
    end = row + 1
    if re.match(r"\s*+(?:PHP )?(?:Stack trace|Call Stack):", line_at(lines, end)):
        end = _read_entries(lines, end + 1, raised)
        callers = []
        while entry := _XDEBUG_ENTRY.match(line_at(lines, end)):
            callers.append(make_frame("php", entry[2], entry[3], None, end))
            end += 1
        raised.frames += [frame for frame in reversed(callers) if frame.line]
    return assemble("php", range(row, end), [raised])


def _read_test_failure(lines: Sequence[str], row: int) -> Found | None:
    place = look_ahead(lines, row + 1, _UNIT_PLACE, 3 * _MESSAGE_LINES)
    if not place or look_back(lines, place[0], row + 1, _UNIT_TEST, 3 * _MESSAGE_LINES):
        return None
    end = place[0]
    heading = _HEADING.match(lines[row + 1])
    raised = (
        Raised(heading[1], heading[2]) if heading else Raised(None, "\n".join(lines[row + 1 : end]))
    )
    while entry := _UNIT_PLACE.match(line_at(lines, end)):
        raised.frames.append(make_frame("php", entry[1], entry[2], None, end))
        end += 1
    return assemble("php", range(row, end), [raised])


READER = Reader(
    r"#\d++ [^\s0]|(?:PHP )?(?:Fatal|Parse|Recoverable fatal) error: |\d++\) [\w\\]++::", _read
)
