"""Takes off a prefix of any shape, learned from what stands before a frame."""

import re
from functools import lru_cache

from evaluator.crashes.unwrapping.stream import Stream

# Each is a line that only a trace holds, with the indentation that its runtime gives it.
_TRACE_LINE = re.compile(
    r"(?:  |\t)(?:\+ Exception Group Traceback|File \"[^\"]++\", line \d"
    r"|(?:at|bei|❯) [^\s(].*(?:\)|:\d++|:\w++ \d++\.?|\])(?: \{)?$|from [^:]++:\d++:in [`']"
    r"|\S++(?<=\d)(?:(?<=\.go:\d)|(?<=\.go:\d\d)|(?<=\.go:\d{3})|(?<=\.go:\d{4}))(?: \+0x\w++)?$)"
    r"|[ \t](?:#\d++ ++(?:0x[\da-f]++ |\S++\(\d++\): |\w++ \(.*\) at )|thread '[^']*+' (?:\(\d++\) )?panicked"
    r"|[^\s@]*+@(?:https?|file)://\S+:\d+$|[^\s:]++(?<=\.py):\d++: ?(?:in \S++|[A-Z]\w++)?$"
    r"|(?:Cell In\[\d++\], line|-{1,4}> \d++ )|[^\s:]++(?<=\.rb):\d++:in [`']|Error event \(\w++\), inner)"
)
_HINT = re.compile(r"at |File \"|:\d|#\d|bei |Group Trace|Cell In|-> \d|event \(")
_PART_OF_TRACE = re.compile(
    r"[\s|+*]*+(?:E|#|from|frame|at|\d++:(?: from)?|==\d++==|File|-++)?\s*$"
)
_LEVEL = r"(?i:trace|debug|info|notice|warn(?:ing)?|error|err|severe|fatal|critical)"
_LONGEST_LINE = 1500
_STRAY_LINES = 3
_LOOK_BACK = 400


def strip_learned_prefixes(stream: Stream) -> bool:
    """Change the stream in place, and say whether any line had a prefix."""
    lines, floor = stream.lines, 0
    for row, line in enumerate(lines):
        if row < floor or len(line) > _LONGEST_LINE or not (pattern := _prefix_before_frame(line)):
            continue
        # A prefix stands on a frame's neighbours too. Prose that mentions a frame does not.
        neighbours = lines[max(floor, row - 1) : row] + lines[row + 1 : row + 2]
        if any(map(pattern.match, neighbours)):
            _strip_run(lines, range(row - 1, max(floor, row - _LOOK_BACK) - 1, -1), pattern)
            floor = _strip_run(lines, range(row, len(lines)), pattern) + 1
    return floor > 0


def _prefix_before_frame(line: str) -> re.Pattern[str] | None:
    if not _HINT.search(line) or line.lstrip().startswith(("at ", "File ", "from ")):
        return None
    frame = _TRACE_LINE.search(line)
    prefix = line[: frame.start()].rstrip() if frame else ""
    if (
        len(prefix) > 300
        or _PART_OF_TRACE.match(prefix)
        or re.match(r"\s*+(?:#\d++ |\d*+ *\| |E  )", prefix)
    ):
        return None
    return _pattern(
        tuple(
            "0" if re.search(r"\d", word) and "|" not in word else word for word in prefix.split()
        )
    )


@lru_cache(maxsize=1024)
def _pattern(words: tuple[str, ...]) -> re.Pattern[str]:
    """A word with a digit stands for any such word, and a log level for any level."""
    shapes = [
        r"[^\s\d]*+\d\S*+"
        if word == "0"
        else re.sub(rf"\b{_LEVEL}\b", lambda _: _LEVEL, re.escape(word))
        for word in words
    ]
    return re.compile(r"\s*+" + r"\s++".join(shapes) + r"(?:[ ]|(?=\t)|$)")


def _strip_run(lines: list[str], rows: range, pattern: re.Pattern[str]) -> int:
    last = rows.start
    for row in rows:
        if prefix := pattern.match(lines[row]):
            lines[row], last = lines[row][prefix.end() :], row
        elif abs(row - last) > _STRAY_LINES:
            break
    return last
