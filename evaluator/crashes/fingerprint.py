"""Names a crash so that its repeats agree, on any night and machine, and other crashes differ.

Stored ids and label sheets contain both digests of an `Identity`, so neither recipe may change.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from evaluator.common.digest import digest
from evaluator.common.secrets import redact, redact_by_form
from evaluator.crashes.languages.found import Found
from evaluator.crashes.parse import Occurrence
from evaluator.crashes.trace import Frame, file_name

_TOKEN_START = r"(?<![\w.~/\\-])"
# What differs between two runs of one failure, whatever the failure is.
_VOLATILE = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:[.,]\d++)?(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|(?:\b[A-Z][a-z]{2} [ \d]?\d )?\b\d\d:\d\d:\d\d(?:[.,]\d++)?"
    r"|\b[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}\b|0x[\da-fA-F]{5,}+|(?<=\w@)[\da-f]{4,8}\b"
    r"|\b(?=[a-f]{0,40}\d)[\da-f]{12,}+\b|\b\d{1,3}(?:\.\d{1,3}){3}(?::\d++)?|(?<=localhost):\d++"
    r"|\b(?i:pid)[ =:]{1,2}\d++|(?<=\w\[)\d++(?=\]:)|\b\d++(?:\.\d++)?(?= ?ms\b)"
    rf"|{_TOKEN_START}(?:[A-Za-z]:(?=\\)|/(?:home|Users|tmp|var|srv|opt|usr|app|builds?|work\w*+|private|mnt|root|data)(?=/))"
    r"(?:[\\/]++[^\s\\/'\"]++(?=[\\/]))*+[\\/]*+|\btmp\w{6,}+"
)
_QUOTED = re.compile(r"(?<!\w)(?:'[^'\n]{0,200}+'|\"[^\"\n]{0,200}+\")")
_WITH_DIGIT = re.compile(r"(?<![\w.-])[\w.-]*?\d[\w.-]*+")
_ASSERTION = re.compile(
    r"(?i)assert|expect(?:ed:|\(|ation)|^expected |Comparison|^Failed$|Xunit\.Sdk"
)
# What these errors quote is a name in the code, not a value.
_QUOTES_CODE = re.compile(
    r"(?:Type|Attribute|Name|Reference|NoMethod|Import|ModuleNotFound|UnboundLocal)Error$"
    r"|(?:NullPointer|ClassNotFound|NoSuchMethod)Exception$"
)
_BUILD_MARK = re.compile(
    r"[.-](?=[A-Za-z_-]{0,20}\d)[\w-]{8,20}(?=(?:\.chunk)?\.m?js$)|(?<=ipython-input)-.*|^\d+(?=\.py$)"
)
_COUNTER = re.compile(r"(?<=\$)\d++|(?<=__)\d[\d_]*+|(?<=Class)\d[\d_]*+|(?<=\.func)\d++")
# As pytest, unittest, Jest, Vitest, Mocha, RSpec, PHPUnit, TAP and Go title a failure.
_TEST_TITLE = re.compile(
    r"\s*+(?:_++ (?:ERROR at \w++ of )?(?P<method>(?:\w++\.)++\w++)[ \[]"
    r"|(?:FAIL|ERROR): (?P<name>\w++) \((?P<owner>[\w.<>]++)\)"
    r"|(?:● |FAIL +\S++ > |\d++\) |not ok \d++ (?:- )?|✖ |--- FAIL: )(?P<words>\S.*?)"
    r"(?: \([\d.]++m?s\))?:?\s*$)"
)
_MESSAGE_CHARACTERS = 2000


class Identity(NamedTuple):
    fingerprint: str
    """Stays the same when an edit moves the failing line."""
    by_line: str
    """Includes the failing line, and leaves out the test."""
    test: str | None = None

    @property
    def fingerprint_with_line(self) -> str:
        """The fingerprint to use when two crashes differ only in their line."""
        return digest(self.fingerprint, self.by_line)


def identity_of(crash: Occurrence) -> Identity:
    found, lines = crash.found, crash.stream.lines
    if not found.stack:
        text = "\n".join(crash.lines)
        whole = digest(_VOLATILE.sub("#", " ".join(_comparable(text).split())))
        return Identity(whole, whole)
    own = [frame for frame in found.stack if frame.in_app]
    # Each caller counts once, so the depth of a recursion does not matter.
    path = list(dict.fromkeys(_caller(f.file, f.function) for f in own or found.stack[:5]))
    errors = [(name, _message_pattern(name or "", message or "")) for name, message in found.causes]
    origin = found.parsed.origin
    statement = origin and _statement(found, origin, lines)
    by_line = digest(found.parsed.language, errors, path, statement)
    test = _test_named(crash.first_line[:500])
    if origin and isinstance(statement, int) and not _is_bare_assertion(found, test):
        statement = None if test or _is_named(origin) else _column(origin, lines)
    parts = (found.parsed.language, errors, path, statement)
    return Identity(digest(*parts, test) if test else digest(*parts), by_line, test)


def _test_named(title: str) -> str | None:
    """Frames hold no class in Python, and no name at all for a test that is a callback."""
    if not (match := _TEST_TITLE.match(title)):
        return None
    if match["owner"]:
        owner = match["owner"].removesuffix(f".{match['name']}").rpartition(".")[2]
        return f"{owner}.{match['name']}"
    return match["method"] or _VOLATILE.sub("#", _comparable(match["words"]))


def _is_bare_assertion(found: Found, test: str | None) -> bool:
    """An assertion with no message differs from the test's others only in its line."""
    error_type = found.parsed.error_type
    return bool(_ASSERTION.search(error_type) if error_type else test) and not found.parsed.message


