"""What a shown diagnosis vouches for, and the score that a policy sets a threshold on.

Each signal is declared once, in `SIGNALS`, and `Score` says how they are combined. Rules, stopping,
policies, calibration and texts know a score only through those two.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from math import gcd
from typing import Any, Self

from evaluator.metrics.summary import CellSummary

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
        """The votes that decide what is claimed."""
        return tuple(name for name, signal in SIGNALS.items() if self in signal.decides)

    def is_made_by(self, answers: CellSummary) -> bool:
        """Whether the answers say anything that could be shown."""
        return all(part is not None for part in self.content(answers))

    def is_tied_in(self, answers: CellSummary) -> bool:
        """Whether what is claimed has only as many votes as another."""
        return (self.on_category and answers.category_tied) or (
            self.on_region and answers.region_tied
        )

    def content(self, answers: CellSummary) -> tuple[str | int | None, ...]:
        """What is claimed: the category, the region, both, or the representative's repeat."""
        return {
            Claim.HYPOTHESIS: (answers.representative,),
            Claim.BOTH: (answers.category, answers.region),
            Claim.CATEGORY: (answers.category,),
            Claim.REGION: (answers.region,),
        }[self]

    def is_right(self, answers: CellSummary) -> bool | None:
        """None where the labels do not tell."""
        marks = {
            Claim.HYPOTHESIS: (answers.cause_correct,),
            Claim.BOTH: (answers.category_correct, answers.region_correct),
            Claim.CATEGORY: (answers.category_correct,),
            Claim.REGION: (answers.region_correct,),
        }[self]
        return None if None in marks else all(marks)


_WRONG_MEANS = {
    Claim.HYPOTHESIS: "a person refuted the representative hypothesis",
    Claim.BOTH: "the commonest category or the region with most votes is not the true one",
    Claim.CATEGORY: "the commonest category is not the true one",
    Claim.REGION: "the region with most votes is not a true location",
}


@dataclass(frozen=True, slots=True)
class Signal:
    """A value from 0 to 1, under its key in `CellSummary`, where it is declared `gated`."""

    title: str
    measured_on: str
    """What answers must give for it, in a word."""
    decides: Collection[Claim] = ()
    """The claims that name the winner of this vote."""
    fewest_answers: int = 1


SIGNALS = {
    "cause_certainty": Signal("same category", "category", (Claim.CATEGORY, Claim.BOTH)),
    "jaccard": Signal("evidence overlap", "evidence", fewest_answers=2),
    "region_consensus": Signal(
        "votes for the leading place", "location", (Claim.REGION, Claim.BOTH)
    ),
    "place_votes": Signal("votes for the leading place", "location"),
    "place_focus": Signal("few places named", "location"),
    "directness": Signal("few hedging words", "hypothesis"),
    "outside_tests": Signal("a place outside the tests", "location"),
}

WEIGHTS = {
    Claim.REGION: {"place_votes": 1, "place_focus": 1, "directness": 1, "outside_tests": 1},
    Claim.CATEGORY: {"cause_certainty": 3, "jaccard": 1, "region_consensus": 1},
    Claim.BOTH: {"cause_certainty": 3, "jaccard": 1, "region_consensus": 3},
    Claim.HYPOTHESIS: {"cause_certainty": 1, "jaccard": 1, "region_consensus": 1},
}
"""Of a new policy. Fits on recorded runs of either language round to the region's: see
benchmarks/gate_score.py. Those runs have no true category, so elsewhere agreement on what is
claimed simply counts three times."""


def supported_signals(cells: Iterable[CellSummary]) -> tuple[str, ...]:
    """Those that most cells have, of the cells with enough valid answers to tell."""
    comparable = [cell for cell in cells if cell.valid >= 2]
    return tuple(
        name
        for name in SIGNALS
        if 2 * sum(cell[name] is not None for cell in comparable) > len(comparable)
    )


@dataclass(frozen=True, slots=True)
class Score:
    """A weighted mean of signals.

    >>> Score.for_claim(Claim.BOTH, ["jaccard", "region_consensus"]).text
    '(jaccard + 3 x region_consensus) / 4'
    >>> Score.for_claim(Claim.REGION, ["place_votes"]).text
    'place_votes'
    """

    weights: Mapping[str, int]

    @classmethod
    def for_claim(cls, claim: Claim, signals: Collection[str]) -> Self:
        """A new policy's. The weights are fixed: nothing is fitted on the labels that certify."""
        weights = {name: weight for name, weight in WEIGHTS[claim].items() if name in signals}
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

    def of(self, answers: CellSummary, claim: Claim) -> float:
        """0 when there is nothing to show, or a signal is missing. No threshold is that low."""
        if not claim.is_made_by(answers):
            return 0.0
        total = 0.0
        for name, weight in self.weights.items():
            if (value := answers[name]) is None:
                return 0.0
            total += weight * value
        return rounded(total / sum(self.weights.values()))


def rounded(value: float) -> float:
    """Drop floating-point noise, so that equal shares tie and 0.1 + 0.7 reaches 0.8."""
    return round(value, _DECIMALS)
