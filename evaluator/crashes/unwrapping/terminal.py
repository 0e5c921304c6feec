"""Takes off what was meant for a terminal: colours, links, overwritten progress bars."""

import re

# Also as logs and reports spell the escape character when they may not hold it.
_ESCAPE = r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\\e|#033|#x1B|\^\[|␛|\ufffd)"
_CODES = re.compile(
    r"\x1b\][^\x07\x1b]{0,2000}+(?:\x07|\x1b\\)|\x1b_[^\x07]{0,200}+\x07|\x1b\[[0-?]*+[ -/]*+[@-~]"
    rf"|{_ESCAPE}\[[\d;]*+[mK]|\x1b[()]?[\w=>]|(?<!\w)\[(?:\d\d?;){{0,4}}\d\d?m(?![\w ]{{0,2}}\])"
    r"|[\x00-\x08\x0e-\x1f\x7f\ufeff\u200b]"
)
_SPELLED_CODE = re.compile(r"\[[\d;]*+[mK]")
_SECTION_MARK = re.compile(r"section_(?:start|end):\d++:[^\r]*+$")


def is_plain(text: str) -> bool:
    """A quick test that lets most of a log through untouched."""
    return text.replace("\t", "").isprintable() and not _SPELLED_CODE.search(text)


def printed_lines(line: str) -> list[str]:
    """A lone carriage return ends a line: old Macs and AWS Lambda write them so."""
    parts = _CODES.sub("", line).replace("\xa0", " ").rstrip("\r").split("\r")
    return [part for part in parts if not _SECTION_MARK.match(part)]
