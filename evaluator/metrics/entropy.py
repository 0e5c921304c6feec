"""How far the cause varies between answers, by category and by meaning."""

import math
from collections import Counter
from collections.abc import Collection, Sequence

from evaluator.answers.answer import Answer
from evaluator.answers.embedding import embed, is_english
from evaluator.answers.prose import gist

SAME_MEANING = 0.55
"""The mean cosine similarity from which two groups of hypotheses say the same thing."""


def _bits(counts: Collection[int]) -> float:
    total = sum(counts)
    return math.fsum(count / total * math.log2(total / count) for count in counts if count)


def entropy(categories: Sequence[str]) -> float | None:
    """Shannon entropy in bits. One answer cannot vary, so it needs two.

    >>> entropy(["a", "a", "b", "c"])
    1.5
    """
    return _bits(Counter(categories).values()) if len(categories) >= 2 else None


def corrected_entropy(categories: Sequence[str], category_count: int) -> float | None:
    """Entropy minus its small-sample bias, by the leave-one-out jackknife.

    >>> round(corrected_entropy(["a", "a", "a", "b"], category_count=6), 2)
    1.18
    """
    size = len(categories)
    if size < 2:
        return None
    counts = Counter(categories)
    left_out_total = math.fsum(
        count * _bits([counts[other] - (other == category) for other in counts])
        for category, count in counts.items()
    )
    corrected = size * _bits(counts.values()) - (size - 1) / size * left_out_total
    # The jackknife never lowers entropy, so only the upper end needs a bound.
    return min(corrected, math.log2(category_count))


def running_entropy(categories: Sequence[str | None]) -> list[float | None]:
    """The entropy after each answer. None is an answer without a category."""
    return [
        entropy([category for category in categories[:end] if category is not None])
        for end in range(1, len(categories) + 1)
    ]


def hypothesis_entropy(answers: Sequence[Answer]) -> float | None:
    """Unknown if an answer states no cause: without it, the cell would look steadier."""
    with_hypothesis = [answer for answer in answers if answer.hypothesis]
    causes = [answer.cause for answer in with_hypothesis if answer.cause]
    if len(causes) < len(with_hypothesis):
        return None
    excerpted = any(
        answer.from_text and answer.cause != answer.hypothesis for answer in with_hypothesis
    )
    return meaning_entropy(causes, by_gist=excerpted)


def meaning_entropy(hypotheses: Sequence[str], *, by_gist: bool = False) -> float | None:
    """Shannon entropy in bits of the clusters. None under 2 hypotheses, or if one is illegible.

    Leaving the illegible ones out would make a cell look steadier than it is. `by_gist` compares
    the vectors that the categoriser has made, which halves the cost of long answers.
    """
    if len(hypotheses) < 2 or not all(map(is_english, hypotheses)):
        return None
    return _bits(cluster_sizes([gist(text) for text in hypotheses] if by_gist else hypotheses))


def cluster_sizes(hypotheses: Sequence[str]) -> list[int]:
    """Average-linkage clusters. The texts are sorted first, so that their order breaks no tie."""
    from scipy.cluster.hierarchy import fcluster, linkage

    tree = linkage(embed(sorted(hypotheses)), "average", "cosine").clip(0)  # Rounding goes below.
    return sorted(Counter(fcluster(tree, 1 - SAME_MEANING, "distance")).values())
