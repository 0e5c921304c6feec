"""Cuts the crashes out of a log, and folds the repeats of each into one sample."""

import logging
import textwrap
from collections import Counter, defaultdict

from evaluator.common.errors import InputError
from evaluator.crashes.fingerprint import Identity, identity_of, readable_id
from evaluator.crashes.parse import Occurrence, crashes_in, last_crash, without_stack
from evaluator.crashes.passing import TROUBLE, is_passing_run
from evaluator.crashes.repeats import in_recaps, without_copies
from evaluator.crashes.runners import RunnerLog, distinct_tests, failing_tests
from evaluator.crashes.sample import Sample, windows
from evaluator.crashes.unwrapping import junit
from evaluator.crashes.unwrapping.sentry import looks_like_event
from evaluator.crashes.unwrapping.stream import as_printed, numbered
from evaluator.inputs import limits

LONGEST_SYMPTOM = 100_000
SOURCES_ARE_FRAGMENTS = "sources_are_fragments"
"""A key of the metadata: an error tracker gave a few lines of each file."""

_log = logging.getLogger(__name__)
_LAST_LINE = 100_000


class NoCrashError(InputError):
    """The file is empty, or a report in which every test passed."""


def samples_from_log(text: str, name: str) -> list[Sample]:
    """One sample for each distinct crash, in the order of their last occurrences."""
    crashes = _crashes(text, name)
    if not crashes and junit.is_report(text.lstrip()[:5000].split("\n")):
        raise NoCrashError(f"{name} is a test report with no failure")
    if is_passing_run(text, [crash.rows[0] for crash in crashes]):
        raise NoCrashError(f"{name} is the log of a test run with no failure")
    return _distinct_samples(crashes, text, name)


def last_sample(trace: str, name: str) -> Sample:
    """The last crash in a text that the user gave as a crash, even if it looks like a pass."""
    return _distinct_samples(_crashes(trace, name), trace, name)[-1]


def identify(trace: str) -> Identity:
    return identity_of(last_crash(trace))


def former_id(sample: Sample) -> str:
    """The sample's id in sweeps and exports written by 0.1.0, for migrating them."""
    if not sample.fingerprint:
        return sample.id
    return f"{sample.id.rpartition('-')[0]}-{identify(sample.trace).by_line[:8]}"


def _crashes(text: str, name: str) -> list[Occurrence]:
    _refuse_long_lines(text, name)
    try:
        return without_copies(crashes_in(text))
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _distinct_samples(crashes: list[Occurrence], text: str, name: str) -> list[Sample]:
    log, recapped = RunnerLog(text, crashes), in_recaps(crashes)
    first: dict[Identity, Occurrence] = {}
    occurrences: Counter[Identity] = Counter()
    tests: defaultdict[Identity, list[str]] = defaultdict(list)
    # Those with no trace come first, since `diagnose` takes the last crash.
    for crash in [*log.failures_without_trace(), *crashes]:
        identity = identity_of(crash)
        # Keep the first occurrence, so a sample stays the same as its log grows.
        first[identity] = first.pop(identity, crash)
        occurrences[identity] += not (crash in recapped and occurrences[identity])
        tests[identity] += log.tests_of(crash)
    if not first:
        return [_symptom(text, name)]
    # A log comes from one version of the code, so within it another line means another crash.
    alike = Counter(identity.fingerprint for identity in first)
    samples = []
    for identity, crash in first.items():
        is_shared = alike[identity.fingerprint] > 1
        fingerprint = identity.fingerprint_with_line if is_shared else identity.fingerprint
        failing = distinct_tests(tests[identity])
        samples.append(_sample(crash, fingerprint, failing, name, occurrences[identity]))
    return samples


def _sample(
    crash: Occurrence, fingerprint: str, tests: tuple[str, ...], name: str, occurrences: int
) -> Sample:
    printed = "\n".join(line.rstrip() for line in crash.lines)
    given = crash.stream.code or {}
    code = {path: source for path, source in given.items() if max(source) < _LAST_LINE}
    metadata = {"file": name, "line": min(crash.rows) + 1, "occurrences": occurrences}
    return Sample(
        id=readable_id(crash, fingerprint),
        trace=textwrap.dedent(printed).strip("\n"),
        sources={path: _padded_to_line_numbers(source) for path, source in code.items()},
        excerpts={path: windows(source, 0, max(source)) for path, source in code.items()},
        fingerprint=fingerprint,
        tests=tests,
        metadata=metadata | ({SOURCES_ARE_FRAGMENTS: True} if code else {}),
    )


def _padded_to_line_numbers(code: dict[int, str]) -> str:
    return "".join(f"{code.get(number, '')}\n" for number in range(1, max(code) + 1))


def _symptom(text: str, name: str) -> Sample:
    if looks_like_event(text):
        # As plain text, its user and request would be sent too.
        raise InputError(f"{name} is a Sentry event that is cut off, or has no error or message")
    lines = text.split("\n")
    if len(text) > LONGEST_SYMPTOM:
        lines = _error_lines_and_tail(lines)
        _log.warning(
            "%s holds no stack trace; keeping its last lines and those that speak of errors", name
        )
    stream = as_printed(numbered(lines))
    if not any(line.strip() for line in stream.lines):
        raise NoCrashError(f"{name} is empty")
    crash = without_stack(stream)
    return _sample(crash, identity_of(crash).fingerprint, failing_tests(text), name, occurrences=1)


def _error_lines_and_tail(lines: list[str]) -> list[str]:
    errors = [line for line in lines[:-100] if TROUBLE.search(line.lower())][-100:]
    kept = [*errors, "[...]", *lines[-100:]] if len(lines) > 100 else lines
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
