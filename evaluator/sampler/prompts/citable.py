"""Which of a sample's lines and places a prompt lets the model cite."""

import re

from evaluator.answers.normalise import evidence_unit
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Sample
from evaluator.sampler.prompts.crash_text import shown_lines
from evaluator.sampler.prompts.schema import Choices

_LONGEST_OFFERED_LINE = 200
_SAYS_SOMETHING = re.compile(r"[^\W_]")


def visible_lines(shown: Sample, whole: Sample) -> list[str]:
    """One line for each evidence unit. The marks that trimming leaves are not the sample's."""
    own_rows = set(whole.trace.split("\n"))
    lines = [row for row in shown.trace.split("\n") if row in own_rows]
    lines += [line for path in sorted(shown.sources) for _, line in shown_lines(shown, path)]
    by_unit = {evidence_unit(line): line.strip() for line in lines}
    return [line for unit, line in by_unit.items() if unit]


def choices_for(shown: Sample, lines: list[str]) -> Choices:
    """A lone brace is no evidence, and a very long line would use up the reply's tokens."""
    offered = [
        line
        for line in lines
        if len(line) <= _LONGEST_OFFERED_LINE and _SAYS_SOMETHING.search(line)
    ]
    return Choices(offered, _source_locations(shown) or _frame_locations(shown))


def _source_locations(sample: Sample) -> list[str]:
    return [
        f"{path}:{number}"
        for path in sorted(sample.sources)
        for number, line in shown_lines(sample, path)
        if _SAYS_SOMETHING.search(line)
    ]


def _frame_locations(sample: Sample) -> list[str]:
    frames = parse_trace(sample.trace).frames
    places = (f"{frame.file}:{frame.line}" for frame in frames if frame.file and frame.line)
    return list(dict.fromkeys(places))
