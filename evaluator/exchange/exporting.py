"""Writes a sweep's answers, raw and analysed, one to a row."""

import gzip
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from evaluator.answers.answer import Answer, Citation, RawAnswer
from evaluator.common.errors import InputError
from evaluator.common.files import replacing
from evaluator.exchange.formats import format_of
from evaluator.inputs.rows import write_csv
from evaluator.metrics.agreement import Cutoffs
from evaluator.results.answer_rows import EXPORT_FORMAT, ExportMetadata, PromptFacts, parse_row
from evaluator.results.cache import CellReading, read_cell
from evaluator.store.answers import answer_origins
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database, storable
from evaluator.store.labels import VERDICT_WORDS, hypothesis_key
from evaluator.store.sweeps import StoredSweep, sweep_setups

Row = dict[str, Any]

log = logging.getLogger(__name__)

# Each column's type in Parquet. Where a format has no lists of objects, they are JSON text.
_COLUMNS = {
    "sample_id": "string",
    "model": "string",
    "setup": "string",
    "arm": "string",
    "temperature": "float64",
    "repeat": "int64",
    "response": "string",
    "hypothesis": "string",
    "cause": "string",
    "locations": "string",
    "patch": "string",
    "fix_passed": "bool",
    "verdict": "string",
    "valid": "bool",
    "invalid_reason": "string",
    "invalid_detail": "string",
    "repairs": "string",
    "category": "string",
    "text_category": "string",
    "location": "string",
    "regions": "string",
    "evidence": "string",
    "counter_evidence": "string",
    "verification": "string",
    "falsifiability": "float64",
    "falsifiability_reason": "string",
    "confidence": "float64",
    "run_outcome": "string",
    "rubric_score": "int64",
    "rubric_level": "int64",
    "rubric_items": "string",
    "finish_reason": "string",
    "input_tokens": "int64",
    "output_tokens": "int64",
    "latency_s": "float64",
    "cost": "float64",
    "response_id": "string",
    "driftgate": "string",
}


def answer_rows(database: Database, sweep: StoredSweep) -> Iterator[Row]:
    for stored in sweep_setups(database, sweep):
        for cell in setup_cells(database, stored):
            reading = read_cell(database, stored, cell, stories=False)
            shared = _cell_metadata(reading)
            origins = answer_origins(database, cell.id)
            for raw, answer in zip(reading.raws, reading.answers, strict=True):
                hypothesis = hypothesis_key(answer.hypothesis)
                own = ExportMetadata(
                    part=raw.part,
                    followups=raw.followups,
                    provenance=raw.reply.provenance,
                    received_at=origins[raw.repeat].received_at,
                    product_version=origins[raw.repeat].product_version,
                    # Whole files are too large to repeat in each of a cell's rows.
                    cited_files=dict(reading.context.cited_files) if raw is reading.raws[0] else {},
                    verdict=reading.resolved.verdicts.get(hypothesis),
                    verdict_author=reading.resolved.by_model.get(hypothesis),
                    fix_passed=raw.fix_passed,
                )
                yield _row(reading, raw, answer, shared | own.model_dump(exclude_defaults=True))


def _cell_metadata(reading: CellReading) -> Row:
    stored, prompt = reading.stored, reading.context.prompt
    in_own_columns = {"name", "model", "arm", "temperature", "imported"}
    cutoffs = stored.sweep.cutoffs
    metadata = ExportMetadata(
        setup=stored.setup.model_dump(exclude_defaults=True, exclude=in_own_columns),
        instructions=stored.instructions,
        cutoffs=None if cutoffs == Cutoffs() else cutoffs,
        sample_digest=reading.cell.content_digest,
        planned=reading.cell.planned,
        prompt=PromptFacts.model_validate(prompt, from_attributes=True) if prompt else None,
    )
    return {"format": EXPORT_FORMAT} | metadata.model_dump(exclude_defaults=True)


