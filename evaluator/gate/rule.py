"""When a diagnosis is shown. No rule shows less when the answers agree more."""

from dataclasses import dataclass
from enum import StrEnum
from math import sqrt
from typing import ClassVar, NamedTuple, Self

from evaluator.gate.score import Claim, Measures, Score, exact, measures_of
from evaluator.metrics.stories import RIVALS_BELOW
from evaluator.metrics.summary import CellSummary
from evaluator.results.analysis import STORED_PREFIXES

_FEWEST_TO_SHOW = 3
_WAIVED = "the categoriser is none"


class Verdict(StrEnum):
    SHOW = "show"
    UNCERTAIN = "uncertain"


class Forecast(NamedTuple):
    """The gate shows at a threshold up to `low`, and withholds at one above `high`."""

    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Stopping:
    """Stops when the verdict is likely. The constants were chosen on the recorded runs."""

    looks: tuple[int, ...]
    """The numbers of answers at which it may stop, up to the policy's."""
    shows_from: int
    drift: float = 0.2
    """A few answers name fewer places than all will, so their score runs high."""
    margin: float = 0.2

    @classmethod
    def early(cls, repeats: int, *, may_show: bool = True) -> Self:
        looks = (*(size for size in STORED_PREFIXES if size < repeats), repeats)
        return cls(looks, min(_FEWEST_TO_SHOW, repeats) if may_show else repeats)

    @classmethod
    def never(cls, repeats: int) -> Self:
        return cls((repeats,), repeats)

    def forecast(self, score: float, answers: int) -> Forecast:
        """Where the score of all the answers is likely to end.

        >>> [round(end, 2) for end in Stopping.early(10).forecast(0.8, 3)]
        [0.66, 0.85]
        """
        middle, doubt = score - self.drift * self._unheard(answers), self.doubt(answers)
        return Forecast(exact(middle - doubt), exact(middle + doubt))

    def doubt(self, answers: int) -> float:
        """How far a mean over these answers may lie from that over all."""
        return self.margin * sqrt(self._unheard(answers))

    def _unheard(self, answers: int) -> float:
        return 1 / answers - 1 / self.looks[-1]


@dataclass(frozen=True, slots=True)
class StoryFloor:
    """Answers whose story agreement is lower tell rival stories. No score shows them."""

    floor: float
    reader: str | None
    """What compared the stories in calibration. None when nothing did."""

    def finds_rivals(self, agreement: CellSummary, margin: float = 0) -> bool:
        found = agreement.story_agreement
        return found is not None and exact(found - margin) < self.floor

    def admits(self, agreement: CellSummary) -> bool:
        """What was certified with stories compared is not shown without."""
        uncompared = self.reader is not None and agreement.stories_uncompared is not None
        return not (uncompared or self.finds_rivals(agreement))


@dataclass(frozen=True, slots=True)
class ThresholdRule:
    """Show when the score of `repeats` answers reaches the threshold; never, without one."""

    repeats: int
    claim: Claim
    score: Score
    threshold: float | None
    stopping: Stopping | None = None
    """Without one, it stops only when the verdict is certain."""
    stories: StoryFloor | None = None

    @property
    def signals(self) -> tuple[str, ...]:
        return self.score.signals

    def passes(self, measures: Measures) -> bool:
        return self.threshold is not None and self.score.combine(measures) >= self.threshold

    def admits(self, agreement: CellSummary) -> bool:
        """Whether these answers could be shown at some threshold."""
        told_once = self.stories is None or self.stories.admits(agreement)
        return told_once and self.claim.is_made_by(agreement)

    def forecast(self, first: CellSummary) -> Forecast:
        """Of a cell's first answers. The live gate, replay and calibration all decide by this."""
        score = self.score.of(first, self.claim)
        if self.stopping is None or first.answers == self.repeats:
            final = score if self.admits(first) else 0.0
            return Forecast(final, final)
        if self.claim.is_made_by(first) and any(first[name] is None for name in self.signals):
            return Forecast(0.0, 1.0)  # A later answer may yet give that signal.
        low, high = self.stopping.forecast(score, first.answers)
        may_show = (
            first.answers >= self.stopping.shows_from
            and self.admits(first)
            and not self.claim.is_tied_in(first)
            and not (
                self.stories
                and self.stories.finds_rivals(first, self.stopping.doubt(first.answers))
            )
        )
        return Forecast(max(low, 0.0) if may_show else 0.0, high)


@dataclass(frozen=True, slots=True)
class DefaultRule:
    """For a gate with no policy. It is uncalibrated."""

    repeats: ClassVar[int] = 5
    claim: ClassVar[Claim] = Claim.CATEGORY
    signals: ClassVar[tuple[str, ...]] = ("cause_certainty", "jaccard")
    overlap: ClassVar[float] = 0.6
    stories: ClassVar[StoryFloor] = StoryFloor(RIVALS_BELOW, None)
    text: ClassVar[str] = (
        f"{repeats} answers, one story and category, evidence overlap above {overlap}"
    )

    def passes(self, measures: Measures) -> bool:
        certainty, overlap = (exact(measures[name] or 0) for name in self.signals)
        return certainty == 1 and overlap > self.overlap

    def admits(self, agreement: CellSummary) -> bool:
        """Only the user can waive the stories. Five unrelated causes may share a category."""
        checked = agreement.stories_uncompared in (None, _WAIVED)
        return checked and self.stories.admits(agreement) and self.claim.is_made_by(agreement)


Rule = ThresholdRule | DefaultRule


def verdict_of(agreement: CellSummary, rule: Rule) -> Verdict:
    """The verdict on a full set of answers."""
    shown = rule.admits(agreement) and rule.passes(measures_of(agreement))
    return Verdict.SHOW if shown else Verdict.UNCERTAIN