def _is_named(frame: Frame) -> bool:
    return bool(frame.function) and "<anonymous>" not in (frame.function or "")


def _column(origin: Frame, lines: Sequence[str]) -> str | None:
    """With no function to go by, columns tell a file's crashes apart, unless it is minified."""
    place = re.search(rf":{origin.line}:(\d{{1,3}})\b", lines[origin.rows.stop - 1][-500:])
    return place[1] if place else None


def readable_id(crash: Occurrence, fingerprint: str) -> str:
    """Such as `TypeError-cart.totalFor-3fa9c1d2`. It depends only on what the fingerprint does."""
    found, parsed = crash.found, crash.found.parsed
    if found.stack:
        frame = parsed.origin or found.stack[0]
        file, function = _caller(frame.file, frame.function)
        names = (file.rpartition(".")[0] or file, re.split(r"[.#:>\\]", function.strip("<>"))[-1])
        place = ".".join(filter(None, map(_slug, names)))
        words = [_slug(re.split(r"[.:\\]", parsed.error_type or "crash")[-1]), place]
    else:
        opening = _comparable(redact("\n".join(crash.lines[:20])[:2000]))
        words = re.findall(r"[^\W\d_]{2,20}", _VOLATILE.sub(" ", opening))[:5]
    return "-".join([*filter(None, words), fingerprint[:8]])


def _comparable(text: str) -> str:
    """The same with and without redaction, in any environment, however accents are composed."""
    return redact_by_form(unicodedata.normalize("NFC", text))


def _slug(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_")[:40]


@lru_cache(maxsize=2**14)
def _caller(file: str | None, function: str | None) -> tuple[str, str]:
    """Without folders, bundle hashes and compilers' counters, which differ between builds."""
    return _BUILD_MARK.sub("", file_name(file or "")), _COUNTER.sub("", function or "")


@lru_cache(maxsize=2**12)
def _message_pattern(error_type: str, message: str) -> str:
    """Mask the values in a message, except an assertion's: they identify the assertion."""
    message = _comparable(message.strip()[:_MESSAGE_CHARACTERS])
    if _ASSERTION.search(error_type) or _ASSERTION.search(message[:80]) or not error_type:
        return _VOLATILE.sub("#", " ".join(message.split()))
    pattern = _VOLATILE.sub("#", message.partition("\n")[0])
    if not _QUOTES_CODE.search(error_type):
        pattern = _QUOTED.sub("#", pattern)
    return _WITH_DIGIT.sub("#", pattern)


def _statement(found: Found, origin: Frame, lines: Sequence[str]) -> str | int | None:
    """The failing statement's text where it is printed, since that survives edits above it."""
    if re.search(
        r"Recursion|StackOverflow|SystemStack|stack-overflow", found.parsed.error_type or ""
    ):
        return None  # The stack runs out on any line of the cycle.
    rows = [lines[row].strip(" |\t") for row in origin.rows]
    if found.parsed.language == "python" and len(rows) > 1:
        marked = (re.match(r"(?:-*>|│ ❱) *\d* +(.*)", row) for row in rows)
        return _comparable(
            next((mark[1].strip(" │") for mark in marked if mark), rows[1])[:_MESSAGE_CHARACTERS]
        )
    return origin.line
