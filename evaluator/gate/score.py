"""What a shown diagnosis vouches for, and the score that a policy sets a threshold on.

Each signal is declared once, in `SIGNALS`, and `Score` says how they are combined. Rules, stopping,
policies, calibration and texts know a score only through those two.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from math import gcd
from typing import Self

from evaluator.gate.decision import Verdict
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
    def verdict(self) -> Verdict:
        return Verdict.LOCATE if self is Claim.REGION else Verdict.SHOW

    @property
    def on_category(self) -> bool:
        return self in (Claim.CATEGORY, Claim.BOTH)

    @property
    def on_region(self) -> bool:
        return self in (Claim.REGION, Claim.BOTH)

    def is_made_by(self, answers: CellSummary) -> bool:
        """Whether the answers say anything that could be shown."""
        if self is Claim.HYPOTHESIS:
            return answers.representative_has_hypothesis
        has_category = answers.category is not None or not self.on_category
        return has_category and (answers.region is not None or not self.on_region)

    def is_refuted(self, answers: CellSummary) -> bool:
        """Whether a failed patch or check rules out every answer that could be shown for it."""
        if self is Claim.HYPOTHESIS:
            return answers.representative_refuted
        return self.on_category and answers.category_refuted

    def is_tied(self, answers: CellSummary, places: int = 1) -> bool:
        """Whether what is claimed has only as many votes as something that is not."""
        return (self.on_category and answers.category_tied) or (
            self.on_region and answers.shortlist_tied[places - 1]
        )

    def is_labelled(self, answers: CellSummary) -> bool:
        """Whether the crash has labels of this kind, even if they cannot judge the answers."""
        needs = {
            "cause": self is Claim.HYPOTHESIS,
            "category": self.on_category,
            "place": self.on_region,
        }
        return all(kind in answers.labelled_on for kind in needs if needs[kind])

    def is_model_labelled(self, answers: CellSummary) -> bool:
        return self is Claim.HYPOTHESIS and answers.verdict_by_model

    def is_right(self, answers: CellSummary, places: int = 1) -> bool | None:
        """None where the labels do not tell. A list of places is right when any of them is."""
        if self is Claim.HYPOTHESIS:
            return answers.cause_correct
        marks = [answers.category_correct] if self.on_category else []
        if self.on_region:
            marks.append(
                answers.shortlist_correct[places - 1] if places > 1 else answers.region_correct
            )
        return None if None in marks else all(marks)


_WRONG_MEANS = {
    Claim.HYPOTHESIS: "the representative hypothesis was refuted",
    Claim.BOTH: "the commonest category or the place with most votes is not the true one",
    Claim.CATEGORY: "the commonest category is not the true one",
    Claim.REGION: "none of the places listed is a true one",
}


@dataclass(frozen=True, slots=True)
class Signal:
    """A value from 0 to 1, under its key in `CellSummary`, where it is declared `gated`."""

    title: str
    measured_on: str
    """What answers must give for it, in a word."""
    fewest_answers: int = 1


SIGNALS = {
    "cause_certainty": Signal("same category", "category"),
    "jaccard": Signal("evidence overlap", "evidence", fewest_answers=2),
    "region_consensus": Signal("votes for the leading place", "location"),
    "place_votes": Signal("votes for the places listed", "location"),
    "place_focus": Signal("few places named", "location"),
    "directness": Signal("few hedging words", "hypothesis"),
    "outside_tests": Signal("a place outside the tests", "location"),
    "fix_share": Signal("passing fixes", "tried patch"),
}

WEIGHTS = {
    Claim.REGION: {"place_votes": 2, "place_focus": 1, "directness": 1, "outside_tests": 1},
    Claim.CATEGORY: {"fix_share": 5, "cause_certainty": 3, "jaccard": 1, "region_consensus": 1},
    Claim.BOTH: {"fix_share": 7, "cause_certainty": 3, "jaccard": 1, "region_consensus": 3},
    Claim.HYPOTHESIS: {"fix_share": 9, "cause_certainty": 1, "jaccard": 1, "region_consensus": 1},
}
"""Of a new policy. Those for places were chosen on the recorded runs. Elsewhere, agreement on what
is claimed counts three times, and tried fixes count at least as much as all agreement."""


def supported_signals(cells: Iterable[CellSummary]) -> tuple[str, ...]:
    """The signals that most cells have, counting only cells with two valid answers or more."""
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
        """For a new policy. The weights are fixed, so nothing is fitted on the labels."""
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

    def of(self, answers: CellSummary, claim: Claim | None, places: int = 1) -> float:
        """0 when the answers do not make `claim`, or lack a signal. No threshold is that low."""
        if claim and not claim.is_made_by(answers):
            return 0.0
        total = 0.0
        for name, weight in self.weights.items():
            if (value := signal_value(answers, name, places)) is None:
                return 0.0
            total += weight * value
        return rounded(total / sum(self.weights.values()))


def signal_value(answers: CellSummary, name: str, places: int) -> float | None:
    """Only the votes grow with the number of places listed."""
    is_of_list = name == "place_votes" and places > 1
    value: float | None = answers.shortlist_votes[places - 1] if is_of_list else answers[name]
    return value


def rounded(value: float) -> float:
    """Drop floating-point noise, so that equal shares tie and 0.1 + 0.7 reaches 0.8."""
    return round(value, _DECIMALS)
