"""Checks a typed location before it becomes a label. No message reveals what an answer said."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from evaluator.answers.index import SampleIndex
from evaluator.code.functions import SampleFiles
from evaluator.code.places import Place, place_of
from evaluator.common.errors import InputError
from evaluator.reporting.sample import known_places
from evaluator.results.cache import CellReading

_OFFERED = 4


class DoubtfulLocation(InputError):
    """It may be right all the same, such as a file that the sample does not hold."""

    def __init__(self, message: str, locations: Sequence[str]) -> None:
        super().__init__(message)
        self.locations = locations


def check_locations(
    locations: Sequence[str], reading: CellReading, accepted: Collection[str]
) -> None:
    """`accepted` are the doubtful locations that the author has been told about."""
    # The reading's own index also holds the files that only an answer cited.
    index = SampleIndex(reading.context.sample)
    for location in locations:
        if not index.regions(location):
            reason = "names no file, line or function"
            raise InputError(f"nothing was saved: {_explained(location, reason, index)}")
    doubts = {each: doubt for each in locations if (doubt := _doubt(each, index, reading))}
    if doubts.keys() - {*accepted}:
        reasons = "; ".join(_explained(each, doubt, index) for each, doubt in doubts.items())
        raise DoubtfulLocation(f"nothing was saved: {reasons}", list(doubts))


def _explained(location: str, reason: str, index: SampleIndex) -> str:
    close = get_close_matches(location, known_places(index), _OFFERED, cutoff=0)
    return f"“{location}” {reason}" + (f". This crash has {', '.join(close)}" if close else "")


def _doubt(location: str, index: SampleIndex, reading: CellReading) -> str | None:
    blamed = [region for answer in reading.answers for region in answer.regions or ()]
    for place in map(place_of, index.regions(location)):
        if doubt := _doubt_of_place(place, index):
            return doubt
        is_loose_line = place.is_bare_line and not place.in_source
        if is_loose_line and any(place_of(region).symbol for region in blamed):
            return (
                "is a line of a file whose source the crash lacks, so it cannot be compared with "
                "a function. Name the function"
            )
    leading = reading.summary().region
    if leading and reading.context.index.compare(leading, location) is None:
        return "cannot be compared with the answers. Give the function with its file and class"
    return None


def _doubt_of_place(place: Place, index: SampleIndex) -> str | None:
    sources = index.sample.sources
    if place.ambiguous:
        return "fits several functions, so give its file or class too"
    if not sources or place.resolved:
        return None
    file = place.file and SampleFiles(index.sample).resolve(place.file)
    if place.file and not file:
        return "is in no file of the crash's trace or sources"
    if file in sources and place.lines:
        length = len(sources[file].splitlines())
        if place.lines[0] > length:
            return f"is past the end of {file}, which has {length:,} lines"
    may_be_in_sources = file in sources or not file
    if may_be_in_sources and place.symbol and place.symbol[-1] not in index.identifiers:
        return "names nothing in the crash's trace or sources"
    return None
