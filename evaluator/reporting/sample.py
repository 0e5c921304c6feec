"""One sample's answers: their stories, what each repeat blames and cites, and places to label."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from posixpath import basename
from string import ascii_uppercase

from evaluator.answers.answer import Answer
from evaluator.answers.index import Line, SampleIndex
from evaluator.answers.regions import line_region
from evaluator.crashes.parse import parse_trace
from evaluator.metrics.region import group_nearby
from evaluator.metrics.stories import Story, find_stories
from evaluator.metrics.summary import CellSummary, count_names
from evaluator.reporting.charts.frame import RUN_COLOURS, Palette
from evaluator.reporting.drift import describe_drift
from evaluator.reporting.tables import Entry, setup_entry
from evaluator.results.cache import CellReading
from evaluator.store.labels import hypothesis_key

_WHOLE_UP_TO = 400
_AROUND = 12

_ELSEWHERE = "…"

_MOST_LINES = 3_000
_MOST_FRAMES = 50


@dataclass(frozen=True, slots=True)
class CitedLine:
    text: str
    place: str | None
    """None for a quote that is not in the sample."""
    repeats: tuple[int, ...]
    checked: bool = True
    """False when there was no source to look in, so that it is not known to be invented."""


@dataclass(frozen=True, slots=True)
class ShadedLine:
    line: Line
    cited_by: int
    left_out_before: int


def _citing(answers: Sequence[Answer]) -> dict[str, list[int]]:
    """The repeats that cite each evidence unit."""
    citing = defaultdict(list)
    for answer in answers:
        for unit in {unit for citation in answer.evidence or () for unit in citation.units}:
            citing[unit].append(answer.repeat)
    return dict(citing)


def place_of_name(index: SampleIndex, name: str) -> str | None:
    """Where the sample first has a code name, preferring a source to the trace."""
    if name not in index.identifiers:
        return None
    if name in map(basename, index.sample.sources):
        return name
    whole = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    having = (line for line in index.lines if name in line.text and whole.search(line.text))
    line = min(having, key=lambda line: line.file is None, default=None)
    return _line_place(line) if line else None


def with_names_found(answer: Answer, index: SampleIndex) -> Answer:
    """For display. No metric checks a bare name, but a reader can see that the sample has it."""
    evidence = answer.evidence and tuple(
        replace(cited, checked=cited.checked or bool(place_of_name(index, cited.quote)))
        for cited in answer.evidence
    )
    return replace(answer, evidence=evidence)


def _line_place(line: Line) -> str:
    return f"{line.file or 'trace'}:{line.number}"


def cited_lines(index: SampleIndex, answers: Sequence[Answer]) -> list[CitedLine]:
    """Each cited unit once, the most cited first, and then the mismatched quotes."""
    citing = _citing(answers)
    found = []
    for line in index.lines:
        if line.unit and (repeats := citing.pop(line.unit, None)):
            found.append(CitedLine(line.text.strip(), _line_place(line), tuple(repeats)))
    mismatched = defaultdict(list)
    for answer in answers:
        citations = answer.evidence or ()
        for citation in citations:
            for unit in () if citation.checked else citation.units:
                if repeats := citing.pop(unit, None):
                    place = place_of_name(index, citation.quote)
                    found.append(CitedLine(citation.quote, place, tuple(repeats), bool(place)))
        for quote in dict.fromkeys(citation.quote for citation in citations if not citation.units):
            mismatched[quote].append(answer.repeat)
    found += [CitedLine(quote, None, tuple(repeats)) for quote, repeats in mismatched.items()]
    return sorted(found, key=lambda line: (line.place is None and line.checked, -len(line.repeats)))


@dataclass(frozen=True)
class StoryFacts:
    """What a story's answers name and cite. The commonest of each comes first."""

    story: Story
    categories: dict[str, int]
    places: dict[str, int]
    evidence: list[CitedLine]
    fixes: dict[str, int]


def story_facts(reading: CellReading) -> list[StoryFacts]:
    valid = [answer for answer in reading.answers if answer.valid]
    ballots = group_nearby([answer.regions or () for answer in valid])
    named = {answer.repeat: ballot for answer, ballot in zip(valid, ballots, strict=True)}
    return [
        StoryFacts(
            story,
            count_names(answer.category or None for answer in story.answers),
            count_names(place for repeat in story.repeats for place in named[repeat]),
            cited_lines(reading.context.index, story.answers),
            CellSummary(story.answers).patches,
        )
        for story in find_stories(reading.answers) or _by_wording(valid)
    ]


def _by_wording(valid: Sequence[Answer]) -> list[Story]:
    """Groups identical hypotheses, for a cell whose stories were not compared."""
    alike = defaultdict(list)
    for answer in valid:
        if answer.hypothesis:
            alike[hypothesis_key(answer.hypothesis)].append(answer)
    return [Story(tuple(group)) for group in sorted(alike.values(), key=len, reverse=True)]


