"""The lines that one program wrote, less what was meant for a terminal."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

# Also as logs and reports spell the escape character when they may not hold it.
_ESCAPE = r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\\e|#033|#x1B|\^\[|␛|\ufffd)"
_CODES = re.compile(
    r"\x1b\][^\x07\x1b]{0,2000}+(?:\x07|\x1b\\)|\x1b_[^\x07\x1b]{0,200}+\x07"
    rf"|\x1b\[[0-?]*+[ -/]*+[@-~]|{_ESCAPE}\[[\d;]*+[mK]|\x1b[()]?[\w=>]"
    # Pasting drops the escape character and leaves the rest of a colour code.
    r"|\[(?:[01];)?(?:0|00|1|22|[39]\d|39;49;00)m(?!s\b|\])"
    r"|[\x00-\x08\x0e-\x1f\x7f\ufeff\u200b]"
)
_SPELLED_CODE = re.compile(r"\[[\d;]*+[mK]")
_SECTION_MARK = re.compile(r"section_(?:start|end):\d++:[^\r]*+$")

Code = dict[str, dict[int, str]]
"""Lines of source, by path and number."""


@dataclass(slots=True, eq=False)
class Stream:
    lines: list[str] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    """For each line, the zero-based line of the original text that holds it."""
    is_failure: bool = False
    """The wrapper marks the stream as one failure, so it counts even without a stack."""
    code: Code | None = None
    """Source lines that came with it, as in a Sentry event."""
    test: tuple[str, str] | None = None
    """The class and name of the test, from a JUnit report."""

    def __iter__(self) -> Iterator[tuple[str, int]]:
        return zip(self.lines, self.rows, strict=True)

    def add(self, line: str, row: int) -> None:
        self.lines.append(line)
        self.rows.append(row)

    def add_text(self, text: str, row: int) -> None:
        lines = text.removesuffix("\n").split("\n")
        self.lines += lines
        self.rows += [row] * len(lines)


def numbered(lines: list[str]) -> Stream:
    """The lines of an original text, each at its own row."""
    return Stream(lines, list(range(len(lines))))


def stream_of(text: str, row: int, is_failure: bool = False) -> Stream:
    stream = Stream(is_failure=is_failure)
    stream.add_text(text, row)
    return stream


def as_printed(stream: Stream) -> Stream:
    """Remove terminal codes. A lone carriage return ends a line, as AWS Lambda writes it."""
    if all(map(_is_plain, stream.lines)):
        return stream
    printed = Stream(is_failure=stream.is_failure)
    for line, row in stream:
        if _is_plain(plain := line.removesuffix("\r")):
            printed.add(plain, row)
            continue
        for part in _CODES.sub("", line).replace("\xa0", " ").rstrip("\r").split("\r"):
            if not _SECTION_MARK.match(part):
                printed.add(part, row)
    return printed


def _is_plain(line: str) -> bool:
    return line.replace("\t", "").isprintable() and not _SPELLED_CODE.search(line)
