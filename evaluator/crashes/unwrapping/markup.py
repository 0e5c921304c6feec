"""Takes the failures out of a JUnit XML report, and the text out of a web page or a CSV export."""

import csv
import html
import re
from contextlib import suppress
from dataclasses import dataclass, field
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from defusedxml.common import DefusedXmlException
from defusedxml.expatreader import DefusedExpatParser

from evaluator.crashes import limits
from evaluator.crashes.scanning import find_crashes
from evaluator.crashes.unwrapping.stream import Stream, stream_of
from evaluator.errors import InputError

_REPORT_START = re.compile(
    r"\s*+(?:<\?xml[^>]*+>\s*+)?<(?:!DOCTYPE test|testsuite|testcase|assembl|TestRun|test-run)"
)
_PAGE_START = re.compile(
    r"\s*+<(?:!DOCTYPE html|html|pre|br|details|div|p|b|code)\b", re.IGNORECASE
)
_TAG = re.compile(
    r"</?(?:(br|p|div|pre|li|tr|h\d)|b|i|code|span|font|a|td|body|html)\b[^<>]{0,500}+>", re.I
)
_FAILURES = frozenset(
    {"failure", "error", "ErrorInfo", "rerunFailure", "flakyFailure", "rerunError", "flakyError"}
)
_OUTPUTS = frozenset({"system-out", "system-err"})
_MESSAGE_COLUMNS = frozenset({"message", "@message", "_raw", "textpayload", "log", "content"})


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


def is_report_start(line: str) -> bool:
    return bool(_REPORT_START.match(line))


def report_streams(report: Stream) -> list[Stream]:
    """One stream a failure. What the tests printed counts only in a report without failures."""
    parser = DefusedExpatParser()
    parser.setContentHandler(reader := _ReportReader(parser))
    # Several reports may follow one another.
    text = re.sub(r"<\?xml[^>]{0,200}+>", "", "\n".join(report.lines))
    try:
        with suppress(SAXParseException):
            parser.feed(text if "<!DOCTYPE test" in text[:200] else f"<reports>{text}")
    except DefusedXmlException as error:
        raise InputError("an XML report declares entities, which are not expanded") from error
    sections = [section for section in reader.sections if section.is_failure] or reader.sections
    rows = report.rows
    return [
        stream_of(_section_text(s), rows[min(s.row, len(rows) - 1)], s.is_failure) for s in sections
    ]


def _section_text(section: _Section) -> str:
    body = "".join(section.parts).strip("\n").rstrip()
    if not section.is_failure:
        return body
    kind = section.attributes.get("type") or section.attributes.get("exception-type")
    message = section.attributes.get("message", "")
    heading = message if not kind or message.startswith(kind) else f"{kind}: {message}"
    found = next(find_crashes(body.split("\n")), None)
    if found and found.parsed.error_type:
        return body
    if found:
        return f"{heading}\n{body}"
    return "\n".join(
        filter(
            None, (f"{section.test} failed", "" if message and message in body else heading, body)
        )
    )


def page_text(stream: Stream) -> Stream | None:
    if not _PAGE_START.match(next((line for line in stream.lines if line.strip()), "")):
        return None
    page = Stream()
    for line, row in zip(stream.lines, stream.rows, strict=True):
        text = _TAG.sub(lambda tag: "\n" if tag[1] else "", line)
        page.add_text(html.unescape(text), row)
    return page


def exported_messages(stream: Stream) -> Stream | None:
    """The message column of a log that a console exported as CSV."""
    header = [title.strip('" ').lower() for title in stream.lines[0][:2000].split(",")]
    column = next((at for at, title in enumerate(header) if title in _MESSAGE_COLUMNS), None)
    if column is None or len(header) < 2 or not all(re.fullmatch(r"[\w@. ]++", t) for t in header):
        return None
    csv.field_size_limit(limits.MAX_LINE_CHARACTERS)
    messages, reader = Stream(), csv.reader(line + "\n" for line in stream.lines)
    with suppress(csv.Error):
        for cells in reader:
            messages.add_text("".join(cells[column : column + 1]), stream.rows[reader.line_num - 1])
    return messages
