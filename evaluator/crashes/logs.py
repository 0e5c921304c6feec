"""Cuts the crashes out of a log, and folds the repeats of each into one sample."""

import logging
import textwrap
from collections import Counter

from evaluator.common.errors import InputError
from evaluator.crashes.fingerprint import Identity, identity_of, readable_id
from evaluator.crashes.languages.found import Found
from evaluator.crashes.parse import Occurrence, crashes_in, without_stack
from evaluator.crashes.passing import TROUBLE, is_passing_run
from evaluator.crashes.sample import Sample, windows
from evaluator.crashes.unwrapping import junit
from evaluator.crashes.unwrapping.sentry import looks_like_event
from evaluator.crashes.unwrapping.stream import Stream, as_printed
from evaluator.inputs import limits

LONGEST_SYMPTOM = 100_000
SOURCES_ARE_FRAGMENTS = "sources_are_fragments"
"""A key of the metadata: an error tracker gave a few lines of each file."""

_log = logging.getLogger(__name__)
_LAST_LINE = 100_000


class NoCrashError(InputError):
    """The file is empty, or a report in which every test passed."""


def samples_from_log(text: str, name: str) -> list[Sample]:
    """One sample a distinct crash, in the order of their last occurrences."""
    crashes = _crashes(text, name)
    if not crashes and junit.is_report(text.lstrip()[:5000].split("\n")):
        raise NoCrashError(f"{name} is a test report with no failure")
    if is_passing_run(text, [crash.rows[0] for crash in crashes]):
        raise NoCrashError(f"{name} is the log of a test run with no failure")
    return _folded(crashes, name) or [_symptom(text, name)]


def last_sample(trace: str, name: str) -> Sample:
    """Of text that the user has called a crash, whatever it says."""
    return (_folded(_crashes(trace, name), name) or [_symptom(trace, name)])[-1]


def identify(trace: str) -> Identity:
    """Of a sample's trace."""
    try:
        crashes = crashes_in(trace)
    except InputError:
        crashes = []
    if crashes:
        return identity_of(crashes[-1].found, crashes[-1].stream.lines)
    return identity_of(without_stack(lines := trace.split("\n")), lines)


def former_id(sample: Sample) -> str:
    """The id that 0.1.0 gave it, which that version's sweeps and exports hold."""
    if not sample.fingerprint:
        return sample.id
    return f"{sample.id.rpartition('-')[0]}-{identify(sample.trace).by_line[:8]}"


def _crashes(text: str, name: str) -> list[Occurrence]:
    _refuse_long_lines(text, name)
    try:
        return crashes_in(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _folded(crashes: list[Occurrence], name: str) -> list[Sample]:
    first: dict[Identity, Occurrence] = {}
    occurrences: Counter[Identity] = Counter()
    for crash in crashes:
        identity = identity_of(crash.found, crash.stream.lines)
        # The first occurrence stands for the rest, so a sample stays the same as its log grows.
        first[identity] = first.pop(identity, crash)
        occurrences[identity] += 1
    # One log is of one version of the code, so there another line is another crash.
    alike = Counter(identity.fingerprint for identity in first)
    return [
        _sample(
            crash.found,
            crash.stream,
            identity.among_its_kind if alike[identity.fingerprint] > 1 else identity.fingerprint,
            file=name,
            line=crash.rows[0] + 1,
            occurrences=occurrences[identity],
        )
        for identity, crash in first.items()
    ]


def _sample(found: Found, stream: Stream, key: str, **metadata: object) -> Sample:
    lines = stream.lines
    printed = "\n".join(line.rstrip() for line in lines[found.rows.start : found.rows.stop])
    code = {path: held for path, held in (stream.code or {}).items() if max(held) < _LAST_LINE}
    return Sample(
        id=readable_id(found, lines, key),
        trace=textwrap.dedent(printed).strip("\n"),
        sources={path: _at_their_lines(held) for path, held in code.items()},
        excerpts={path: windows(held, 0, max(held)) for path, held in code.items()},
        fingerprint=key,
        metadata=metadata | ({SOURCES_ARE_FRAGMENTS: True} if code else {}),
    )


def _at_their_lines(code: dict[int, str]) -> str:
    return "".join(f"{code.get(number, '')}\n" for number in range(1, max(code) + 1))


def _symptom(text: str, name: str) -> Sample:
    if looks_like_event(text):
        # As plain text, its user and request would be sent too.
        raise InputError(f"{name} is a Sentry event that is cut off, or has no error or message")
    lines = text.split("\n")
    if len(text) > LONGEST_SYMPTOM:
        lines = _telling_lines(lines)
        _log.warning(
            "%s holds no stack trace; keeping its last lines and those that speak of errors", name
        )
    stream = as_printed(Stream(lines, list(range(len(lines)))))
    if not any(line.strip() for line in stream.lines):
        raise NoCrashError(f"{name} is empty")
    found = without_stack(stream.lines)
    key = identity_of(found, stream.lines).fingerprint
    return _sample(found, stream, key, file=name, line=1, occurrences=1)


def _telling_lines(lines: list[str]) -> list[str]:
    troubled = [line for line in lines[:-100] if TROUBLE.search(line.lower())][-100:]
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
