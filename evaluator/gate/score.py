"""What a shown diagnosis vouches for, and the score that a policy sets a threshold on.

Each signal is declared once, in `SIGNALS`, and `Score` says how they are combined. Rules, stopping,
policies, calibration and texts know a score only through those two.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations
from math import comb, fsum, gcd
from typing import Any, NamedTuple, Self

from evaluator.answers.answer import Answer
from evaluator.metrics.jaccard import cited_evidence, overlap
from evaluator.metrics.region import vote_bounds
from evaluator.metrics.summary import CellSummary

Measures = Mapping[str, float | None]
"""A value for each signal."""

_CLAIM_WEIGHT = 3
"""Agreement on what is claimed counts this many times. benchmarks/gate_score.py measures it."""
_DECIMALS = 9


class Claim(StrEnum):
    """In the order preferred when the labels support several equally."""

    HYPOTHESIS = "hypothesis"
    BOTH = "both"
    CATEGORY = "category"
    REGION = "region"

    @property
    def wrong_means(self) -> str:
        return _WRONG_MEANS[self]

    @property
    def on_category(self) -> bool:
        return self in (Claim.CATEGORY, Claim.BOTH)

    @property
    def on_region(self) -> bool:
        return self in (Claim.REGION, Claim.BOTH)

    @property
    def signals(self) -> tuple[str, ...]:
        """Those that elect what is claimed."""
        return tuple(name for name, signal in SIGNALS.items() if self in signal.elects)

    def is_made_by(self, agreement: CellSummary) -> bool:
        """Whether the answers say anything that could be shown."""
        return all(part is not None for part in self.content(agreement))

    def content(self, agreement: CellSummary) -> tuple[str | int | None, ...]:
        """What is claimed: the category, the region, both, or the representative's repeat."""
        return {
            Claim.HYPOTHESIS: (agreement.representative,),
            Claim.BOTH: (agreement.category, agreement.region),
            Claim.CATEGORY: (agreement.category,),
            Claim.REGION: (agreement.region,),
        }[self]

    def is_right(self, agreement: CellSummary) -> bool | None:
        """None where the labels do not tell."""
        marks = {
            Claim.HYPOTHESIS: (agreement.verdict_correct,),
            Claim.BOTH: (agreement.category_correct, agreement.region_correct),
            Claim.CATEGORY: (agreement.category_correct,),
            Claim.REGION: (agreement.region_correct,),
        }[self]
        return None if None in marks else all(marks)


_WRONG_MEANS = {
    Claim.HYPOTHESIS: "a person refuted the representative hypothesis",
    Claim.BOTH: "the commonest category or the region with most votes is not the true one",
    Claim.CATEGORY: "the commonest category is not the true one",
    Claim.REGION: "the region with most votes is not a true location",
}


class Outlook(NamedTuple):
    """Where a signal can end once all answers are in. By default, anywhere."""

    low: float | None = None
    """None when it may end unknown."""
    high: float | None = 1.0
    winner_is_fixed: bool = False


def _category_outlook(valid: Sequence[Answer], remaining: int, total: int) -> Outlook:
    counts = Counter(answer.category for answer in valid if answer.category is not None)
    first, second, *_ = [*sorted(counts.values(), reverse=True), 0, 0]
    # A possible tie is left open: a request that timed out may have been the one to break it.
    return Outlook(first / total or None, (first + remaining) / total, first > second + remaining)


def _overlap_outlook(valid: Sequence[Answer], remaining: int, total: int) -> Outlook:
    evidence = cited_evidence(valid)
    count = len(evidence)
    if count < 2:
        return Outlook(None, 1.0 if count + remaining >= 2 else None)
    shared = fsum(overlap(*pair) for pair in combinations(evidence, 2))
    # Jaccard distance obeys the triangle inequality: no answer is close to several that are apart.
    best_newcomer = count - (comb(count, 2) - shared) / (count - 1)
    high = (shared + remaining * best_newcomer + comb(remaining, 2)) / comb(count + remaining, 2)
    return Outlook(shared / comb(count + remaining, 2), high)


