"""Looks up an answer's quotes and locations in its sample."""

import re
from dataclasses import dataclass
from functools import cached_property

from evaluator.answers.answer import Citation
from evaluator.answers.grounding import Grounder
from evaluator.answers.regions import Regions
from evaluator.code.document import QuoteMatch, evidence_unit
from evaluator.code.functions import SampleFiles
from evaluator.code.places import (
    Place,
    Region,
    any_true,
    lies_inside,
    place_of,
    region_of,
    same_place,
)
from evaluator.crashes.sample import Sample

_NAME = re.compile(r"(?<![\w$])(?!\d)[\w$]+")


@dataclass(frozen=True, slots=True)
class Line:
    file: str | None
    """None for the trace."""
    number: int
    """Counted from 1."""
    text: str
    unit: str | None


class SampleIndex:
    """Grounds quotes and resolves locations in one sample, and remembers each result."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._files = SampleFiles(sample)
        self._grounder = Grounder(self._files)
        self._regions = Regions(self._files, self._grounder)
        self._citations: dict[str, tuple[Citation, list[QuoteMatch]]] = {}
        self._location_regions: dict[str, tuple[str, ...]] = {}
        self._quote_regions: dict[str, str | None] = {}

    @cached_property
    def lines(self) -> list[Line]:
        """The trace, then each source in full."""
        return [
            Line(document.file, number, text.removesuffix("\r"), evidence_unit(text))
            for document in self._grounder.documents
            for number, text in enumerate(document.rows, start=1)
        ]

    @cached_property
    def units(self) -> frozenset[str]:
        rows = (row for document in self._grounder.documents for row in document.rows)
        return frozenset(filter(None, map(evidence_unit, rows)))

    @cached_property
    def identifiers(self) -> frozenset[str]:
        """The names in the trace, sources and question, and each file's path and base name."""
        sample = self.sample
        paths = {*sample.sources, *(frame.file or file for file, frame in self._files.frames)}
        base_names = (path.replace("\\", "/").rpartition("/")[2] for path in paths)
        text = "\n".join((sample.trace, sample.question or "", *sample.sources.values()))
        names = set(_NAME.findall(text))
        without_sigil = filter(None, (name.lstrip("$") for name in names))
        return frozenset((*names, *without_sigil, *paths, *base_names))

    def ground(self, quote: str) -> Citation:
        """Locate a quote. A mismatch has no span and no units."""
        return self._search(quote)[0]

    def regions(self, location: str) -> tuple[str, ...]:
        """The region of each place that a location names. A sentence with no code has none."""
        if location not in self._location_regions:
            self._location_regions[location] = self._regions.of_location(location)
        return self._location_regions[location]

    def region(self, location: str) -> str:
        """The first region of a location, or its own text if it names no place."""
        return next(iter(self.regions(location)), None) or region_of(Place(location.strip()))

    def has_function(self, name: str) -> bool:
        """Whether a source or a frame puts a function of this name in a file."""
        return self._regions.may_name_function(name) and place_of(self.region(name)).resolved

    def region_of_quote(self, quote: str) -> str | None:
        """None for a mismatch, and for a line with no location, such as the error message."""
        if quote not in self._quote_regions:
            self._quote_regions[quote] = self._regions.of_matches(self._search(quote)[1])
        return self._quote_regions[quote]

    def compare(self, region: str, truth_location: str) -> bool | None:
        """Whether a region is a true location or lies inside one. None if nothing can tell."""
        inner = self._place(region)
        truths = self.regions(truth_location) or (self.region(truth_location),)
        return any_true(lies_inside(inner, place_of(truth)) for truth in truths)

    def lies_within(self, region: str, truth_location: str) -> bool:
        """Whether a region, or nearby lines such as `file:12-15`, is known to be in a truth."""
        return bool(self.compare(region, truth_location))

    def same_place(self, region: str, other: str) -> bool:
        """Whether two regions are spellings of the same place."""
        return same_place(self._place(region), self._place(other))

    def _place(self, region: str) -> Place:
        return place_of(region if isinstance(region, Region) else self.region(region))

    def _search(self, quote: str) -> tuple[Citation, list[QuoteMatch]]:
        if quote not in self._citations:
            matches = self._grounder.find(quote)
            citation = (
                Citation(quote, matches[0].span, matches[0].units) if matches else Citation(quote)
            )
            self._citations[quote] = citation, matches
        return self._citations[quote]
