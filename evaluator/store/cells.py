"""Stores cells. A cell is one sample under one setup, with the prompt that was sent."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.prompts.prompt import Prompt
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

_PAGE = 500


@dataclass(frozen=True, slots=True)
class Cell:
    id: int
    sample_row: int
    sample_id: str
    crash_key: str
    content_digest: str
    planned: int
    answered: int
    revision: int

    @property
    def complete(self) -> bool:
        return self.answered >= self.planned


CELL_COLUMNS = (
    "cells.id, sample_row, samples.name, crash_key, content_digest, planned, answered, revision"
)
_SELECT = f"SELECT {CELL_COLUMNS} FROM cells JOIN samples ON samples.id = sample_row"


def setup_cells(
    database: Database, stored: StoredSetup, *, unfinished_only: bool = False
) -> Iterator[Cell]:
    """Read a page at a time, so that the caller may write while it iterates."""
    only = "AND answered < planned" if unfinished_only else ""
    query = f"{_SELECT} WHERE setup_id = ? AND sample_row > ? {only} ORDER BY sample_row LIMIT ?"
    after = 0
    while page := database.execute(query, (stored.id, after, _PAGE)).fetchall():
        yield from (Cell(*row) for row in page)
        after = page[-1][1]


def stale_cells(database: Database, stored: StoredSetup, *, finished_only: bool) -> Iterator[Cell]:
    """The cells that have changed since they were analysed, each once."""
    only = "AND answered >= planned" if finished_only else ""
    query = (
        f"SELECT {CELL_COLUMNS} FROM cells INDEXED BY stale_cells"
        " JOIN samples ON samples.id = sample_row WHERE setup_id = ? AND analysed <> revision"
        f" AND cells.id > ? {only} ORDER BY cells.id LIMIT ?"
    )
    after = 0
    while page := database.execute(query, (stored.id, after, _PAGE)).fetchall():
        yield from (Cell(*row) for row in page)
        after = page[-1][0]


def find_cell(database: Database, stored: StoredSetup, sample_id: str) -> Cell | None:
    row = database.execute(
        f"SELECT {CELL_COLUMNS} FROM samples CROSS JOIN cells ON samples.id = sample_row"
        " WHERE samples.name = ? AND setup_id = ?",
        (sample_id, stored.id),
    ).fetchone()
    return Cell(*row) if row else None


def plan_cell(database: Database, stored: StoredSetup, sample_row: int, planned: int) -> int:
    """Create a cell, or raise the number of answers planned for it. Return its id."""
    upsert = (
        "INSERT INTO cells (setup_id, sample_row, planned) VALUES (?1, ?2, ?3)"
        " ON CONFLICT DO UPDATE SET planned = max(planned, ?3),"
        " revision = revision + (planned < ?3) RETURNING id"
    )
    return int(database.value(upsert, (stored.id, sample_row, planned)))


def set_prompt(database: Database, cell_id: int, prompt: Prompt) -> None:
    """Store a cell's prompt. Once the cell has answers, the prompt may not change."""
    body = asdict(prompt)
    new_digest = digest(body)
    with database.transaction():
        [(answered, stored_digest, sample_id)] = database.execute(
            "SELECT answered OR EXISTS (SELECT 1 FROM batch_requests WHERE cell_id = cells.id),"
            " digest, samples.name FROM cells"
            " JOIN samples ON samples.id = sample_row LEFT JOIN prompts ON prompts.id = prompt_id"
            " WHERE cells.id = ?",
            (cell_id,),
        ).fetchall()
        if stored_digest == new_digest:
            return
        if answered and stored_digest:
            raise InputError(
                f"the prompt for the sample {sample_id} has changed since its first answers; "
                "use a new --name"
            )
        database.insert("prompts", if_new=True, digest=new_digest, body=json.dumps(body))
        database.execute(
            "UPDATE cells SET prompt_id = (SELECT id FROM prompts WHERE digest = ?),"
            " revision = revision + 1 WHERE id = ?",
            (new_digest, cell_id),
        )


def has_cited_files(database: Database, stored: StoredSetup) -> bool:
    query = "SELECT EXISTS (SELECT 1 FROM cells WHERE setup_id = ? AND cited_files <> '{}')"
    return bool(database.value(query, (stored.id,)))


def add_cited_files(database: Database, cell_id: int, files: Mapping[str, str]) -> None:
    """Store the files that an answer cites, so that it can be grounded without the checkout."""
    if not files:
        return
    with database.transaction():
        stored = database.value("SELECT cited_files FROM cells WHERE id = ?", (cell_id,))
        database.execute(
            "UPDATE cells SET cited_files = ?, revision = revision + 1 WHERE id = ?",
            (json.dumps({**files, **json.loads(stored or "{}")}), cell_id),
        )
