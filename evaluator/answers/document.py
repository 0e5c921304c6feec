"""One text of a sample, and the places where a quote fits it."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from evaluator.answers.normalise import evidence_unit, token_bounds, token_key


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

    def fits(self, quote: str) -> Iterator["Fit"]:
        """The first place on each row where the quote's tokens begin."""
        tokens, starts = self._keys
        key = token_key(quote)
        start = tokens.find(" " + key) if key else -1
        while start >= 0:
            end = start + len(key)
            rows = range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1))
            yield Fit(
                self,
                rows,
                tokens_before=tokens.count(" ", starts[rows.start], start),
                tokens_after=tokens.count(" ", end, starts[rows.stop]),
            )
            start = tokens.find(" " + key, starts[rows.start + 1])


@dataclass(frozen=True, slots=True)
class Fit:
    """Some rows of a document, less some tokens at either end."""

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
        """The document's own text for the tokens that fit."""
        text = self.text
        if self.tokens_after:
            last_row = self.document.rows[self.rows[-1]]
            _, end = token_bounds(last_row, -1 - self.tokens_after)
            text = text[: len(text) - len(last_row) + end]
        if self.tokens_before:
            start, _ = token_bounds(self.document.rows[self.rows.start], self.tokens_before)
            text = text[start:]
        return text.strip()
