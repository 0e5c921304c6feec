"""Reads rows from JSON Lines, a JSON array or CSV, as people save them, and writes safe CSV."""

import ast
import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import IO, Any

from evaluator.common.errors import InputError
from evaluator.inputs import limits
from evaluator.inputs.text import display_name, open_text, without_lone_surrogates

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_LONGEST_HEADER = 2**16
# A leading ' stops a formula. Text that starts with '= gets another, so that it reads back whole.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[=+\-@＝＋－＠])")
_BETWEEN_VALUES = re.compile(r"(?:[\s,\x1a\x1e]++|(?:#|//|```)[^\n]*+)*+")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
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


def read_records(
    path: Path, *, expected_columns: Collection[str], any_header: bool = False
) -> Iterator[Record]:
    """Stream a file's rows. A CSV header is the first row that names the expected columns.

    With `any_header`, a file without such a row is read by the first row that looks like a header.
    """
    with open_text(path) as stream:
        yield from parse_records(stream, display_name(path), expected_columns, any_header)


def parse_records(
    stream: IO[str], name: str, expected_columns: Collection[str], any_header: bool = False
) -> Iterator[Record]:
    lines = _bounded_lines(stream, name)
    opening: list[str] = []
    for line in lines:
        opening.append(line)
        if not _NOT_A_ROW.match(line):
            break
    if not any(line.strip() for line in opening):
        return
    lines, expected = chain(opening, lines), frozenset(expected_columns)
    if _JSON_START.match(opening[-1]):
        yield from _json_records(lines, name, expected)
    else:
        yield from _csv_records(lines, name, expected, any_header)


def _bounded_lines(stream: IO[str], name: str) -> Iterator[str]:
    number = 0
    while line := stream.readline(limits.MAX_LINE_CHARACTERS + 1):
        number += 1
        if len(line) > limits.MAX_LINE_CHARACTERS:
            cure = "write one row a line"
            raise limits.too_large(f"{name} line {number}", limits.MAX_LINE_CHARACTERS, cure)
        yield line.removeprefix("\ufeff")  # Files joined with `cat` keep their BOMs.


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


def _likely_titles(lines: list[str]) -> list[str]:
    """The cells of the first line that has several short ones."""
    for line in lines:
        cells = line[:_LONGEST_HEADER].split(max(_SEPARATORS, key=line.count))
        titles = [title for cell in cells if (title := cell.strip().strip('"'))]
        if len(titles) > 1 and all(len(title) < 80 for title in titles):
            return [column_name(title, frozenset()) for title in titles]
    return []


def _csv_records(
    lines: Iterator[str], name: str, expected: frozenset[str], any_header: bool
) -> Iterator[Record]:
    opening = list(islice(lines, _HEADER_WITHIN_LINES))
    if any_header and not find_header(opening, expected):
        expected = frozenset(_likely_titles(opening)) or expected
    if not (header := find_header(opening, expected)):
        raise InputError(
            f"{name} line 1: neither JSON nor CSV with a header row; "
            f"the known columns are {', '.join(sorted(expected))}"
        )
    skipped, separator, _ = header
    padded = separator + " " in opening[skipped]
    csv.field_size_limit(limits.MAX_LINE_CHARACTERS)
    table = chain(opening[skipped:], lines)
    reader = csv.reader(table, delimiter=separator, strict=True, skipinitialspace=padded)
    number = skipped + 1
    try:
        titles = next(reader)
        columns = [column_name(title, expected) for title in titles]
        for column, count in Counter(filter(None, columns)).items():
            if count > 1:
                raise InputError(f"{name} line {number}: the column {column} appears twice")
        number = skipped + reader.line_num + 1
        for cells in reader:
            if "".join(cells[len(columns) :]).strip():
                raise InputError(
                    f"{name} line {number}: {len(cells)} cells under {len(columns)} headers; "
                    f"put quotes round a cell that holds {separator!r}"
                )
            if cells not in (titles, ["```"]) and any(map(str.strip, cells)):
                pairs = zip_longest(columns, cells, fillvalue="")
                values = {column: _cell_text(cell) for column, cell in pairs if column}
                yield Record(name, number, values, from_spreadsheet=True)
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


def _refuse_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    for key, value in pairs if len(values) < len(pairs) else ():
        if values[key] != value:
            raise ValueError(f"the key {key!r} appears twice, with different values")
    return values


# pandas writes an empty cell as NaN, and a pasted trace may hold a raw tab.
_DECODER = json.JSONDecoder(
    strict=False, parse_constant=lambda _: None, object_pairs_hook=_refuse_duplicate_keys
)


