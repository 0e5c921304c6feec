"""Running tallies of the answers so far, and where each signal can still end."""

from collections import Counter
from copy import copy
from math import comb, fsum
from typing import NamedTuple

from evaluator.answers.answer import Answer
from evaluator.metrics.jaccard import Evidence, overlap
from evaluator.metrics.region import RunningVotes


class Outlook(NamedTuple):
    """Where a signal can end once all answers are in. By default, anywhere."""

    low: float | None = None
    """None when it may end unknown."""
    high: float | None = 1.0
    winner_is_fixed: bool = False


class Bounds:
    """A new answer is compared with each distinct earlier one, and with nothing twice."""

    def __init__(self, total: int, *, categories_only: bool = False) -> None:
        self.total = self.remaining = total
        self._categories_only = categories_only
        self._categories: Counter[str] = Counter()
        self._cited: Counter[Evidence] = Counter()
        self._shared = 0.0
        self._votes = RunningVotes()

    def copy(self) -> "Bounds":
        other = copy(self)
        other._categories, other._cited = self._categories.copy(), self._cited.copy()
        other._votes = self._votes.copy()
        return other

    def add(self, answer: Answer) -> None:
        self.remaining -= 1
        if not answer.valid:
            return
        if answer.category is not None:
            self._categories[answer.category] += 1
        if self._categories_only:
            return
        if answer.evidence is not None:
            cited = Evidence.of(answer.evidence)
            self._shared += fsum(overlap(cited, one) * times for one, times in self._cited.items())
            self._cited[cited] += 1
        self._votes.add(answer.regions or ())

    def outlooks(self) -> dict[str, Outlook]:
        """Of the signals that it has bounds for."""
        found = {"cause_certainty": self._category()}
        if not self._categories_only:
            found |= {"jaccard": self._overlap(), "region_consensus": self._region()}
        return found

    def _category(self) -> Outlook:
        first, second, *_ = [*(count for _, count in self._categories.most_common(2)), 0, 0]
        # A possible tie is left open: a request that timed out may have been the one to break it.
        is_fixed = first > second + self.remaining
        return Outlook(first / self.total or None, (first + self.remaining) / self.total, is_fixed)

    def _overlap(self) -> Outlook:
        count, remaining = self._cited.total(), self.remaining
        if count < 2:
            return Outlook(None, 1.0 if count + remaining >= 2 else None)
        # Jaccard distance obeys the triangle inequality: no answer is close to several far apart.
        best_newcomer = count - (comb(count, 2) - self._shared) / (count - 1)
        most = self._shared + remaining * best_newcomer + comb(remaining, 2)
        pairs = comb(count + remaining, 2)
        return Outlook(self._shared / pairs, most / pairs)

    def _region(self) -> Outlook:
        """Spellings and bare lines are regrouped as answers arrive, so votes have bounds."""
        votes = self._votes.bounds()
        if votes is None:
            return Outlook(None, self.remaining / self.total)
        return Outlook(
            float(votes.leader / self.total),
            float((votes.most + self.remaining) / self.total),
            votes.leader > votes.rival + self.remaining,
        )
