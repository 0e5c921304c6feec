"""When a diagnosis is shown, and when the answers still to come can no longer change that.

No rule shows less when the answers agree more.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import ClassVar

from evaluator.answers.answer import Answer, Citation, InvalidReason
from evaluator.gate.score import SIGNALS, Claim, Measures, Outlook, Score, exact, measures_of
from evaluator.metrics.summary import CellSummary


class Verdict(StrEnum):
    SHOW = "show"
    UNCERTAIN = "uncertain"


@dataclass(frozen=True, slots=True)
class ThresholdRule:
    """Show when the score of `repeats` answers reaches the threshold; never, without one."""

    repeats: int
    claim: Claim
    score: Score
    threshold: float | None

    @property
    def signals(self) -> tuple[str, ...]:
        return self.score.signals

    def passes(self, measures: Measures) -> bool:
        return self.threshold is not None and self.score.combine(measures) >= self.threshold


@dataclass(frozen=True, slots=True)
class DefaultRule:
    """For a gate with no policy. It is uncalibrated."""

    repeats: ClassVar[int] = 5
    claim: ClassVar[Claim] = Claim.CATEGORY
    signals: ClassVar[tuple[str, ...]] = ("cause_certainty", "jaccard")
    overlap: ClassVar[float] = 0.6
    text: ClassVar[str] = f"{repeats} answers in one category, evidence overlap above {overlap}"

    def passes(self, measures: Measures) -> bool:
        certainty, overlap = (exact(measures[name] or 0) for name in self.signals)
        return certainty == 1 and overlap > self.overlap


Rule = ThresholdRule | DefaultRule


def verdict_of(agreement: CellSummary, rule: Rule) -> Verdict:
    """The verdict on a full set of answers."""
    shown = rule.claim.is_made_by(agreement) and rule.passes(measures_of(agreement))
    return Verdict.SHOW if shown else Verdict.UNCERTAIN


def settled_verdict(
    answers: Sequence[Answer], rule: Rule, *, sources_may_grow: bool = False
) -> Verdict | None:
    """The verdict that all the rule's answers will give, or None while the rest could change it.

    When later replies can bring in more sources, the quotes and places of these answers may yet
    be read differently, and only their categories are relied on.
    """
    remaining = rule.repeats - len(answers)
    if not remaining:
        return verdict_of(CellSummary(answers), rule)
    valid = [answer for answer in answers if answer.valid]
    outlooks = {
        name: Outlook()
        if sources_may_grow and signal.rests_on_sources
        else signal.outlook(valid, remaining, rule.repeats)
        for name, signal in SIGNALS.items()
    }
    if not rule.passes({name: outlook.high for name, outlook in outlooks.items()}):
        return Verdict.UNCERTAIN
    claim_is_fixed = rule.claim is not Claim.HYPOTHESIS and all(
        outlooks[name].winner_is_fixed for name in rule.claim.signals
    )
    if claim_is_fixed and rule.passes({name: outlook.low for name, outlook in outlooks.items()}):
        return Verdict.SHOW
    return None


def stop_early(
    answers: Sequence[Answer], rule: Rule, *, sources_may_grow: bool = False
) -> tuple[Verdict, int]:
    """The verdict on recorded answers, and how many it takes. Too few of them give "uncertain"."""
    for used in range(len(answers) + 1):
        if verdict := settled_verdict(answers[:used], rule, sources_may_grow=sources_may_grow):
            return verdict, used
    return Verdict.UNCERTAIN, len(answers)


def answers_to_ask(answers: Sequence[Answer], rule: Rule, *, sources_may_grow: bool = False) -> int:
    """How many answers can be requested together, since fewer would hardly settle the verdict.

    It tries the extremes: answers that are invalid, that agree, and that agree with nothing.
    """
    remaining = rule.repeats - len(answers)
    representative = CellSummary(answers).representative
    typical = next((one for one in answers if one.repeat == representative), _unlike_any(0))
    futures = [
        [Answer(0, InvalidReason.UNPARSABLE)] * remaining,
        [typical] * remaining,
        [replace(_unlike_any(place), regions=()) for place in range(remaining)],
    ]
    for count in range(1, remaining):
        for future in futures:
            if settled_verdict(
                [*answers, *future[:count]], rule, sources_may_grow=sources_may_grow
            ):
                return count
    return remaining


def _unlike_any(place: int) -> Answer:
    name = f"\0{place}"
    return Answer(
        0, stated_category=name, regions=(name,), evidence=(Citation(name, name, (name,)),)
    )
