"""The pattern in which a cell's answers agree, and which of them speaks for the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evaluator.answers.answer import Answer
from evaluator.metrics.jaccard import Evidence, overlap

if TYPE_CHECKING:
    from evaluator.metrics.summary import CellSummary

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


def pattern(cell: "CellSummary", cutoffs: Cutoffs) -> str | None:
    if cell.valid < 2:
        return "insufficient"
    if cell.cause_certainty is None or cell.jaccard is None:
        return None
    if cell.cause_certainty >= cutoffs.certainty and not cell.rival_stories:
        return "stable" if cell.jaccard > cutoffs.jaccard else "surface"
    return "region_only" if agrees_on_place(cell, cutoffs) else "scattered"


def agrees_on_place(cell: "CellSummary", cutoffs: Cutoffs) -> bool:
    """Identical answers that name several places have a low consensus, and yet they agree."""
    return (cell.region_named or cell.region_consensus or 0) >= cutoffs.consensus


def most_typical(
    valid: Sequence[Answer],
    ballots: Sequence[Sequence[str]],
    category: str | None,
    region: str | None,
) -> int | None:
    """The repeat that names the category, then the region, then overlaps the others most."""
    cited = {one.repeat: Evidence.of(one.evidence) for one in valid if one.evidence is not None}

    def typicality(candidate: tuple[Answer, Sequence[str]]) -> tuple[bool, bool, float]:
        answer, ballot = candidate
        own = cited.get(answer.repeat)
        overlaps = (overlap(own, cited[other]) for other in cited if own and other != answer.repeat)
        return answer.category == category, region in ballot, math.fsum(overlaps)

    typical = max(zip(valid, ballots, strict=True), key=typicality, default=None)
    return typical[0].repeat if typical else None
