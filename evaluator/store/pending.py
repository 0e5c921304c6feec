"""The service's rows wait in `NAME.pending` while the database is locked.

SQLite has one writer, and an import stays that writer until it is all in. The second file has the
same schema. Its write lock is held for every write of every service, so they share one spend.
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
    with database.flushed(), ExitStack() as last:
        with database.transaction():
            # Locked second, so that no service waits for whoever waits for the database.
            last.enter_context(pending.transaction())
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
