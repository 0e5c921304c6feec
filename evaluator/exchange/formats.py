"""The kinds of file that `import` reads, and the tools whose rows it knows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from evaluator.common.errors import InputError
from evaluator.exchange.archives import member_names
from evaluator.exchange.logs import inspect_ai, mapped, openai_batch, promptfoo
from evaluator.exchange.logs.entry import Entry
from evaluator.inputs.rows import Record, read_records
from evaluator.results.answer_rows import COLUMNS

_MAY_BE_ABSENT = ("patch", "fix_passed", "verdict")


@dataclass(frozen=True, slots=True)
class ImportFormat:
    recognises: Callable[[Path], bool]
    records: Callable[[Path], Iterator[Record]]


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    recognises: Callable[[dict[str, Any]], bool]
    """Takes a file's first record."""
    entries: Callable[[Iterable[Record]], Iterator[Entry]]


def _parquet_records(path: Path) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(path).iter_batches(5000)
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, row in enumerate(rows, start=1):
            yield Record(str(path), number, row, from_spreadsheet=False)
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None


def _text_records(path: Path) -> Iterator[Record]:
    return read_records(path, expected_columns=COLUMNS, any_header=True)


PARQUET = ImportFormat(lambda path: path.suffix.lower() == ".parquet", _parquet_records)
INSPECT_ARCHIVE = ImportFormat(
    lambda path: not set(inspect_ai.HEADERS).isdisjoint(member_names(path)),
    inspect_ai.archive_records,
)
TEXT_ROWS = ImportFormat(lambda _: True, _text_records)
"""JSON Lines, JSON or CSV."""

FORMATS = (PARQUET, INSPECT_ARCHIVE, TEXT_ROWS)
"""The first that recognises a file reads it, so `TEXT_ROWS` stays last."""

TOOLS = (
    Tool("inspect_ai", inspect_ai.recognises, inspect_ai.entries),
    Tool("promptfoo", promptfoo.recognises, promptfoo.entries),
)


def format_of(path: Path) -> ImportFormat:
    return next(known for known in FORMATS if known.recognises(path))


def read_logs(paths: Sequence[Path], field_paths: Mapping[str, str]) -> Iterator[Iterable[Entry]]:
    """Each file's entries. A batch's output waits for its input file, which may be named later."""
    requests: dict[str, dict[str, Any]] = {}
    outputs: list[list[Record]] = []
    for path in paths:
        rest = format_of(path).records(path)
        first = next(rest, None)
        if first is None:
            raise InputError(f"{path} holds no answers")
        records = chain([first], rest)
        if openai_batch.is_input(first.values):
            openai_batch.add_requests(requests, records)
        elif openai_batch.is_output(first.values):
            outputs.append(list(records))
        elif tool := next((tool for tool in TOOLS if tool.recognises(first.values)), None):
            yield _apply_map(path, tool.name, tool.entries(records), field_paths)
        elif field_paths:
            yield _apply_map(path, "--map", mapped.entries(records, field_paths), {})
        elif _is_answer_row(first.values):
            yield (Entry(record, record.values, matched_by_repeat=True) for record in records)
        else:
            raise mapped.unknown_shape(records)
    if requests and not outputs:
        raise InputError("a batch's input file holds no answers; name its output file too")
    for output in outputs:
        entries = openai_batch.entries(output, requests)
        yield _apply_map(output[0].file, "OpenAI's batch API", entries, field_paths)


def _is_answer_row(row: dict[str, Any]) -> bool:
    answers = not row.keys().isdisjoint(mapped.ANSWER_FIELDS)
    if "sample_id" in row:
        return answers or row.keys() <= set(COLUMNS)
    return answers and "model" in row and not row.keys().isdisjoint({"input", "trace"})


def _apply_map(
    file: object, reader: str, entries: Iterator[Entry], field_paths: Mapping[str, str]
) -> Iterator[Entry]:
    """Add the fields of `--map` to each entry. They replace what the log's reader found."""
    try:
        for entry in entries:
            for field, value in mapped.mapped_choices(entry.record, field_paths)[0].items():
                if value is None and not (entry.failure or field in _MAY_BE_ABSENT):
                    raise InputError(f"{entry.record.where} has nothing at {field_paths[field]}")
                entry.fields[field] = value
            yield entry
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is not in the shape that {reader} has: {error!r}") from None
