"""The service's rows wait in `NAME.pending` while the database is locked.

SQLite allows one writer, and an import keeps the lock until it ends. The pending file has the same
schema. Every service locks it for every write, so all services count against one daily spend.
"""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evaluator.store.database import Database

_TABLES = ("decisions", "outcomes", "daily_spend")


def has_rows(pending: "Database") -> bool:
    any_rows = " OR ".join(f"EXISTS (SELECT 1 FROM {table})" for table in _TABLES)
    return bool(pending.value(f"SELECT {any_rows}"))


def copy_to_pending(database: "Database", pending: "Database", decision_id: str | None) -> None:
    """Copy what a write needs to read: the latest spend, and one decision with its outcome."""
    reads = {
        "daily_spend": ("ORDER BY day DESC LIMIT 31", ()),
        "decisions": ("WHERE id = ?", (decision_id,)),
        "outcomes": ("WHERE decision_id = ?", (decision_id,)),
    }
    for table, (which, parameters) in reads.items():
        rows = database.execute(f"SELECT * FROM {table} {which}", parameters).fetchall()
        _insert(pending, "IGNORE", table, rows)


def move_from_pending(database: "Database", pending: "Database") -> None:
    """A kill between the commits leaves the rows in both files, and moving them again is safe."""
    with database.flushed(), ExitStack() as pending_commit:
        with database.transaction():
            # Lock the pending file second, so that waiting for the database blocks no service.
            pending_commit.enter_context(pending.transaction())
            rows = {
                table: pending.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
                for table in _TABLES
            }
            _insert(database, "IGNORE", "decisions", rows["decisions"])
            _insert(database, "REPLACE", "daily_spend", rows["daily_spend"])
            database.execute_many(
                "DELETE FROM outcomes WHERE decision_id = ? AND recorded_at <= ?",
                pending.execute("SELECT decision_id, recorded_at FROM outcomes").fetchall(),
            )
            _insert(database, "IGNORE", "outcomes", rows["outcomes"])
        for table in _TABLES:
            pending.execute(f"DELETE FROM {table}")


def _insert(into: "Database", conflict: str, table: str, rows: Iterable[Sequence[Any]]) -> None:
    for row in rows:
        marks = ", ".join("?" * len(row))
        into.execute(f"INSERT OR {conflict} INTO {table} VALUES ({marks})", row)
