"""The files and functions of a sample, known from its sources or else from its frames."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from evaluator.code.places import NEARBY_LINES, Parts, one_ends_other
from evaluator.code.symbols import CONSTRUCTOR, name_parts
from evaluator.code.syntax import ANONYMOUS, Definition, outline
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Sample
from evaluator.crashes.trace import (
    Frame,
    ParsedTrace,
    diverge,
    match_path,
    may_be_one_file,
    path_parts,
    source_path,
)

_LONGEST_PATH = 1000


class SampleFiles:
    """Names a sample's files: a source by its key, any other by its shortest unique ending."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @cached_property
    def trace(self) -> ParsedTrace:
        return parse_trace(self.sample.trace)

    @cached_property
    def frames(self) -> list[tuple[str, Frame]]:
        """Each frame that has a file, with that file's name."""
        return [(self._names[path], frame) for path, frame in self._frame_paths]

    def leading(self, text: str) -> str | None:
        """The known path that the text equals, or starts with before a colon."""
        cuts = (len(text), *(colon.start() for colon in re.finditer(":", text[:_LONGEST_PATH])))
        return max((text[:cut] for cut in cuts if text[:cut] in self._spellings), default=None)

    def resolve(self, named: str, line: int | None = None) -> str | None:
        """The file that a path refers to. Of several matches, one with a frame at `line` wins."""
        if named in self.sample.sources:
            return named
        path = _normalised(named)
        known = self._names | {source: source for source in self.sample.sources}
        if path in known:
            return known[path]
        endings = {name for full, name in known.items() if f"/{full}".endswith(f"/{path}")}
        if not endings:
            printed = self._printed
            possible = (full for full in known if may_be_one_file(named, printed.get(full, full)))
            return known.get(match_path(named, possible) or "")
        at_line = {name for name, frame in self.frames if frame.line == line} & endings
        for names in (endings, at_line, endings.intersection(self.sample.sources)):
            if len(names) == 1:
                return names.pop()
        return None

    def full_path(self, name: str) -> str:
        """The path that frames print for a file that has no source."""
        if name in self.sample.sources:
            return name
        return next((path for path, short in self._names.items() if short == name), name)

    @cached_property
    def _spellings(self) -> set[str]:
        printed = (path for name, frame in self.frames for path in (name, frame.file) if path)
        return {*self.sample.sources, *printed}

    @cached_property
    def _frame_paths(self) -> list[tuple[str, Frame]]:
        paths = ((source_path(frame), frame) for frame in self.trace.frames)
        return [(_normalised(path), frame) for path, frame in paths if path]

    @cached_property
    def _printed(self) -> dict[str, str]:
        """Each frame's path before it was normalised, which tells whether it is absolute."""
        return {path: source_path(frame) or path for path, frame in self._frame_paths}

    def _source_of(self, path: str) -> str | None:
        printed = self._printed[path]
        return match_path(path, (one for one in self.sample.sources if not diverge(one, printed)))

    @cached_property
    def _names(self) -> dict[str, str]:
        sources = self.sample.sources
        paths = list(dict.fromkeys(path for path, _ in self._frame_paths))
        # A library's index.js is not the application's, unless the library is all there is.
        own = {path for path, frame in self._frame_paths if frame.in_app} or set(paths)
        matched = {path: self._source_of(path) for path in own}
        split = {path: tuple(path.split("/")) for path in (*paths, *sources)}
        return {
            path: matched.get(path)
            or _unique_ending(split[path], set(split.values()) - {split[path]}, "/")
            for path in paths
        }


@dataclass(frozen=True, slots=True)
class Function:
    file: str
    region: str
    """`file:name`, with enough of the scope to be unique in the file."""
    parts: Parts
    lines: range | None
    """None when the function is known only from a frame."""
    parameters: Parts | None = None
    """What sets it apart from functions of the same name: parameter types, or its first line."""


