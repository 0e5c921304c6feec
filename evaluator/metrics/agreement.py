"""The patterns in which a cell's answers can agree, and the choice of a typical answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from evaluator.answers.answer import Answer
from evaluator.metrics.jaccard import evidence_by_repeat, overlap

PATTERNS = {
    "stable": "same cause, same evidence",
    "surface": "same cause, different evidence",
    "region_only": "same place, different cause",
    "scattered": "no agreement on cause or place",
    "insufficient": "under 2 valid answers",
}


@dataclass(frozen=True, slots=True)
class Cutoffs:
    """Where one pattern ends and the next begins."""

    certainty: float = 0.8
    jaccard: float = 0.6
    consensus: float = 0.8


class PlaceVotes(Protocol):
    @property
    def region_named(self) -> float | None: ...
    @property
    def region_consensus(self) -> float | None: ...


def agrees_on_place(cell: PlaceVotes, cutoffs: Cutoffs) -> bool:
    """Identical answers that name several places agree, although their consensus is low."""
    return (cell.region_named or cell.region_consensus or 0) >= cutoffs.consensus


def most_typical(
    valid: Sequence[Answer],
    ballots: Sequence[Sequence[str]],
    category: str | None,
    region: str | None,
) -> int | None:
    """The repeat with the best test result that names the category, the region and usual lines."""
    cited = evidence_by_repeat(valid)

    def typicality(candidate: tuple[Answer, Sequence[str]]) -> tuple[float, ...]:
        answer, ballot = candidate
        own = cited.get(answer.repeat)
        overlaps = (overlap(own, cited[other]) for other in cited if own and other != answer.repeat)
        tested = (not answer.refuted, bool(answer.fix_passed))
        return *tested, answer.category == category, region in ballot, math.fsum(overlaps)

    typical = max(zip(valid, ballots, strict=True), key=typicality, default=None)
    return typical[0].repeat if typical else None
