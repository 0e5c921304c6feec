"""Analyses stored cells, and caches their summaries until the answers or labels change."""

import inspect
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any

from evaluator.answers.answer import Answer, RawAnswer
from evaluator.answers.stories import can_compare
from evaluator.crashes.sample import Sample
from evaluator.metrics import declaring
from evaluator.metrics import summary as summary_module
from evaluator.metrics.stories import categories_need_stories, with_story_categories
from evaluator.metrics.summary import KEYS, CellSummary, LabelStatus
from evaluator.prompts.prompt import Prompt
from evaluator.results.analysis import (
    ANALYSIS_VERSION,
    STORED_PREFIXES,
    CellContext,
    analyse_answers,
    can_embed,
    stored_grouping,
    with_stories_compared,
)
from evaluator.results.cell import summarise_cell
from evaluator.results.labels import ResolvedLabels, at_present_lines, resolve_labels
from evaluator.results.setup import SetupSummary, summarise_setup
from evaluator.results.text_readings import TextReading
from evaluator.store.answers import raw_answers
from evaluator.store.cells import CELL_COLUMNS, Cell, stale_cells
from evaluator.store.database import Database
from evaluator.store.labels import crash_labels
from evaluator.store.plan import mark_stale
from evaluator.store.samples import other_traces
from evaluator.store.sweeps import StoredSetup

_BATCH = 200
_GATED = [key for key, value in KEYS.items() if value.gated]


@cache
def _metrics_source() -> bytes:
    return (inspect.getsource(summary_module) + inspect.getsource(declaring)).encode()


def summary_version() -> int:
    """Changes with the metrics' source. Summaries stored under another version are rebuilt."""
    return zlib.crc32(_metrics_source(), ANALYSIS_VERSION)


def cell_context(database: Database, stored: StoredSetup, cell_id: int) -> CellContext:
    [(sample, prompt, cited_files)] = database.execute(
        "SELECT samples.body, prompts.body, cited_files FROM cells"
        " JOIN samples ON samples.id = sample_row LEFT JOIN prompts ON prompts.id = prompt_id"
        " WHERE cells.id = ?",
        (cell_id,),
    ).fetchall()
    return CellContext(
        Sample.model_validate_json(sample),
        stored.setup,
        Prompt(**json.loads(prompt)) if prompt else None,
        json.loads(cited_files or "{}"),
    )


@dataclass(frozen=True)
class CellReading:
    stored: StoredSetup
    cell: Cell
    context: CellContext
    raws: list[RawAnswer]
    answers: list[Answer]
    resolved: ResolvedLabels
    restored: TextReading | None = None
    """The stored reading that the answers were given, because the text models are missing."""

    def summary(self, repeats: int | None = None) -> CellSummary:
        """Summarises the first `repeats` answers, or all answers."""
        summary = summarise_cell(
            self.raws[:repeats],
            self.answers[:repeats],
            self.context,
            self.resolved,
            planned=repeats or self.cell.planned,
            cutoffs=self.stored.sweep.cutoffs,
        )
        if self.restored is None:
            return summary
        entropy = self.restored.meaning_entropy if summary.answers == len(self.answers) else None
        return summary.changed(text_unread=False, meaning_entropy=entropy)


def read_cell(
    database: Database, stored: StoredSetup, cell: Cell, *, stories: bool = True
) -> CellReading:
    context = cell_context(database, stored, cell.id)
    raws = raw_answers(database, cell.id)
    others = other_traces(database, cell.crash_key, cell.sample_row)
    labels = at_present_lines(crash_labels(database, cell.crash_key), context.sample.trace, others)
    resolved = resolve_labels(labels, context.index)
    kept = database.value("SELECT text_reading FROM cells WHERE id = ?", (cell.id,))
    if kept and not can_compare():
        restored, offline = TextReading.from_json(kept), replace(context, uses_models=False)
        answers = analyse_answers(raws, offline)
        if restored.is_of(answers, stored_grouping(raws)):
            answers = with_story_categories(restored.applied_to(answers))
            return CellReading(stored, cell, offline, raws, answers, resolved, restored)
    answers = analyse_answers(raws, context)
    if stories or categories_need_stories(answers):
        answers = with_stories_compared(answers, context, stored_grouping(raws), keep=True)
    return CellReading(stored, cell, context, raws, with_story_categories(answers), resolved)


