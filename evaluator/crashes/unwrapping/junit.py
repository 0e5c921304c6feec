"""Takes the failures out of a JUnit XML report, or one of xUnit's, NUnit's or MSTest's."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from defusedxml.common import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from evaluator.common.errors import InputError
from evaluator.crashes.languages.found import Found
from evaluator.crashes.unwrapping.stream import Stream, stream_of
from evaluator.inputs import limits

_ROOTS = r"(?:testsuites?|testcase|assemblies|TestRun|test-run)\b"
_START = re.compile(
    rf"\s*+(?:<\?xml[^>]*+>\s*+(?:$|<!--|<\?xml-))|\s*+(?:<\?xml[^>]*+>)?<(?:!DOCTYPE )?{_ROOTS}"
)
_EMPTY_REPORT = re.compile(r"\s*+(?:<\?xml[^>]*+>)?<[^<>]*+(?<=/)>\s*+")
_ROOT = re.compile(rf"<({_ROOTS})")
_DECLARATION = re.compile(r"<\?xml [^<>\n]*+>")
_METHOD = re.compile(r"(?<![^.])(?:[A-Z]\w*+\.)++\w++")
_FAILURES = frozenset({"failure", "error", "ErrorInfo", "flakyFailure", "flakyError"})
_OUTPUTS = frozenset({"system-out", "system-err"})
# `node --test` wraps what a test threw in an error of its own.
_NODE_WRAPPER = re.compile(r"(?s)\A\[?Error \[ERR_TEST_FAILURE\].*?\n  cause: (?=\w*Error)")
_OPENING_LINES = 5
# XML 1.0 forbids these even as references, yet test runners copy them from what a test printed.
_REFERENCE = re.compile(r"&#(?:x([\da-fA-F]{1,8})|(\d{1,10}));|[\x0b\x0c\ufffe\uffff]")
_FORBIDDEN = (range(9), range(11, 13), range(14, 32), range(0xD800, 0xE000), (0xFFFE, 0xFFFF))


@dataclass
class _Section:
    row: int
    test: tuple[str, str]
    attributes: dict[str, str]
    is_failure: bool
    parts: list[str] = field(default_factory=list)

    @property
    def full_name(self) -> str:
        return ".".join(filter(None, self.test))


class _ReportReader(ContentHandler):
    """Collects as it goes, so that a report that was cut off gives what is there."""

    def __init__(self, parser: DefusedExpatParser) -> None:
        super().__init__()
        self.sections: list[_Section] = []
        self.counts_failures = False
        self.ancestors: list[dict[str, str]] = []
        self._parser = parser
        self._open_at: int | None = None

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        attributes = dict(attrs.items())
        if len(self.ancestors) > limits.MAX_NESTING:
            raise limits.too_deep("an XML report")
        if self._open_at is not None:
            self.characters("\n")
        elif (name in _FAILURES and not self._is_no_failure()) or name in _OUTPUTS:
            row = (self._parser.getLineNumber() or 1) - 1
            self.sections.append(_Section(row, self._test(), attributes, name in _FAILURES))
            self._open_at = len(self.ancestors)
        elif any(attributes.get(count, "").strip("0") for count in ("failures", "errors")):
            self.counts_failures = True
        self.ancestors.append(attributes)

    def endElement(self, name: str) -> None:
        self.ancestors.pop()
        if self._open_at == len(self.ancestors):
            self._open_at = None

    def characters(self, content: str) -> None:
        if self._open_at is not None:
            self.sections[-1].parts.append(content)

    def _test(self) -> tuple[str, str]:
        named = (tag for tag in reversed(self.ancestors) if "name" in tag or "testName" in tag)
        test = next(named, {})
        return test.get("classname", ""), test.get("name") or test.get("testName", "")

    def _is_no_failure(self) -> bool:
        """NUnit repeats a test's failure on each suite, and MSTest files a skip's reason as one."""
        is_skipped = any(tag.get("outcome") == "NotExecuted" for tag in self.ancestors[-2:])
        return is_skipped or self.ancestors[-1].get("site") in ("Child", "Parent")


def is_start(line: str) -> bool:
    return bool(_START.match(line))


def _root(lines: list[str], start: int) -> re.Match[str] | None:
    return _ROOT.search("".join(line[:500] for line in lines[start : start + _OPENING_LINES]))


def is_report(lines: list[str]) -> bool:
    return bool(lines and is_start(lines[0]) and _root(lines, 0))


def end_of_report(lines: list[str], start: int) -> int:
    """The row after the root's closing tag. XML of another kind ends with its declaration."""
    root = _root(lines, start)
    if not root or _EMPTY_REPORT.fullmatch(lines[start]):
        return start + 1
    closing = f"</{root[1]}>"
    ends = (row for row in range(start, len(lines)) if lines[row].rstrip().endswith(closing))
    return next(ends, len(lines) - 1) + 1


