"""Takes off a prefix of any shape, learned from what stands before a frame."""

import re
from functools import lru_cache

from evaluator.crashes.unwrapping.stream import Stream

# Lines that only a trace holds. The first kind count only with their runtime's indentation.
_INDENTED = (
    r"(?:at|bei|在|❯) [^\s(].*(?:\)|:\d++|:\w++ \d++\.?|\])(?: \{)?$",
    r"(?:\d++: )?from [^:]++:\d++:in [`']",
    r"[^\s:][^:\t]*+(?::[\\/][^:]*+)?(?<=\.go):\d++(?: \+0x\w++)?$",
    r"[\w$<][^\s:]*+ (?:https?://\S+:\d++|\([\w.-]++(?<=\.js):\d[\d:]*+\))$",
    r"(?:\* )?frame #\d",
    r"\"(?:stack|stackTrace|errorType)\": ",
    r"[a-z]\w*+\.[\w.$]++ at \w++\.\w++:\d++$",
)
_AT_THE_MARGIN = (
    r"File \"[^\"]++\", line \d",
    r"\+ Exception Group Traceback|╭─++ Traceback|Cell In\[\d++\], line|-{1,4}> \d++ ",
    r"[^\s:]++(?<=\.py):\d++: ?(?:in \S++$|[A-Z]\w++$|$|(?:\w*Error|Failed): )",
    r"[\w.+<>`:]++ ?\([^()]*+\) \(at ",
    r"#\d++ ++(?:0x[\da-f]++ |[^(]++\(\d++\): |\w++ (?:\(.*\) at |/\S+:\d))",
    r"[^\s:]++(?<=\.go):\d++ \(0x",
    r"thread '[^']*+' (?:\(\d++\) )?panicked",
    r"[^\s@]*+@(?:https?|file)://\S+:\d++$",
    r"(?:# )?[^\s:]++(?<=\.rb):\d++:in [`']",
    r"PHP (?:Fatal|Parse) error: |\d++\) [\w\\]++::",
    r"==\d++== ++at 0x|not ok \d++ - |Error event \(\w++\), inner",
)
_TRACE_LINE = re.compile(
    rf"(?: (?= )|(?=\t))[ \t](?:{'|'.join(_INDENTED)})|[ \t](?:{'|'.join(_AT_THE_MARGIN)})"
)
_HINT = re.compile(
    r"at |File \"|:\d|#\d|bei |在 |Traceback|Cell In|-> \d|event \(| error: |::|not ok|\": "
)
# What stands before a frame may be the trace's own: a gutter, a marker, a source excerpt.
_PART_OF_TRACE = re.compile(
    r"[\s|+*│]*+(?:(?:#|from|frame|at|\d++:(?: from)?|==\d++==|File|-++)?$|E(?:  |$)|#\d++ )"
    r"|[\s>]*+\d*+ *\|(?: |$)|[\w.$]*(?:Error|Exception):"
)
_LEVEL = r"(?i:trace|debug|info|notice|warn(?:ing)?|error|err|severe|fatal|critical)"
_DIGIT = re.compile(r"\d")
_LONGEST_LINE = 1500
_LONGEST_PREFIX = 300
_STRAY_LINES = 3
_LOOK_BACK = 400


def strip_learned_prefixes(stream: Stream) -> bool:
    """Change the stream in place, and say whether any line had a prefix."""
    lines, floor = stream.lines, 0
    for row, line in enumerate(lines):
        if row < floor or len(line) > _LONGEST_LINE or not _HINT.search(line):
            continue
        shape = _prefix_shape(line)
        # A prefix stands on a frame's neighbours too. Prose that mentions a frame does not.
        neighbours = lines[max(floor, row - 1) : row] + lines[row + 1 : row + 2]
        if shape and (not neighbours or any(_starts_with(shape, x) for x in neighbours)):
            pattern = _pattern(shape)
            _strip_run(lines, range(row - 1, max(floor, row - _LOOK_BACK) - 1, -1), pattern)
            floor = _strip_run(lines, range(row, len(lines)), pattern) + 1
    return floor > 0


def _prefix_shape(line: str) -> tuple[str, ...]:
    if line.lstrip().startswith(("at ", "File ", "from ")):
        return ()
    frame = _TRACE_LINE.search(line)
    prefix = line[: frame.start()].rstrip() if frame else ""
    if len(prefix) > _LONGEST_PREFIX or (prefix != ">" and _PART_OF_TRACE.match(prefix)):
        return ()
    return tuple(map(_word_shape, prefix.split()))


@lru_cache(maxsize=4096)
def _word_shape(word: str) -> str:
    """A word with a digit stands for any that opens alike, and a log level for any level."""
    if _DIGIT.search(word):
        opening = r"(?=\w)" if re.match(r"\w", word) else re.escape(word[0])
        return opening + r"[^\s\d]*+\d\S*+"
    return re.sub(rf"\b{_LEVEL}\b", lambda _: _LEVEL, re.escape(word))


def _starts_with(shape: tuple[str, ...], line: str) -> bool:
    return tuple(map(_word_shape, line[: 2 * _LONGEST_PREFIX].split()[: len(shape)])) == shape


@lru_cache(maxsize=1024)
def _pattern(shape: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(r"\s*+" + r"\s++".join(shape) + r"(?: |(?=\t)|$)")


def _strip_run(lines: list[str], rows: range, pattern: re.Pattern[str]) -> int:
    last = rows.start
    for row in rows:
        if prefix := pattern.match(lines[row]):
            lines[row], last = lines[row][prefix.end() :], row
        elif abs(row - last) > _STRAY_LINES:
            break
    return last
