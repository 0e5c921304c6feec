"""How far the cited evidence overlaps between answers."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from evaluator.answers.answer import Answer, Citation


class Evidence(NamedTuple):
    """What one answer cites."""

    units: frozenset[str]
    mismatches: int = 0
    """Distinct quotes that are not in the sample. Each widens a union and matches nothing."""
    beyond_sample: bool = False
    """Some units are code that the answer quotes or names, and no line of the sample."""

    @classmethod
    def of(cls, citations: Sequence[Citation]) -> "Evidence":
        units = frozenset(unit for citation in citations for unit in citation.units)
        mismatches = {citation.quote for citation in citations if not citation.units}
        return cls(units, len(mismatches), not all(citation.checked for citation in citations))

    @property
    def size(self) -> int:
        return len(self.units) + self.mismatches


def evidence_by_repeat(answers: Sequence[Answer]) -> dict[int, Evidence]:
    return {a.repeat: Evidence.of(a.evidence) for a in answers if a.evidence is not None}


def cited_evidence(answers: Sequence[Answer]) -> list[Evidence]:
    return [Evidence.of(answer.evidence) for answer in answers if answer.evidence is not None]


def overlap(first: Evidence, second: Evidence) -> float:
    """The Jaccard index. Two answers that cite nothing share nothing.

    >>> overlap(Evidence(frozenset("ab")), Evidence(frozenset("bc"), mismatches=1))
    0.25
    """
    shared = len(first.units & second.units)
    return shared / (first.size + second.size - shared) if shared else 0.0


def _pair_mean(values: list[float]) -> float | None:
    # Rounded, so that a mean of exactly 0.6 is never a hair above the cut-off.
    return round(math.fsum(values) / len(values), 12) if values else None


def jaccard(evidence: Sequence[Evidence]) -> float | None:
    """The mean overlap over all pairs of answers."""
    return _pair_mean([overlap(*pair) for pair in combinations(evidence, 2)])


@lru_cache(maxsize=4096)
def _chance_overlap(first: int, second: int, lines: int) -> float:
    """The number of shared lines is hypergeometric."""
    return math.fsum(
        math.comb(first, shared)
        * math.comb(lines - first, second - shared)
        / math.comb(lines, second)
        * shared
        / (first + second - shared)
        for shared in range(1, min(first, second) + 1)
    )


def chance_jaccard(evidence: Sequence[Evidence], lines: int) -> float | None:
    """The overlap expected if each answer cited as many of the sample's lines at random.

    Unknown when answers cite what the sample does not hold, since they chose from more than it.
    """
    if any(cited.beyond_sample for cited in evidence):
        return None
    sizes = [min(cited.size, lines) for cited in evidence]
    return _pair_mean([_chance_overlap(*pair, lines) for pair in combinations(sizes, 2)])
