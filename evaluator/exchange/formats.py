"""The kinds of file that `import` reads. Each is declared once, in `FORMATS`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import InputError
from evaluator.exchange.answer_rows import COLUMNS
from evaluator.inputs.rows import Record, read_records


@dataclass(frozen=True, slots=True)
class ImportFormat:
    recognises: Callable[[Path], bool]
    records: Callable[[Path], Iterator[Record]]
    """One for each answer, with the keys of an `AnswerRow`."""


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


PARQUET = ImportFormat(lambda path: path.suffix.lower() == ".parquet", _parquet_records)
TEXT_ROWS = ImportFormat(lambda _: True, lambda path: read_records(path, expected_columns=COLUMNS))
"""JSON Lines, JSON or CSV."""

FORMATS = (PARQUET, TEXT_ROWS)
"""The first that recognises a file reads it, so `TEXT_ROWS` stays last."""


def format_of(path: Path) -> ImportFormat:
    return next(known for known in FORMATS if known.recognises(path))
