"""Groups a cell's answers into stories. A story is one cause, in whatever words.

`why_uncompared`, `story_agreement` and `group_stories` take only valid answers with a hypothesis.
"""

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
    def best_answer(self) -> Answer:
        """The answer with the most falsifiable check, or the first such answer in a tie."""
        return max(self.answers, key=lambda a: (bool(a.verification), a.falsifiability or 0))

    @property
    def cause(self) -> str:
        return self.best_answer.cause or self.best_answer.hypothesis or ""

    @property
    def check(self) -> str | None:
        return self.best_answer.verification


def _with_hypothesis(answers: Sequence[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.valid and answer.hypothesis]


def find_stories(answers: Sequence[Answer], floor: float = 0) -> list[Story] | None:
    """A cell's distinct stories, the commonest first. None when they were not compared."""
    by_repeat = {answer.repeat: answer for answer in _with_hypothesis(answers)}
    groups = group_stories(list(by_repeat.values()), floor)
    if groups is None:
        return None
    return [Story(tuple(by_repeat[repeat] for repeat in group)) for group in groups]


def with_story_categories(answers: Sequence[Answer]) -> list[Answer]:
    """Gives each answer that states no category the commonest category of its story.

    A categoriser reads paraphrases of one cause differently, which is not drift. A tie goes to the
    earliest repeat. The result depends only on these answers, whatever longer list they came from.
    """
    shared: dict[int, str | None] = {}
    stories = find_stories(answers, floor=_LIKELY) if categories_need_stories(answers) else None
    for story in stories or ():
        votes = Counter(filter(None, map(_own_category, story.answers)))
        commonest = max(votes, key=votes.__getitem__, default=None)
        shared |= {a.repeat: commonest for a in story.answers if not a.stated_category}
    return [
        answer
        if answer.story_category == shared.get(answer.repeat)
        else replace(answer, story_category=shared.get(answer.repeat))
        for answer in answers
    ]


def categories_need_stories(answers: Sequence[Answer]) -> bool:
    """Whether comparing the stories could change a category."""
    with_hypothesis = _with_hypothesis(answers)
    differ = len(set(map(_own_category, with_hypothesis))) > 1
    return differ and not all(answer.stated_category for answer in with_hypothesis)


def _own_category(answer: Answer) -> str | None:
    return answer.stated_category or answer.text_category


def why_uncompared(answers: Sequence[Answer]) -> str | None:
    """The first reason why a hypothesis was not read. Skipping it would overstate agreement."""
    if len(answers) < 2:
        return None
    likenesses = (answer.likeness for answer in answers)
    reasons = (found.unread if found else "they were not read in time" for found in likenesses)
    return next(filter(None, reasons), None)


def story_agreement(answers: Sequence[Answer]) -> float | None:
    if len(answers) < 2 or why_uncompared(answers):
        return None
    return round(fmean(chance for answer in answers for chance in _chances(answer).values()), 9)


def are_rivals(agreement: float | None) -> bool:
    return agreement is not None and agreement < RIVALS_BELOW


def group_stories(answers: Sequence[Answer], floor: float = 0) -> list[list[int]] | None:
    """The repeat numbers of each story, the commonest first. Ties keep their order.

    The first answers, which were all compared with each other, are clustered. Each later answer
    joins the nearest cluster. Groups whose mean likeness is under `floor` are never joined.
    """
    if why_uncompared(answers):
        return None
    if len(answers) < 2:
        return [[answer.repeat] for answer in answers]
    threshold = max(_join_threshold(story_agreement(answers) or 0), floor)
    compared = sum(len(_chances(answer)) == position for position, answer in enumerate(answers))
    clusters = _clusters(answers[:compared], threshold)
    groups = [[*cluster] for cluster in clusters]
    for answer in answers[compared:]:
        chances = _chances(answer)
        means = [mean(map(chances.get, cluster)) or 0 for cluster in clusters]
        if max(means) >= threshold:
            groups[means.index(max(means))].append(answer.repeat)
        else:
            groups.append([answer.repeat])
    return sorted(groups, key=len, reverse=True)


def _join_threshold(agreement: float) -> float:
    """A single pair is often misread, so the cell's mean agreement settles doubtful pairs."""
    return min(max(RIVALS_BELOW + 1.5 * (RIVALS_BELOW - agreement), 0.2), 0.8)


def _clusters(answers: Sequence[Answer], threshold: float) -> list[list[int]]:
    """Average-linkage clusters of repeat numbers."""
    distances = [1 - _chances(later)[earlier.repeat] for earlier, later in combinations(answers, 2)]
    if max(distances) <= 1 - threshold:  # Spares the gate scipy's import.
        return [[answer.repeat for answer in answers]]
    from scipy.cluster.hierarchy import fcluster, linkage

    numbers = fcluster(linkage(distances, "average"), 1 - threshold, "distance")
    clusters: dict[int, list[int]] = {}
    for answer, number in zip(answers, numbers.tolist(), strict=True):
        clusters.setdefault(number, []).append(answer.repeat)
    return list(clusters.values())


def _chances(answer: Answer) -> dict[int, float]:
    return answer.likeness.to if answer.likeness else {}
