"""Entropy of hypotheses clustered by meaning, since two different causes can share a category."""

import math
from collections.abc import Sequence

from evaluator.answers.embedding import embed
from evaluator.answers.legibility import is_legible
from evaluator.answers.prose import gist

SAME_MEANING = 0.55
"""The mean cosine similarity from which two groups of hypotheses say the same thing."""


def meaning_entropy(hypotheses: Sequence[str], *, by_gist: bool = False) -> float | None:
    """Shannon entropy in bits of the clusters. None under 2 hypotheses, or if one is illegible.

    Leaving the illegible ones out would make a cell look steadier than it is. `by_gist` compares
    the vectors that the categoriser has made, which halves the cost of long answers.
    """
    if len(hypotheses) < 2 or not all(map(is_legible, hypotheses)):
        return None
    total = len(hypotheses)
    sizes = cluster_sizes([gist(text) for text in hypotheses] if by_gist else hypotheses)
    return sum(size / total * math.log2(total / size) for size in sizes)


def cluster_sizes(hypotheses: Sequence[str]) -> list[int]:
    """Average-linkage clusters. The texts are sorted first, so that their order breaks no tie."""
    import numpy as np

    vectors = embed(sorted(hypotheses)).astype(float)
    similarity = vectors @ vectors.T
    np.fill_diagonal(similarity, -np.inf)
    sizes = [1] * len(hypotheses)
    while similarity.max() >= SAME_MEANING:
        kept, merged = divmod(int(similarity.argmax()), len(sizes))
        joined = sizes[kept] * similarity[kept] + sizes[merged] * similarity[merged]
        sizes[kept], sizes[merged] = sizes[kept] + sizes[merged], 0
        similarity[kept] = similarity[:, kept] = joined / sizes[kept]
        similarity[merged] = similarity[:, merged] = -np.inf
    return sorted(size for size in sizes if size)
