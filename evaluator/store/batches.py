"""Stores submitted batches, and their requests that have no result yet."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from evaluator.assistants.base import Form, Provenance
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup


@dataclass
class Batch:
    id: int
    token: str
    """Our own id for the batch, and the prefix of its requests' names."""
    form: Form
    size: int
    done: int = 0
    """Finished requests, as the provider last reported."""
    upload_id: str | None = None
    sent_at: str | None = None
    provider_id: str | None = None


@dataclass(frozen=True, slots=True)
class BatchRequest:
    name: str
    cell_id: int
    sample_id: str
    repeats: list[int]
    reserved: float
    reply_tokens: int | None
    provenance: Provenance


def add_batch(
    database: Database,
    stored: StoredSetup,
    token: str,
    form: Form,
    requests: Sequence[BatchRequest],
) -> Batch:
    with database.transaction():
        row = database.insert(
            "batches",
            setup_id=stored.id,
            token=token,
            form=json.dumps(asdict(form)),
            size=len(requests),
        )
        for request in requests:
            values = asdict(request)
            del values["sample_id"]  # The cell has it.
            values |= {key: json.dumps(values[key]) for key in ("repeats", "provenance")}
            database.insert("batch_requests", batch_id=row, **values)
    return Batch(row, token, form, len(requests))


def save_batch(database: Database, batch: Batch) -> None:
    """Sync to disk, because a batch lost in a power cut would be paid for twice."""
    with database.flushed():
        database.execute(
            "UPDATE batches SET done = ?, upload_id = ?, sent_at = ?, provider_id = ? WHERE id = ?",
            (batch.done, batch.upload_id, batch.sent_at, batch.provider_id, batch.id),
        )


def remove_batch(database: Database, batch: Batch) -> None:
    database.execute("DELETE FROM batches WHERE id = ?", (batch.id,))


def pending_batches(database: Database, stored: StoredSetup) -> list[Batch]:
    rows = database.execute(
        "SELECT id, token, form, size, done, upload_id, sent_at, provider_id FROM batches"
        " WHERE setup_id = ? ORDER BY id",
        (stored.id,),
    )
    return [Batch(row, token, Form(**json.loads(form)), *rest) for row, token, form, *rest in rows]


def known_batch_ids(database: Database) -> set[str]:
    rows = database.execute("SELECT provider_id FROM batches WHERE provider_id IS NOT NULL")
    return {provider_id for (provider_id,) in rows}


def open_requests(database: Database, batch: Batch) -> dict[str, BatchRequest]:
    rows = database.execute(
        "SELECT batch_requests.name, cell_id, samples.name, repeats, reserved, reply_tokens,"
        " provenance FROM batch_requests JOIN cells ON cells.id = cell_id"
        " JOIN samples ON samples.id = sample_row WHERE batch_id = ?",
        (batch.id,),
    )
    return {
        name: BatchRequest(
            name, cell, sample, json.loads(repeats), cost, limit, Provenance(**json.loads(sent))
        )
        for name, cell, sample, repeats, cost, limit, sent in rows
    }


def close_request(database: Database, request: BatchRequest) -> None:
    database.execute("DELETE FROM batch_requests WHERE name = ?", (request.name,))


def pending_repeats(database: Database, stored: StoredSetup) -> dict[int, set[int]]:
    """The repeats that open batches already ask for, by cell id."""
    rows = database.execute(
        "SELECT cell_id, repeats FROM batches JOIN batch_requests ON batch_id = batches.id"
        " WHERE setup_id = ?",
        (stored.id,),
    )
    by_cell = defaultdict(set)
    for cell_id, repeats in rows:
        by_cell[cell_id].update(json.loads(repeats))
    return dict(by_cell)
