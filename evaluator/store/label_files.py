"""Carries labels and outcomes through a spreadsheet."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from evaluator.analysis.labels import SAMPLE_FILE, Label
from evaluator.crashes.records import read_records, write_csv
from evaluator.errors import InputError
from evaluator.files import replacing
from evaluator.store.database import Database
from evaluator.store.decisions import Outcome, add_outcome, all_outcomes
from evaluator.store.label_reader import SheetReader
from evaluator.store.label_rows import COLUMNS, KEY_PREFIX, label_row, outcome_row
from evaluator.store.labels import add_label, all_labels

log = logging.getLogger(__name__)

_TRACE_END = 1000
_NAMES_A_ROW = {"sample_id", "crash", "decision_id"}
_SAYS_SOMETHING = {"category", "locations", "cannot_tell", "verdict", "outcome"}


@dataclass
class Counts:
    labels: int = 0
    outcomes: int = 0
    unlabelled: int = 0
    """Rows left for someone to fill in."""
    already_held: int = 0
    """Rows that say what is held, or are older than it."""


def export_labels(database: Database, path: Path, *, blank: bool = False) -> Counts:
    """Every label, an empty row for each crash without one, and every outcome.

    `blank` gives only an empty row for each crash, for a second opinion that sees no first.
    """
    counts = Counts()
    rows = _label_rows(database, blank, counts)
    with replacing(path) as draft:
        write_csv(draft, COLUMNS, rows if blank else chain(rows, _outcome_rows(database, counts)))
    return counts


def _label_rows(database: Database, blank: bool, counts: Counts) -> Iterator[dict[str, Any]]:
    by_crash: dict[str, list[Label]] = defaultdict(list)
    for label in () if blank else all_labels(database):
        by_crash[label.crash_key].append(label)
    crashes = database.execute(
        "SELECT crash_key, min(name), json_extract(body, '$.trace') FROM samples"
        " GROUP BY crash_key ORDER BY 2, 1"
    )
    for key, sample_id, trace in crashes:
        crash = {"sample_id": sample_id, "crash": KEY_PREFIX + key, "trace": _shortened(trace)}
        labels = by_crash.pop(key, [])
        counts.labels += len(labels)
        counts.unlabelled += not labels
        yield from [crash | label_row(label) for label in labels] or [crash]
    for label in chain.from_iterable(by_crash.values()):
        counts.labels += 1
        yield {"sample_id": label.sample_id, "crash": KEY_PREFIX + label.crash_key} | label_row(
            label
        )


def _outcome_rows(database: Database, counts: Counts) -> Iterator[dict[str, Any]]:
    for outcome, decision in all_outcomes(database):
        counts.outcomes += 1
        row = outcome_row(outcome)
        if decision:
            row |= {"sample_id": decision.crash.id, "trace": _shortened(decision.crash.trace)}
            row["hypothesis"] = decision.diagnosis.hypothesis if decision.diagnosis else None
        yield row


def _shortened(trace: str) -> str:
    """Some languages print the error first, and some last."""
    if len(trace) <= 2 * _TRACE_END:
        return trace
    return f"{trace[:_TRACE_END]}\n[...]\n{trace[-_TRACE_END:]}"


def import_labels(database: Database, path: Path, author: str) -> Counts:
    """All or nothing, and a second import adds nothing. `author` signs the unsigned rows."""
    if author.strip() in ("", SAMPLE_FILE):
        raise InputError(f"the author must be a person's name, not {author!r}")
    records = list(read_records(path, expected_columns=COLUMNS))
    columns = {column for record in records for column in record.values}
    if not columns & _NAMES_A_ROW or not columns & _SAYS_SOMETHING:
        raise InputError(
            f"{path} holds no labels: it needs rows with a sample_id, and a category, locations or "
            "verdict. `driftgate labels export` writes a sheet to start from"
        )
    counts = Counts()
    with database.transaction():
        reader = SheetReader(database, author.strip())
        for record in records:
            entry = reader.read(record)
            if entry is None:
                counts.unlabelled += 1
            elif isinstance(entry, Label) and add_label(database, entry):
                counts.labels += 1
            elif isinstance(entry, Outcome) and add_outcome(database, entry):
                counts.outcomes += 1
            else:
                counts.already_held += 1
    if reader.waiting:
        log.warning(
            "Rows about crashes or decisions that are not in this database: %d. They are kept, and "
            "count once those arrive.",
            reader.waiting,
        )
    return counts