def failures(report: Stream, first_crash: Callable[[str], Found | None]) -> list[Stream]:
    """One stream for each failure. If failures are only counted, one for each test's output."""
    if not _root(report.lines, 0):
        return []
    reader = _parse(report)
    sections = [section for section in reader.sections if section.is_failure]
    if not sections and len(reader.ancestors) > 1:
        raise InputError("an XML report is cut off before any failure, so it is malformed")
    if not sections and reader.counts_failures:
        sections = reader.sections
    streams = []
    for section in sections:
        text = _failure_text(section, first_crash) if section.is_failure else "".join(section.parts)
        row = report.rows[min(section.row, len(report.rows) - 1)]
        streams.append(replace(stream_of(text, row, section.is_failure), test=section.test))
    return streams


def _parse(report: Stream) -> _ReportReader:
    text = _REFERENCE.sub(_allowed, "\n".join(report.lines))
    parser = DefusedExpatParser()
    parser.setContentHandler(reader := _ReportReader(parser))
    # Under one root of ours, reports may follow each other. A document type must come first.
    root = "" if "<!DOCTYPE" in text[:2000] else "<reports>"
    reader.ancestors += [] if root else [{}]
    try:
        parser.feed((root + _DECLARATION.sub("", text)).lstrip())
    except DefusedXmlException as error:
        raise InputError("an XML report declares entities, which are not expanded") from error
    except SAXParseException as error:
        row = report.rows[min(error.getLineNumber() or 1, len(report.rows)) - 1]
        cause = f"an XML report is malformed at line {row + 1}: {error.getMessage()}"
        raise InputError(cause) from error
    return reader


def _allowed(reference: re.Match[str]) -> str:
    code = int(reference[1], 16) if reference[1] else int(reference[2] or 0)
    if code == 0x1B:
        return "␛"  # Its colour code comes off with the others.
    is_forbidden = code > 0x10FFFF or any(code in codes for codes in _FORBIDDEN)
    return "" if is_forbidden else reference[0]


def _failure_text(section: _Section, first_crash: Callable[[str], Found | None]) -> str:
    body = _NODE_WRAPPER.sub("", "".join(section.parts).strip("\n").rstrip())
    kind = section.attributes.get("type") or section.attributes.get("exception-type")
    message = section.attributes.get("message", "")
    heading = message if not kind or message.startswith(kind) else f"{kind}: {message}"
    if found := first_crash(body):
        text = body if found.parsed.error_type or not kind else f"{heading}\n{body}"
        return _title(section, found.parsed.language) + text
    repeats_body = bool(message) and message in body
    parts = (f"{section.full_name} failed", "" if repeats_body else heading, body)
    return "\n".join(filter(None, parts))


def _title(section: _Section, language: str | None) -> str:
    """The title that the runner would print, where the frames do not say which test this is."""
    is_in_fixture = section.attributes.get("message", "").startswith("failed on ")
    method = _METHOD.search(section.full_name[:500])
    if language == "python" and method and not is_in_fixture:
        return f"___ {method[0]} ___\n"
    if language == "javascript" and "." in section.full_name:
        return f"● {' '.join(section.full_name.split())}\n"
    return ""
