"""Takes off the prefixes of well-known log collectors, and parts interleaved programs."""

import re
from collections import defaultdict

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


def split_by_source(stream: Stream) -> list[Stream]:
    """One stream for each container, process or job that the prefixes name."""
    streams: defaultdict[str, Stream] = defaultdict(Stream)
    unfinished: defaultdict[str, list[str]] = defaultdict(list)
    carried = ""
    for line, row in zip(stream.lines, stream.rows, strict=True):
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
    """The line's source, its text, and whether the next line goes on with it."""
    source = ""
    for _ in range(_MOST_PREFIXES):
        if prefix.lastgroup:
            source += "".join(filter(None, prefix.group(*_SOURCES))).rstrip()
        following = None if prefix["partial"] else _PREFIX.match(line, prefix.end())
        if not following:
            break
        prefix = following
    return source, line[prefix.end() :], bool(prefix["partial"])
