"""Reads the crashes in any text: unwrap first, then parse."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from evaluator.common.errors import InputError
from evaluator.crashes.languages import pytest_report
from evaluator.crashes.languages.found import Found, Raised, assemble
from evaluator.crashes.scanning import find_crashes
from evaluator.crashes.trace import Frame, ParsedTrace
from evaluator.crashes.unwrapping.stream import Stream, numbered
from evaluator.crashes.unwrapping.unwrap import unwrap

_BARE_ERROR = re.compile(
    r"\s*+(?:Uncaught |Exception in thread \"[^\"]*+\" |Unhandled [Ee]xception[.:] )?"
    r"(?:(?=[\w.$]*(?:Error|Exception)\b)([\w.$]++)|(panic|fatal error)(?=: ))(?:: (.*)|\s*$)"
)
_LIKE_A_FRAME = re.compile(
    r"(?m)^.{0,300}?(?:\w\.[A-Za-z]{1,6}[\"']?(?::|\(|,? (?:at )?line |\"\},\{line,)\d"
    r"|(?:#\d|\bat |\d ).{0,60}?\b0x[\da-fA-F]{6})|^[ \t]++at \S"
)
_LANGUAGE_OF_ERROR = (
    ("java", re.compile(r"(?:javax?|kotlin|scala|junit|android|org|com)\.")),
    ("csharp", re.compile(r"(?:System|Microsoft)\.")),
    ("go", re.compile(r"panic$")),
)


@dataclass(frozen=True, slots=True, eq=False)
class Occurrence:
    """Where an unwrapped stream prints a crash. Its repeats fold into one `Sample`."""

    found: Found
    stream: Stream

    @property
    def rows(self) -> list[int]:
        """The zero-based lines of the original text that hold it."""
        return self.stream.rows[self.found.rows.start : self.found.rows.stop]

    @property
    def lines(self) -> list[str]:
        return self.stream.lines[self.found.rows.start : self.found.rows.stop]

    @property
    def first_line(self) -> str:
        """Its title or heading, cut short so that no pattern's cost grows with the line."""
        return self.stream.lines[self.found.rows.start][:2000]


@lru_cache(maxsize=512)
def parse_trace(text: str) -> ParsedTrace:
    """The last crash in a sample's trace. Frames are in the order printed."""
    crash = last_crash(text)
    parsed, rows = crash.found.parsed, crash.stream.rows

    def in_text(frame: Frame) -> Frame:
        text_rows = range(rows[frame.rows.start], rows[frame.rows.stop - 1] + 1)
        return frame if text_rows == frame.rows else replace(frame, rows=text_rows)

    origin = parsed.origin and in_text(parsed.origin)
    return replace(parsed, frames=tuple(map(in_text, parsed.frames)), origin=origin)


def last_crash(text: str) -> Occurrence:
    """Any text is a valid trace. If no reader understands it, it is a crash with no stack."""
    with suppress(InputError):
        if crashes := crashes_in(text):
            return crashes[-1]
    return without_stack(numbered(text.split("\n")))


def crashes_in(text: str) -> list[Occurrence]:
    """Every occurrence, in the order of the text."""
    crashes = [crash for stream in unwrap(text) for crash in _stream_crashes(stream)]
    spans = [(crash.rows, crash) for crash in crashes]
    printed = {row for rows, _ in spans if rows[0] != rows[-1] for row in rows}
    # A crash that lies within one line of another is a quotation in that one's message.
    kept = [(rows, crash) for rows, crash in spans if rows[0] != rows[-1] or rows[0] not in printed]
    return [crash for _, crash in sorted(kept, key=lambda span: span[0][-1])]


def _stream_crashes(stream: Stream) -> list[Occurrence]:
    crashes = [Occurrence(found, stream) for found in find_crashes(stream.lines)]
    if not crashes and stream.is_failure and any(line.strip() for line in stream.lines):
        return [without_stack(stream)]
    return crashes


def without_stack(stream: Stream) -> Occurrence:
    """A symptom, or a trace that was cut off before its first frame."""
    language, raised = _bare_error(stream.lines)
    return Occurrence(assemble(language, range(len(stream.lines)), [raised]), stream)


def _bare_error(lines: list[str]) -> tuple[str | None, Raised]:
    if len(lines) == 1 and (listed := pytest_report.SUMMARY.match(lines[0][:1000])):
        return "python", Raised(listed["type"], listed["message"])
    error = next(filter(None, (_BARE_ERROR.match(line[:1000]) for line in lines[:50])), None)
    if not error:
        return None, Raised()
    name = error[1] or error[2]
    language = next((known for known, pattern in _LANGUAGE_OF_ERROR if pattern.match(name)), None)
    return language, Raised(name, error[3])


def is_unrecognised(trace: str) -> bool:
    """Whether the trace has lines that look like frames, but no reader understood them."""
    return len(_LIKE_A_FRAME.findall(trace[:20_000])) > 1 and not parse_trace(trace).frames
