"""The rules of the gate, and `decide`, which applies one to the answers so far."""

from collections.abc import Iterable, Mapping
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


class Ruling(NamedTuple):
    """What `decide` returns. `build_decision` turns it into the `Decision` that users see."""

    verdict: Verdict
    answers_used: int
    rung: "ThresholdRung | DefaultRung"
    """The rung that gave the verdict or, for "uncertain", the last that withheld it."""
    answers: CellSummary | None = None
    """The first answers, on which that rung stopped. None when no rung has a threshold."""
    size: int = 0
    """How many places are listed. It is 1 for a cause, and 0 for "uncertain"."""

    @property
    def places(self) -> tuple[str, ...]:
        return tuple(self.answers.shortlist[: self.size]) if self.answers else ()

    @property
    def score(self) -> float | None:
        """Of what is shown or, for "uncertain", of the longest list. The default rule has none."""
        if self.answers and isinstance(self.rung, ThresholdRung):
            return self.rung.scores(self.answers)[self.size - 1]
        return None


def decide(first_answers: Mapping[int, CellSummary], rule: "Rule") -> Ruling | None:
    """The verdict of the first rung that passes, or None when the rule needs more answers.

    `first_answers[k]` summarises the first k answers. Use them in request order, as calibration
    does. Arrival order favours fast replies.
    """
    looks = [first_answers[count] for count in rule.looks if count in first_answers]
    ruling = Ruling(Verdict.UNCERTAIN, 0, rule.rungs[0])
    for rung in rule.rungs:
        if rung.threshold is None:
            continue
        if (stop := first_stop(map(rung.forecast, looks), rung.threshold)) is None:
            return None
        answers = looks[stop.look]
        used = max(ruling.answers_used, answers.answers)
        if stop.size:
            return Ruling(rung.claim.verdict, used, rung, answers, stop.size)
        ruling = Ruling(Verdict.UNCERTAIN, used, rung, answers)
    return ruling


class Forecast(NamedTuple):
    """The range in which a rung's score is likely to end once all the answers are in."""

    lows: tuple[float, ...]
    """For a list of one place, of two, and so on. A cause has one. 0 is never shown."""
    high: float


class Stop(NamedTuple):
    look: int
    """The index of the forecast at which the rung stops."""
    size: int
    """The fewest places that reach the threshold, or 0 when the rung withholds."""


def first_stop(forecasts: Iterable[Forecast], threshold: float) -> Stop | None:
    """None while the score may end on either side of the threshold."""
    for look, (lows, high) in enumerate(forecasts):
        for size, low in enumerate(lows, start=1):
            if low >= threshold:
                return Stop(look, size)
        if high < threshold:
            return Stop(look, 0)
    return None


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
    margin: float = 0.25

    @classmethod
    def early(cls, repeats: int, *, may_show: bool = True) -> Self:
        looks = (*(size for size in STORED_PREFIXES if size < repeats), repeats)
        return cls(looks, min(_FEWEST_TO_SHOW, repeats) if may_show else repeats)

    @classmethod
    def never(cls, repeats: int) -> Self:
        return cls((repeats,), repeats)

    def likely_range(self, score: float, answers: int) -> tuple[float, float]:
        """Where the score of these first answers is likely to end.

        >>> [round(end, 2) for end in StoppingRule.early(10).likely_range(0.8, 3)]
        [0.63, 0.87]
        """
        middle, doubt = score - self.drift * self._variance_left(answers), self.doubt(answers)
        return rounded(middle - doubt), rounded(middle + doubt)

    def doubt(self, answers: int) -> float:
        """How far a mean over these answers may lie from the mean over all."""
        return self.margin * sqrt(self._variance_left(answers))

    def _variance_left(self, answers: int) -> float:
        return 1 / answers - 1 / self.looks[-1]


@dataclass(frozen=True, slots=True)
class StoryCheck:
    """Withholds answers that tell rival stories, whatever their score."""

    floor: float = 0
    """The least story agreement that may be shown. At 0, stories are compared only to list them."""
    reader: str | None = None
    """What compared the stories in calibration. Nothing is then shown without comparing them."""

    def finds_rivals(self, answers: CellSummary, margin: float = 0) -> bool:
        agreement = answers.story_agreement
        return agreement is not None and max(rounded(agreement - margin), 0) < self.floor

    def passes(self, answers: CellSummary, margin: float = 0) -> bool:
        uncompared = self.reader is not None and answers.stories_uncompared is not None
        return not (uncompared or self.finds_rivals(answers, margin))


