"""Tells text that the English embedding model can read from text that it would only guess at."""

import re
from functools import lru_cache

from evaluator.answers.embedding import MAX_CHARACTERS, is_known_word

_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'(?!\w)")
_CODE = re.compile(
    r"[\w$]+(?:[._/:][\w$]+)+|\w*(?:[a-z][A-Z]|[A-Z]{2}|\d)\w*|\w+(?=[(\[])", re.ASCII
)
_WORD = re.compile(r"[^\W\d_]+")
_CONTRACTION = re.compile(r"n['’]t\b|['’]\w{1,2}\b")
_ENDING = re.compile(r"(?:s|es|d|ed|ing|ly|able)$")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Common in English, and rare in other languages of the Latin script.
_ENGLISH = _words("""
    the and or not with without from that this it its are be been being has have had does did
    because when which while before after but than instead never to by at on there they if should
    missing wrong too
""")
# The reverse. The model's vocabulary holds many of them, from names and titles.
_FOREIGN = _words("""
    el la los las del una un es que se por para con en de y le les des du est et une pas ne dans
    au der das ist nicht ein eine und im wird mit von zu den dem il di che è da um uma não com
    het een niet van wordt och är att inte ikke er på ei ja nie jest się je ve bir için yang tidak
    dan ada ang ng sa nu este și nem az
""")
# Programmers' English that the vocabulary splits into pieces.
_JARGON = _words("""
    async coroutine callback deadlock livelock mutex semaphore goroutine undefined unhandled
    uncaught unawaited unchecked unvalidated unsanitised unsanitized uninitialised uninitialized
    malformed config misconfigured misconfiguration env runtime classpath timeout mismatch typo
    recursion recursive iterate iterator iterable tuple dict str int bool boolean enum json yaml
    param arg args parse parser validate dereference overflow concurrency concurrently unset
    asynchronous synchronous npm pip docker nil dependencies deprecated unbounded regex schema
    rejection upload download identifier numpy misspelled unhashable subscript coercion serialise
    serialize unsynchronised unsynchronized
""")


@lru_cache(maxsize=4_096)
def is_legible(text: str) -> bool:
    """Whether the text, apart from the code and messages that it quotes, is English."""
    prose = _CODE.sub(" ", _QUOTED.sub(" ", text[:MAX_CHARACTERS]))
    words = _WORD.findall(_CONTRACTION.sub("", prose).lower())
    distinct = set(words)
    if not words or 3 * len(distinct) < min(len(words), 30):
        return False
    english, foreign = len(distinct & _ENGLISH), len(distinct & _FOREIGN)
    other_script = sum(len(word) for word in words if not word.isascii())
    if (foreign and foreign >= english) or 5 * other_script > sum(map(len, words)):
        return False
    known = sum(map(_is_english, words))
    return known / len(words) >= (0.5 if english else 0.7)


def _is_english(word: str) -> bool:
    forms = (word, word.removesuffix("s"), _ENDING.sub("", word))
    if any(form in _JARGON for form in forms):
        return True
    return word.isascii() and (is_known_word(word) or (len(word) > 5 and is_known_word(forms[2])))
