"""Combines several authors' labels on one crash, and finds where they disagree."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations

from evaluator.answers.index import SampleIndex
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.trace import file_name
from evaluator.metrics.summary import LabelStatus
from evaluator.setups.categories import spelling
from evaluator.store.labels import SAMPLE_FILE, Label, hypothesis_key

_EVERYTHING = ("cause", "category", "place")
_FILE_AND_LINE = re.compile(r"(.+?):(\d{1,9})(?::\d+)?")


@dataclass(frozen=True, slots=True)
class ResolvedLabels:
    """The labels of one crash, resolved. Whatever is disputed is left unknown."""

    status: LabelStatus = "unlabelled"
    category: str | None = None
    locations: tuple[str, ...] = ()
    verdicts: dict[str, bool] = field(default_factory=dict)
    """By `hypothesis_key`."""
    disputed: frozenset[str] = frozenset()
    """The keys of the hypotheses on which people differ. The crash's other labels still apply."""
    labelled_on: tuple[str, ...] = ()
    """What someone has labelled. "Cannot tell" and a dispute count, though they judge nothing."""
    fix_commits: tuple[str, ...] = ()
    by_model: dict[str, str] = field(default_factory=dict)
    """The author of each verdict that is a model's, by `hypothesis_key`."""


def labels_agree(first: Label, second: Label, index: SampleIndex) -> bool:
    """Whether two labels on the same question can both be right."""
    if first.cannot_tell != second.cannot_tell or first.confirmed != second.confirmed:
        return False
    if first.category and second.category and spelling(first.category) != spelling(second.category):
        return False
    if not first.locations or not second.locations:
        return True
    # Two places that cannot be compared may be the same, so they are not a dispute.
    return any(
        index.compare(region, other) is not False
        for label, other_label in ((first, second), (second, first))
        for location in label.locations
        for region in index.regions(location) or (index.region(location),)
        for other in other_label.locations
    )


def question_of(label: Label) -> str:
    """The key of the hypothesis that a label judges, or "" for the crash's truth."""
    return hypothesis_key(label.hypothesis)


def comparable_pairs(labels: Sequence[Label]) -> Iterator[tuple[Label, Label]]:
    """Two authors' labels on the same question about one crash.

    "Cannot tell" of the crash also answers each hypothesis that its author has not judged.
    """
    answered = {(label.author, question_of(label)) for label in labels}
    for first, second in combinations(labels, 2):
        if question_of(first) == question_of(second):
            yield first, second
    for first, second in permutations(labels, 2):
        is_open = (first.author, question_of(second)) not in answered
        if first.cannot_tell and not first.hypothesis and is_open:
            yield first, second


def _in_force(labels: Sequence[Label]) -> list[Label]:
    """People's labels, and a model's verdict unless a person judged that or could not tell."""
    people = [label for label in labels if label.by_person]
    if any(label.cannot_tell and not label.hypothesis for label in people):
        return people
    answered = {"", *map(question_of, people)}
    return people + [
        label for label in labels if label.by_model and question_of(label) not in answered
    ]


def resolve_labels(labels: Sequence[Label], index: SampleIndex) -> ResolvedLabels:
    """Combine each author's current labels on one crash."""
    in_force = _in_force(labels)
    by_question: dict[str, list[Label]] = {}
    for label in in_force:
        by_question.setdefault(question_of(label), []).append(label)
    disputed = frozenset(
        question_of(first)
        for first, second in comparable_pairs(in_force)
        if not labels_agree(first, second, index)
    )
    fixes = tuple({label.fix_commit: None for label in labels if label.fix_commit})
    if "" in disputed:
        return ResolvedLabels("disputed", labelled_on=_EVERYTHING, fix_commits=fixes)
    truths = by_question.pop("", [])
    cannot_tell = any(label.cannot_tell for label in truths)
    # People's labels replace the sample file's truth field by field.
    from_file = [] if cannot_tell else [label for label in labels if label.author == SAMPLE_FILE]
    category = next((label.category for label in (*truths, *from_file) if label.category), None)
    locations = _locations(truths) or _locations(from_file)
    verdicts = {
        question: given[0].confirmed
        for question, given in by_question.items()
        if question not in disputed and given[0].confirmed is not None
    }
    given = (by_question, category, locations)
    labelled_on = tuple(
        kind for kind, one in zip(_EVERYTHING, given, strict=True) if one or cannot_tell
    )
    status: LabelStatus = "unlabelled"
    if category or locations or verdicts:
        status = "labelled"
    elif cannot_tell or by_question.keys() - disputed:
        status = "cannot_tell"
    by_model = {question_of(label): label.author for label in in_force if label.by_model}
    return ResolvedLabels(
        status, category, locations, verdicts, disputed, labelled_on, fixes, by_model
    )


def _locations(labels: Sequence[Label]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(place for label in labels for place in label.locations))


def at_present_lines(labels: Sequence[Label], trace: str, others: Iterable[str]) -> list[Label]:
    """Updates labels that name a frame's line, after an edit has moved that frame.

    `others` are the other traces that the crash has had.
    """
    moved: dict[tuple[str, int], int] = {}
    frames = [frame for frame in parse_trace(trace).frames if frame.in_app] if labels else []
    for other in others if frames else ():
        before = (frame for frame in parse_trace(other).frames if frame.in_app)
        for old, new in zip(before, frames, strict=False):
            if old.file and old.line and new.line and old.function == new.function:
                moved[file_name(old.file), old.line] = new.line
    for frame in frames:
        moved.pop((file_name(frame.file or ""), frame.line or 0), None)

    def present(location: str) -> str:
        place = _FILE_AND_LINE.fullmatch(location)
        line = moved.get((file_name(place[1]), int(place[2]))) if place else None
        return f"{place[1]}:{line}" if place and line else location

    return [replace(label, locations=tuple(map(present, label.locations))) for label in labels]
