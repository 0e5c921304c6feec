"""Tells text that the English embedding model can read from text that it would only guess at."""

import re

from evaluator.answers.embedding import MAX_CHARACTERS, is_known_word

_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'(?!\w)")
_WORD = re.compile(r"[^\W\d_]+")
_MIN_KNOWN_SHARE = 0.6


def is_legible(text: str) -> bool:
    words = _WORD.findall(_QUOTED.sub(" ", text[:MAX_CHARACTERS]).lower())
    known = sum(word.isascii() and is_known_word(word) for word in words)
    return known >= 2 and known >= _MIN_KNOWN_SHARE * len(words)