def shaded_documents(
    index: SampleIndex, answers: Sequence[Answer], *, whole: bool = False
) -> dict[str | None, list[ShadedLine]]:
    """The trace, under None, and each source. Unless `whole`, a long one keeps only its ends,
    its excerpts and the lines around those that are cited."""
    citing = _citing(answers)
    documents = {}
    for file, group in groupby(index.lines, key=lambda line: line.file):
        lines = list(group)
        while len(lines) > 1 and not lines[-1].text.strip():
            lines.pop()
        if not whole and len(lines) > _WHOLE_UP_TO:
            kept = _worth_showing(lines, citing, index.sample.excerpts.get(file or "", ()))
            lines = [line for line in lines if line.number in kept]
        before = [0, *(line.number for line in lines)]
        documents[file] = [
            ShadedLine(line, len(citing.get(line.unit or "", ())), line.number - previous - 1)
            for previous, line in zip(before, lines, strict=False)
        ]
    return documents


def _worth_showing(
    lines: Sequence[Line], citing: dict[str, list[int]], excerpts: Sequence[tuple[int, int]]
) -> set[int]:
    end = _WHOLE_UP_TO // 4
    # Recursion repeats a line a thousand times, so only its first occurrence is kept.
    cited = {line.unit: line.number for line in reversed(lines) if line.unit in citing}
    spans = [(1, end), (len(lines) - end, len(lines)), *excerpts]
    spans += [(number - _AROUND, number + _AROUND) for number in cited.values()]
    return {number for first, last in spans for number in range(first, last + 1)}


@dataclass(frozen=True, slots=True)
class Mark:
    """The letters tell marks apart without their colour."""

    letters: str
    meaning: str
    colour: str | None = None


_FIX_MARKS = {
    True: Mark("✓", "the tests pass with its patch", RUN_COLOURS["discriminates"]),
    False: Mark("✗", "the tests fail with its patch", RUN_COLOURS["error"]),
    None: Mark("–", "no patch was tried"),
}


@dataclass(frozen=True)
class Strip:
    setup: Entry
    summary: CellSummary
    drift: str
    repeats: list[int] = field(default_factory=list)
    causes: list[Mark] = field(default_factory=list)
    places: list[Mark] = field(default_factory=list)
    fixes: list[Mark] = field(default_factory=list)


@dataclass(frozen=True)
class Strips:
    rows: list[Strip]
    causes: list[Mark]
    places: list[Mark]
    """With `causes`, the key to the marks."""


def repeat_strips(readings: Sequence[CellReading], palette: Palette) -> Strips:
    ballots = _ballots(readings)
    named = Counter(region for row in ballots for ballot in row for region in ballot)
    letters = dict(zip((name for name, _ in named.most_common()), ascii_uppercase, strict=False))
    given = {answer.category for reading in readings for answer in reading.answers if answer.valid}
    causes = {
        name: Mark(_initials(name), name, colour)
        for name, colour in palette.categories.items()
        if name in given
    }
    rows = []
    for reading, row_ballots in zip(readings, ballots, strict=True):
        summary = reading.summary()
        row = Strip(
            setup_entry(reading.stored.name, palette),
            summary,
            describe_drift(summary, reading.stored.sweep.cutoffs),
        )
        for answer, ballot in zip(reading.answers, row_ballots, strict=True):
            row.repeats.append(answer.repeat)
            row.causes.append(causes.get(answer.category or "") or _blank(answer, "no category"))
            row.places.append(_place(answer, ballot, letters))
            row.fixes.append(_FIX_MARKS[answer.fix_passed])
        rows.append(row)
    return Strips(rows, list(causes.values()), [Mark(mark, name) for name, mark in letters.items()])


def _ballots(readings: Sequence[CellReading]) -> list[list[tuple[str, ...]]]:
    """Each answer's places, named alike over all setups, so that one place has one letter."""
    named = [answer.regions or () for each in readings for answer in each.answers]
    # Only a setup that read a file knows which function a line of it is in.
    if files := {k: v for each in readings for k, v in each.context.cited_files.items()}:
        index = replace(readings[0].context, cited_files=files).index
        named = [
            tuple(index.region(name) if line_region(name) else name for name in ballot)
            for ballot in named
        ]
    grouped = iter(group_nearby(named))
    return [[next(grouped) for _ in reading.answers] for reading in readings]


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


def known_places(index: SampleIndex) -> list[str]:
    """The application's frames, the sources' functions, then the files. No answer is read."""
    frames = [frame for frame in parse_trace(index.sample.trace).frames if frame.in_app]
    in_trace = [f"{frame.file}:{frame.line}" for frame in frames if frame.file and frame.line]
    in_sources = [f"{line.file}:{line.number}" for line in index.lines if line.file and line.unit]
    functions = (
        name for name in map(index.region, in_sources[:_MOST_LINES]) if not line_region(name)
    )
    places = [*map(index.region, in_trace[:_MOST_FRAMES]), *functions, *index.sample.sources]
    return list(dict.fromkeys(places))