def refresh(database: Database, stored: StoredSetup) -> None:
    """Analyse the cells that have changed. This makes no request, and is cheap when none has."""
    for _ in refresh_in_batches(database, stored, finished_only=False):
        pass


def refresh_in_batches(
    database: Database, stored: StoredSetup, *, finished_only: bool, at_once: int = _BATCH
) -> Iterator[int]:
    """`refresh` in batches. Yields the number of cells in each batch."""
    _invalidate_if_outdated(database, stored)
    stale = stale_cells(database, stored, finished_only=finished_only)
    while batch := list(islice(stale, at_once)):
        # Analysed before the write lock is taken, so that a running sweep never waits for it.
        analysed = [_analysed(read_cell(database, stored, cell)) for cell in batch]
        with database.caching():
            for cell, (row, text_reading) in zip(batch, analysed, strict=True):
                # A slower process must not put an older summary in place of a newer one.
                if database.execute(
                    "UPDATE cells SET analysed = ?1, text_reading = coalesce(?3, text_reading)"
                    " WHERE id = ?2 AND analysed < ?1",
                    (cell.revision, cell.id, text_reading),
                ).rowcount:
                    marks = ", ".join("?" * len(row))
                    database.execute(f"REPLACE INTO cell_summaries VALUES ({marks})", row)
            database.execute("UPDATE setups SET revision = revision + 1 WHERE id = ?", (stored.id,))
        yield len(batch)


def _invalidate_if_outdated(database: Database, stored: StoredSetup) -> None:
    [(version, text_unread, stories_unread)] = database.execute(
        "SELECT analysis_version, json_extract(summary, '$.text_unread'),"
        " json_extract(summary, '$.story_model_missing') FROM setups WHERE id = ?",
        (stored.id,),
    ).fetchall()
    model_now_available = (text_unread and can_embed()) or (stories_unread and can_compare())
    if version != summary_version() or model_now_available:
        with database.caching():
            mark_stale(database, stored)
            database.execute(
                "UPDATE setups SET analysis_version = ?, summary = NULL, revision = revision + 1"
                " WHERE id = ?",
                (summary_version(), stored.id),
            )


def _analysed(reading: CellReading) -> tuple[tuple[Any, ...], str | None]:
    """A cell's row of `cell_summaries`, and what the text models read from it."""
    summary = reading.summary()
    uses_models = reading.stored.setup.categoriser != "none"
    read = TextReading.of(summary, stored_grouping(reading.raws)) if uses_models else None
    return _summary_row(reading, summary), read.as_json() if read else None


def _summary_row(reading: CellReading, summary: CellSummary) -> tuple[Any, ...]:
    prefixes = [reading.summary(size) for size in STORED_PREFIXES if size < summary.answers]
    by_size = {prefix.answers: [prefix[key] for key in _GATED] for prefix in (*prefixes, summary)}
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
        summary.measured("cause_certainty"),
        summary.jaccard,
        summary.falsifiability,
        summary.place_agreement,
        json.dumps(by_size, separators=(",", ":")),
        json.dumps({key: summary[key] for key in KEYS}, separators=(",", ":")),
        summary.measured("story_agreement"),
        summary.rival_stories,
        summary.fix_share,
    )


def cell_summaries(database: Database, stored: StoredSetup) -> Iterator[tuple[int, CellSummary]]:
    """Each cell's id and summary, by sample id. Do not write until the last has been read."""
    refresh(database, stored)
    rows = database.execute(
        "SELECT cell_id, summary FROM cell_summaries WHERE setup_id = ? ORDER BY sample_id",
        (stored.id,),
    )
    return ((cell_id, CellSummary(**json.loads(summary))) for cell_id, summary in rows)


def least_stable(database: Database, stored: StoredSetup, limit: int) -> list[CellSummary]:
    """Complete cells by their stability, lowest first."""
    refresh(database, stored)
    rows = database.execute(
        "SELECT summary FROM cell_summaries WHERE setup_id = ? AND complete = 1"
        " AND stability IS NOT NULL ORDER BY stability, cell_id LIMIT ?",
        (stored.id, limit),
    )
    return [CellSummary(**json.loads(summary)) for (summary,) in rows]


