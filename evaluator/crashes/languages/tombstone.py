"""Android's native crashes, as debuggerd writes them to logcat and to a tombstone."""

import re
from itertools import dropwhile

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import ELISION, Lines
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
TRIGGER = r"(?:Stack frame )?#\d++ ++pc "


def read(lines: Lines, row: int) -> Found | None:
    if not _FRAME.match(lines[row]) or lines.above(row, _FRAME, 3):
        return None
    signal = lines.above(row, _SIGNAL, _HEADING_LINES)
    if lines.above(row, _OTHER_STACK, _HEADING_LINES, floor=signal.row if signal else None):
        return None  # The tombstone goes on with the threads that did not crash.
    start, raised = row, Raised()
    if signal:
        reason = lines.below(signal.row, _REASON, row - signal.row)
        start, raised = signal.row, Raised(signal[1], reason[1] if reason else signal[2])
    if banner := lines.above(start, _BANNER, 20):
        start = banner.row
    frames, end = _read_frames(lines, row)
    # Every abort begins with the same frames of the system, which would make all of them one crash.
    own = list(dropwhile(lambda pair: pair[1].startswith(_SYSTEM_FOLDERS), frames)) or frames
    raised.frames = [frame for frame, _ in own]
    asides = [frame for frame, _ in frames[: len(frames) - len(own)]]
    return assemble("native", range(start, end), [raised], asides)


def _read_frames(lines: Lines, row: int) -> tuple[list[tuple[Frame, str]], int]:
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


def _frame(lines: Lines, row: int, entry: re.Match[str]) -> Frame:
    rest, end = _NOTES.sub("", entry[4]), row + 1
    symbol = _SYMBOL.match(rest)
    function = symbol[1] if symbol else f"{re.split('[/!]', entry[3])[-1]}+0x{entry[2]}"
    source = _SOURCE.match(rest)
    if not source and not _FRAME.match(lines.at(end)):
        below = lines.below(end, _SOURCE, 2)
        if below and lines[below.row].startswith("  ") and not _FRAME.match(lines[below.row]):
            function = lines[end].strip() if below.row > end else function
            source, end = below.match, below.row + 1
    name = function.replace("(anonymous namespace)", "{anonymous}").partition("(")[0]
    file, line = source.groups() if source else (None, None)
    return make_frame("native", file, line, name, row, end)