def _json_records(lines: Iterator[str], name: str, expected: frozenset[str]) -> Iterator[Record]:
    for number, value, text in _json_values(lines, name):
        if not isinstance(value, dict):
            raise InputError(f"{name} line {number}: expected a JSON object, not {text[:40]!r}")
        if text.count("{") + text.count("[") > limits.MAX_NESTING and is_too_deep(value):
            raise limits.too_deep(f"{name} line {number}")
        if _SURROGATE_ESCAPE.search(text):
            value = json.loads(without_lone_surrogates(json.dumps(value, ensure_ascii=False)))
        for row in _enveloped_rows(value, expected) or [value]:
            keys = _canonical_keys(tuple(row), expected)
            renamed = dict(zip(keys, row.values(), strict=True)) if keys else row
            yield Record(name, number, renamed, from_spreadsheet=False)


def _json_values(lines: Iterator[str], name: str) -> Iterator[tuple[int, object, str]]:
    """Each value, with its line and text. Streams while each line is one object."""
    for number, line in enumerate(lines, 1):
        value = None
        with suppress(ValueError, RecursionError):
            value = _DECODER.decode(line)
        if isinstance(value, dict):
            yield number, value, line
        elif line.strip():
            rest = io.StringIO(newline=None)
            for part in chain([line], lines):
                rest.write(part)
                if rest.tell() > limits.MAX_FILE_BYTES:
                    raise limits.file_too_large(f"{name}, which is not one JSON object a line,")
            yield from _document_values(rest.getvalue(), name, number)


def _document_values(text: str, name: str, number: int) -> Iterator[tuple[int, object, str]]:
    position = counted = 0
    in_array = False
    while gap := _BETWEEN_VALUES.match(text, position):
        position = gap.end()
        if position == len(text):
            break
        number += text.count("\n", counted, position)
        counted = position
        if text[position] == ("]" if in_array else "["):
            in_array = not in_array
            position += 1
            continue
        value, position = _decode_at(text, position, name, number)
        yield number, value, text[counted:position]
    if in_array:
        raise InputError(f"{name} line {number}: the file ends inside a JSON array; is it cut off?")


def _decode_at(text: str, position: int, name: str, number: int) -> tuple[object, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        # A row that was cut off on its own line fails only somewhere in the next one.
        is_one_line = text[position + 1 : position + 2] == '"'
        line = number if is_one_line else number + text.count("\n", position, error.pos)
        cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        raise InputError(f"{name} line {line}: not valid JSON: {cause}") from error
    except RecursionError as error:
        raise limits.too_deep(f"{name} line {number}") from error
    except ValueError as error:
        raise InputError(f"{name} line {number}: {error}") from error


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(limits.MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [x for item in containers for x in (item.values() if type(item) is dict else item)]
    return True


def _enveloped_rows(value: dict[str, Any], expected: frozenset[str]) -> list[dict[str, Any]]:
    """The rows of `{"samples": [...]}`."""
    if not expected.isdisjoint(value):
        return []
    lists = [
        rows
        for rows in value.values()
        if isinstance(rows, list)
        and rows
        and all(isinstance(row, dict) and not expected.isdisjoint(row) for row in rows)
    ]
    return lists[0] if len(lists) == 1 else []


@lru_cache(maxsize=256)
def _canonical_keys(keys: tuple[str, ...], expected: frozenset[str]) -> tuple[str, ...] | None:
    """Respell keys such as `Sample ID` as `sample_id`. None when nothing changes."""
    canonical = tuple(
        name if (name := column_name(key, expected)) in expected else key for key in keys
    )
    return canonical if canonical != keys and len(set(canonical)) == len(keys) else None


def list_cell(value: object) -> list[str]:
    """Read a list that may have been typed into one cell.

    >>> list_cell('["a.py:1", "b.py:2"]'), list_cell("a.py:1; f(x, y)"), list_cell("")
    (['a.py:1', 'b.py:2'], ['a.py:1', 'f(x, y)'], [])
    """
    if isinstance(value, str):
        value = _parse_list(value.strip())
    if value is None:
        return []
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise InputError(f"expected a list of texts, not {str(value)[:60]}")
    return [item.strip() for item in value if item.strip()]


def _parse_list(text: str) -> object:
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


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write UTF-8 CSV with formulas escaped. Lists and objects become JSON."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return "'" + value if _FORMULA.match(value) else value
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    return value
