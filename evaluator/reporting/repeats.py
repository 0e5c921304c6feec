"""What each repeat of each setup blames in one sample, as a row of marks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from evaluator.analysis.cell import CellSummary
from evaluator.answers.answer import Answer
from evaluator.metrics.region import group_nearby
from evaluator.reporting.charts.palette import Palette
from evaluator.reporting.drift import describe_drift
from evaluator.reporting.tables import Entry, setup_entry
from evaluator.store.reading import CellReading

_ELSEWHERE = "…"


@dataclass(frozen=True, slots=True)
class Mark:
    """The letters tell marks apart without their colour."""

    letters: str
    meaning: str
    colour: str | None = None


@dataclass(frozen=True)
class Strip:
    setup: Entry
    summary: CellSummary

    drift: str
    causes: list[Mark]
    places: list[Mark]


@dataclass(frozen=True)
class Strips:
    rows: list[Strip]
    causes: list[Mark]
    places: list[Mark]
    """With `causes`, the key to the marks."""


def repeat_strips(readings: Sequence[CellReading], palette: Palette) -> Strips:
    # Grouped over all setups, so that one place has one letter.
    grouped = iter(group_nearby([one.regions or () for each in readings for one in each.answers]))
    ballots = [[next(grouped) for _ in reading.answers] for reading in readings]
    named = Counter(region for own in ballots for ballot in own for region in ballot)
    letters = dict(zip((name for name, _ in named.most_common()), ascii_uppercase, strict=False))
    given = {one.category for reading in readings for one in reading.answers if one.valid}
    causes = {
        name: Mark(_initials(name), name, colour)
        for name, colour in palette.categories.items()
        if name in given
    }
    rows = []
    for reading, own in zip(readings, ballots, strict=True):
        summary, _ = reading.summary()
        answers = reading.answers
        rows.append(
            Strip(
                setup_entry(reading.stored.name, palette),
                summary,
                describe_drift(summary, reading.stored.sweep.cutoffs),
                [causes.get(one.category or "") or _blank(one, "no category") for one in answers],
                [_place(one, ballot, letters) for one, ballot in zip(answers, own, strict=True)],
            )
        )
    return Strips(rows, list(causes.values()), [Mark(mark, name) for name, mark in letters.items()])


def _initials(category: str) -> str:
    """
    >>> _initials("input_validation"), _initials("other")
    ('iv', 'ot')
    """
    words = category.replace("_", " ").split()
    return words[0][0] + words[1][0] if len(words) > 1 else category[:2]


def _blank(answer: Answer, otherwise: str) -> Mark:
    return Mark("–", otherwise) if answer.valid else Mark("×", f"invalid: {answer.invalid_reason}")


def _place(answer: Answer, ballot: Sequence[str], letters: dict[str, str]) -> Mark:
    if not ballot:
        return _blank(answer, "no place")
    return Mark(letters.get(ballot[0], _ELSEWHERE) + "+" * (len(ballot) > 1), ", ".join(ballot))