def _region_outlook(valid: Sequence[Answer], remaining: int, total: int) -> Outlook:
    """Spellings and bare lines are regrouped as answers arrive, so votes have bounds."""
    votes = vote_bounds([answer.regions or () for answer in valid])
    if votes is None:
        return Outlook(None, remaining / total)
    return Outlook(
        float(votes.leader / total),
        float((votes.most + remaining) / total),
        votes.leader > votes.rival + remaining,
    )


@dataclass(frozen=True, slots=True)
class Signal:
    """A metric from 0 to 1, under its key in `CellSummary`, where it is declared `gated`."""

    measured_on: str
    """What answers must give for it, in a word."""
    outlook: Callable[[Sequence[Answer], int, int], Outlook] = lambda *_: Outlook()
    """From the valid answers, how many are to come, and the total. It lets the gate stop early."""
    elects: Collection[Claim] = ()
    """The claims that name its winner."""
    fewest_answers: int = 1
    rests_on_sources: bool = True
    """More sources may change how the answers so far are read."""


SIGNALS = {
    "cause_certainty": Signal(
        "category", _category_outlook, (Claim.CATEGORY, Claim.BOTH), rests_on_sources=False
    ),
    "jaccard": Signal("evidence", _overlap_outlook, fewest_answers=2),
    "region_consensus": Signal("location", _region_outlook, (Claim.REGION, Claim.BOTH)),
}


def measures_of(agreement: CellSummary) -> Measures:
    return {name: agreement[name] for name in SIGNALS}


def supported_signals(agreements: Iterable[CellSummary]) -> tuple[str, ...]:
    """Those that most cells have, of the cells with enough valid answers to tell."""
    telling = [measures_of(agreement) for agreement in agreements if agreement.valid >= 2]
    return tuple(
        name
        for name in SIGNALS
        if 2 * sum(cell[name] is not None for cell in telling) > len(telling)
    )


@dataclass(frozen=True, slots=True)
class Score:
    """A weighted mean of signals. Stopping relies on it never falling when a signal rises.

    >>> Score.for_claim(Claim.REGION, ["jaccard", "region_consensus"]).text
    '(jaccard + 3 x region_consensus) / 4'
    >>> Score.for_claim(Claim.REGION, ["region_consensus"]).text
    'region_consensus'
    """

    weights: Mapping[str, int]

    @classmethod
    def for_claim(cls, claim: Claim, signals: Iterable[str]) -> Self:
        """A new policy's. The weights are fixed: nothing is fitted on the labels that certify."""
        weights = {name: _CLAIM_WEIGHT if name in claim.signals else 1 for name in signals}
        return cls({name: weight // gcd(*weights.values()) for name, weight in weights.items()})

    @property
    def signals(self) -> tuple[str, ...]:
        return tuple(self.weights)

    @property
    def text(self) -> str:
        terms = [
            name if times == 1 else f"{times} x {name}" for name, times in self.weights.items()
        ]
        total = sum(self.weights.values())
        return terms[0] if len(terms) == 1 else f"({' + '.join(terms)}) / {total}"

    def as_json(self) -> dict[str, Any]:
        """Its fields in a policy and in a calibration."""
        return {"weights": dict(self.weights)}

    def of(self, agreement: CellSummary, claim: Claim) -> float:
        """0 when there is nothing to show."""
        return self.combine(measures_of(agreement)) if claim.is_made_by(agreement) else 0.0

    def combine(self, measures: Measures) -> float:
        """0 when a signal is missing: no threshold is that low, so the gate stays shut."""
        total = 0.0
        for name, weight in self.weights.items():
            if (value := measures[name]) is None:
                return 0.0
            total += weight * value
        return exact(total / sum(self.weights.values()))


def exact(value: float) -> float:
    """Drop floating-point noise, so that equal shares tie and 0.1 + 0.7 reaches 0.8."""
    return round(value, _DECIMALS)
