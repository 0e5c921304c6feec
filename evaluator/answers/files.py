"""One name for each file of a sample, however a trace or an answer spells its path."""

import re
from collections.abc import Sequence
from functools import cached_property

from evaluator.crashes.parse import parse_trace
from evaluator.crashes.paths import match_path, path_parts, source_path
from evaluator.crashes.sample import Sample
from evaluator.crashes.trace import Frame, ParsedTrace

_LONGEST_PATH = 1000


class SampleFiles:
    """A source goes by its key, and a file known only from frames by its shortest clear ending."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample

    @cached_property
    def trace(self) -> ParsedTrace:
        return parse_trace(self._sample.trace)

    @cached_property
    def frames(self) -> list[tuple[str, Frame]]:
        """Each frame that has a file, with that file's name."""
        return [(self._names[path], frame) for path, frame in self._frame_paths]

    def leading(self, text: str) -> str | None:
        """The path, of a source or a frame, that a text is or that it has before a colon."""
        cuts = (len(text), *(colon.start() for colon in re.finditer(":", text[:_LONGEST_PATH])))
        return max((text[:cut] for cut in cuts if text[:cut] in self._spellings), default=None)

    def resolve(self, named: str, line: int | None = None) -> str | None:
        """The file that a path means. Of several with that ending, the one with a frame there."""
        if named in self._sample.sources:
            return named
        path = _tidy(named)
        known = self._names | {source: source for source in self._sample.sources}
        if path in known:
            return known[path]
        endings = {name for full, name in known.items() if f"/{full}".endswith(f"/{path}")}
        if not endings:
            return known.get(match_path(named, known) or "")
        at_line = {name for name, frame in self.frames if frame.line == line} & endings
        for names in (endings, at_line, endings.intersection(self._sample.sources)):
            if len(names) == 1:
                return names.pop()
        return None

    def full_path(self, name: str) -> str:
        """The path that frames print for a file that has no source."""
        if name in self._sample.sources:
            return name
        return next((path for path, short in self._names.items() if short == name), name)

    @cached_property
    def _spellings(self) -> set[str]:
        printed = (path for name, frame in self.frames for path in (name, frame.file) if path)
        return {*self._sample.sources, *printed}

    @cached_property
    def _frame_paths(self) -> list[tuple[str, Frame]]:
        paths = ((source_path(frame), frame) for frame in self.trace.frames)
        return [(_tidy(path), frame) for path, frame in paths if path]

    @cached_property
    def _names(self) -> dict[str, str]:
        sources = self._sample.sources
        paths = list(dict.fromkeys(path for path, _ in self._frame_paths))
        # A library's index.js is not the application's, unless the library is all there is.
        own = {path for path, frame in self._frame_paths if frame.in_app} or set(paths)
        matched = {path: match_path(path, sources) for path in own}
        return {
            path: matched.get(path) or _shortest_ending(path, [*paths, *sources]) for path in paths
        }


def _tidy(path: str) -> str:
    return "/".join(path_parts(path))


def _shortest_ending(path: str, paths: Sequence[str]) -> str:
    parts = path.split("/")
    for length in range(1, len(parts)):
        ending = "/".join(parts[-length:])
        if not any(other != path and f"/{other}".endswith(f"/{ending}") for other in paths):
            return ending
    return path
