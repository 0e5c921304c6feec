"""Takes the text out of a saved web page, or of a log that a console exported as CSV."""

import csv
import html
import re
from contextlib import suppress

from evaluator.crashes.unwrapping.stream import Stream
from evaluator.inputs import limits

_PAGE_START = re.compile(r"\s*+<(?:!DOCTYPE html|html|pre|br|details|div|p|b|code)[ />]", re.I)
_TAG = re.compile(
    r"</?(?:(br|p|div|pre|li|tr|h\d)|b|i|code|span|font|a|td|body|html|details)\b[^<>]{0,500}+>",
    re.IGNORECASE,
)
_HEADER = re.compile(r"[\w@. \"-]++([,;\t])[\w@. \"-]++(?:\1[\w@. \"-]++)*+")
_TEXT_COLUMN = re.compile(
    r"@?message|_raw|textpayload|log|content|exception|(?:error\.)?stack(?:[ _]?trace)?"
    r"|trace_?back|backtrace",
    re.IGNORECASE,
)


def is_export(stream: Stream) -> bool:
    return bool(_PAGE_START.match(stream.lines[0])) or bool(_text_columns(stream.lines[0]))


def exported_text(stream: Stream) -> Stream:
    columns = _text_columns(stream.lines[0])
    return _cell_text(stream, *columns) if columns else _page_text(stream)


def _text_columns(line: str) -> tuple[str, list[int]] | None:
    """A header's separator, and its columns that may hold a crash."""
    header = _HEADER.fullmatch(line)
    if not header:
        return None
    titles = (title.strip('" ') for title in line.split(header[1]))
    columns = [at for at, title in enumerate(titles) if _TEXT_COLUMN.fullmatch(title)]
    return (header[1], columns) if columns else None


def _page_text(stream: Stream) -> Stream:
    page = Stream()
    for line, row in stream:
        text = _TAG.sub(lambda tag: "\n" if tag[1] else "", line)
        page.add_text(html.unescape(text), row)
    return page


def _cell_text(stream: Stream, separator: str, columns: list[int]) -> Stream:
    csv.field_size_limit(limits.MAX_LINE_CHARACTERS)
    messages = Stream()
    reader = csv.reader((line + "\n" for line in stream.lines), delimiter=separator)
    with suppress(csv.Error):
        for cells in reader:
            texts = (cells[at].removesuffix("\n") for at in columns if at < len(cells))
            messages.add_text("\n".join(filter(None, texts)), stream.rows[reader.line_num - 1])
    return messages
