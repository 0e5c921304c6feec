"""Reads, with two local models, how likely each two of a cell's answers are to state one cause.

Rival causes of one crash share most of their words, so whole sentences look alike to an embedding
model. They differ in the few words that neither the crash nor the other answer holds, and those
are what is compared. An entailment model then reads the pairs that are left most in doubt.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from evaluator.answers import entailment
from evaluator.answers.answer import Answer, Likeness
from evaluator.answers.embedding import EmbeddingUnavailableError, embed, embed_words, is_foreign
from evaluator.answers.entailment import Inference

if TYPE_CHECKING:
    from evaluator.answers.embedding import Vectors

LOCAL_READER = "all-MiniLM-L6-v2 and nli-deberta-v3-xsmall"
SAME_WORDS = "their identical wording"
TURNED_OFF = "the categoriser is none"
PANEL = 30
"""Each answer is compared with at most this many of the first."""

BY_WORDS = (16.29, 5.78, -4.11, -1.07, -1.13)
BY_BOTH = (14.88, 5.81, -4.21, -0.54, -0.2, 0.36, -0.68)
"""Logistic weights of `Closeness`, then `Inference`, then 1. See benchmarks/stories.py."""

_EARLY_TEXTS, _TOKENS_A_PAIR, _TOKENS_LATER = 5, 65, 20
"""What the entailment model may read: every pair of a few short texts, and little of the rest."""
_CAUSE_WORDS = 60
_LONGEST = math.log(18)
"""No text that the weights were fitted on has more telling words."""
_WORD = re.compile(r"[^\W_]+")
_FILLER = frozenset(
    """a an the and or not no with without from that this it its is are was were be been being has
    have had does do did because when which while but than to by at on in of for as so since there
    they if into then also due caused cause causes causing root likely occurs occur happens error
    fails failure failed fail issue problem result results resulting leads leading raises raised
    throws thrown code method function line s t can cannot will would may might""".split()  # noqa: SIM905
)


class Closeness(NamedTuple):
    """Of two texts. A text's own words are the telling ones that the crash does not hold."""

    worst_match: float
    """How near the worst-matched fifth of each one's own words come to one of the other's."""
    difference: float
    """The cosine of the own words that they do not share."""
    whole: float
    """The cosine of the whole texts. Beside the other two, it measures what they merely repeat."""
    length: float
    """The logarithm of their telling words. Among many, a match is found by chance."""


class _Text(NamedTuple):
    words: list[str]
    vectors: "Vectors"
    tokens: int

    def without(self, known: frozenset[str]) -> "Vectors":
        kept = [place for place, word in enumerate(self.words) if word not in known]
        return self.vectors[kept] if kept else self.vectors


def can_compare(text: str = "It is ready.") -> bool:
    """Whether the models are at hand, and read the language of this text."""
    try:
        entailment.require()
        return not is_foreign(text) and embed([text]).size > 0
    except EmbeddingUnavailableError:
        return False


def compare_stories(
    told: Sequence[Answer], trace: str, *, with_models: bool = True, keep: bool = False
) -> list[Likeness]:
    """Each answer's likeness to those before it, which no later answer changes."""
    reader = _Reader(trace, entailment.infer_once if keep else entailment.infer)
    texts = [story_text(answer) for answer in told]
    likenesses: list[Likeness] = []
    for place, text in enumerate(texts):
        earlier = {
            one.repeat: other for one, other in zip(told, texts[: min(place, PANEL)], strict=False)
        }
        if likenesses and likenesses[-1].unread:
            likeness = likenesses[-1]
        elif text == texts[0] and not reader.has_read:
            likeness = Likeness(SAME_WORDS, dict.fromkeys(earlier, 1.0))
        elif with_models:
            likeness = reader.likeness(text, earlier)
        else:
            likeness = Likeness(unread=TURNED_OFF)
        likenesses.append(likeness)
    return likenesses


def story_text(answer: Answer) -> str:
    """A long answer opens by restating the crash, so one with no cause is read at its end."""
    words = (answer.hypothesis or "").split()
    is_all_cause = not answer.from_text and len(words) <= _CAUSE_WORDS
    return answer.cause if answer.cause and not is_all_cause else " ".join(words[-_CAUSE_WORDS:])


