"""Takes the answers about one crash one by one, and says when the rule has heard enough.

Comparing stories takes a model or a request, and they can only keep a diagnosis back. So a hearing
asks for them just when it would otherwise show one.
"""

from abc import ABC, abstractmethod
from bisect import insort
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count, repeat
from operator import attrgetter

from evaluator.answers.answer import Answer, Citation, InvalidReason
from evaluator.gate.bounds import Bounds, Outlook
from evaluator.gate.rule import Rule, Stopping, ThresholdRule, Verdict, verdict_of
from evaluator.gate.score import Claim
from evaluator.metrics.summary import CellSummary


class Hearing(ABC):
    in_order: bool
    """Whether the answers must be added in repeat order."""

    def __init__(self, rule: Rule) -> None:
        self.answers: list[Answer] = []
        """Those that the verdict rests on, in repeat order."""
        self.verdict: Verdict | None = None
        """None while it takes more answers, or their stories."""
        self.awaits_stories = False
        """Compare the answers' stories, and call `weigh`, before adding another."""
        self._rule = rule

    def add(self, answer: Answer) -> None:
        insort(self.answers, answer, key=attrgetter("repeat"))
        self.weigh()

    @property
    def lacks_stories(self) -> bool:
        told = [answer for answer in self.answers if answer.hypothesis]
        unread = len(told) > 1 and any(answer.likeness is None for answer in told)
        return unread and self._rule.stories is not None

    def weigh(self) -> None:
        agreement, supposing = CellSummary(self.answers), self.lacks_stories
        if supposing:
            agreement = agreement.changed(story_agreement=1.0, stories_uncompared=None)
        verdict = self._verdict_on(agreement)
        self.awaits_stories = supposing and verdict is Verdict.SHOW
        self.verdict = None if self.awaits_stories else verdict

    @abstractmethod
    def _verdict_on(self, agreement: CellSummary) -> Verdict | None: ...

    @abstractmethod
    def wanted(self) -> int:
        """How many answers can be requested together, since fewer would hardly give a verdict."""


def open_hearing(rule: Rule, *, sources_may_grow: bool = False) -> Hearing:
    """When later replies can bring in more sources, the quotes and places of the answers so far
    may yet be read differently, and only their categories are certain."""
    if isinstance(rule, ThresholdRule) and rule.stopping:
        hearing: Hearing = _UntilLikely(rule, rule.stopping)
    else:
        hearing = _UntilCertain(rule, Bounds(rule.repeats, categories_only=sources_may_grow))
    hearing.weigh()
    return hearing


def stop_early(
    answers: Iterable[Answer], rule: Rule, *, sources_may_grow: bool = False
) -> tuple[Verdict, int]:
    """The verdict on recorded answers, and how many it takes. Too few of them give "uncertain"."""
    hearing = open_hearing(rule, sources_may_grow=sources_may_grow)
    for answer in answers:
        if hearing.verdict:
            break
        hearing.add(answer)
    return hearing.verdict or Verdict.UNCERTAIN, len(hearing.answers)


class _UntilLikely(Hearing):
    """It is certified on the first answers asked. The first to arrive are no fair draw of them."""

    in_order = True

    def __init__(self, rule: ThresholdRule, stopping: Stopping) -> None:
        super().__init__(rule)
        self._threshold, self._forecast, self._looks = rule.threshold, rule.forecast, stopping.looks

    def _verdict_on(self, agreement: CellSummary) -> Verdict | None:
        if self._threshold is None:
            return Verdict.UNCERTAIN
        if agreement.answers not in self._looks:
            return None
        low, high = self._forecast(agreement)
        if low >= self._threshold:
            return Verdict.SHOW
        return Verdict.UNCERTAIN if high < self._threshold else None

    def wanted(self) -> int:
        heard = len(self.answers)
        return 0 if self.verdict else next(look for look in self._looks if look > heard) - heard


class _UntilCertain(Hearing):
    """Its verdict and its claim are those that all the answers would give."""

    in_order = False

    def __init__(self, rule: Rule, bounds: Bounds) -> None:
        super().__init__(rule)
        self._bounds = bounds

    def add(self, answer: Answer) -> None:
        self._bounds.add(answer)
        super().add(answer)

    def _verdict_on(self, agreement: CellSummary) -> Verdict | None:
        if self._bounds.remaining:
            return self._certain(self._bounds)
        return verdict_of(agreement, self._rule)

    def wanted(self) -> int:
        """It tries the extremes: answers that are invalid, that agree, and that all differ."""
        if self.verdict:
            return 0
        futures: list[tuple[Bounds, Iterator[Answer]]] = [
            (self._bounds.copy(), repeat(Answer(0, InvalidReason.UNPARSABLE))),
            (self._bounds.copy(), repeat(self._typical())),
            (self._bounds.copy(), (_unlike_any(place, regions=False) for place in count())),
        ]
        for more in range(1, self._bounds.remaining):
            for bounds, future in futures:
                bounds.add(next(future))
                if self._certain(bounds):
                    return more
        return self._bounds.remaining

    def _certain(self, bounds: Bounds) -> Verdict | None:
        rule, bounded = self._rule, bounds.outlooks()
        outlooks = {name: bounded.get(name, Outlook()) for name in rule.signals}
        if not rule.passes({name: outlook.high for name, outlook in outlooks.items()}):
            return Verdict.UNCERTAIN
        # The answers to come may tell other stories, or speak better for the rest.
        needs_all = rule.stories is not None or rule.claim is Claim.HYPOTHESIS
        claim_is_fixed = not needs_all and all(
            bounded.get(name, Outlook()).winner_is_fixed for name in rule.claim.signals
        )
        if claim_is_fixed and rule.passes({name: one.low for name, one in outlooks.items()}):
            return Verdict.SHOW
        return None

    def _typical(self) -> Answer:
        valid = [answer for answer in self.answers if answer.valid]
        categories = Counter(answer.category for answer in valid)
        places = Counter(answer.regions for answer in valid)
        quotes = Counter(answer.evidence for answer in valid)
        return max(
            valid,
            key=lambda one: (categories[one.category], places[one.regions], quotes[one.evidence]),
            default=_unlike_any(0, regions=True),
        )


def _unlike_any(place: int, *, regions: bool) -> Answer:
    name = f"\0{place}"
    cited = (Citation(name, name, (name,)),)
    return Answer(0, stated_category=name, regions=(name,) if regions else (), evidence=cited)
