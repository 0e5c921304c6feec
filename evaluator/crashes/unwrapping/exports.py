"""Takes the text out of a saved web page, or of a log that a console exported as CSV."""

import csv
import html
import re
from contextlib import suppress

from evaluator.crashes import limits
from evaluator.crashes.unwrapping.stream import Stream

_PAGE_START = re.compile(r"\s*+<(?:!DOCTYPE html|html|pre|br|details|div|p|b|code)[ />]", re.I)
_TAG = re.compile(
    r"</?(?:(br|p|div|pre|li|tr|h\d)|b|i|code|span|font|a|td|body|html|details)\b[^<>]{0,500}+>",
    re.IGNORECASE,
)
_HEADER = re.compile(r"[\w@. \"]++(?:,[\w@. \"]++)++")
_MESSAGE_COLUMNS = frozenset({"message", "@message", "_raw", "textpayload", "log", "content"})


def is_export(stream: Stream) -> bool:
    return bool(_PAGE_START.match(stream.lines[0])) or _message_column(stream) is not None


def exported_text(stream: Stream) -> Stream:
    column = _message_column(stream)
    return _page_text(stream) if column is None else _messages(stream, column)


def _message_column(stream: Stream) -> int | None:
    if not _HEADER.fullmatch(stream.lines[0]):
        return None
    titles = (title.strip('" ').lower() for title in stream.lines[0].split(","))
    return next((at for at, title in enumerate(titles) if title in _MESSAGE_COLUMNS), None)


def _page_text(stream: Stream) -> Stream:
    page = Stream()
    for line, row in zip(stream.lines, stream.rows, strict=True):
        text = _TAG.sub(lambda tag: "\n" if tag[1] else "", line)
        page.add_text(html.unescape(text), row)
    return page


def _messages(stream: Stream, column: int) -> Stream:
    csv.field_size_limit(limits.MAX_LINE_CHARACTERS)
    messages, reader = Stream(), csv.reader(line + "\n" for line in stream.lines)
    with suppress(csv.Error):
        for cells in reader:
            messages.add_text("".join(cells[column : column + 1]), stream.rows[reader.line_num - 1])
    return messages