def _row(reading: CellReading, raw: RawAnswer, answer: Answer, metadata: Row) -> Row:
    """A column that is not given here is the answer's field of that name, or else the reply's."""
    setup = reading.stored.setup
    plain = json.loads(raw.reply.text) if raw.plain else {}
    given = {
        "sample_id": reading.cell.sample_id,
        "model": setup.model,
        "setup": setup.name,
        "arm": setup.arm,
        "temperature": setup.temperature,
        "response": None if raw.plain else raw.reply.text,
        "hypothesis": plain.get("hypothesis", answer.hypothesis),
        "locations": plain.get("locations"),
        "patch": raw.patch or answer.patch,
        "fix_passed": raw.fix_passed,
        "verdict": VERDICT_WORDS[metadata.get("verdict")],
        "invalid_reason": answer.invalid_reason and answer.invalid_reason.value,
        "evidence": _citations(answer.evidence),
        "counter_evidence": _citations(answer.counter_evidence),
        "driftgate": metadata,
    }
    return {key: given[key] if key in given else _field(key, answer, raw) for key in _COLUMNS}


def _field(key: str, answer: Answer, raw: RawAnswer) -> Any:
    value = getattr(answer if hasattr(answer, key) else raw.reply, key)
    return list(value) if isinstance(value, tuple) else value


def _citations(citations: Sequence[Citation] | None) -> list[Row] | None:
    if citations is None:
        return None
    return [
        {"quote": cited.quote, "span": cited.span} | ({} if cited.checked else {"checked": False})
        for cited in citations
    ]


def _flat(row: Row) -> Row:
    flat = {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
        for key, value in row.items()
    }
    return flat | {key: storable(value) for key, value in flat.items() if isinstance(value, str)}


def json_line(value: object) -> str:
    return storable(json.dumps(value, ensure_ascii=False)) + "\n"


def _write_json_lines(path: Path, rows: Iterable[Row]) -> None:
    with path.open("wb") as file:
        file.writelines(json_line(row).encode() for row in rows)


def _write_compressed(path: Path, rows: Iterable[Row]) -> None:
    # With no name and no time in its header, the same rows give the same bytes.
    with path.open("wb") as target, gzip.GzipFile("", "wb", fileobj=target, mtime=0) as file:
        file.writelines(json_line(row).encode() for row in rows)


def _write_csv(path: Path, rows: Iterable[Row]) -> None:
    write_csv(path, list(_COLUMNS), map(_flat, rows))


def _write_parquet(path: Path, rows: Iterable[Row]) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema(list(_COLUMNS.items()))
    flat = map(_flat, rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while batch := list(islice(flat, 5000)):
            writer.write_table(pyarrow.Table.from_pylist(batch, schema))


_WRITERS: dict[str, Callable[[Path, Iterable[Row]], None]] = {
    ".jsonl": _write_json_lines,
    ".jsonl.gz": _write_compressed,
    ".csv": _write_csv,
    ".parquet": _write_parquet,
}


def export_answers(database: Database, sweep: StoredSweep, path: Path) -> int:
    """Write the form that the file's ending names, and return the number of answers."""
    write = next((w for ending, w in _WRITERS.items() if path.name.lower().endswith(ending)), None)
    if write is None:
        endings = ", ".join(_WRITERS)
        raise InputError(f"cannot tell the format of {path}; end it with {endings} or .zip")
    cells = [cell for s in sweep_setups(database, sweep) for cell in setup_cells(database, s)]
    with replacing(path) as draft:
        write(draft, answer_rows(database, sweep))
    if any(cell.planned and not cell.answered for cell in cells):
        log.warning("Rows cannot show the cells that have no answer yet. A .zip bundle keeps them.")
    return sum(cell.answered for cell in cells)


def is_unedited_export(path: Path) -> bool:
    """False if someone has added a column, or filled in a verdict or a test result."""
    for record in format_of(path).records(path):
        filled = {key for key, value in record.values.items() if value not in (None, "")}
        if not {"driftgate", "valid"} <= filled <= _COLUMNS.keys():
            return False
        row = parse_row(record)
        exported = row.driftgate or ExportMetadata()
        if (row.verdict, row.fix_passed) != (exported.verdict, exported.fix_passed):
            return False
    return True
