"""A sample as the model sees it, and what it may cite. Its id, truth and metadata stay hidden."""

import re
from collections.abc import Iterator

from evaluator.code.document import evidence_unit
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Sample
from evaluator.prompts.schema import Choices

_LONGEST_OFFERED_LINE = 200
_ALPHANUMERIC = re.compile(r"[^\W_]")


def shown_lines(sample: Sample, path: str) -> Iterator[tuple[int, str]]:
    """The lines of one source that a prompt shows, with their numbers in the whole file."""
    lines = sample.sources[path].removesuffix("\n").split("\n")
    last_shown = 0
    for first, last in sorted(sample.excerpts.get(path, [(1, len(lines))])):
        for number in range(max(first, last_shown + 1), min(last, len(lines)) + 1):
            yield number, lines[number - 1]
            last_shown = number


def excerpted_sources(sample: Sample) -> dict[str, str]:
    """Each file with its hidden lines left blank, so that the others keep their numbers."""
    sources = {}
    for path in sample.sources:
        if lines := dict(shown_lines(sample, path)):
            sources[path] = "\n".join(lines.get(row + 1, "") for row in range(max(lines)))
    return sources


def sources_text(sample: Sample) -> str:
    listings = (_listing(sample, path) for path in sorted(sample.sources))
    return "\n\n".join(listing for listing in listings if listing)


def crash_text(sample: Sample) -> str:
    question = f"Question: {sample.question}" if sample.question else ""
    parts = (sources_text(sample), f"Crash report:\n{sample.trace.rstrip()}", question)
    return "\n\n".join(part for part in parts if part)


def _listing(sample: Sample, path: str) -> str:
    rows = []
    previous = 0
    for number, line in shown_lines(sample, path):
        if number > previous + 1:
            rows.append("...")
        rows.append(f"{number}| {line}".rstrip())
        previous = number
    return "\n".join([f"File {path}:", *rows]) if rows else ""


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
        line for line in lines if len(line) <= _LONGEST_OFFERED_LINE and _ALPHANUMERIC.search(line)
    ]
    locations = [
        f"{path}:{number}"
        for path in sorted(shown.sources)
        for number, line in shown_lines(shown, path)
        if _ALPHANUMERIC.search(line)
    ] or [f"{f.file}:{f.line}" for f in parse_trace(shown.trace).frames if f.file and f.line]
    return Choices(offered, list(dict.fromkeys(locations)))
