"""Resolves a location to its region: the enclosing function, if sources or frames show one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from evaluator.answers.grounding import Grounder
from evaluator.code.document import QuoteMatch
from evaluator.code.functions import Function, SampleFiles, SampleFunctions
from evaluator.code.locations import (
    Location,
    names_a_place,
    parse_location,
    split_locations,
    without_markdown,
)
from evaluator.code.places import ANY_OVERLOAD, Place, place_of, region_of, same_place
from evaluator.code.symbols import CONSTRUCTOR, name_parts, parameter_types
from evaluator.code.syntax import OVERLOADING, grammar_of

Found = TypeVar("Found")

_BARE_NAME = re.compile(r"[\w$.:#/\\`<>@-]+(?:\([\w$, ]*\))?`?")
_SIGNATURE = re.compile(r"[\w$-]+(?:\.[\w$<>-]+){2,}\((?![^()]*:\d)[^()]*\)")
_OTHER_FILE = re.compile(r"[\w./-]*file|[a-z_][\w/-]*\.[a-z]{1,6}")
"""Before a line number, these are files of a kind that has no grammar here."""
_CHECKOUT = re.compile(r"^(?:(?:/.*?)?/?(?<![^/])(?:repo|workspaces/[^/]+|workspace|testbed)/)+")
_WITHOUT_OVERLOADS = ("python", "ruby", "php", "go", "rust")


def line_region(region: str) -> tuple[str, int] | None:
    """The file and line of a region that is one line, since no function is known for it.

    >>> line_region("cart.js:14"), line_region("cart.js:totalFor")
    (('cart.js', 14), None)
    """
    match = re.fullmatch(r"(.+):(\d{1,12})", region)
    return (match[1], int(match[2])) if match else None


class Regions:
    """Resolves locations and quotes to the regions of one sample."""

    def __init__(self, files: SampleFiles, grounder: Grounder) -> None:
        self._sample = files.sample
        self._files = files
        self._grounder = grounder
        self._functions = SampleFunctions(files)

    def of_location(self, location: str) -> tuple[str, ...]:
        """The distinct regions that a location names. An unresolved place keeps its own name."""
        text = location.strip()
        if whole := self.of_matches([match for match in self._as_quote(text) if match.whole]):
            return (whole,)
        items = filter(names_a_place, map(without_markdown, split_locations(text)))
        return tuple(
            dict.fromkeys(region_of(each) for item in items for each in self._places_in(item))
        )

    def may_name_function(self, name: str) -> bool:
        """A cheap filter that rules out most variables before their region is looked up."""
        last = re.split(r"[.:#>]", name.partition("(")[0])[-1]
        return last[:1].isupper() or bool(self._functions.named((last,)))

    def of_matches(self, matches: list[QuoteMatch]) -> str | None:
        """The region of a quote's first line that has one. Its frames count before its sources."""
        framed = [match for match in matches if match.document is self._grounder.trace]
        in_sources = [match for match in matches if match.document.file]
        place = _only_place(map(self._of_frame, framed)) or self._of_source_lines(in_sources)
        return region_of(place) if place else None

    def _as_quote(self, text: str) -> list[QuoteMatch]:
        """Matches for a location that is a pasted line. A bare name is never read as a quote."""
        is_name = _BARE_NAME.fullmatch(text) or _SIGNATURE.fullmatch(text)
        return [] if is_name else self._grounder.find(text)

    def _places_in(self, text: str) -> list[Place]:
        location = self._parse(text)
        file = self._file(location)
        if file and location.lines:
            further = (self._of_line(file, line) for line in location.further_lines)
            return [self._of_lines(location, file), *further]
        if file and (own := self._functions.with_region(file, text)):
            return [self._of_function(own)]
        named = self._of_name(location, file)
        if not (named and named.resolved) and (quoted := self.of_matches(self._as_quote(text))):
            return [place_of(quoted)]
        return [named] if named else []

    def _parse(self, text: str) -> Location:
        """The sample's own files are known even with a space, or no extension, in their names."""
        bare = text.strip("`")
        file = self._files.leading(bare)
        if file is None:
            return parse_location(text)
        return replace(parse_location(f"source.txt{bare.removeprefix(file)}"), file=file)

    def _file(self, location: Location) -> str | None:
        line = location.lines[0] if location.lines else None
        if named := location.file:
            path = self._without_checkout_prefix(named)
            return self._files.resolve(path, line) or path
        if line is None or location.words:
            return None
        framed = (file for file, frame in self._files.frames if frame.line == line and frame.in_app)
        return _only(self._sample.sources) or _only(framed)

    def _without_checkout_prefix(self, named: str) -> str:
        """Strip the folder of an agent's copy of the project, such as `/workspace/`."""
        path = named.replace("\\", "/").removeprefix("./")
        if self._files.leading(named):
            return named
        tops = {source.partition("/")[0] for source in self._sample.sources if "/" in source}
        if path.partition("/")[0] in tops:
            return path
        if path.startswith("/") and not self._files.resolve(path):
            starts = [at + 1 for top in tops if top and (at := path.rfind(f"/{top}/")) >= 0]
            path = path[min(starts, default=0) :]
        return _CHECKOUT.sub("", path)

    def _of_lines(self, location: Location, file: str) -> Place:
        lines = location.lines[0], location.lines[-1]
        enclosing = (self._functions.at(file, line) for line in location.lines)
        function = next(filter(None, enclosing), None) or _only(self._mentioned(location, file))
        if function:
            return replace(self._of_function(function), lines=lines)
        place = self._of_line(file, lines[0])
        symbol = name_parts(location.symbol or "") if len(location.words) == 1 else ()
        if symbol and not place.in_source:
            place = replace(place, name=f"{file}:{'.'.join(symbol)}")
        return replace(place, symbol=symbol, lines=lines)

    def _mentioned(self, location: Location, file: str) -> list[Function]:
        words = (name_parts(word) for word in location.words)
        return [function for parts in words for function in self._functions.named(parts, file)]

    def _of_name(self, location: Location, file: str | None) -> Place | None:
        # A lone plain word, as in "the handler", is code if the sample has a function of that name.
        spelled = location.symbol or (location.words[0] if len(location.words) == 1 else "")
        parts = name_parts(spelled)
        parameters = self._parameters(spelled, file)
        if parameters is not None and self._is_constructor(parts):
            parts += (CONSTRUCTOR,)
        functions = self._functions.named(parts, file)
        if file and not parts:
            functions = self._mentioned(location, file)
            if not location.words and self._files.resolve(file) is None:
                functions = self._functions.named(name_parts(file))  # Store.lock may be a method
        if function := _pick_overload(functions, parameters):
            place = self._of_function(function)
            if function.lines or not parts[1:] or not function.file.endswith(".py"):
                return place
            # A Python frame does not say which class of its file the function is in.
            if same_place(place, Place(spelled, symbol=parts)):
                in_class = replace(place, symbol=parts[-2:], resolved=False)
                return in_class if parts[-2][0].isupper() else place
        if location.lines and not file and _OTHER_FILE.fullmatch(spelled):
            return self._of_line(spelled, location.lines[0])
        if not (parts and (location.symbol or functions)):
            return self._in_file(file, file) if file else None
        name = spelled if parameters is not None else re.sub(r"(?<=[\w>])\(.*", "", spelled)
        place = self._in_file(file, f"{file}:{name}") if file else Place(name)
        ambiguous = len({(function.file, function.parts) for function in functions}) > 1
        if functions[1:] and not ambiguous and parameters is None:
            parameters = ANY_OVERLOAD
        return replace(place, symbol=parts, parameters=parameters, ambiguous=ambiguous)

    def _parameters(self, symbol: str, file: str | None) -> tuple[str, ...] | None:
        """The types that a spelling gives, where they can tell overloads apart."""
        if "(" not in symbol:
            return None
        language = self._files.trace.language
        if file and (grammar := grammar_of(file)):
            overloads = grammar in OVERLOADING
        elif language == "javascript":
            overloads = bool(_SIGNATURE.fullmatch(symbol))  # JavaScript's own have no package.
        elif language is None:
            # Python annotates and gives defaults.
            overloads = not re.search(r"\w: |=", symbol) and not self._has_only_dynamic_files()
        else:
            overloads = language not in _WITHOUT_OVERLOADS
        return parameter_types(symbol) if overloads else None

    def _has_only_dynamic_files(self) -> bool:
        """A report that no parser reads may still show its language by the files that it names."""
        named = re.findall(r"\w\.[a-z]{1,4}\b", self._sample.trace)
        grammars = set(map(grammar_of, (*named, *self._sample.sources))) - {None}
        return bool(grammars) and grammars.isdisjoint(OVERLOADING)

    def _is_constructor(self, parts: tuple[str, ...]) -> bool:
        """`shop.Cart(int)`. Outside Java a method's name may have a capital too."""
        return self._files.trace.language == "java" and bool(parts) and parts[-1][0].isupper()

    def _in_file(self, file: str, name: str) -> Place:
        in_source = bool(self._functions.defined_in(file))
        return Place(name, self._files.full_path(file), in_source=in_source)

    def _of_function(self, function: Function) -> Place:
        return Place(
            function.region,
            self._files.full_path(function.file),
            function.parts,
            function.parameters,
            resolved=True,
            in_source=function.lines is not None,
        )

    def _of_line(self, file: str, line: int) -> Place:
        function = self._functions.at(file, line)
        place = self._of_function(function) if function else self._in_file(file, f"{file}:{line}")
        return replace(place, lines=(line, line))

    def _of_frame(self, match: QuoteMatch) -> Place | None:
        for file, frame in self._files.frames:
            overlaps = frame.rows.start < match.rows.stop and match.rows.start < frame.rows.stop
            if overlaps and frame.line:
                return self._of_line(file, frame.line)
        return None

    def _of_source_lines(self, matches: list[QuoteMatch]) -> Place | None:
        """A line that occurs in several functions gives no place, unless a frame is on it."""
        lines = [(match.document.file or "", match.rows.start + 1) for match in matches]
        if place := _only_place(self._of_line(*line) for line in lines):
            return place
        framed = {(file, frame.line) for file, frame in self._files.frames}
        return _only_place(self._of_line(*line) for line in lines if line in framed)


def _pick_overload(
    functions: Sequence[Function], parameters: tuple[str, ...] | None
) -> Function | None:
    """Frames cannot tell overloads apart, so only a source resolves a name that gives types."""
    if parameters is None:
        return _only(functions)
    defined = [function for function in functions if function.lines]
    return _only(defined) or _only(each for each in defined if each.parameters == parameters)


def _only(found: Iterable[Found]) -> Found | None:
    distinct = set(found)
    return distinct.pop() if len(distinct) == 1 else None


def _only_place(places: Iterable[Place | None]) -> Place | None:
    by_name = {place.name: place for place in places if place}
    return _only(by_name.values())