@dataclass(frozen=True, slots=True)
class ThresholdRung:
    """Makes one claim when the score reaches the threshold. Without a threshold, it never does."""

    claim: Claim
    score: Score
    threshold: float | None
    stopping: StoppingRule
    stories: StoryCheck | None = None
    places: int = 1
    """The most that a `locate` may list."""

    @property
    def signals(self) -> tuple[str, ...]:
        return self.score.signals

    def scores(self, answers: CellSummary) -> list[float]:
        """Of the leading place, of the leading two, and so on. A cause has one score."""
        sizes = min(self.places, len(answers.shortlist_votes)) if self.places > 1 else 1
        return [self.score.of(answers, self.claim, size) for size in range(1, max(sizes, 1) + 1)]

    def scores_enough(self, answers: CellSummary) -> bool:
        return self.threshold is not None and self.scores(answers)[-1] >= self.threshold

    def may_show(self, answers: CellSummary, margin: float = 0) -> bool:
        """Whether no veto applies, so that these answers are shown at some threshold."""
        stories_pass = self.stories is None or self.stories.passes(answers, margin)
        return (
            stories_pass and self.claim.is_made_by(answers) and not self.claim.is_refuted(answers)
        )

    def forecast(self, answers: CellSummary) -> Forecast:
        """It does not depend on the threshold, so calibration needs it once for all thresholds."""
        scores, count = self.scores(answers), answers.answers
        if count == self.stopping.looks[-1]:
            final = tuple(scores) if self.may_show(answers) else (0.0,)
            return Forecast(final, final[-1])
        if self.claim.is_made_by(answers) and any(answers[name] is None for name in self.signals):
            return Forecast((0.0,), 1.0)  # A later answer may yet give that signal.
        lows, highs = zip(*(self.stopping.likely_range(s, count) for s in scores), strict=True)
        doubt = self.stopping.doubt(count)
        if count < self.stopping.shows_from or not self.may_show(answers, doubt):
            return Forecast((0.0,), highs[-1])
        untied = (0.0 if self.claim.is_tied(answers, n) else low for n, low in enumerate(lows, 1))
        return Forecast(tuple(untied), highs[-1])


@dataclass(frozen=True, slots=True)
class DefaultRung:
    """The uncalibrated rule of a gate with no policy. It scores 1 if its tests pass, or else 0."""

    threshold: ClassVar[float] = 1.0
    stopping: ClassVar[StoppingRule] = StoppingRule((2, 5), 5)
    claim: ClassVar[Claim] = Claim.CATEGORY
    signals: ClassVar[tuple[str, ...]] = ("cause_certainty", "jaccard")
    overlap: ClassVar[float] = 0.6
    stories: ClassVar[StoryCheck] = StoryCheck(RIVALS_BELOW)
    text: ClassVar[str] = f"5 answers, one story and category, evidence overlap above {overlap}"

    def scores_enough(self, answers: CellSummary) -> bool:
        return answers.cause_certainty == 1 and rounded(answers.jaccard or 0) > self.overlap

    def may_show(self, answers: CellSummary) -> bool:
        """Unrelated causes can share a category, so stories must be compared unless turned off."""
        checked = answers.stories_uncompared in (None, TURNED_OFF)
        return checked and self.stories.passes(answers) and not self.claim.is_refuted(answers)

    def forecast(self, answers: CellSummary) -> Forecast:
        if answers.answers == self.stopping.looks[-1]:
            final = float(self.may_show(answers) and self.scores_enough(answers))
            return Forecast((final,), final)
        # A category that was read from text may still change to that of its story.
        stated_apart = len(answers.categories) > 1 and not answers.categories_from_text
        return Forecast((0.0,), 0.0 if stated_apart or answers.valid < answers.answers else 1.0)


@dataclass(frozen=True, slots=True)
class Rule:
    """Rungs that are tried in order: a cause, and then places. They all have the same looks."""

    rungs: tuple[ThresholdRung | DefaultRung, ...]

    @property
    def looks(self) -> tuple[int, ...]:
        return self.rungs[0].stopping.looks

    @property
    def repeats(self) -> int:
        return self.looks[-1]

    @property
    def lead(self) -> ThresholdRung | DefaultRung:
        """The first rung that has a threshold, or else the first."""
        return min(self.rungs, key=lambda rung: rung.threshold is None)

    @property
    def asks(self) -> bool:
        """A rule with no threshold withholds without asking."""
        return self.lead.threshold is not None

    @property
    def compares_stories(self) -> bool:
        return any(rung.stories for rung in self.rungs)


DEFAULT_RULE = Rule((DefaultRung(),))
