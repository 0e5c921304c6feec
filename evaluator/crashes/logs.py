"""Cuts the crashes out of a log, and folds the repeats of each into one sample."""

import logging
import re
import textwrap
from collections import Counter

from evaluator.crashes.fingerprint import fingerprint, readable_id
from evaluator.crashes.languages.found import Found
from evaluator.crashes.parse import Occurrence, crashes_in, without_stack
from evaluator.crashes.sample import Sample
from evaluator.crashes.unwrapping.stream import Stream, as_printed
from evaluator.errors import InputError
from evaluator.inputs import limits

LONGEST_SYMPTOM = 100_000

_log = logging.getLogger(__name__)
_TROUBLE = re.compile(r"error|exception|fatal|fail|panic|critical|killed|denied|timed? ?out")
_TEST_REPORT = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+)?<testsuite")


class NoCrashError(InputError):
    """The file is empty, or a report in which every test passed."""


def samples_from_log(text: str, name: str) -> list[Sample]:
    """One sample a distinct crash, in the order of their last occurrences."""
    _refuse_long_lines(text, name)
    try:
        crashes = crashes_in(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    if not crashes:
        return [_symptom(text, name)]
    first: dict[str, Occurrence] = {}
    occurrences: Counter[str] = Counter()
    for crash in crashes:
        key = fingerprint(crash.found, crash.stream.lines)
        # The first occurrence stands for the rest, so a sample stays the same as its log grows.
        first[key] = first.pop(key, crash)
        occurrences[key] += 1
    return [
        _sample(
            crash.found,
            crash.stream.lines,
            key,
            file=name,
            line=crash.rows[0] + 1,
            occurrences=occurrences[key],
        )
        for key, crash in first.items()
    ]


def _sample(found: Found, lines: list[str], key: str, **metadata: object) -> Sample:
    printed = "\n".join(line.rstrip() for line in lines[found.rows.start : found.rows.stop])
    trace = textwrap.dedent(printed).strip("\n")
    return Sample(
        id=readable_id(found, lines, key), trace=trace, fingerprint=key, metadata=metadata
    )


def _symptom(text: str, name: str) -> Sample:
    if _TEST_REPORT.match(text):
        raise NoCrashError(f"{name} is a test report with no failure")
    lines = text.split("\n")
    if len(text) > LONGEST_SYMPTOM:
        lines = _telling_lines(lines)
        _log.warning(
            "%s holds no stack trace; keeping its last lines and those that speak of errors", name
        )
    lines = as_printed(Stream(lines, list(range(len(lines))))).lines
    if not any(line.strip() for line in lines):
        raise NoCrashError(f"{name} is empty")
    found = without_stack(lines)
    return _sample(found, lines, fingerprint(found, lines), file=name, line=1, occurrences=1)


def _telling_lines(lines: list[str]) -> list[str]:
    troubled = [line for line in lines[:-100] if _TROUBLE.search(line.lower())][-100:]
    kept = [*troubled, "[...]", *lines[-100:]] if len(lines) > 100 else lines
    width = LONGEST_SYMPTOM // len(kept)
    return [line if len(line) <= width else f"{line[:width]} [...]" for line in kept]


def _refuse_long_lines(text: str, name: str) -> None:
    start = 0
    while len(text) - start > limits.MAX_LINE_CHARACTERS:
        end = text.rfind("\n", start, start + limits.MAX_LINE_CHARACTERS + 1)
        if end < 0:
            where = f"{name} line {text.count(chr(10), 0, start) + 1}"
            raise limits.too_large(where, limits.MAX_LINE_CHARACTERS, "is it a log?")
        start = end + 1
