"""Estimates, with two local models, how likely two answers are to state the same cause.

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
"""The entailment model's token budget: all pairs of the first few texts, then little."""
_CAUSE_WORDS = 60
_MAX_LOG_WORDS = math.log(18)
"""No text that the weights were fitted on has more content words."""
_WORD = re.compile(r"[^\W_]+")
_COMPARISONS = {
    "<=": "less than or equal to",
    ">=": "greater than or equal to",
    "≤": "less than or equal to",
    "≥": "greater than or equal to",
    "<": "less than",
    ">": "greater than",
    "==": "equal to",
    "===": "equal to",
    "!=": "not equal to",
    "!==": "not equal to",
}
_COMPARISON = re.compile(rf"(?<!\S)(`?)({'|'.join(_COMPARISONS)})\1(?![^\s,.])")
_FILLER = frozenset(
    """a an the and or not no with without from that this it its is are was were be been being has
    have had does do did because when which while but than to by at on in of for as so since there
    they if into then also due caused cause causes causing root likely occurs occur happens error
    fails failure failed fail issue problem result results resulting leads leading raises raised
    throws thrown code method function line s t can cannot will would may might""".split()  # noqa: SIM905
)


class Closeness(NamedTuple):
    """Features of two texts. A text's own words are its content words that are not in the crash."""

    worst_match: float
    """How near the worst-matched fifth of each text's own words come to the other's."""
    difference: float
    """The cosine of the own words that they do not share."""
    whole: float
    """The cosine of the whole texts. Beside the other two, it measures what they merely repeat."""
    length: float
    """The logarithm of their content words. Among many, a match is found by chance."""


class _Text(NamedTuple):
    words: list[str]
    vectors: "Vectors"
    tokens: int

    def without(self, known: frozenset[str]) -> "Vectors":
        kept = [position for position, word in enumerate(self.words) if word not in known]
        return self.vectors[kept] if kept else self.vectors


def can_compare(text: str = "It is ready.") -> bool:
    """Whether the models are available, and can read the language of this text."""
    try:
        entailment.require()
        return not is_foreign(text) and embed([text]).size > 0
    except EmbeddingUnavailableError:
        return False


def compare_stories(
    answers: Sequence[Answer], trace: str, *, with_models: bool = True, keep: bool = False
) -> list[Likeness]:
    """Each answer's likeness to those before it, which no later answer changes.

    `keep` caches the entailment model's results on disk.
    """
    comparer = _StoryComparer(trace, entailment.infer_cached if keep else entailment.infer)
    texts = [story_text(answer) for answer in answers]
    likenesses: list[Likeness] = []
    for position, text in enumerate(texts):
        earlier = {
            answer.repeat: other
            for answer, other in zip(answers, texts[: min(position, PANEL)], strict=False)
        }
        if likenesses and likenesses[-1].unread:
            likeness = likenesses[-1]
        elif text == texts[0] and not comparer.has_compared:
            likeness = Likeness(SAME_WORDS, dict.fromkeys(earlier, 1.0))
        elif with_models:
            likeness = comparer.likeness(text, earlier)
        else:
            likeness = Likeness(unread=TURNED_OFF)
        likenesses.append(likeness)
    return likenesses


def story_text(answer: Answer) -> str:
    """A long answer opens by restating the crash, so one with no cause is read at its end."""
    words = (answer.hypothesis or "").split()
    is_all_cause = not answer.from_text and len(words) <= _CAUSE_WORDS
    text = answer.cause if answer.cause and not is_all_cause else " ".join(words[-_CAUSE_WORDS:])
    # The entailment model takes "<=" for the opposite of the same in words.
    return _COMPARISON.sub(lambda found: _COMPARISONS[found[2]], text)


class _StoryComparer:
    """Compares the answers of one cell, within the entailment model's token budget."""

    def __init__(self, trace: str, infer: Callable[[str, str], Inference]) -> None:
        self._trace, self._infer = trace, infer
        self._probabilities: dict[frozenset[str], float] = {}
        self._tokens_left = 0

    @property
    def has_compared(self) -> bool:
        return bool(self._probabilities)

    def likeness(self, text: str, earlier: dict[int, str]) -> Likeness:
        others = [other for other in dict.fromkeys(earlier.values()) if other != text]
        unread = [other for other in others if frozenset((text, other)) not in self._probabilities]
        try:
            if any(map(is_foreign, (text, *unread))):
                return Likeness(
                    unread="the local models read only English; a judge reads any language"
                )
            if unread:
                early = len(others) < _EARLY_TEXTS
                self._tokens_left += _TOKENS_A_PAIR * len(unread) if early else _TOKENS_LATER
                self._compare(text, unread)
        except EmbeddingUnavailableError as error:
            return Likeness(unread=str(error), model_missing=True)
        probabilities = {
            repeat: 1.0 if other == text else self._probabilities[frozenset((text, other))]
            for repeat, other in earlier.items()
        }
        return Likeness(LOCAL_READER, probabilities)

    def _compare(self, text: str, others: Sequence[str]) -> None:
        near = {other: closeness(text, other, self._trace) for other in others}
        probabilities = {other: _logistic(BY_WORDS, near[other]) for other in others}
        similar = {other for other in others if _share_most_words(text, other)}
        for other in sorted(
            others, key=lambda rival: (rival not in similar, abs(probabilities[rival] - 0.5))
        ):
            tokens = min(_text(text).tokens + _text(other).tokens, entailment.MAX_TOKENS)
            if tokens <= self._tokens_left:
                self._tokens_left -= tokens
                inference = self._infer(*longer_first(text, other))
                probabilities[other] = _logistic(BY_BOTH, (*near[other], *inference))
                if other in similar:
                    probabilities[other] *= 1 - math.exp(inference.contradicts)
            self._probabilities[frozenset((text, other))] = probabilities[other]


def longer_first(one: str, other: str) -> list[str]:
    """The premise comes first: a detailed statement of a cause implies a shorter one."""
    return sorted((one, other), key=lambda text: (-len(text), text))


def _share_most_words(one: str, other: str) -> bool:
    """With nearly the same words, only entailment can tell a claim from its opposite."""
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
        min(math.log(len(first.words) * len(second.words)) / 2, _MAX_LOG_WORDS),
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
    content_words = [
        position for position, word in enumerate(words) if word.isalnum() and word not in _FILLER
    ]
    kept = content_words or list(range(len(words)))
    return _Text([words[position] for position in kept], vectors[kept], tokens)
