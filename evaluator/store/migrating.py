"""Brings a database to this version's schema, by named migrations that are only ever added to."""

import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from evaluator.errors import StoreError

log = logging.getLogger(__name__)

APPLICATION_ID = 0x44524654
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """The schema version is the number of migrations applied."""
    version = _version(connection, path)
    if version == len(MIGRATIONS):
        return
    if version:
        _back_up(connection, path, version)
    _use_wal(connection)
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        # Another process may have migrated while this one waited for the lock.
        for migration in MIGRATIONS[_version(connection, path) :]:
            for statement in migration.read_text(encoding="utf-8").split(";\n"):
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _version(connection: sqlite3.Connection, path: Path) -> int:
    [(application, version, tables)] = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchall()
    if application != APPLICATION_ID and tables:
        raise StoreError(f"{path} is another program's database; name another with --db")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"the database {path} was written by a newer driftgate (schema {version}, and this "
            f"version reads up to {len(MIGRATIONS)}); upgrade driftgate"
        )
    return int(version)


def _use_wal(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for a lock here, and two processes may create one database at once."""
    for _ in range(20):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError:
            time.sleep(0.05)
    connection.execute("PRAGMA journal_mode = WAL")


def _back_up(connection: sqlite3.Connection, path: Path, version: int) -> None:
    backup = path.with_name(f"{path.name}.schema-{version}.backup")
    try:
        with closing(sqlite3.connect(backup)) as copy:
            connection.backup(copy)
    except sqlite3.Error as error:
        raise StoreError(
            f"the database {path} needs upgrading, but the backup {backup} could not be written "
            f"({error}), so nothing was changed"
        ) from error
    log.info("Upgrading the database. Its backup is %s.", backup)
