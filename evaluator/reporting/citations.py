"""Which answers cite which lines of a sample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from evaluator.answers.answer import Answer
from evaluator.answers.index import Line, SampleIndex

_WHOLE_UP_TO = 400
_AROUND = 12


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


def cited_lines(index: SampleIndex, answers: Sequence[Answer]) -> list[CitedLine]:
    """Each cited unit once, the most cited first, and then the mismatched quotes."""
    citing = _citing(answers)
    found = []
    for line in index.lines:
        if line.unit and (repeats := citing.pop(line.unit, None)):
            place = f"{line.file or 'trace'}:{line.number}"
            found.append(CitedLine(line.text.strip(), place, tuple(repeats)))
    unchecked = (one for answer in answers for one in answer.evidence or () if not one.checked)
    for citation in unchecked:
        for unit in citation.units:
            if repeats := citing.pop(unit, None):
                found.append(CitedLine(citation.quote, None, tuple(repeats), checked=False))
    mismatched = defaultdict(list)
    for answer in answers:
        for quote in dict.fromkeys(one.quote for one in answer.evidence or () if not one.units):
            mismatched[quote].append(answer.repeat)
    found += [CitedLine(quote, None, tuple(repeats)) for quote, repeats in mismatched.items()]
    return sorted(found, key=lambda line: (line.place is None and line.checked, -len(line.repeats)))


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
    # A line of a recursion stands in the trace a thousand times, and its first will do.
    cited = {line.unit: line.number for line in reversed(lines) if line.unit in citing}
    spans = [(1, end), (len(lines) - end, len(lines)), *excerpts]
    spans += [(number - _AROUND, number + _AROUND) for number in cited.values()]
    return {number for first, last in spans for number in range(first, last + 1)}
