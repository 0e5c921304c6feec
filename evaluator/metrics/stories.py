"""How far a cell's answers tell one story, and the stories that they tell."""

from collections.abc import Sequence
from itertools import combinations

from evaluator.answers.answer import Answer
from evaluator.metrics.intervals import mean

SAME_STORY = 0.5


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
