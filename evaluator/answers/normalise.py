"""Safe normalisation: whitespace, Unicode forms, quote marks and apostrophes, and nothing else."""

import re
import unicodedata
from bisect import bisect_left, bisect_right

_MARKS = str.maketrans("‘’‚‛ʼ′“”„‟«»", "''''''\"\"\"\"\"\"", "\u00ad\u200b\u200c\u200d\u2060\ufeff")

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


def token_key(text: str) -> str:
    """Each token followed by a space, so that a search for one key in another keeps tokens whole.

    >>> token_key("i<=n")
    'i <= n '
    """
    return _unify_quotes(" ".join([*_TOKEN.findall(_fold(text)), ""]))


def token_bounds(line: str, position: int) -> tuple[int, int]:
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
    return unicodedata.normalize("NFKC", text.translate(_MARKS))


def _unify_quotes(text: str) -> str:
    if "'" not in text:
        return text
    return _QUOTE_MARKS.sub('"', _APOSTROPHES.sub("", text))
