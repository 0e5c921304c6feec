"""The places of a sample that a person may want to name as its true location."""

from evaluator.answers.index import SampleIndex
from evaluator.answers.regions import line_region
from evaluator.crashes.parse import parse_trace

_MOST_LINES = 3_000
_MOST_FRAMES = 50


def known_places(index: SampleIndex) -> list[str]:
    """The application's frames, the sources' functions, then the files. No answer is read."""
    frames = [frame for frame in parse_trace(index.sample.trace).frames if frame.in_app]
    in_trace = [f"{one.file}:{one.line}" for one in frames if one.file and one.line]
    in_sources = [f"{line.file}:{line.number}" for line in index.lines if line.file and line.unit]
    functions = (
        name for name in map(index.region, in_sources[:_MOST_LINES]) if not line_region(name)
    )
    places = [*map(index.region, in_trace[:_MOST_FRAMES]), *functions, *index.sample.sources]
    return list(dict.fromkeys(places))