class _Reader:
    """Of one cell."""

    def __init__(self, trace: str, infer: Callable[[str, str], Inference]) -> None:
        self._trace, self._infer = trace, infer
        self._chances: dict[frozenset[str], float] = {}
        self._tokens_left = 0

    @property
    def has_read(self) -> bool:
        return bool(self._chances)

    def likeness(self, text: str, earlier: dict[int, str]) -> Likeness:
        others = [other for other in dict.fromkeys(earlier.values()) if other != text]
        unread = [other for other in others if frozenset((text, other)) not in self._chances]
        try:
            if any(map(is_foreign, (text, *unread))):
                return Likeness(
                    unread="the local models read only English; a judge reads any language"
                )
            if unread:
                early = len(others) < _EARLY_TEXTS
                self._tokens_left += _TOKENS_A_PAIR * len(unread) if early else _TOKENS_LATER
                self._read(text, unread)
        except EmbeddingUnavailableError as error:
            return Likeness(unread=str(error), model_missing=True)
        chances = {
            repeat: 1.0 if other == text else self._chances[frozenset((text, other))]
            for repeat, other in earlier.items()
        }
        return Likeness(LOCAL_READER, chances)

    def _read(self, text: str, others: Sequence[str]) -> None:
        near = {other: closeness(text, other, self._trace) for other in others}
        chances = {other: _logistic(BY_WORDS, near[other]) for other in others}
        twins = {other for other in others if _are_twins(text, other)}
        for other in sorted(others, key=lambda one: (one not in twins, abs(chances[one] - 0.5))):
            tokens = min(_text(text).tokens + _text(other).tokens, entailment.MAX_TOKENS)
            if tokens <= self._tokens_left:
                self._tokens_left -= tokens
                inference = self._infer(*longer_first(text, other))
                chances[other] = _logistic(BY_BOTH, (*near[other], *inference))
                if other in twins:
                    chances[other] *= 1 - math.exp(inference.contradicts)
            self._chances[frozenset((text, other))] = chances[other]


def longer_first(one: str, other: str) -> list[str]:
    """The fuller statement of a cause implies the barer."""
    return sorted((one, other), key=lambda text: (-len(text), text))


def _are_twins(one: str, other: str) -> bool:
    """In nearly the same words, only the entailment model tells a claim from its opposite."""
    first, second = set(_text(one).words), set(_text(other).words)
    return 2 * len(first & second) >= len(first | second)


def _logistic(weights: Sequence[float], values: Sequence[float]) -> float:
    total = sum(weight * value for weight, value in zip(weights, (*values, 1), strict=True))
    return 1 / (1 + math.exp(-total))


@lru_cache(maxsize=16_384)
def closeness(one: str, other: str, trace: str) -> Closeness:
    import numpy as np

    first, second, of_crash = _text(one), _text(other), _words_of(trace)
    matches = _unit(first.without(of_crash)) @ _unit(second.without(of_crash)).T
    apart = [
        _unit(text.without(of_crash.union(rival.words)).mean(axis=0))
        for text, rival in ((first, second), (second, first))
    ]
    whole = embed([one, other])
    return Closeness(
        float(np.quantile(matches.max(axis=0), 0.2) + np.quantile(matches.max(axis=1), 0.2)) / 2,
        float(apart[0] @ apart[1]),
        float(whole[0] @ whole[1]),
        min(math.log(len(first.words) * len(second.words)) / 2, _LONGEST),
    )


def _unit(vectors: "Vectors") -> "Vectors":
    import numpy as np

    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled


@lru_cache(maxsize=16)
def _words_of(trace: str) -> frozenset[str]:
    return frozenset(_WORD.findall(trace.lower()))


@lru_cache(maxsize=8 * PANEL)
def _text(text: str) -> _Text:
    words, vectors, tokens = embed_words(text)
    telling = [place for place, word in enumerate(words) if word.isalnum() and word not in _FILLER]
    kept = telling or list(range(len(words)))
    return _Text([words[place] for place in kept], vectors[kept], tokens)
