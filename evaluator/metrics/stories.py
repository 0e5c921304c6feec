"""How far a cell's answers tell one story, and the stories that they tell."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

from evaluator.answers.answer import Answer
from evaluator.metrics.intervals import mean

RIVALS_BELOW = 0.55
_LIKELY = 0.5
"""A doubtful pair may be listed as one story, but keeps its two categories."""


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


def with_story_categories(answers: Sequence[Answer]) -> list[Answer]:
    """The answers, of which each that states no category has the commonest one of its story.

    A categoriser reads paraphrases of one cause differently, which is no drift. A tie goes to the
    earliest repeat. The result depends only on these answers, whatever longer list they came from.
    """
    shared: dict[int, str | None] = {}
    told = {one.repeat: one for one in answers if one.valid and one.hypothesis}
    is_needed = categories_need_stories(answers)
    groups = group_stories(list(told.values()), floor=_LIKELY) if is_needed else None
    for group in groups or ():
        story = [told[repeat] for repeat in group]
        votes = Counter(filter(None, map(_own_category, story)))
        commonest = max(votes, key=votes.__getitem__, default=None)
        shared |= {one.repeat: commonest for one in story if not one.stated_category}
    return [
        answer
        if answer.story_category == shared.get(answer.repeat)
        else replace(answer, story_category=shared.get(answer.repeat))
        for answer in answers
    ]


def categories_need_stories(answers: Sequence[Answer]) -> bool:
    """Whether comparing the stories could change a category."""
    told = [answer for answer in answers if answer.valid and answer.hypothesis]
    differ = len(set(map(_own_category, told))) > 1
    return differ and not all(answer.stated_category for answer in told)


def _own_category(answer: Answer) -> str | None:
    return answer.stated_category or answer.text_category


def why_uncompared(told: Sequence[Answer]) -> str | None:
    """One unread hypothesis is enough: without it, the cell would look steadier than it is."""
    if len(told) < 2:
        return None
    unread = (one.likeness.unread if one.likeness else "they were not read in time" for one in told)
    return next(filter(None, unread), None)


def story_agreement(told: Sequence[Answer]) -> float | None:
    if len(told) < 2 or why_uncompared(told):
        return None
    return round(fmean(chance for one in told for chance in _chances(one).values()), 9)


def are_rivals(agreement: float | None) -> bool:
    return agreement is not None and agreement < RIVALS_BELOW


def group_stories(told: Sequence[Answer], floor: float = 0) -> list[list[int]] | None:
    """The repeats that tell each story. The commonest comes first, and of equals the first told.

    Those that were all compared with each other are clustered, and the rest join the nearest.
    No groups are joined whose mean likeness is under `floor`.
    """
    if why_uncompared(told):
        return None
    if len(told) < 2:
        return [[one.repeat] for one in told]
    least = max(_least_to_join(story_agreement(told) or 0), floor)
    panel = sum(len(_chances(one)) == place for place, one in enumerate(told))
    clusters = _clusters(told[:panel], least)
    groups = [[*cluster] for cluster in clusters]
    for answer in told[panel:]:
        to = _chances(answer)
        means = [mean(map(to.get, cluster)) or 0 for cluster in clusters]
        if max(means) >= least:
            groups[means.index(max(means))].append(answer.repeat)
        else:
            groups.append([answer.repeat])
    return sorted(groups, key=len, reverse=True)


def _least_to_join(agreement: float) -> float:
    """One pair is often misread and the cell's mean seldom, so that settles doubtful pairs."""
    return min(max(RIVALS_BELOW + 1.5 * (RIVALS_BELOW - agreement), 0.2), 0.8)


def _clusters(told: Sequence[Answer], least: float) -> list[list[int]]:
    """By average linkage."""
    distances = [1 - _chances(later)[earlier.repeat] for earlier, later in combinations(told, 2)]
    if max(distances) <= 1 - least:  # Spares the gate scipy's import.
        return [[one.repeat for one in told]]
    from scipy.cluster.hierarchy import fcluster, linkage

    numbers = fcluster(linkage(distances, "average"), 1 - least, "distance")
    clusters: dict[int, list[int]] = {}
    for answer, number in zip(told, numbers.tolist(), strict=True):
        clusters.setdefault(number, []).append(answer.repeat)
    return list(clusters.values())


def _chances(answer: Answer) -> dict[int, float]:
    return answer.likeness.to if answer.likeness else {}
