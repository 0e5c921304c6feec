"""Keeps the stored cell summaries true to the answers, the labels and the analysis' version."""

import json
from dataclasses import fields
from itertools import islice
from typing import Any

from evaluator.analysis.context import ANALYSIS_VERSION
from evaluator.analysis.text import can_embed
from evaluator.metrics.summary import Agreement
from evaluator.store.cells import stale_cells
from evaluator.store.database import Database
from evaluator.store.plan import mark_stale
from evaluator.store.reading import CellReading, read_cell
from evaluator.store.sweeps import StoredSetup

STORED_PREFIXES = (3, 5, 10)
"""The numbers of answers whose agreement is stored, besides that of the whole cell."""

_BATCH = 200
_AGREEMENT_FIELDS = [field.name for field in fields(Agreement)]


def refresh(database: Database, stored: StoredSetup, *, finished_only: bool = False) -> None:
    """Analyse the cells that have changed. This makes no request, and is cheap when none has."""
    _notice_new_analysis(database, stored)
    stale = stale_cells(database, stored, finished_only=finished_only)
    while batch := list(islice(stale, _BATCH)):
        # Analysed before the write lock is taken, so that a running sweep never waits for it.
        rows = [_summary_row(read_cell(database, stored, cell)) for cell in batch]
        with database.transaction():
            for cell, row in zip(batch, rows, strict=True):
                # A slower process must not put an older summary in place of a newer one.
                if database.execute(
                    "UPDATE cells SET analysed = ?1 WHERE id = ?2 AND analysed < ?1",
                    (cell.revision, cell.id),
                ).rowcount:
                    marks = ", ".join("?" * len(row))
                    database.execute(f"REPLACE INTO cell_summaries VALUES ({marks})", row)
            database.execute("UPDATE setups SET revision = revision + 1 WHERE id = ?", (stored.id,))


def _notice_new_analysis(database: Database, stored: StoredSetup) -> None:
    [(version, text_unread)] = database.execute(
        "SELECT analysis_version, json_extract(summary, '$.text_unread') FROM setups WHERE id = ?",
        (stored.id,),
    ).fetchall()
    if version != ANALYSIS_VERSION or (text_unread and can_embed()):
        with database.transaction():
            mark_stale(database, stored)
            database.execute(
                "UPDATE setups SET analysis_version = ?, summary = NULL, revision = revision + 1"
                " WHERE id = ?",
                (ANALYSIS_VERSION, stored.id),
            )


def _summary_row(reading: CellReading) -> tuple[Any, ...]:
    summary, whole = reading.summary()
    agreements = [reading.agreement(size) for size in STORED_PREFIXES if size < summary.answers]
    by_size = {
        agreement.answers: [getattr(agreement, name) for name in _AGREEMENT_FIELDS]
        for agreement in (*agreements, whole)
    }
    return (
        reading.cell.id,
        reading.stored.id,
        summary.sample_id,
        summary.complete,
        summary.pattern,
        summary.label,
        summary.correct,
        summary.stability,
        summary.entropy,
        summary.cause_certainty,
        summary.jaccard,
        summary.falsifiability,
        summary.region_consensus,
        json.dumps(by_size, separators=(",", ":")),
        json.dumps(summary.as_json(), separators=(",", ":")),
    )
