"""Names the encoding of a text file from its bytes."""

import codecs
import re

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# A trace holds a few non-ASCII words, too few for a statistical detector. These are the blocks
# in which each encoding keeps its everyday characters, the narrowest first.
_EVERYDAY_BLOCKS = (
    ("cp949", rb"[\xb0-\xc8][\xa1-\xfe]", 6),
    ("gb18030", rb"[\xa1\xa3\xb0-\xd7][\xa1-\xfe]", 1),
    ("cp932", rb"[\x81-\x83\x88-\x98][\x40-\x7e\x80-\xfc]", 2),
    ("euc_jp", rb"[\xa1\xa3-\xa5\xb0-\xcf][\xa1-\xfe]", 2),
    ("cp950", rb"[\xa1\xa4-\xc6][\x40-\x7e\xa1-\xfe]", 2),
)
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, told by a byte order mark or by a zero in every other byte."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def guess_encoding(lines: bytes) -> str:
    """The likeliest encoding of some lines that are not all valid UTF-8."""
    as_utf8 = lines.decode("utf-8", "replace")
    damaged = as_utf8.count("\ufffd")
    if sum(not character.isascii() for character in as_utf8) >= 3 * damaged:
        return "utf-8"
    runs = _HIGH_RUN.findall(lines)
    high_bytes = sum(map(len, runs))
    if high_bytes < 1.4 * len(runs):
        return "cp1252"  # Accented letters stand alone among plain ones.
    for encoding, block, fewest in _EVERYDAY_BLOCKS:
        characters = re.findall(rb"(" + block + rb")|[\x80-\xff].?", lines)
        everyday = sum(map(bool, characters))
        if everyday >= max(fewest, len(characters) * (1 if encoding == "cp949" else 0.9)):
            return encoding
    return _single_byte_encoding(lines, runs)


def _single_byte_encoding(lines: bytes, runs: list[bytes]) -> str:
    if max(map(len, runs)) <= 3:
        return "cp1252"
    from charset_normalizer import from_bytes

    # The detector would take the trace's English for the language of the text.
    words = b" ".join(runs)
    best = from_bytes(words, cp_isolation=["cp1251", "cp866", "koi8_r", "cp1253"]).best()
    best = best or from_bytes(lines).best()
    return best.encoding if best else "cp1252"


def without_lone_surrogates(text: str) -> str:
    """JSON can spell half of an emoji, which no file or database can hold."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)
