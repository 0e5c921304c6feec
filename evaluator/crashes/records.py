"""Reads rows from JSON Lines, a JSON array or CSV, as people save them, and writes safe CSV."""

import ast
import csv
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO, Any

from evaluator.crashes import limits
from evaluator.crashes.csv_rows import column_name, guard_formula, read_csv_rows
from evaluator.crashes.decoding import display_name, open_text
from evaluator.crashes.json_rows import read_json_rows
from evaluator.errors import InputError

_JSON_START = re.compile(r'\s*(?:\{|\[\s*(?:$|[\[\]{"\d]))')
_NOT_A_ROW = re.compile(r"\s*(?:$|#|//|```)")


@dataclass(frozen=True, slots=True)
class Record:
    """One row. From a spreadsheet every value is text, and an empty cell is the empty string."""

    file: str
    line: int
    values: dict[str, Any]
    from_spreadsheet: bool

    @property
    def where(self) -> str:
        return f"{self.file} line {self.line}"


def read_records(path: Path, *, expected_columns: Collection[str]) -> Iterator[Record]:
    """Stream a file's rows. A CSV header is the first row that names the expected columns."""
    with open_text(path) as stream:
        yield from parse_records(stream, display_name(path), expected_columns)


def parse_records(
    stream: IO[str], name: str, expected_columns: Collection[str]
) -> Iterator[Record]:
    lines = _bounded_lines(stream, name)
    opening: list[str] = []
    for line in lines:
        opening.append(line)
        if not _NOT_A_ROW.match(line):
            break
    if not any(line.strip() for line in opening):
        return
    expected = frozenset(expected_columns)
    if _JSON_START.match(opening[-1]):
        for number, values in read_json_rows(chain(opening, lines), name, expected):
            keys = _usual_keys(tuple(values), expected)
            renamed = dict(zip(keys, values.values(), strict=True)) if keys else values
            yield Record(name, number, renamed, from_spreadsheet=False)
    else:
        for number, cells in read_csv_rows(chain(opening, lines), name, expected):
            yield Record(name, number, cells, from_spreadsheet=True)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write what a spreadsheet opens as UTF-8 and never runs. Lists and objects become JSON."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def list_cell(value: object) -> list[str]:
    """Read a list that may have been typed into one cell.

    >>> list_cell('["a.py:1", "b.py:2"]'), list_cell("a.py:1; f(x, y)"), list_cell("")
    (['a.py:1', 'b.py:2'], ['a.py:1', 'f(x, y)'], [])
    """
    if isinstance(value, str):
        value = _written_list(value.strip())
    if value is None:
        return []
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise InputError(f"expected a list of texts, not {str(value)[:60]}")
    return [item.strip() for item in value if item.strip()]


def _written_list(text: str) -> object:
    if re.match(r"\[\s*(?:[\"'{\]]|\d+\s*[,\]])", text):
        for read in (json.loads, ast.literal_eval):  # pandas writes a list as Python does.
            try:
                return read(text)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        raise InputError(f"the list {text[:60]} is not valid JSON")
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    # A comma between brackets belongs to a signature.
    return re.findall(r"(?:\([^()\n]*+\)|<[^<>\n]*+>|[^,;|\n])++", text)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return guard_formula(value)
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    return value


def _bounded_lines(stream: IO[str], name: str) -> Iterator[str]:
    number = 0
    while line := stream.readline(limits.MAX_LINE_CHARACTERS + 1):
        number += 1
        if len(line) > limits.MAX_LINE_CHARACTERS:
            cure = "write one row a line"
            raise limits.too_large(f"{name} line {number}", limits.MAX_LINE_CHARACTERS, cure)
        yield line.removeprefix("\ufeff")  # Files joined with `cat` keep their marks.


@lru_cache(maxsize=256)
def _usual_keys(keys: tuple[str, ...], expected: frozenset[str]) -> tuple[str, ...] | None:
    """`Sample ID` means `sample_id`. None when no key needs another spelling."""
    usual = tuple(name if (name := column_name(key, expected)) in expected else key for key in keys)
    return usual if usual != keys and len(set(usual)) == len(keys) else None
