"""The rules of the gate, and `decide`, which applies one to the answers so far."""

from dataclasses import dataclass
from math import sqrt
from typing import ClassVar, NamedTuple, Self

from evaluator.answers.stories import TURNED_OFF
from evaluator.gate.decision import Verdict
from evaluator.gate.score import Claim, Score, rounded
from evaluator.metrics.stories import RIVALS_BELOW
from evaluator.metrics.summary import CellSummary
from evaluator.results.analysis import STORED_PREFIXES

_FEWEST_TO_SHOW = 3


def decide(answers: CellSummary, rule: "Rule") -> Verdict | None:
    """The verdict on a crash's first answers, or None when the rule needs more of them.

    Use answers in request order, as calibration does. Arrival order favours fast replies.
    """
    if rule.threshold is None:
        return Verdict.UNCERTAIN
    if answers.answers not in rule.stopping.looks:
        return None
    return rule.forecast(answers).verdict(rule.threshold)


class Forecast(NamedTuple):
    """The range in which the score is likely to end once all the answers are in."""

    low: float
    high: float

    def verdict(self, threshold: float) -> Verdict | None:
        """None while the score may end on either side of the threshold."""
        if self.low >= threshold:
            return Verdict.SHOW
        return Verdict.UNCERTAIN if self.high < threshold else None


@dataclass(frozen=True, slots=True)
class StoppingRule:
    """When the gate may decide before it has all the answers.

    The constants were chosen on the recorded runs.
    """

    looks: tuple[int, ...]
    """The numbers of answers at which the gate may decide. The last is all of them."""
    shows_from: int
    """With fewer answers than this, the gate may only withhold."""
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

    def next_look(self, answers: int) -> int:
        return next(look for look in self.looks if look > answers)

    def forecast(self, score: float, answers: int) -> Forecast:
        """
        >>> [round(end, 2) for end in StoppingRule.early(10).forecast(0.8, 3)]
        [0.66, 0.85]
        """
        middle, doubt = score - self.drift * self._variance_left(answers), self.doubt(answers)
        return Forecast(rounded(middle - doubt), rounded(middle + doubt))

    def doubt(self, answers: int) -> float:
        """How far a mean over these answers may lie from the mean over all."""
        return self.margin * sqrt(self._variance_left(answers))

    def _variance_left(self, answers: int) -> float:
        return 1 / answers - 1 / self.looks[-1]


@dataclass(frozen=True, slots=True)
class StoryCheck:
    """Withholds answers that tell rival stories, whatever their score."""

    floor: float
    """The least story agreement that may be shown."""
    reader: str | None
    """What compared the stories in calibration. None when nothing did."""

    def finds_rivals(self, answers: CellSummary, margin: float = 0) -> bool:
        agreement = answers.story_agreement
        return agreement is not None and rounded(agreement - margin) < self.floor

    def passes(self, answers: CellSummary) -> bool:
        """A policy that was certified with stories compared shows nothing without them."""
        uncompared = self.reader is not None and answers.stories_uncompared is not None
        return not (uncompared or self.finds_rivals(answers))


@dataclass(frozen=True, slots=True)
class ThresholdRule:
    """A policy's rule: show when the score reaches the threshold. Without one, never show."""

    claim: Claim
    score: Score
    threshold: float | None
    stopping: StoppingRule
    stories: StoryCheck | None = None

    @property
    def repeats(self) -> int:
        return self.stopping.looks[-1]

    @property
    def signals(self) -> tuple[str, ...]:
        return self.score.signals

    def scores_enough(self, answers: CellSummary) -> bool:
        return self.threshold is not None and self.score.of(answers, self.claim) >= self.threshold

    def may_show(self, answers: CellSummary) -> bool:
        """Whether these answers could be shown at some threshold."""
        tell_one_story = self.stories is None or self.stories.passes(answers)
        return tell_one_story and self.claim.is_made_by(answers)

    def forecast(self, answers: CellSummary) -> Forecast:
        """It does not depend on the threshold, so calibration needs it once for all thresholds."""
        score, count = self.score.of(answers, self.claim), answers.answers
        if count == self.repeats:
            final = score if self.may_show(answers) else 0.0
            return Forecast(final, final)
        if self.claim.is_made_by(answers) and any(answers[name] is None for name in self.signals):
            return Forecast(0.0, 1.0)  # A later answer may yet give that signal.
        low, high = self.stopping.forecast(score, count)
        may_show_now = (
            count >= self.stopping.shows_from
            and self.may_show(answers)
            and not self.claim.is_tied_in(answers)
            and not (
                self.stories and self.stories.finds_rivals(answers, self.stopping.doubt(count))
            )
        )
        return Forecast(max(low, 0.0) if may_show_now else 0.0, high)


@dataclass(frozen=True, slots=True)
class DefaultRule:
    """The uncalibrated rule of a gate with no policy. It scores 1 if its tests pass, or else 0."""

    repeats: ClassVar[int] = 5
    threshold: ClassVar[float] = 1.0
    stopping: ClassVar[StoppingRule] = StoppingRule((2, repeats), repeats)
    claim: ClassVar[Claim] = Claim.CATEGORY
    signals: ClassVar[tuple[str, ...]] = ("cause_certainty", "jaccard")
    overlap: ClassVar[float] = 0.6
    stories: ClassVar[StoryCheck] = StoryCheck(RIVALS_BELOW, None)
    text: ClassVar[str] = (
        f"{repeats} answers, one story and category, evidence overlap above {overlap}"
    )

    def scores_enough(self, answers: CellSummary) -> bool:
        return answers.cause_certainty == 1 and rounded(answers.jaccard or 0) > self.overlap

    def may_show(self, answers: CellSummary) -> bool:
        """Five unrelated causes may share a category, so only the user can waive the stories."""
        checked = answers.stories_uncompared in (None, TURNED_OFF)
        return checked and self.stories.passes(answers)

    def forecast(self, answers: CellSummary) -> Forecast:
        if answers.answers == self.repeats:
            final = float(self.may_show(answers) and self.scores_enough(answers))
            return Forecast(final, final)
        # A category that was read from text may still change to that of its story.
        stated_apart = len(answers.categories) > 1 and not answers.categories_from_text
        return Forecast(0.0, 0.0 if stated_apart or answers.valid < answers.answers else 1.0)


Rule = ThresholdRule | DefaultRule
