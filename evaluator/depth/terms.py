"""Matches a rubric's terms in an answer's own words, whatever their case, quotes or script.

A term is a run of words. `a|b` is either word, `drop*` any word that begins so, `a_b` two words
as one alternative, and `...` a gap of a few words. A term that the text denies is no match.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from evaluator.crashes.sample import Sample

_GAP_TOKENS = 10
_HAN = "\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_HAN}]|[^\W_{_HAN}]+(?:'s(?![a-z]))?|\[\]|[\",;]")
_QUOTE_MARKS = str.maketrans(dict.fromkeys("`“”「」『』", '"') | dict.fromkeys("‘’ʼ", "'"))
_CONTRACTION = re.compile(r"n't\b|(?<=\bcan)not\b")
_SINGLE_QUOTE = re.compile(r"(?<![a-z0-9])'|'(?![a-z0-9])")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!vs\.)(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])|\n(?![a-z])"
)
_DENIAL = r"(?:not|no|never|nor|neither|nothing|unrelated|不|没|未|无|非)"
_DENIED = re.compile(
    rf"(?<!\S)(?:{_DENIAL}|rather than|instead of)"
    r"(?: (?:an?|the|any|be|to|do|with|by|of|due|caused|because|about|really|actually|related"
    r'|是|有|会|在|于|因|为|被|")){0,5} $'
)

_COPIED_RUN = 5


def sentences(text: str) -> list[list[str]]:
    """The tokens of each sentence. A line break ends one, unless the next line carries it on."""
    return [found for part in _SENTENCE_END.split(text) if (found := tokens(part))]


def statements(text: str) -> list[list[str]]:
    """The sentences that are not questions."""
    parts = (part for part in _SENTENCE_END.split(text) if not part.endswith(("?", "？")))
    return [found for part in parts if (found := tokens(part))]


def tokens(text: str) -> list[str]:
    """Words, Chinese characters, quote marks and the marks between clauses."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate(_QUOTE_MARKS)
    return _TOKEN.findall(_SINGLE_QUOTE.sub('"', _CONTRACTION.sub(" not", plain)))


def is_word(token: str) -> bool:
    return token not in ('"', ",", ";")


def find_term(term: str, sentence: list[str]) -> Iterator[range]:
    """The positions of the tokens of each match."""
    text = " ".join(sentence) + " "
    for found in compile_term(term).finditer(text):
        start, end = found.span(1)
        if not _DENIED.search(text, max(0, start - 80), start):
            first = text.count(" ", 0, start)
            yield range(first, first + text.count(" ", start, end))


@lru_cache(maxsize=4096)
def compile_term(term: str) -> re.Pattern[str]:
    """Raises ValueError for a term with nothing to match."""
    if not tokens(term):
        raise ValueError(f"the term {term!r} holds no word")
    parts = [_part_pattern(part) for part in term.split() if part == "..." or tokens(part)]
    return re.compile(rf"(?<!\S)(?=({''.join(parts)}))")


def _part_pattern(part: str) -> str:
    if part == "...":
        return rf"(?:(?!{_DENIAL} |; )\S+ ){{0,{_GAP_TOKENS}}}?"
    choices = [_choice_pattern(choice) for choice in part.split("|") if tokens(choice)]
    return f"(?:{'|'.join(choices)})"


def _choice_pattern(choice: str) -> str:
    # Quote marks round a word make no difference, unless the term itself has one.
    words = ' (?:" )?'.join(map(re.escape, tokens(choice)))
    ending = r"\S*" if choice.endswith("*") else "(?:'s)?" if choice != "it" else ""
    return rf'{words}{ending} (?:" )?'


def shown_text(sample: Sample) -> str:
    return "\n".join([*sample.sources.values(), sample.trace, sample.question or ""])


class PromptWords:
    def __init__(self, prompt_text: str) -> None:
        words = [token for token in tokens(prompt_text) if is_word(token)]
        self._vocabulary = set(words)
        self._text = f" {' '.join(words)} "

    def covers(self, sentences: list[list[str]]) -> bool:
        """Whether every word of the sentences, in any order, is in the prompt too."""
        words = {token for sentence in sentences for token in sentence if is_word(token)}
        return all(word in self._vocabulary or word.isdigit() for word in words)

    def own_positions(self, sentence: list[str]) -> set[int]:
        """The words not copied from the prompt, as a run of five or as a whole sentence."""
        positions = [position for position, token in enumerate(sentence) if is_word(token)]
        own = set(positions)
        for start in range(max(1, len(positions) - _COPIED_RUN + 1)):
            run = positions[start : start + _COPIED_RUN]
            if f" {' '.join(sentence[position] for position in run)} " in self._text:
                own.difference_update(run)
        return own
