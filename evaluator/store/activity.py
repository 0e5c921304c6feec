"""What a sweep has spent, what went wrong on the way, and whether it is running."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any

from filelock import FileLock, Timeout

from evaluator.answers.answer import Followup
from evaluator.common.clock import now
from evaluator.common.digest import digest
from evaluator.common.errors import StoppedError
from evaluator.store.database import Database, storable
from evaluator.store.sweeps import StoredSetup, StoredSweep

_DECIMALS = 9


@dataclass(frozen=True)
class Spend:
    requests: int
    cost: float
    """What is known to be billed, for unusable replies and a judge's too."""
    reserved: float = 0.0
    """The most that the other requests may cost: those pending, lost or with no token count."""


@dataclass(frozen=True)
class PastRuns:
    priced: int
    cost: float | None
    input_tokens: float | None
    output_tokens: float | None


@dataclass(frozen=True)
class Event:
    setup: str
    kind: str
    message: str
    count: int
    last_at: str


def charge(
    database: Database,
    stored: StoredSetup,
    *,
    requests: int = 0,
    cost: float = 0.0,
    reserved: float = 0.0,
) -> None:
    """Reserve before sending, so that a killed process has counted what was in flight."""
    database.execute(
        "UPDATE setups SET requests = requests + ?1, spent = spent + ?2 + ?3,"
        " reserved = reserved + ?3 WHERE id = ?4",
        (requests, cost, reserved, stored.id),
    )


def spend(database: Database, of: StoredSweep | StoredSetup) -> Spend:
    column = "sweep_id" if isinstance(of, StoredSweep) else "id"
    query = f"SELECT total(requests), total(spent), total(reserved) FROM setups WHERE {column} = ?"
    [(requests, *amounts)] = database.execute(query, (of.id,)).fetchall()
    # Reserving and releasing leave a rounding error, which must not show as a debt.
    charged, reserved = (max(round(amount, _DECIMALS), 0.0) for amount in amounts)
    return Spend(int(requests), round(charged - reserved, _DECIMALS), reserved)


def restore_spend(database: Database, stored: StoredSetup, spent: Spend) -> bool:
    """Take the figures of another copy of the setup. False if this one has got further."""
    query = (
        "UPDATE setups SET requests = ?1, spent = ?2 + ?3, reserved = ?3"
        " WHERE id = ?4 AND requests <= ?1"
    )
    return bool(database.execute(query, (*astuple(spent), stored.id)).rowcount)


def drop_setup(database: Database, stored: StoredSetup) -> Spend:
    """Take a setup out of its sweep, and return what it had been charged."""
    spent = spend(database, stored)
    database.execute("DELETE FROM setups WHERE id = ?", (stored.id,))
    return spent


def unpriced_usage(database: Database, stored: StoredSetup) -> tuple[int, int, int] | None:
    """The requests, input tokens and output tokens of a setup that has never been charged."""
    [(requests, read, written)] = database.execute(
        "SELECT total(part = 0), total(input_tokens), total(output_tokens) FROM setups"
        " JOIN cells ON setup_id = setups.id JOIN answers ON cell_id = cells.id"
        " WHERE setups.id = ? AND spent = 0 AND cost IS NULL",
        (stored.id,),
    ).fetchall()
    return (int(requests), int(read), int(written)) if requests else None


def past_runs(database: Database, model: str, arm: str) -> PastRuns:
    """The means of this model's answers in every sweep, of this arm if it has any."""
    rows = database.execute(
        "SELECT count(cost), avg(cost), avg(input_tokens), avg(output_tokens) FROM setups"
        " JOIN cells ON setup_id = setups.id JOIN answers ON cell_id = cells.id"
        " WHERE json_extract(spec, '$.model') = ? AND part = 0"
        " GROUP BY json_extract(spec, '$.arm') = ?2 ORDER BY json_extract(spec, '$.arm') <> ?2",
        (model, arm),
    ).fetchall()
    return PastRuns(*rows[0]) if rows else PastRuns(0, None, None, None)


def followups_stored(database: Database, cell_id: int) -> int:
    """How many replies of a judge a cell's answers hold."""
    query = "SELECT count(*) FROM answers, json_each(followups) WHERE cell_id = ? AND key <> ?"
    return int(database.value(query, (cell_id, Followup.RUN.value)))


def progress(database: Database, stored: StoredSetup) -> tuple[int, int]:
    """How many answers a setup has, and how many are planned."""
    query = "SELECT total(answered), total(planned) FROM cells WHERE setup_id = ?"
    [(answered, planned)] = database.execute(query, (stored.id,)).fetchall()
    return int(answered), int(planned)


def update_state(database: Database, stored: StoredSetup, changes: Mapping[str, Any]) -> None:
    """A value of None removes its key. The report shows `stopped`, the reason a setup gave up."""
    database.execute(
        "UPDATE setups SET state = json_patch(state, ?) WHERE id = ?",
        (json.dumps(dict(changes)), stored.id),
    )


def record_event(database: Database, stored: StoredSetup, kind: str, message: str) -> None:
    """The same message again only raises its count."""
    database.execute(
        "INSERT INTO events (sweep_id, setup, kind, message, count, last_at)"
        " VALUES (?, ?, ?, ?, 1, ?)"
        " ON CONFLICT DO UPDATE SET count = count + 1, last_at = excluded.last_at",
        (stored.sweep.id, stored.name, kind, storable(message), now()),
    )


def events(database: Database, sweep: StoredSweep, limit: int = 100) -> list[Event]:
    """Newest first."""
    rows = database.execute(
        "SELECT setup, kind, message, count, last_at FROM events WHERE sweep_id = ?"
        " ORDER BY last_at DESC LIMIT ?",
        (sweep.id, limit),
    )
    return [Event(*row) for row in rows]


def restore_events(database: Database, sweep: StoredSweep, copied: Iterable[Event]) -> None:
    database.execute_many(
        "INSERT INTO events (sweep_id, setup, kind, message, count, last_at)"
        " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
        " count = max(count, excluded.count), last_at = max(last_at, excluded.last_at)",
        ((sweep.id, *astuple(event)) for event in copied),
    )


def _lock(database: Database, name: str) -> FileLock:
    path = database.path.resolve()
    return FileLock(path.with_name(f"{path.name}.locks") / digest(name), thread_local=False)


@contextmanager
def sweep_lock(database: Database, name: str) -> Iterator[None]:
    """Lets only one process run a sweep. The system frees the lock when a process dies."""
    database.require_writable()
    lock = _lock(database, name)
    try:
        # Wait a moment, since `is_running` takes the lock briefly.
        lock.acquire(timeout=1)
    except Timeout:
        raise StoppedError(
            f"another process is running the sweep {name}; try again when it has finished"
        ) from None
    try:
        yield
    finally:
        lock.release()


def is_running(database: Database, sweep: StoredSweep) -> bool | None:
    """None if the database is read-only, since checking takes the lock."""
    if database.read_only:
        return None
    try:
        with _lock(database, sweep.name).acquire(timeout=0):
            return False
    except Timeout:
        return True
