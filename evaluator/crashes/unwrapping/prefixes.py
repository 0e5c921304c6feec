"""Takes off the prefixes of well-known log collectors, and parts interleaved programs."""

import re

from evaluator.crashes.unwrapping.stream import Stream
from evaluator.crashes.unwrapping.terminal import is_plain, printed_lines

_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d++)?"
_MONTH = r"[A-Z][a-z]{2}"
_ZONE = r"(?:Z| ?[+-]\d\d:?\d\d| UTC)?"
_MOMENT = (
    rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|\d\d-{_MONTH}-\d{{4}} |(?:{_MONTH} )?{_MONTH} [ \d]?\d )?"
    rf"{_CLOCK}{_ZONE}"
)
_PREFIX = re.compile(
    "(?:"
    # The container runtime's log file, where P marks part of a line.
    rf"{_MOMENT} (?P<cri>stdout|stderr) (?:F|(?P<partial>P))"
    # GitLab CI, where + marks the rest of a line.
    rf"|{_MOMENT} \d\d[OE]"
    # syslog and journald; Heroku.
    rf"|(?:<\d++>)?{_MOMENT} (?P<syslog>(?:[\w.-]++ )?[\w./@-]++\[[\w.]++\]):"
    rf"|{_MONTH} [ \d]?\d {_CLOCK} (?P<untagged>[\w.-]++ [\w./-]++):"
    # Android's logcat: threadtime, Android Studio, and the time and brief forms.
    rf"|(?:\d{{4}}-)?\d\d-\d\d {_CLOCK} ++(?P<logcat>\d++ ++\d++ [VDIWEFA] [^:]{{1,60}}+):"
    rf"|(?:\d\d-\d\d {_CLOCK} )?(?P<brief>[VDIWEFA]/[\w.$-]++ *+(?:\( *+\d++\))?):"
    # A timestamp alone, after the job and step if it comes from `gh run view --log`.
    rf"|(?:(?P<job>[^\t]{{1,200}}+)\t[^\t]{{1,200}}+\t)?{_MOMENT}|\[{_MOMENT}(?: \d{{4}})?\]"
    # Docker Compose, foreman and PM2; kubectl --prefix; BuildKit.
    r"|(?P<service>[A-Za-z][\w.-]++(?:(?<=\d) | {2})|\d++\|[\w.-]++) *+\|"
    r"|\[(?P<pod>pod/[^\]\s]++)\]|(?P<step>#\d++) \d++\.\d++"
    r")(?:[ \t]|$)|##\[(?:error|warning)\]"
)
_SOURCES = ("cri", "syslog", "untagged", "logcat", "brief", "job", "service", "pod", "step")
_MOST_PREFIXES = 6


def split_by_source(stream: Stream) -> list[Stream]:
    """One stream for each container, process or job that the prefixes name."""
    streams: dict[str, Stream] = {}
    unfinished: dict[str, list[str]] = {}
    carried = ""
    for text, row in zip(stream.lines, stream.rows, strict=True):
        for line in (text,) if is_plain(text) else printed_lines(text):
            source = carried
            if prefix := _PREFIX.match(line):
                source, line = _strip(line, prefix)
                # syslog labels only the first line of a message.
                carried = source if prefix["syslog"] or prefix["untagged"] else ""
                if prefix["partial"]:
                    unfinished.setdefault(source, []).append(line)
                    continue
                if source in unfinished:
                    line = "".join([*unfinished.pop(source), line])
            if source not in streams:
                streams[source] = Stream()
            streams[source].add(line, row)
    for source, parts in unfinished.items():
        streams.setdefault(source, Stream()).add("".join(parts), stream.rows[-1])
    for part in streams.values():
        part.is_failure = stream.is_failure and len(streams) == 1
    return list(streams.values())


def _strip(line: str, first: re.Match[str]) -> tuple[str, str]:
    source, prefix = "", first
    for _ in range(_MOST_PREFIXES):
        if prefix.lastgroup:
            source += "".join(filter(None, prefix.group(*_SOURCES))).rstrip()
        following = _PREFIX.match(line, prefix.end())
        if not following:
            break
        prefix = following
    return source, line[prefix.end() :]