class SampleFunctions:
    """Looks up a sample's functions by line or name. Each source is parsed on first use."""

    def __init__(self, files: SampleFiles) -> None:
        self._files = files
        self._defined: dict[str, list[Function]] = {}

    def defined_in(self, file: str) -> list[Function]:
        if file not in self._defined:
            definitions = outline(file, self._files.sample.sources.get(file, ""))
            self._defined[file] = _label_definitions(file, definitions)
        return self._defined[file]

    def at(self, file: str, line: int) -> Function | None:
        """The innermost function that encloses a line. With no source, a nearby frame's."""
        if self.defined_in(file):
            return self._defined_at(file, line) or self._frame_functions.get((file, line))
        lines = (frame.line for name, frame in self._files.frames if name == file and frame.line)
        nearest = min(lines, key=lambda each: (abs(each - line), each), default=line)
        return (
            self._frame_functions.get((file, nearest))
            if abs(nearest - line) <= NEARBY_LINES
            else None
        )

    def named(self, parts: Parts, file: str | None = None) -> list[Function]:
        """Every function that a name can mean."""
        if not parts:
            return []
        sources = self._files.sample.sources
        files = [file] if file else [name for name in sources if _may_define(sources[name], parts)]
        found = [
            function
            for name in files
            for function in self.defined_in(name)
            if _can_mean(parts, function.parts, name)
        ] or [
            function
            for name, line, printed in self._named_frames
            if file in (None, name)
            and _can_mean(parts, printed, self._files.full_path(name))
            and (function := self.at(name, line))
            and function.parts[-1] == parts[-1]
        ]
        return _closest(parts, list(dict.fromkeys(found)))

    def with_region(self, file: str, region: str) -> Function | None:
        functions = (*self.defined_in(file), *self._frame_functions.values())
        return next((function for function in functions if function.region == region), None)

    def _defined_at(self, file: str, line: int) -> Function | None:
        innermost_first = reversed(self.defined_in(file))
        return next((each for each in innermost_first if each.lines and line in each.lines), None)

    @cached_property
    def _named_frames(self) -> list[tuple[str, int, Parts]]:
        printed = {(file, frame.line or 0, frame.function): 0 for file, frame in self._files.frames}
        return [
            (file, line, parts) for file, line, name in printed if (parts := name_parts(name or ""))
        ]

    @cached_property
    def _frame_functions(self) -> dict[tuple[str, int], Function]:
        """The function of each frame whose line is in no function of the sources."""
        printed: dict[tuple[str, int], Parts] = {}
        for file, line, parts in self._named_frames:
            if not self._defined_at(file, line):
                printed.setdefault((file, line), parts)
        names = defaultdict(set)
        for (file, _), parts in printed.items():
            names[file].add(parts)
        return {
            (file, line): self._frame_function(file, parts, names[file])
            for (file, line), parts in printed.items()
        }

    def _frame_function(self, file: str, parts: Parts, others: set[Parts]) -> Function:
        defined = self.defined_in(file)
        # A source may be an extract whose lines do not match the trace's.
        same = [function for function in defined if _can_mean(parts, function.parts, file)]
        if len(same) == 1:
            return same[0]
        # A runtime prints a function with or without its receiver.
        fuller = [other for other in others if other[-len(parts) :] == parts and other != parts]
        if len(fuller) == 1:
            others, parts = others - {parts}, fuller[0]
        rivals = {other for other in others if parts[-len(other) :] != other}
        rivals |= {function.parts for function in defined}
        return Function(file, f"{file}:{_unique_ending(parts, rivals)}", parts, None)


def _normalised(path: str) -> str:
    return "/".join(path_parts(path))


def _label_definitions(file: str, definitions: tuple[Definition, ...]) -> list[Function]:
    namesakes = defaultdict(list)
    for definition in definitions:
        namesakes[definition.parts[-1]].append(definition.parts)
    functions = []
    for definition in definitions:
        parts, rivals = definition.parts, namesakes[definition.parts[-1]]
        parameters = definition.parameters
        if parameters is None and rivals.count(parts) > 1:
            parameters = (f"@{definition.lines.start}",)
        if parts[-1] == ANONYMOUS:
            name = f"{ANONYMOUS}@{definition.lines.start}"
        else:
            name = _unique_ending(parts, set(rivals) - {parts})
            name += f"@{definition.lines.start}" if rivals.count(parts) > 1 else ""
        functions.append(Function(file, f"{file}:{name}", parts, definition.lines, parameters))
    return functions


def _unique_ending(parts: Parts, rivals: Collection[Parts], separator: str = ".") -> str:
    """The shortest ending of a path or a qualified name that no rival shares."""
    for length in range(1, len(parts)):
        if not any(rival[-length:] == parts[-length:] for rival in rivals):
            return separator.join(parts[-length:])
    return separator.join(parts)


def _may_define(source: str, parts: Parts) -> bool:
    return parts[-1] == CONSTRUCTOR or parts[-1] in source


def _can_mean(named: Parts, parts: Parts, file: str) -> bool:
    """Whether a name can refer to a function. A top-level one may be qualified by its module."""
    if len(named) > 1 and len(parts) == 1:
        return named[-1] == parts[0] and _is_module_of(named[:-1], file)
    return one_ends_other(named, parts)


def _is_module_of(scopes: Parts, file: str) -> bool:
    *folders, stem = file.rpartition(".")[0].lower().split("/")
    # Many packages of one Python project have a base.py or a utils.py.
    if file.endswith(".py") and scopes[1:] and folders and scopes[-1] == stem:
        return folders[-1] in (scopes[-2].lower(), "src")
    return scopes[-1].lower() in (*folders[-1:], stem, f"{stem}kt", "main", "crate")


def _closest(named: Parts, functions: list[Function]) -> list[Function]:
    """Of functions with one name, the exact match, or those whose path matches most parts."""
    if len({function.file for function in functions}) == 1:
        return [function for function in functions if function.parts == named] or functions
    shared = [
        len(set(named) & {*re.split(r"[/.]", function.file), *function.parts})
        for function in functions
    ]
    return [each for each, count in zip(functions, shared, strict=True) if count == max(shared)]
