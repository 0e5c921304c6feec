"""Finding a quote in a sample: exactly, then normalised, then by a few narrow rules.

A fragment begins and ends on token boundaries, so `<` does not find `<=`. An exact fit beats a
normalised one, and a whole line beats part of one; a fragment that still fits several different
units is a mismatch. Referenced lines that lie apart count as a quote each.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from evaluator.code.document import Document, Fit
from evaluator.code.functions import SampleFiles
from evaluator.crashes.sample import Sample

_LINES = r"(?P<first>\d{1,9})(?::\d+|[-–]L?(?P<last>\d{1,9}))?"
_RUN = re.compile(r"(\d{1,9})(?:(?: ?[-–] ?| to )L?(\d{1,9}))?")
_RUNS = rf"(?P<runs>{_RUN.pattern}(?:(?:, ?|,? and )L?{_RUN.pattern})*)"
_PATH = r"(?P<file>[^\s()`'\"]+?)"
_REFERENCE = re.compile(rf"(?P<file>.+?):{_LINES}")
_MORE_THAN_A_PATH = re.compile(r"[\s(`'\"]|(?<!/)@")
_BEFORE_LINES = r"(?::L?|#L|,? \(?(?:(?:at|on) )?(?:[Ll]ines? |L))"
_LOOSE_REFERENCES = (
    re.compile(rf"(?:at )?\(?{_PATH}`?{_BEFORE_LINES}{_RUNS}(?::\d+)?\)?"),
    re.compile(rf"[Ll]ines? {_RUNS} (?:of|in) `?{_PATH}`?"),
)
_NUMBER_PREFIX = re.compile(
    rf"[> \t]*(?:{_PATH}(?::|,? line )|[Ll]ine |L)?{_LINES}(?: *[:|│→]| +[-–—] |\.? |\t|$)"
)
_ENCLOSED = re.compile(
    r"```\w*+\n(.*)```|`++(.*[^`])`++|[\"'“‘](.*)[\"'”’]|\*\*(.*)\*\*", re.DOTALL
)
_LONGEST_PREFIX = 400


class Grounder:
    """Gives the places where a quote stands. They all hold the same evidence units."""

    def __init__(self, sample: Sample, files: SampleFiles) -> None:
        self._sample = sample
        self._files = files
        self.trace = Document(None, sample.trace)
        self._sources = {file: Document(file, text) for file, text in sample.sources.items()}
        self.documents = [self.trace, *self._sources.values()]

    def find(self, quote: str) -> list[Fit]:
        """An empty list is a mismatch."""
        for text in _unwrapped(quote):
            fits = (
                self._referred_to(text)
                or self._whole_lines(text)
                or self._quoted(text)
                or self._loosely_referred_to(text)
                or self._numbered(text)
            )
            if fits:
                return fits
        return []

    @cached_property
    def _question(self) -> Document:
        return Document(None, self._sample.question or "")

    def _whole_lines(self, text: str) -> list[Fit]:
        """The commonest case, which needs no tokens."""
        return [
            Fit(document, range(row, row + 1))
            for document in self.documents
            if text in document.stripped_rows
            for row, stripped in enumerate(document.stripped_rows)
            if stripped == text
        ]

    def _quoted(self, text: str) -> list[Fit]:
        fits = [fit for document in self.documents for fit in document.fits(text)]
        return _unambiguous(fits or list(self._question.fits(text)), text)

    def _loosely_referred_to(self, text: str) -> list[Fit]:
        references = _references(text)
        return self._referred_to(references[0]) if len(references) == 1 else []

    def _referred_to(self, text: str) -> list[Fit]:
        """`file:line` means that source line, else that frame."""
        reference = _REFERENCE.fullmatch(text)
        if not reference or not self._is_path(reference["file"]):
            return []
        first = int(reference["first"])
        last = int(reference["last"] or first)
        file = self._files.resolve(reference["file"], first)
        source = self._sources.get(file or "")
        if source and 0 < first <= last <= len(source.rows):
            fit = Fit(source, range(first - 1, last))
            if fit.units:
                return [fit]
        return [
            Fit(self.trace, range(row, row + 1))
            for name, frame in self._files.frames
            if name == file and frame.line == first == last
            for row in frame.rows
            if str(first) in re.findall(r"\w+", self.trace.rows[row])
        ][:1]

    def _is_path(self, text: str) -> bool:
        """Words before a path make the quote a claim about text, which must then be found."""
        return not _MORE_THAN_A_PATH.search(text) or self._files.leading(text) == text

    def _numbered(self, text: str) -> list[Fit]:
        """Text after a line number must stand on that very line."""
        prefix = _NUMBER_PREFIX.match(text[:_LONGEST_PREFIX])
        if not prefix:
            return []
        places = self._places_of_line(prefix["file"], int(prefix["first"]))
        rest = text[prefix.end() :]
        first_row, *later_rows = rest.split("\n")
        unnumbered = "\n".join([first_row, *map(_without_number, later_rows)])
        for quote in (*_unwrapped(rest), *_unwrapped(unnumbered)):
            fits = [
                fit
                for document, rows in places
                for fit in document.fits(quote)
                if fit.rows.start in rows
            ]
            if fits:
                return _unambiguous(fits, quote)
        return []

    def _places_of_line(self, named: str | None, line: int) -> list[tuple[Document, Sequence[int]]]:
        file = named and self._files.resolve(named, line)
        frame_rows = [
            row
            for name, frame in self._files.frames
            if frame.line == line and (not named or name == file)
            for row in frame.rows
        ]
        sources = [source for name, source in self._sources.items() if not named or name == file]
        return [*((source, [line - 1]) for source in sources), (self.trace, frame_rows)]


def each_reference(quote: str) -> list[str]:
    """A reference to lines that lie apart is a quote of each. Any other quote stays as it is.

    >>> each_reference("fees.py (lines 5, 6 and 9)")
    ['fees.py:5-6', 'fees.py:9']
    """
    found = (_references(text) for text in _unwrapped(quote))
    return next((references for references in found if len(references) > 1), [quote])


def _references(text: str) -> list[str]:
    """`file:first-last` for each run of adjacent lines, if the text is a reference and no more."""
    if len(text) > _LONGEST_PREFIX:
        return []
    reference = next(filter(None, (form.fullmatch(text) for form in _LOOSE_REFERENCES)), None)
    if not reference:
        return []
    runs: list[tuple[int, int]] = []
    for first, last in _RUN.findall(reference["runs"]):
        start = runs.pop()[0] if runs and runs[-1][1] + 1 == int(first) else int(first)
        runs.append((start, int(last or first)))
    return [f"{reference['file']}:{a}" + (f"-{b}" if b != a else "") for a, b in runs]


def _unwrapped(quote: str) -> Iterator[str]:
    """The quote, then what stands inside the backticks or quote marks that enclose it."""
    if text := quote.strip():
        yield text
    enclosed = _ENCLOSED.fullmatch(text)
    if enclosed and (inner := "".join(filter(None, enclosed.groups())).strip()):
        yield inner


def _without_number(row: str) -> str:
    prefix = _NUMBER_PREFIX.match(row[:_LONGEST_PREFIX])
    return row[prefix.end() :] if prefix else row


def _unambiguous(fits: list[Fit], quote: str) -> list[Fit]:
    """The closest fits, if they agree on their units. Exact beats normalised; whole beats part."""
    exact = [fit for fit in fits if quote in fit.text]
    for closest in (_whole(exact), exact, _whole(fits), fits):
        if closest and all(fit.units == closest[0].units for fit in closest):
            return closest
    return []


def _whole(fits: list[Fit]) -> list[Fit]:
    return [fit for fit in fits if fit.whole]
