"""Leaves one crash for each failing test, although a runner prints a failure several times."""

import re
from collections.abc import Sequence

from evaluator.crashes.languages import javascript, surefire
from evaluator.crashes.languages.lines import indent_of
from evaluator.crashes.parse import Occurrence
from evaluator.crashes.runners import pytest_title
from evaluator.crashes.trace import Frame, file_name
from evaluator.crashes.unwrapping.stream import Stream

_CONSOLE = re.compile(r"\s*+(?:(console\.(?:log|info|warn|error|debug)$)|std(?:out|err) \| )")
_CONSOLE_LINES = 100
_RECAP = re.compile(
    r"(Summary of all failing tests|Errors thrown in |✖ failing tests:)"
    r"|Test Suites: |endgroup|ℹ duration_ms|▶ |✔ "
)
_PYTEST_PASSES = re.compile(r"^\s*+={3,}+ (?:(PASSES|XPASSES|XFAILURES) )?|^\d++ (?:passed|failed)")

_Place = tuple[str, int | None]


def without_copies(crashes: Sequence[Occurrence]) -> list[Occurrence]:
    """Drop what repeats a failure in another form, and what the tests wrote to the console.

    A copy, such as an annotation for GitHub Actions, has the failure's frames but not its title.
    """
    passed = _in_sections(crashes, "python", _PYTEST_PASSES)
    crashes = [crash for crash in crashes if crash not in passed]
    failures = set(filter(_is_titled, crashes))
    # A copy may lack the cause, so it can begin at any frame. It ends in the same test.
    spans = {
        (inner, outermost)
        for crash in failures
        for outermost in _places(crash.found.stack)[-1:]
        for inner in _places(crash.found.parsed.frames)
    }
    # Vitest annotates each further error of a test, such as a second `expect.soft`, on its own.
    spans |= {(place, place) for crash in failures for place in _places(crash.found.parsed.frames)}
    summaries = set(filter(_is_surefire_summary, crashes))
    in_full = [crash for crash in crashes if crash not in summaries] if summaries else []
    places = {place for crash in in_full for place in _places(crash.found.stack)}

    def is_copy(crash: Occurrence) -> bool:
        own = _places(crash.found.stack) if spans or summaries else []
        if crash in summaries:
            return bool(in_full) and places.issuperset(place for place in own if place[1])
        if (failures or not crash.found.parsed.error_type) and _is_console_output(crash):
            return True
        return bool(own) and (own[0], own[-1]) in spans

    return [crash for crash in crashes if crash in failures or not is_copy(crash)]


def in_recaps(crashes: Sequence[Occurrence]) -> set[Occurrence]:
    """The crashes in the list of failures that a runner prints again as it ends."""
    return _in_sections(crashes, "javascript", _RECAP)


def _in_sections(
    crashes: Sequence[Occurrence], language: str, marks: re.Pattern[str]
) -> set[Occurrence]:
    """The crashes in a section. Group 1 of `marks` opens one, and any other ends it."""
    inside = set()
    progress: dict[Stream, tuple[int, bool]] = {}
    for crash in crashes:
        if crash.found.parsed.language == language:
            row, is_open = progress.get(crash.stream, (0, False))
            start = crash.found.rows.start
            for mark in filter(None, map(marks.search, crash.stream.lines[row:start])):
                is_open = bool(mark[1])
            progress[crash.stream] = start, is_open
            if is_open:
                inside.add(crash)
    return inside


def _is_titled(crash: Occurrence) -> bool:
    if crash.found.parsed.language == "python":
        return bool(pytest_title(crash))
    return bool(javascript.TEST_TITLE.match(crash.first_line))


def _is_surefire_summary(crash: Occurrence) -> bool:
    return len(crash.found.rows) == 1 and bool(surefire.SUMMARY.match(crash.first_line))


def _places(frames: Sequence[Frame]) -> list[_Place]:
    return [(file_name(frame.file or ""), frame.line) for frame in frames if frame.in_app]


def _is_console_output(crash: Occurrence) -> bool:
    """Jest indents it and adds the frame that logged it. Vitest ends it with a blank line."""
    if crash.found.parsed.language != "javascript" or not crash.found.stack:
        return False
    lines, row = crash.stream.lines, crash.found.parsed.frames[0].rows.start
    for above in range(row - 1, max(-1, row - _CONSOLE_LINES), -1):
        if console := _CONSOLE.match(lines[above]):
            block = lines[above + 1 : row + 1]
            if console[1]:
                return all(indent_of(x) > indent_of(lines[above]) for x in block if x.strip())
            return all(map(str.strip, block))
    return False
