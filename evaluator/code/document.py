"""Finds a quote in a trace or a source file, ignoring spacing and the style of quote marks."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate

_PLAIN_MARKS = str.maketrans(
    "‘’‚‛ʼ′“”„‟«»", "''''''\"\"\"\"\"\"", "\u00ad\u200b\u200c\u200d\u2060\ufeff"
)

# The quote mark after a string prefix, as in f'total', opens a string.
_APOSTROPHE = r"(?<=[^\W\d_])(?<!\b[bfruBFRUL])(?<!\b[bfr][bfr])'(?=[^\W\d_])"
_APOSTROPHES = re.compile(_APOSTROPHE)
# Ruby opens a method's name with a backtick. Elsewhere one starts a template, and is no quote mark.
_QUOTE_MARKS = re.compile(r"'|(?<=in )`(?=[^`']*')")

# These scripts put no spaces between words, so each character is a token.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"(?:[^\W{_UNSPACED}]|\$)+"
_OPERATOR = r"[=!]==?|<=>|(?:<<|>>>?|\*\*|//|&&|\|\||\?\?)=?|[-+*/%&|^<>:]=|[-=]>|\+\+|--|::|\?\."
_TOKEN = re.compile(rf"\d+(?:\.\d+)+|{_WORD}(?:{_APOSTROPHE}{_WORD})*|{_OPERATOR}|\S")


def evidence_unit(line: str) -> str | None:
    """A line's normalised text, or None for a blank line.

    >>> evidence_unit("  log(‘It’s   nice’) ")
    'log("Its nice")'
    """
    return _unify_quotes(" ".join(_fold(line).split())) or None


@lru_cache(maxsize=2**12)  # A quote is sought in each document, and rows repeat.
def token_key(text: str) -> str:
    """Each token followed by a space, so that a search for one key in another keeps tokens whole.

    >>> token_key("i<=n")
    'i <= n '
    """
    return _unify_quotes(" ".join([*_TOKEN.findall(_fold(text)), ""]))


class Document:
    """The trace, whose `file` is None, or a source file. Rows are counted from 0."""

    def __init__(self, file: str | None, text: str) -> None:
        self.file = file
        self.rows = text.split("\n")

    @cached_property
    def stripped_rows(self) -> list[str]:
        return [row.strip() for row in self.rows]

    @cached_property
    def _keys(self) -> tuple[str, list[int]]:
        """All tokens in one string, and the offset of the space before each row's first."""
        keys = [token_key(row) for row in self.rows]
        return " " + "".join(keys), [0, *accumulate(map(len, keys))]

    def text_of(self, rows: range) -> str:
        return "\n".join(self.rows[rows.start : rows.stop])

    def matches(self, quote: str) -> Iterator["QuoteMatch"]:
        """The first match that begins on each row."""
        tokens, starts = self._keys
        key = token_key(quote)
        start = tokens.find(" " + key) if key else -1
        while start >= 0:
            end = start + len(key)
            rows = range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1))
            yield QuoteMatch(
                self,
                rows,
                tokens_before=tokens.count(" ", starts[rows.start], start),
                tokens_after=tokens.count(" ", end, starts[rows.stop]),
            )
            start = tokens.find(" " + key, starts[rows.start + 1])


@dataclass(frozen=True, slots=True)
class QuoteMatch:
    """The rows that a quote covers, and how many tokens it leaves out at each end."""

    document: Document
    rows: range
    tokens_before: int = 0
    tokens_after: int = 0

    @property
    def whole(self) -> bool:
        return not (self.tokens_before or self.tokens_after)

    @property
    def units(self) -> tuple[str, ...]:
        units = (evidence_unit(self.document.rows[row]) for row in self.rows)
        return tuple(dict.fromkeys(filter(None, units)))

    @property
    def text(self) -> str:
        """The rows in full."""
        return self.document.text_of(self.rows)

    @property
    def span(self) -> str:
        """The matched tokens as the document writes them."""
        text = self.text
        if self.tokens_after:
            last_row = self.document.rows[self.rows[-1]]
            _, end = _token_bounds(last_row, -1 - self.tokens_after)
            text = text[: len(text) - len(last_row) + end]
        if self.tokens_before:
            start, _ = _token_bounds(self.document.rows[self.rows.start], self.tokens_before)
            text = text[start:]
        return text.strip()


def _token_bounds(line: str, position: int) -> tuple[int, int]:
    """Where a line's token, counted from 0, starts and ends in the line as it was written."""
    start, end = list(_TOKEN.finditer(_fold(line)))[position].span()
    cuts = range(len(line) + 1)

    def folded_length(cut: int) -> int:
        return len(_fold(line[:cut]))

    # A ligature grows when it is folded, and a letter with a combining accent shrinks.
    whole_end = folded_length(bisect_left(cuts, end, key=folded_length))
    return (
        bisect_right(cuts, start, key=folded_length) - 1,
        bisect_right(cuts, whole_end, key=folded_length) - 1,
    )


def _fold(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text.translate(_PLAIN_MARKS))


def _unify_quotes(text: str) -> str:
    if "'" not in text:
        return text
    return _QUOTE_MARKS.sub('"', _APOSTROPHES.sub("", text))
