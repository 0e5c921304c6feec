"""What a cell's answers agree on, which of them speaks for the rest, and their pattern."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.answers.answer import Answer
from evaluator.metrics.intervals import mean
from evaluator.metrics.jaccard import Evidence, jaccard, overlap
from evaluator.metrics.region import group_nearby, region_votes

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


@dataclass(frozen=True, slots=True)
class Agreement:
    """How far some answers agree, on what, and whether that is right. The gate works on this."""

    answers: int
    valid: int
    category: str | None
    cause_certainty: float | None
    jaccard: float | None
    region: str | None
    region_consensus: float | None
    confidence: float | None
    """The mean of what the model reports of itself."""
    representative: int | None
    """The repeat whose hypothesis best stands for the others."""
    category_correct: bool | None = None
    region_correct: bool | None = None
    verdict_correct: bool | None = None
    """A person's verdict on the representative hypothesis."""
    region_incomparable: str | None = None
    """Why the region could not be compared with its label, which leaves it unmarked."""
    region_named: float | None = None
    """The share of all answers that name the region, alone or among others."""

    @property
    def correct(self) -> bool | None:
        if self.verdict_correct is not None:
            return self.verdict_correct
        if self.region_incomparable and self.category_correct:
            return None
        known = [mark for mark in (self.category_correct, self.region_correct) if mark is not None]
        return all(known) if known else None


def measure_agreement(answers: Sequence[Answer]) -> Agreement:
    """Measure answers given in repeat order. Invalid ones count against every share."""
    valid = [answer for answer in answers if answer.valid]
    category, certainty = _top_category(valid, len(answers))
    ballots = group_nearby([answer.regions or () for answer in valid])
    votes = region_votes(ballots)
    region = max(votes, key=votes.__getitem__, default=None)
    gives_regions = not valid or any(answer.regions is not None for answer in valid)
    consensus = float(votes[region] / len(answers)) if region is not None else 0.0
    evidence = {
        answer.repeat: Evidence.of(answer.evidence)
        for answer in valid
        if answer.evidence is not None
    }

    def typicality(candidate: tuple[Answer, tuple[str, ...]]) -> tuple[bool, bool, float]:
        answer, ballot = candidate
        return answer.category == category, region in ballot, _centrality(answer.repeat, evidence)

    typical = max(zip(valid, ballots, strict=True), key=typicality, default=None)
    return Agreement(
        answers=len(answers),
        valid=len(valid),
        category=category,
        cause_certainty=certainty if answers else None,
        jaccard=jaccard(list(evidence.values())),
        region=region,
        region_consensus=consensus if answers and gives_regions else None,
        confidence=mean(answer.confidence for answer in valid),
        representative=typical[0].repeat if typical else None,
        region_named=sum(region in each for each in ballots) / len(answers) if region else None,
    )


def _top_category(valid: Sequence[Answer], total: int) -> tuple[str | None, float | None]:
    if not valid:
        return None, 0.0
    counts = Counter(answer.category for answer in valid if answer.category is not None)
    if not counts:
        return None, None
    category, count = counts.most_common(1)[0]
    return category, count / total


def _centrality(repeat: int, evidence: dict[int, Evidence]) -> float:
    """An answer's total overlap with the others."""
    own = evidence.get(repeat)
    if own is None:
        return 0.0
    return math.fsum(overlap(own, cited) for other, cited in evidence.items() if other != repeat)


def pattern(agreement: Agreement, cutoffs: Cutoffs) -> str | None:
    if agreement.valid < 2:
        return "insufficient"
    if agreement.cause_certainty is None or agreement.jaccard is None:
        return None
    if agreement.cause_certainty >= cutoffs.certainty:
        return "stable" if agreement.jaccard > cutoffs.jaccard else "surface"
    return "region_only" if agrees_on_place(agreement, cutoffs) else "scattered"


def agrees_on_place(agreement: Agreement, cutoffs: Cutoffs) -> bool:
    """Identical answers that name several places have a low consensus, and yet they agree."""
    return (agreement.region_named or agreement.region_consensus or 0) >= cutoffs.consensus
