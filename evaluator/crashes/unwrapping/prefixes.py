"""Takes off line prefixes: those of well-known collectors, and any learned from a frame."""

import re
from collections import defaultdict
from functools import lru_cache

from evaluator.crashes.unwrapping.stream import Stream

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d++)?"
_MONTH = r"[A-Z][a-z]{2}"
_ZONE = r"(?:Z| ?[+-]\d\d:?\d\d| UTC)?"
_MOMENT = (
    rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|\d\d-{_MONTH}-\d{{4}} |(?:{_MONTH} )?{_MONTH} [ \d]?\d )?"
    rf"{_CLOCK}{_ZONE}"
)
_PREFIX = re.compile(
    # Fly.io leaves no space after its prefix.
    rf"{_MOMENT} (?P<machine>\w++\[\w++\]) [a-z]{{3}} \[[a-z]++\]"
    # syslog without a process id.
    rf"|(?:{_MONTH} [ \d]?\d {_CLOCK} (?P<untagged>[\w.-]++ [\w./-]++):"
    # Android's logcat: the threadtime, time and brief forms.
    rf"|(?:\d{{4}}-)?\d\d-\d\d {_CLOCK} ++(?P<logcat>\d++ ++\d++ [VDIWEFA] [^:]{{1,60}}+):"
    rf"|(?:\d\d-\d\d {_CLOCK} )?(?P<brief>[VDIWEFA]/[\w.$-]++ *+(?:\( *+\d++\))?):"
    # A timestamp, and perhaps the mark of a container runtime (P: part of a line), of GitLab CI,
    # or of syslog, journald or Heroku.
    rf"|(?:<\d++>)?{_MOMENT}(?: (?P<cri>stdout|stderr) (?:F|(?P<partial>P))| \d\d[OE]"
    r"| (?P<syslog>(?:[\w.-]++ )?[\w./@-]++\[[\w.]++\]):)?"
    rf"|\[{_MOMENT}(?: \d{{4}})?\]"
    # Docker Compose, foreman and PM2; kubectl --prefix; BuildKit.
    r"|(?P<service>[A-Za-z][\w.-]++(?:(?<=\d) | {2})|\d++\|[\w.-]++) *+\|"
    r"|\[(?P<pod>pod/[^\]\s]++)\]|(?P<step>#\d++) \d++\.\d++"
    # The job and step, from `gh run view --log`.
    rf"|(?P<job>[^\t]{{1,200}}+)\t[^\t]{{1,200}}+\t{_MOMENT}"
    r")(?:[ \t]|$)|##\[(?:error|warning)\]"
)
_SOURCES = tuple(name for name in _PREFIX.groupindex if name != "partial")
_MOST_PREFIXES = 6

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
    r"#\d++ ++pc [\da-fx]{8}|Thread \d++ (?:\"[^\"]*+\" )?crashed:",
    r"[^\s:]++(?<=\.swift):\d++: [FPA]",
    r"In \S++(?<=\.php) line \d++:$|Exception trace:$|Location:(?: \S++$|$)",
    # Some loggers drop the indentation, or put a mark where it was.
    r"(?P<unindented>at) (?:[\w$./<>@-]++\((?:\w++\.\w++:\d++|Native Method|Unknown Source)\)"
    r"|[^\s(][^(]*+\(\S+:\d++:\d++\)$|[^\s:]++(?<=\.php):\d++$)",
    r"==\d++== ++at 0x|not ok \d++ - |Error event \(\w++\), inner",
)
_TRACE_LINE = re.compile(
    rf"(?: (?= )|(?=\t))[ \t](?:{'|'.join(_INDENTED)})|[ \t](?:{'|'.join(_AT_THE_MARGIN)})"
)
_HINT = re.compile(
    r"at |File \"|:\d|#\d|bei |在 |Traceback|Cell In|-> \d|event \(| error: |::|not ok|\": "
    r"|crashed:|\.php line |trace:|Location:"
)
# The text before a frame may be part of the trace: a gutter, a marker, a source excerpt.
_PART_OF_TRACE = re.compile(
    r"[\s|+*│]*+(?:(?:#|from|frame|at|\d++:(?: from)?|==\d++==|File|-++)?$|E(?:  |$)|#\d++ )"
    r"|[\s>]*+\d*+ *\|(?: |$)|[\w.$]*(?:Error|Exception):|\s*+native:$"
)
_LEVEL = r"(?i:trace|debug|info|notice|warn(?:ing)?|error|err|severe|fatal|critical)"
_DIGIT = re.compile(r"\d")
_ENDS_A_PREFIX = re.compile(r"(?:[!|>*#:\]-]|\d\S*+)$")
_LONGEST_LINE = 1500
_LONGEST_PREFIX = 300
_STRAY_LINES = 3
_LOOK_BACK = 400


def split_by_source(stream: Stream) -> list[Stream]:
    """One stream for each container, process or job that the prefixes name."""
    streams: defaultdict[str, Stream] = defaultdict(Stream)
    unfinished: defaultdict[str, list[str]] = defaultdict(list)
    carried = ""
    for line, row in stream:
        source = carried
        if prefix := _PREFIX.match(line):
            source, line, is_partial = _strip(line, prefix)
            # syslog labels only the first line of a message.
            carried = source if prefix["syslog"] or prefix["untagged"] else ""
            if is_partial:
                unfinished[source].append(line)
                continue
            if source in unfinished:
                line = "".join([*unfinished.pop(source), line])
        streams[source].add(line, row)
    for source, parts in unfinished.items():
        streams[source].add("".join(parts), stream.rows[-1])
    for part in streams.values():
        part.is_failure = stream.is_failure and len(streams) == 1
    return list(streams.values())


def _strip(line: str, prefix: re.Match[str]) -> tuple[str, str, bool]:
    """The line's source, its text, and whether the next line continues it."""
    source = ""
    for _ in range(_MOST_PREFIXES):
        if prefix.lastgroup:
            source += "".join(filter(None, prefix.group(*_SOURCES))).rstrip()
        following = None if prefix["partial"] else _PREFIX.match(line, prefix.end())
        if not following:
            break
        prefix = following
    return source, line[prefix.end() :], bool(prefix["partial"])


def strip_learned_prefixes(stream: Stream) -> bool:
    """Change the stream in place, and say whether any line had a prefix."""
    lines, floor = stream.lines, 0
    for row, line in enumerate(lines):
        if row < floor or len(line) > _LONGEST_LINE or not _HINT.search(line):
            continue
        shape = _prefix_shape(line)
        # A real prefix is on a frame's neighbours too. Prose that mentions a frame does not.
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
    if frame and frame["unindented"] and not _ENDS_A_PREFIX.search(prefix[-30:]):
        return ()  # As in "it fails at ...".
    return tuple(map(_word_shape, prefix.split()))


@lru_cache(maxsize=4096)
def _word_shape(word: str) -> str:
    """A pattern for one word of a prefix, in which numbers and the log level may vary."""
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
