"""What a cell's answers agree on, and which of them speaks for the rest."""

import math
from collections import Counter
from collections.abc import Sequence

from evaluator.answers.answer import Answer
from evaluator.metrics.intervals import mean
from evaluator.metrics.jaccard import Evidence, jaccard, overlap
from evaluator.metrics.region import group_nearby, region_votes
from evaluator.metrics.summary import Agreement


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
