"""Reads CSV as spreadsheets save it: any separator, a title, blank rows, loose headers."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from evaluator.crashes import limits
from evaluator.errors import InputError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_LONGEST_HEADER = 2**16
# Quotes are skipped, so that text which itself starts with a guard survives the round trip.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[=+\-@＝＋－＠])")


def guard_formula(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def column_name(header: str, expected: frozenset[str]) -> str:
    """
    >>> [column_name(text, frozenset({"sample_id"})) for text in (" Sample-ID ", "sampleId", "A b")]
    ['sample_id', 'sample_id', 'a_b']
    """
    plain = unicodedata.normalize("NFKC", header).strip("\ufeff\u200b").strip().lower()
    letters = re.sub(r"[\W_]", "", plain)
    known = (column for column in sorted(expected) if column.replace("_", "") == letters)
    return next(known, None) or re.sub(r"\s+", "_", plain)


def find_header(lines: list[str], expected: frozenset[str]) -> tuple[int, str, set[str]] | None:
    """The index, separator and expected columns of the first line that names most of them."""
    best: tuple[int, str, set[str]] | None = None
    for index, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        if len(line) > _LONGEST_HEADER:
            continue
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            cells = (cell.strip().strip('"') for cell in line.split(separator, 500))
            found = {column_name(cell, expected) for cell in cells if len(cell) < 80} & expected
            if len(found) > (len(best[2]) if best else 0):
                best = (index, separator, found)
        if best and len(best[2]) > 1:
            break
    return best


def read_csv_rows(
    lines: Iterator[str], name: str, expected: frozenset[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    opening = list(islice(lines, _HEADER_WITHIN_LINES))
    header = find_header(opening, expected)
    if header is None:
        raise InputError(
            f"{name} line 1: neither JSON nor CSV with a header row; "
            f"the known columns are {', '.join(sorted(expected))}"
        )
    skipped, separator, _ = header
    padded = separator + " " in opening[skipped]
    rows = _split_rows(chain(opening[skipped:], lines), name, separator, skipped, padded)
    number, titles = next(rows)
    columns = [column_name(title, expected) for title in titles]
    for column, count in Counter(filter(None, columns)).items():
        if count > 1:
            raise InputError(f"{name} line {number}: the column {column} appears twice")
    for number, cells in rows:
        if cells in (titles, ["```"]) or not any(cell.strip() for cell in cells):
            continue
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise InputError(
                f"{name} line {number}: {len(cells)} cells under {len(columns)} headers; "
                f"put quotes round a cell that holds {separator!r}"
            )
        cells += [""] * (len(columns) - len(cells))
        pairs = zip(columns, cells, strict=False)
        yield number, {column: _cell_text(cell) for column, cell in pairs if column}


def _split_rows(
    lines: Iterable[str], name: str, separator: str, skipped: int, padded: bool
) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(limits.MAX_LINE_CHARACTERS)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=padded)
    number = skipped + 1
    try:
        for cells in reader:
            yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name} line {number}: a quoted cell is not closed properly ({error}); "
            'write a quote inside a cell as ""'
        ) from error


def _cell_text(cell: str) -> str:
    if cell.startswith("'") and _FORMULA.match(cell):
        cell = cell[1:]
    return cell.replace("\r\n", "\n")
