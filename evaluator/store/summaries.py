"""Reads the stored summaries, after bringing them up to date."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from evaluator.analysis.cell import CellSummary
from evaluator.analysis.labels import LabelStatus
from evaluator.analysis.setup import SetupSummary, summarise_setup
from evaluator.metrics.summary import Agreement
from evaluator.store.cells import CELL_COLUMNS, Cell
from evaluator.store.database import Database
from evaluator.store.reading import read_cell
from evaluator.store.refreshing import refresh
from evaluator.store.sweeps import StoredSetup


def cell_summaries(database: Database, stored: StoredSetup) -> Iterator[tuple[int, CellSummary]]:
    """Each cell's id and summary, by sample id. Do not write until the last has been read."""
    refresh(database, stored)
    return _stored_cell_summaries(database, stored)


def _stored_cell_summaries(
    database: Database, stored: StoredSetup
) -> Iterator[tuple[int, CellSummary]]:
    rows = database.execute(
        "SELECT cell_id, summary FROM cell_summaries WHERE setup_id = ? ORDER BY sample_id",
        (stored.id,),
    )
    return ((cell_id, CellSummary(**json.loads(summary))) for cell_id, summary in rows)


def least_stable(database: Database, stored: StoredSetup, limit: int) -> list[CellSummary]:
    """Complete cells by the mean of their certainty, overlap and consensus, lowest first."""
    refresh(database, stored)
    rows = database.execute(
        "SELECT summary FROM cell_summaries WHERE setup_id = ? AND complete = 1"
        " AND stability IS NOT NULL ORDER BY stability, cell_id LIMIT ?",
        (stored.id, limit),
    )
    return [CellSummary(**json.loads(summary)) for (summary,) in rows]


def setup_summary(database: Database, stored: StoredSetup) -> SetupSummary:
    refresh(database, stored)
    [(revision, summarised, held)] = database.execute(
        "SELECT revision, summarised, summary FROM setups WHERE id = ?", (stored.id,)
    ).fetchall()
    if revision == summarised:
        return SetupSummary.from_json(json.loads(held))
    cells = (cell for _, cell in _stored_cell_summaries(database, stored))
    summary = summarise_setup(stored.name, stored.setup.model, cells)
    database.execute(
        "UPDATE setups SET summary = ?, summarised = ? WHERE id = ?",
        (json.dumps(summary.as_json()), revision, stored.id),
    )
    return summary


@dataclass(frozen=True, slots=True)
class CellAgreement:
    cell: Cell
    label: LabelStatus
    agreement: Agreement


def agreements(
    database: Database, stored: StoredSetup, repeats: int | None = None
) -> list[CellAgreement]:
    """The agreement of each complete cell's first `repeats` answers, or of all its answers.

    Cells with fewer answers are left out. Answers are loaded only for a size that is not stored.
    """
    refresh(database, stored)
    rows = database.execute(
        f"SELECT {CELL_COLUMNS}, label,"
        " json_extract(agreements, '$.\"' || coalesce(?1, answered) || '\"') FROM cell_summaries"
        " JOIN cells ON cells.id = cell_id JOIN samples ON samples.id = sample_row"
        " WHERE cell_summaries.setup_id = ?2 AND complete AND answered >= coalesce(?1, 1)"
        " ORDER BY sample_id",
        (repeats, stored.id),
    ).fetchall()
    results = []
    for *columns, label, held in rows:
        cell = Cell(*columns)
        if held:
            agreement = Agreement(*json.loads(held))
        else:
            agreement = read_cell(database, stored, cell).agreement(repeats)
        results.append(CellAgreement(cell, label, agreement))
    return results
