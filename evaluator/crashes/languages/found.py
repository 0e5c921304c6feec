"""What every language's reader returns, and the steps that they share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from evaluator.crashes.languages.libraries import is_application
from evaluator.crashes.trace import Frame, ParsedTrace

# Trimming and people both leave a note where they cut a trace.
ELISION = re.compile(r"\s*+(?:[\[(<] ?)?(?:\.\.\.|…|snip\b).{0,80}$")
_LOG_LINE = re.compile(
    r"[\s\d\[\]:.,/+TZ-]*+(?:(?:DEBUG|INFO|WARN(?:ING)?|debug:|info:|warn:)(?!\w)|(?:GET|POST) /)"
)


@dataclass(slots=True)
class Raised:
    """One error of a chain, with its frames from the innermost outwards."""

    error_type: str | None = None
    message: str | None = None
    frames: list[Frame] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Found:
    """A crash, and the lines that print it."""

    rows: range
    parsed: ParsedTrace
    causes: tuple[tuple[str | None, str | None], ...]
    """The type and message of each error, from the reported one to its deepest cause."""
    stack: tuple[Frame, ...]
    """The frames of those errors alone, without other threads' or suppressed errors'."""


@dataclass(frozen=True, slots=True)
class Reader:
    """`read(lines, row, floor)` is tried on each row that matches `trigger`.

    It may look back for a heading as far as `floor`, where the previous crash ended. So that
    the scan stays linear, it may fail only after a bounded look ahead.
    """

    trigger: str
    read: Callable[[Sequence[str], int, int], Found | None]


def make_frame(
    language: str, file: str | None, line: str | None, function: str | None, row: int, end: int = 0
) -> Frame:
    number = int(line) if line and len(line) < 10 else None
    in_app = is_application(language, file, function)
    rows = range(row, max(end, row + 1))
    return Frame(file or None, number or None, function or None, in_app, rows)


def assemble(
    language: str | None, rows: range, chain: Sequence[Raised], asides: Sequence[Frame] = ()
) -> Found:
    """`chain` runs from the reported error to its deepest cause. `asides` cannot be the origin."""
    deepest_first = [frame for raised in reversed(chain) for frame in raised.frames]
    own = [frame for frame in deepest_first if frame.in_app]
    # Generated code, such as a dataclass's `__init__`, is no place to make a fix.
    origin = min(own, key=lambda frame: (not frame.line, frame.file == "<string>"), default=None)
    frames = sorted([*deepest_first, *asides], key=lambda frame: frame.rows.start)
    message = (chain[0].message or "").strip() or None
    parsed = ParsedTrace(language, chain[0].error_type, message, tuple(frames), origin)
    causes = tuple((raised.error_type, raised.message) for raised in chain)
    return Found(rows, parsed, causes, tuple(deepest_first))


def indent_of(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip())


def look_back(
    lines: Sequence[str], row: int, floor: int, pattern: re.Pattern[str], within: int
) -> tuple[int, re.Match[str]] | None:
    """The nearest line above `row` that matches."""
    for above in range(row - 1, max(floor, row - within) - 1, -1):
        if match := pattern.match(lines[above]):
            return above, match
    return None


def nearer_heading(
    lines: Sequence[str], heading_row: int, row: int, pattern: re.Pattern[str]
) -> tuple[int, re.Match[str]] | None:
    """The heading just above `row`, if log lines show that the far one is an earlier error's."""
    if any(map(_LOG_LINE.match, lines[heading_row + 1 : row - 1])):
        return look_back(lines, row, heading_row, pattern, 1)
    return None


def look_ahead(
    lines: Sequence[str], row: int, pattern: re.Pattern[str], within: int
) -> tuple[int, re.Match[str]] | None:
    """The nearest line from `row` on that matches."""
    for below in range(row, min(len(lines), row + within)):
        if match := pattern.match(lines[below]):
            return below, match
    return None


def next_filled(lines: Sequence[str], row: int) -> int:
    """The first row from `row` on that is not blank, looking past a few lines at most."""
    stop = min(len(lines), row + 4)
    return next((below for below in range(row, stop) if lines[below].strip()), stop)


def line_at(lines: Sequence[str], row: int) -> str:
    return lines[row] if 0 <= row < len(lines) else ""
