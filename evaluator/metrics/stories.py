"""How far a cell's answers tell one story, and the stories that they tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from evaluator.answers.answer import Answer
from evaluator.metrics.intervals import mean

SAME_STORY = 0.5


@dataclass(frozen=True, slots=True)
class Story:
    """One cause, and the answers that state it."""

    answers: tuple[Answer, ...]

    @property
    def repeats(self) -> tuple[int, ...]:
        return tuple(answer.repeat for answer in self.answers)

    @property
    def count(self) -> int:
        return len(self.answers)

    @property
    def speaker(self) -> Answer:
        """The answer with the most falsifiable check, and of equals the first."""
        return max(self.answers, key=lambda one: (bool(one.verification), one.falsifiability or 0))

    @property
    def cause(self) -> str:
        return self.speaker.cause or self.speaker.hypothesis or ""

    @property
    def check(self) -> str | None:
        return self.speaker.verification


def tell_stories(answers: Sequence[Answer]) -> list[Story] | None:
    """A cell's distinct stories, the commonest first. None when they were not compared."""
    told = {one.repeat: one for one in answers if one.valid and one.hypothesis}
    groups = group_stories(list(told.values()))
    if groups is None:
        return None
    return [Story(tuple(told[repeat] for repeat in group)) for group in groups]


def why_uncompared(told: Sequence[Answer]) -> str | None:
    """One unread hypothesis is enough: without it, the cell would look steadier than it is."""
    if len(told) < 2:
        return None
    unread = (one.likeness.unread if one.likeness else "the categoriser is none" for one in told)
    return next(filter(None, unread), None)


def story_agreement(told: Sequence[Answer]) -> float | None:
    return None if why_uncompared(told) else mean(_pairs(told))


def group_stories(told: Sequence[Answer]) -> list[list[int]] | None:
    """The repeats that tell each story. The commonest comes first, and of equals the first told."""
    if why_uncompared(told):
        return None
    if len(told) < 2:
        return [[one.repeat] for one in told]
    from scipy.cluster.hierarchy import fcluster, linkage

    tree = linkage([1 - chance for chance in _pairs(told)], "average")
    groups: dict[int, list[int]] = {}
    for answer, group in zip(told, fcluster(tree, 1 - SAME_STORY, "distance"), strict=True):
        groups.setdefault(group, []).append(answer.repeat)
    return sorted(groups.values(), key=len, reverse=True)


def _pairs(told: Sequence[Answer]) -> list[float]:
    return [
        later.likeness.to[earlier.repeat]
        for earlier, later in combinations(told, 2)
        if later.likeness
    ]
