"""Recognises the log of a test run in which nothing failed, by its runner's summary."""

import re
from collections.abc import Sequence

from evaluator.common.errors import InputError
from evaluator.crashes.unwrapping.unwrap import unwrap

TROUBLE = re.compile(r"error|exception|fatal|fail|panic|critical|killed|denied|timed? ?out")

_PASSED = re.compile(
    r"[\s=]*+(?:"
    r"(?:\d++ (?:passed|skipped|deselected|x(?:fail|pass)ed|warnings?|subtests passed),? )++in \d"
    r"|no tests ran in \d|OK(?: \((?:\d++ tests?,|skipped=|expected fail).*\))?$|\d++ passing \("
    r"|Tests:? ++(?:\d++ (?:skipped|todo), )*+\d++ passed|[#ℹ] fail 0$|PASS$|ok\s++\S++\s++[\d(]"
    r"|test result: ok\.|(?:\[INFO\] )?Tests run: \d++, Failures: 0, Errors: 0"
    r"|\d++ (?:examples?|runs, \d++ assertions), 0 failures(?!, [1-9]\d* error)"
    r"|Passed! +- Failed: +0"
    r")"
)
_FAILED = re.compile(
    r"(?<![\d.])[1-9]\d*+ (?:failed|failing|failures?|errors?)\b|\bFAIL(?:ED|URES?)?\b|\bnot ok \d"
    r"|(?:Failures|Errors|Failed): +[1-9]|[#ℹ] fail [1-9]|exit (?:code|status):? [1-9]"
    r"|Segmentation fault|Bus error|\(core dumped\)|\bAborted\b"
)
_RUN_BEGINS = re.compile(r"=+ test session starts =+")
_UNITTEST = re.compile(r"Ran \d++ tests? in ")
_CLOSING_LINES = 200
_CLOSING_CHARACTERS = 50_000


def is_passing_run(text: str, crash_rows: Sequence[int]) -> bool:
    """A trace that tests printed on their way to passing was handled, or expected."""
    ending = "\n".join(text[-_CLOSING_CHARACTERS:].split("\n")[-_CLOSING_LINES:])
    offset = text.count("\n") - ending.count("\n")
    try:
        streams = list(unwrap(ending))
    except InputError:  # It is the tail of a document.
        return False
    rows = sorted((offset + row, line[:1000]) for stream in streams for line, row in stream)
    summaries = [row for row, line in rows if _PASSED.match(line)]
    bare_ok = all(line.strip() == "OK" for row, line in rows if row in summaries)
    if not summaries or (bare_ok and not _UNITTEST.search(ending)) or _FAILED.search(text):
        return False
    if any(TROUBLE.search(line.lower()) for row, line in rows if row > summaries[-1]):
        return False
    if not crash_rows:
        return True
    begins = _RUN_BEGINS.search(text)
    began_first = begins is not None and text.count("\n", 0, begins.start()) < min(crash_rows)
    return began_first and max(crash_rows) < summaries[-1]