def setup_summary(database: Database, stored: StoredSetup) -> SetupSummary:
    refresh(database, stored)
    [(revision, summarised, cached)] = database.execute(
        "SELECT revision, summarised, summary FROM setups WHERE id = ?", (stored.id,)
    ).fetchall()
    if revision == summarised:
        return SetupSummary.from_json(json.loads(cached))
    cells = (cell for _, cell in cell_summaries(database, stored))
    summary = summarise_setup(stored.name, stored.setup.model, cells)
    with database.caching():
        database.execute(
            "UPDATE setups SET summary = ?, summarised = ? WHERE id = ?",
            (json.dumps(summary.as_json()), revision, stored.id),
        )
    return summary


@dataclass(frozen=True, slots=True)
class CellAgreement:
    cell: Cell
    label: LabelStatus
    agreement: CellSummary
    """If loaded from the cache, it has only the values that are declared as `gated`."""
    _stored: str

    def prefixes(self) -> dict[int, CellSummary]:
        """The summaries of the first K answers, by K. Parsed on each call, to save memory."""
        stored = {int(size): _gated(cached) for size, cached in json.loads(self._stored).items()}
        return stored | {self.agreement.answers: self.agreement}


def _gated(cached: list[Any]) -> CellSummary:
    return CellSummary(**dict(zip(_GATED, cached, strict=True)))


def agreements(
    database: Database, stored: StoredSetup, repeats: int | None = None
) -> list[CellAgreement]:
    """The agreement of each complete cell's first `repeats` answers, or of all its answers.

    Cells with fewer answers are left out. Answers are loaded only for a size that is not stored.
    """
    refresh(database, stored)
    rows = database.execute(
        f"SELECT {CELL_COLUMNS}, label, agreements,"
        " json_extract(agreements, '$.\"' || coalesce(?1, answered) || '\"') FROM cell_summaries"
        " JOIN cells ON cells.id = cell_id JOIN samples ON samples.id = sample_row"
        " WHERE cell_summaries.setup_id = ?2 AND complete AND answered >= coalesce(?1, 1)"
        " ORDER BY sample_id",
        (repeats, stored.id),
    ).fetchall()
    results = []
    for *columns, label, every_size, cached in rows:
        cell = Cell(*columns)
        if cached:
            agreement = _gated(json.loads(cached))
        else:
            agreement = read_cell(database, stored, cell).summary(repeats)
        results.append(CellAgreement(cell, label, agreement, every_size))
    return results


def count_cells(database: Database, stored: StoredSetup) -> int:
    return int(database.value("SELECT count(*) FROM cells WHERE setup_id = ?", (stored.id,)))


def backlog(database: Database, stored: StoredSetup, limit: int) -> int:
    """How many cells and answers await analysis. The count stops soon after `limit`."""
    version = database.value("SELECT analysis_version FROM setups WHERE id = ?", (stored.id,))
    cells = "cells WHERE"
    if version == summary_version():
        cells = "cells INDEXED BY stale_cells WHERE analysed <> revision AND"
    query = f"SELECT total(answered + 1) FROM (SELECT answered FROM {cells} setup_id = ? LIMIT ?)"
    return int(database.value(query, (stored.id, limit + 1)))


def cached_setup_summary(
    database: Database, stored: StoredSetup
) -> tuple[SetupSummary | None, bool]:
    """The summary as it was last stored, and whether it is up to date."""
    [(cached, version, summarised)] = database.execute(
        "SELECT summary, analysis_version, revision = summarised FROM setups WHERE id = ?",
        (stored.id,),
    ).fetchall()
    if cached is None or version != summary_version():
        return None, False
    current = bool(summarised) and not backlog(database, stored, 0)
    return SetupSummary.from_json(json.loads(cached)), current


def revisions(database: Database, setups: Sequence[StoredSetup]) -> tuple[object, ...]:
    """A cache key that changes whenever a cell summary of these setups changes."""
    query = "SELECT revision FROM setups WHERE id = ?"
    return (
        str(database.path),
        database.stamp,
        *(
            (stored.id, stored.sweep.created_at, database.value(query, (stored.id,)))
            for stored in setups
        ),
    )
