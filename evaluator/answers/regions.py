"""From a location to its region: the function that encloses it, where sources or frames tell."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from evaluator.answers.document import Fit
from evaluator.answers.files import SampleFiles
from evaluator.answers.functions import NEARBY_LINES, Function, SampleFunctions
from evaluator.answers.grounding import Grounder
from evaluator.answers.locations import Location, parse_location
from evaluator.answers.symbols import name_parts
from evaluator.crashes.paths import file_name
from evaluator.crashes.sample import Sample

_LINE_REGION = re.compile(r"(.+):(\d{1,12})(?:-(\d{1,12}))?")
_BARE_NAME = re.compile(r"[\w$.:#/\\`<>@-]+(?:\([\w$, ]*\))?`?")
_SIGNATURE = re.compile(r"[\w$-]+(?:\.[\w$<>-]+){2,}\((?![^()]*:\d)[^()]*\)")


def line_region(region: str) -> tuple[str, int] | None:
    """The file and line of a region that is one line, since no function is known for it.

    >>> line_region("cart.js:14"), line_region("cart.js:totalFor")
    (('cart.js', 14), None)
    """
    match = _LINE_REGION.fullmatch(region)
    return (match[1], int(match[2])) if match and not match[3] else None


class Regions:
    def __init__(self, sample: Sample, files: SampleFiles, grounder: Grounder) -> None:
        self._sample = sample
        self._files = files
        self._grounder = grounder
        self._functions = SampleFunctions(sample, files)

    def of_location(self, location: str) -> str:
        """A location that cannot be resolved is its own region."""
        text = location.strip()
        if _SIGNATURE.fullmatch(text):
            return self._of_signature(text)
        place = self._parse(text)
        # A bare name is a symbol or a file, wherever the sample happens to mention it.
        pasted = [] if _BARE_NAME.fullmatch(text) else self._grounder.find(text)
        return (
            self.of_fits([fit for fit in pasted if fit.whole])
            or self._of_place(place)
            or self.of_fits(pasted)
            or self._unresolved(place, text)
        )

    def of_fits(self, fits: list[Fit]) -> str | None:
        """The region of a quote's first line that has one. Its frames count before its sources."""
        framed = [fit for fit in fits if fit.document is self._grounder.trace]
        in_sources = [fit for fit in fits if fit.document.file]
        return _only(map(self._of_frame, framed)) or self._of_source_lines(in_sources)

    def lies_within(self, region: str, truth_location: str) -> bool:
        truth = self.of_location(truth_location)
        if region in (truth, truth_location):
            return True
        if _SIGNATURE.fullmatch(region) and _SIGNATURE.fullmatch(truth):
            return False
        inner, outer = self._parse_region(region), self._parse_region(truth)
        if _SIGNATURE.fullmatch(region) or inner.file is None:
            return outer.file is None and region.startswith((f"{truth}.", f"{truth}$", f"{truth}#"))
        file = self._file(inner)
        if outer.file and not _same_file(file, self._file(outer)):
            return False
        if outer.lines:
            return bool(inner.lines) and _near(inner.lines, outer.lines[0])
        if not outer.words:
            return outer.file is not None
        function = self._functions.with_region(file, region)
        return inner.words == outer.words or self._in_symbol(function, file, truth, outer)

    def _parse(self, text: str) -> Location:
        """The sample's own files are known even with a space, or no extension, in their names."""
        file = self._files.leading(text)
        if file is None:
            return parse_location(text)
        return replace(parse_location(f"source.txt{text.removeprefix(file)}"), file=file)

    def _parse_region(self, region: str) -> Location:
        if lines := _LINE_REGION.fullmatch(region):
            return Location(lines[1], (int(lines[2]), int(lines[3] or lines[2])), ())
        return self._parse(region)

    def _file(self, place: Location) -> str:
        named = place.file or ""
        line = place.lines[0] if place.lines else None
        return self._files.resolve(named, line) or named.replace("\\", "/").removeprefix("./")

    def _of_signature(self, signature: str) -> str:
        """Frames cannot tell overloads apart, so only a source resolves a full signature."""
        if not self._sample.sources:
            return signature
        functions = self._functions.named(name_parts(signature))
        return functions[0].region if len(functions) == 1 and functions[0].lines else signature

    def _of_place(self, place: Location) -> str | None:
        file = self._file(place) if place.file else None
        if place.lines and not file and not place.words:
            file = self._file_of_bare_line(place.lines[0])
        if file and place.lines:
            for line in place.lines:
                if function := self._functions.at(file, line):
                    return function.region
            return self._of_words(place.words, file) or f"{file}:{place.lines[0]}"
        if place.file and not place.words and self._files.resolve(place.file) is None:
            return self._of_words((place.file,), None)  # Store.lock may be a method
        return self._of_words(place.words, file) if file or len(place.words) == 1 else None

    def _file_of_bare_line(self, line: int) -> str | None:
        framed = (file for file, frame in self._files.frames if frame.line == line and frame.in_app)
        return _only(self._sample.sources) or _only(framed)

    def _of_words(self, words: tuple[str, ...], file: str | None) -> str | None:
        return _only(
            function.region
            for word in words
            for function in self._functions.named(name_parts(word), file)
        )

    def _unresolved(self, place: Location, text: str) -> str:
        if place.file is None:
            return text.strip("`").removesuffix("()") or text
        file = self._file(place)
        return f"{file}:{place.words[0].removesuffix('()')}" if len(place.words) == 1 else file

    def _of_line(self, file: str, line: int) -> str:
        function = self._functions.at(file, line)
        return function.region if function else f"{file}:{line}"

    def _of_frame(self, fit: Fit) -> str | None:
        for file, frame in self._files.frames:
            overlaps = frame.rows.start < fit.rows.stop and fit.rows.start < frame.rows.stop
            if overlaps and frame.line:
                return self._of_line(file, frame.line)
        return None

    def _of_source_lines(self, fits: list[Fit]) -> str | None:
        """A line that several functions have in common locates nothing, unless a frame is on it."""
        places = [(fit.document.file or "", fit.rows.start + 1) for fit in fits]
        if region := _only(self._of_line(*place) for place in places):
            return region
        framed = {(file, frame.line) for file, frame in self._files.frames}
        return _only(self._of_line(*place) for place in places if place in framed)

    def _in_symbol(self, function: Function | None, file: str, truth: str, outer: Location) -> bool:
        """Whether a region is inside the function, or the class, that a truth names."""
        parts = name_parts(truth if outer.file is None else outer.words[0])
        if not parts or _is_in_other_package(file, parts):
            return False
        if function is None:
            return outer.file is None and file_name(file) == f"{parts[-1]}.java"
        holders = [self._functions.with_region(file, truth)] if outer.file else []
        if not any(holders):
            holders = [*self._functions.named(parts, file)]
        if any(holders):
            return any(holder and holder.holds(function) for holder in holders)
        return _has_scope(function.parts[:-1], parts)


def _only(regions: Iterable[str | None]) -> str | None:
    distinct = set(filter(None, regions))
    return distinct.pop() if len(distinct) == 1 else None


def _near(lines: tuple[int, ...], line: int) -> bool:
    return lines[0] - NEARBY_LINES <= line <= lines[-1] + NEARBY_LINES


def _same_file(file: str, other: str) -> bool:
    return file == other or f"/{file}".endswith(f"/{other}") or f"/{other}".endswith(f"/{file}")


def _has_scope(scopes: tuple[str, ...], named: tuple[str, ...]) -> bool:
    """A source gives no package and a frame does, so the shorter name decides."""
    return any(
        all(a == b for a, b in zip(reversed(scopes[:end]), reversed(named), strict=False))
        for end in range(1, len(scopes) + 1)
    )


def _is_in_other_package(file: str, named: tuple[str, ...]) -> bool:
    """A Java file's folder is the last part of its package."""
    *folders, name = file.split("/")
    package = list(takewhile(str.islower, named[:-1]))
    return name.endswith(".java") and bool(folders and package) and folders[-1] != package[-1]
