"""Takes the failures out of a JUnit XML report, or one of xUnit's, NUnit's or MSTest's."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from defusedxml.common import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from evaluator.crashes.languages.found import Found
from evaluator.crashes.unwrapping.stream import Stream, stream_of
from evaluator.errors import InputError
from evaluator.inputs import limits

_ROOTS = r"(?:testsuites?|testcase|assemblies|TestRun|test-run)\b"
_START = re.compile(
    rf"\s*+(?:<\?xml[^>]*+>\s*+(?:$|<!--))|\s*+(?:<\?xml[^>]*+>)?<(?:!DOCTYPE )?{_ROOTS}"
)
_ROOT = re.compile(rf"<({_ROOTS})")
_FAILURES = frozenset({"failure", "error", "ErrorInfo", "flakyFailure", "flakyError"})
_OUTPUTS = frozenset({"system-out", "system-err"})
_OPENING_LINES = 5


@dataclass
class _Section:
    row: int
    test: str
    attributes: dict[str, str]
    is_failure: bool
    parts: list[str] = field(default_factory=list)


class _ReportReader(ContentHandler):
    """Collects as it goes, so that a report that was cut off gives what is there."""

    def __init__(self, parser: DefusedExpatParser) -> None:
        super().__init__()
        self.sections: list[_Section] = []
        self._parser = parser
        self._test = ""
        self._depth = 0
        self._open_at: int | None = None

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self._depth += 1
        if self._depth > limits.MAX_NESTING:
            raise limits.too_deep("an XML report")
        if self._open_at is not None:
            self.characters("\n")
        elif name in _FAILURES or name in _OUTPUTS:
            row = (self._parser.getLineNumber() or 1) - 1
            self.sections.append(_Section(row, self._test, dict(attrs.items()), name in _FAILURES))
            self._open_at = self._depth
        elif "name" in attrs or "testName" in attrs:
            names = (attrs.get(key) for key in ("classname", "name", "testName"))
            self._test = ".".join(filter(None, names))

    def endElement(self, name: str) -> None:
        if self._open_at == self._depth:
            self._open_at = None
        self._depth -= 1

    def characters(self, content: str) -> None:
        if self._open_at is not None:
            self.sections[-1].parts.append(content)


def is_start(line: str) -> bool:
    return bool(_START.match(line))


def end_of_report(lines: list[str], start: int) -> int:
    """The row after the root's closing tag. XML of another kind ends with its declaration."""
    root = _ROOT.search("".join(line[:500] for line in lines[start : start + _OPENING_LINES]))
    if not root:
        return start + 1
    closing = f"</{root[1]}>"
    ends = (row for row in range(start, len(lines)) if lines[row].rstrip().endswith(closing))
    return next(ends, len(lines) - 1) + 1


def failures(report: Stream, first_crash: Callable[[str], Found | None]) -> list[Stream]:
    """One stream a failure. What the tests printed counts only in a report without failures."""
    parser = DefusedExpatParser()
    parser.setContentHandler(reader := _ReportReader(parser))
    try:
        with suppress(SAXParseException):
            parser.feed("\n".join(report.lines).lstrip())
    except DefusedXmlException as error:
        raise InputError("an XML report declares entities, which are not expanded") from error
    return [
        stream_of(
            _failure_text(section, first_crash) if section.is_failure else "".join(section.parts),
            report.rows[min(section.row, len(report.rows) - 1)],
            section.is_failure,
        )
        for section in [one for one in reader.sections if one.is_failure] or reader.sections
    ]


def _failure_text(section: _Section, first_crash: Callable[[str], Found | None]) -> str:
    body = "".join(section.parts).strip("\n").rstrip()
    kind = section.attributes.get("type") or section.attributes.get("exception-type")
    message = section.attributes.get("message", "")
    heading = message if not kind or message.startswith(kind) else f"{kind}: {message}"
    if found := first_crash(body):
        return body if found.parsed.error_type or not kind else f"{heading}\n{body}"
    repeats_body = bool(message) and message in body
    parts = (f"{section.test} failed", "" if repeats_body else heading, body)
    return "\n".join(filter(None, parts))
