"""Android's native crashes, as debuggerd writes them to logcat and to a tombstone."""

import re
from collections.abc import Sequence
from itertools import dropwhile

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
from evaluator.crashes.trace import Frame

_FRAME = re.compile(r"\s*+(?:Stack frame )?#(\d++) ++pc (?:0x)?0*([\da-f]+)\s++(\S++)(.*)")
_NOTES = re.compile(r" \((?:offset|BuildId:|deleted)[^()]*+\)")
_SYMBOL = re.compile(r"\s*+\((.+?)(?:\+\d++)?\)(?:$|[ :])")
# ndk-stack and addr2line add the source's place, on the frame's line or under it.
_SOURCE = re.compile(r"(?:.* (?:at|in) |\s*+)((?:[A-Za-z]:)?[^\s:]++)(?<=\w):(\d++)(?::\d++)?\s*$")
_SIGNAL = re.compile(r"\s*+(?:Fatal )?signal \d++ \((SIG\w++)\)(?:, code -?\d++ \((\w++))?")
_REASON = re.compile(r"\s*+(?:Abort message: '|Cause: )(.*?)'?\s*$")
_BANNER = re.compile(r"\s*+\*\*\* \*\*\* \*\*\*")
_OTHER_STACK = re.compile(r"\s*+(?:--- --- ---|(?:de)?allocated by thread)")
_SYSTEM_FOLDERS = ("/system", "/apex/", "/vendor/", "[", "<")
_HEADING_LINES = 80


def _read(lines: Sequence[str], row: int, floor: int) -> Found | None:
    first = _FRAME.match(lines[row])
    if not first or look_back(lines, row, floor, _FRAME, 3):
        return None
    signal = look_back(lines, row, floor, _SIGNAL, _HEADING_LINES)
    if look_back(lines, row, signal[0] if signal else floor, _OTHER_STACK, _HEADING_LINES):
        return None  # The tombstone goes on with the threads that did not crash.
    start, raised = row, Raised()
    if signal:
        reason = look_ahead(lines, signal[0], _REASON, row - signal[0])
        start, raised = signal[0], Raised(signal[1][1], reason[1][1] if reason else signal[1][2])
    if banner := look_back(lines, start, floor, _BANNER, 20):
        start = banner[0]
    frames, end = _read_frames(lines, row)
    # Every abort begins with the same frames of the system, which would make all of them one crash.
    own = list(dropwhile(lambda pair: pair[1].startswith(_SYSTEM_FOLDERS), frames)) or frames
    raised.frames = [frame for frame, _ in own]
    asides = [frame for frame, _ in frames[: len(frames) - len(own)]]
    return assemble("native", range(start, end), [raised], asides)


def _read_frames(lines: Sequence[str], row: int) -> tuple[list[tuple[Frame, str]], int]:
    """Each frame with the library that holds it."""
    frames: list[tuple[Frame, str]] = []
    while row < len(lines):
        if entry := _FRAME.match(lines[row]):
            if frames and not entry[1].strip("0"):
                break
            frames.append((frame := _frame(lines, row, entry), entry[3]))
            row = frame.rows.stop
        elif ELISION.match(lines[row]):
            row += 1
        else:
            break
    return frames, row


def _frame(lines: Sequence[str], row: int, entry: re.Match[str]) -> Frame:
    rest, end = _NOTES.sub("", entry[4]), row + 1
    symbol = _SYMBOL.match(rest)
    function = symbol[1] if symbol else f"{re.split('[/!]', entry[3])[-1]}+0x{entry[2]}"
    source = _SOURCE.match(rest)
    if not source and not _FRAME.match(line_at(lines, end)):
        below = look_ahead(lines, end, _SOURCE, 2)
        if below and lines[below[0]].startswith("  ") and not _FRAME.match(lines[below[0]]):
            function = lines[end].strip() if below[0] > end else function
            source, end = below[1], below[0] + 1
    name = function.replace("(anonymous namespace)", "{anonymous}").partition("(")[0]
    file, line = source.groups() if source else (None, None)
    return make_frame("native", file, line, name, row, end)


READER = Reader(r"(?:Stack frame )?#\d++ ++pc ", _read)
