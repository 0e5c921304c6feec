"""Shortens a sample that is too long for a model, by one fixed rule."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from evaluator.common.errors import InputError
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Ranges, Sample, covered_lines, line_count, overlap, windows
from evaluator.crashes.trace import Frame, ParsedTrace, match_path, source_path

_LONG_LINE = 300
_RADII = (40, 20, 10, 5, 2)
_FEWEST_LINES = 4


@dataclass(frozen=True)
class _Cut:
    """What is left out so far. Rows are zero-based lines of the trace."""

    excerpts: dict[str, Ranges]
    repeated_rows: frozenset[int] = frozenset()
    library_rows: frozenset[int] = frozenset()
    middle_rows: frozenset[int] = frozenset()
    shorten_lines: bool = False


def trim_to_fit(sample: Sample, fits: Callable[[Sample], bool]) -> tuple[Sample, str | None]:
    """Cut no more than it takes, and say what was cut. Source lines keep their numbers."""
    if fits(sample):
        return sample, None
    tried = sample
    for cut in _cuts(sample):
        trace = _cut_trace(sample.trace, cut)
        if (trace, cut.excerpts) == (tried.trace, tried.excerpts):
            continue
        tried = sample.changed(trace=trace, excerpts=cut.excerpts)
        if fits(tried):
            return tried, _describe(sample, cut)
    raise InputError(
        f"sample {sample.id} does not fit the model's context even when trimmed; "
        "lower --max-tokens, shorten the prompt or question, or use a larger context"
    )


def _cuts(sample: Sample) -> Iterator[_Cut]:
    parsed = parse_trace(sample.trace)
    cut = _Cut(dict(sample.excerpts))
    yield (cut := replace(cut, repeated_rows=_repeated_rows(parsed)))
    yield (cut := replace(cut, library_rows=_library_rows(parsed) - cut.repeated_rows))
    yield (cut := replace(cut, shorten_lines=True))
    rows = [
        row
        for row in range(sample.trace.count("\n") + 1)
        if row not in cut.repeated_rows and row not in cut.library_rows
    ]
    # A very long trace is cut before the sources are, and a short one only after them.
    for middle in _middles(rows, parsed, down_to=200):
        yield (cut := replace(cut, middle_rows=middle))
    for excerpts in _narrower_excerpts(sample, parsed):
        yield (cut := replace(cut, excerpts=excerpts))
    for middle in _middles(rows, parsed, down_to=_FEWEST_LINES):
        if len(middle) > len(cut.middle_rows):
            yield (cut := replace(cut, middle_rows=middle))


def _spare_rows(frames: list[Frame], parsed: ParsedTrace) -> frozenset[int]:
    """The rows of these frames, except those shared with a needed frame or the error."""
    spare = set(frames) - {parsed.origin, *parsed.frames[:1], *parsed.frames[-1:]}
    needed = {row for frame in parsed.frames if frame not in spare for row in frame.rows}
    return frozenset(row for frame in spare for row in frame.rows if row not in needed)


def _repeated_rows(parsed: ParsedTrace) -> frozenset[int]:
    first: dict[object, Frame] = {}
    repeats = [
        frame
        for frame in parsed.frames
        if first.setdefault((frame.file, frame.line, frame.function), frame) is not frame
    ]
    return _spare_rows(repeats, parsed)


def _library_rows(parsed: ParsedTrace) -> frozenset[int]:
    if not any(frame.in_app for frame in parsed.frames):
        return frozenset()  # They are all that there is to go on.
    return _spare_rows([frame for frame in parsed.frames if not frame.in_app], parsed)


def _middles(rows: list[int], parsed: ParsedTrace, down_to: int) -> Iterator[frozenset[int]]:
    """Ever larger middle parts to drop. Runtimes print the error at one end or the other."""
    origin = parsed.origin.rows[:3] if parsed.origin else range(0)
    kept = len(rows)
    while kept > down_to:
        kept = max(down_to, kept * 2 // 3)
        yield frozenset(rows[kept // 2 : -(kept - kept // 2)]).difference(origin)


def _narrower_excerpts(sample: Sample, parsed: ParsedTrace) -> Iterator[dict[str, Ranges]]:
    lengths = {path: line_count(text) for path, text in sample.sources.items()}
    shown = {path: sample.excerpts.get(path, ((1, length),)) for path, length in lengths.items()}
    named: dict[str, set[int]] = {}
    for file, line in {(source_path(frame), frame.line) for frame in parsed.frames}:
        if file and line and (path := match_path(file, lengths)):
            named.setdefault(path, set()).add(line)

    def narrowed(radius: int, head: int) -> dict[str, Ranges]:
        wanted: dict[str, Ranges] = dict.fromkeys(shown, ((1, head),))
        wanted |= {path: windows(named[path], radius, lengths[path]) for path in named}
        ranges = {path: overlap(shown[path], wanted[path]) for path in shown}
        return {path: kept for path, kept in ranges.items() if kept != ((1, lengths[path]),)}

    head = max(lengths.values(), default=0)
    while head > 2 * _RADII[0]:
        yield narrowed(head, head)
        head = head * 2 // 3
    for radius in _RADII:
        yield narrowed(radius, 2 * radius)
    yield narrowed(_RADII[-1], 0)
    yield dict.fromkeys(shown, ())


def _cut_trace(trace: str, cut: _Cut) -> str:
    dropped = cut.repeated_rows | cut.library_rows | cut.middle_rows
    kept: list[str] = []
    for is_dropped, group in groupby(enumerate(trace.split("\n")), lambda row: row[0] in dropped):
        lines = [line for _, line in group]
        if is_dropped:
            kept.append(f"[... {_count(len(lines), 'line')} left out]")
        else:
            kept.extend(map(_shortened, lines) if cut.shorten_lines else lines)
    return "\n".join(kept)


def _shortened(line: str) -> str:
    if len(line) <= _LONG_LINE:
        return line
    return f"{line[: _LONG_LINE * 2 // 3]} [...] {line[-_LONG_LINE // 4 :]}"


def _describe(sample: Sample, cut: _Cut) -> str:
    def shown(excerpts: dict[str, Ranges]) -> int:
        return sum(
            covered_lines(excerpts[path]) if path in excerpts else line_count(text)
            for path, text in sample.sources.items()
        )

    long_lines = sum(len(line) > _LONG_LINE for line in sample.trace.split("\n"))
    amounts = (
        (len(cut.repeated_rows), "{} of repeated frames"),
        (len(cut.library_rows), "{} of library frames"),
        (long_lines if cut.shorten_lines else 0, f"part of {{}} over {_LONG_LINE} characters"),
        (shown(sample.excerpts) - shown(cut.excerpts), "{} of source"),
        (len(cut.middle_rows), "{} from the middle of the trace"),
    )
    parts = [phrase.format(_count(amount, "line")) for amount, phrase in amounts if amount]
    return "left out " + ", ".join(parts)


def _count(amount: int, noun: str) -> str:
    return f"{amount} {noun}{'' if amount == 1 else 's'}"
