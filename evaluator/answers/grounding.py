"""Finding a quote in a sample: exactly, then normalised, then by a few narrow rules.

A fragment begins and ends on token boundaries, so `<` does not find `<=`. An exact fit beats a
normalised one, and a whole line beats part of one; a fragment that still fits several different
units is a mismatch. Referenced lines that lie apart count as a quote each.
"""

import re
from collections.abc import Iterator, Sequence

from evaluator.code.document import Document, QuoteMatch
from evaluator.code.functions import SampleFiles

_LINES = r"(?P<first>\d{1,9})(?::\d+|[-–]L?(?P<last>\d{1,9}))?"
_RUN = re.compile(r"(\d{1,9})(?:(?: ?[-–] ?| to )L?(\d{1,9}))?")
_RUNS = rf"(?P<runs>{_RUN.pattern}(?:(?:, ?|,? and )L?{_RUN.pattern})*)"
_PATH = r"(?P<file>[^\s()`'\"]+?)"
_REFERENCE = re.compile(rf"(?P<file>.+?):{_LINES}")
_MORE_THAN_A_PATH = re.compile(r"[\s(`'\"]|(?<!/)@")
BEFORE_LINES = r"(?::L?|#L|,? \(?(?:(?:at|on) )?(?:[Ll]ines? |L))"
_LOOSE_REFERENCES = (
    re.compile(rf"(?:at )?\(?{_PATH}`?{BEFORE_LINES}{_RUNS}(?::\d+)?\)?"),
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
    """Finds where a quote occurs in a sample. All matches have the same evidence units."""

    def __init__(self, files: SampleFiles) -> None:
        sample = files.sample
        self._files = files
        self.trace = Document(None, sample.trace)
        self._sources = {file: Document(file, text) for file, text in sample.sources.items()}
        self._question = Document(None, sample.question or "")
        self.documents = [self.trace, *self._sources.values()]

    def find(self, quote: str) -> list[QuoteMatch]:
        """An empty list is a mismatch."""
        for text in _spellings(quote):
            matches = (
                self._by_reference(text)
                or self._whole_lines(text)
                or self._quoted(text)
                or self._by_loose_reference(text)
                or self._numbered(text)
            )
            if matches:
                return matches
        return []

    def _whole_lines(self, text: str) -> list[QuoteMatch]:
        """The commonest case, which needs no tokens."""
        return [
            QuoteMatch(document, range(row, row + 1))
            for document in self.documents
            if text in document.stripped_rows
            for row, stripped in enumerate(document.stripped_rows)
            if stripped == text
        ]

    def _quoted(self, text: str) -> list[QuoteMatch]:
        matches = [match for document in self.documents for match in document.matches(text)]
        return _unambiguous(matches or list(self._question.matches(text)), text)

    def _by_loose_reference(self, text: str) -> list[QuoteMatch]:
        references = _references(text)
        return self._by_reference(references[0]) if len(references) == 1 else []

    def _by_reference(self, text: str) -> list[QuoteMatch]:
        """`file:line` means that source line, else that frame."""
        reference = _REFERENCE.fullmatch(text)
        if not reference or not self._is_path(reference["file"]):
            return []
        first = int(reference["first"])
        last = int(reference["last"] or first)
        file = self._files.resolve(reference["file"], first)
        source = self._sources.get(file or "")
        if source and 0 < first <= last <= len(source.rows):
            match = QuoteMatch(source, range(first - 1, last))
            if match.units:
                return [match]
        return [
            QuoteMatch(self.trace, range(row, row + 1))
            for name, frame in self._files.frames
            if name == file and frame.line == first == last
            for row in frame.rows
            if str(first) in re.findall(r"\w+", self.trace.rows[row])
        ][:1]

    def _is_path(self, text: str) -> bool:
        """If words precede the path, the quote is text to search for and not a reference."""
        return not _MORE_THAN_A_PATH.search(text) or self._files.leading(text) == text

    def _numbered(self, text: str) -> list[QuoteMatch]:
        """A quote that starts with a line number must match that very line."""
        prefix = _NUMBER_PREFIX.match(text[:_LONGEST_PREFIX])
        if not prefix:
            return []
        places = self._rows_of_line(prefix["file"], int(prefix["first"]))
        rest = text[prefix.end() :]
        first_row, *later_rows = rest.split("\n")
        unnumbered = "\n".join([first_row, *map(_without_number, later_rows)])
        for quote in (*_spellings(rest), *_spellings(unnumbered)):
            matches = [
                match
                for document, rows in places
                for match in document.matches(quote)
                if match.rows.start in rows
            ]
            if matches:
                return _unambiguous(matches, quote)
        return []

    def _rows_of_line(self, named: str | None, line: int) -> list[tuple[Document, Sequence[int]]]:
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
    """Split a reference to separate lines into one quote each. Other quotes are unchanged.

    >>> each_reference("fees.py (lines 5, 6 and 9)")
    ['fees.py:5-6', 'fees.py:9']
    """
    found = (_references(text) for text in _spellings(quote))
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


def _spellings(quote: str) -> Iterator[str]:
    """The quote, then the text inside any backticks or quote marks that enclose it."""
    if text := quote.strip():
        yield text
    enclosed = _ENCLOSED.fullmatch(text)
    if enclosed and (inner := "".join(filter(None, enclosed.groups())).strip()):
        yield inner


def _without_number(row: str) -> str:
    prefix = _NUMBER_PREFIX.match(row[:_LONGEST_PREFIX])
    return row[prefix.end() :] if prefix else row


def _unambiguous(matches: list[QuoteMatch], quote: str) -> list[QuoteMatch]:
    """The closest fits, if they agree on their units. Exact beats normalised; whole beats part."""
    exact = [match for match in matches if quote in match.text]
    for closest in (_whole(exact), exact, _whole(matches), matches):
        if closest and all(match.units == closest[0].units for match in closest):
            return closest
    return []


def _whole(matches: list[QuoteMatch]) -> list[QuoteMatch]:
    return [match for match in matches if match.whole]
