"""The SQLite connection and its migrations. SQLite's errors become `StoreError`s."""

import logging
import os
import shutil
import sqlite3
import threading
import time
import unicodedata
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any

from evaluator.common.errors import NoSweepError, StoreError
from evaluator.common.scratch import scratch_folder
from evaluator.store.pending import has_rows, move_from_pending

log = logging.getLogger(__name__)

APPLICATION_ID = 0x44524654
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))

LOCK_TIMEOUT_S = 30.0
_PENDING_TIMEOUT_S = 0.5

_CAUSES = {
    "SQLITE_BUSY": "is locked by another program; try again when that has finished",
    "SQLITE_LOCKED": "is locked by another program; try again when that has finished",
    "SQLITE_FULL": "is on a full disk; free some space and run the command again",
    "SQLITE_IOERR": "could not be read or written; the disk may be full or failing",
    "SQLITE_CORRUPT": "is damaged; restore a backup, or name another with --db",
    "SQLITE_NOTADB": "is damaged, or is not a database; name another with --db",
    "SQLITE_READONLY": "is read-only; copy it to a folder that you can write to",
    "SQLITE_CANTOPEN": "cannot be opened; check its folder's permissions and free space",
}


class _ScratchCopy:
    """A scratch folder for a read-only database. It is removed when nothing refers to it."""

    def __init__(self, stamp: object) -> None:
        self.stamp = stamp
        cleanup = ExitStack()
        self.folder = cleanup.enter_context(scratch_folder())
        weakref.finalize(self, cleanup.close)


_copies: dict[Path, _ScratchCopy] = {}
"""Kept between uses, because each dashboard page opens the database again."""
_copying = threading.Lock()


class LockedError(StoreError):
    """Another connection is writing."""


def migrate(connection: sqlite3.Connection, path: Path, *, back_up: bool) -> None:
    """The schema version is the number of migrations applied."""
    version = _version(connection, path)
    if version == len(MIGRATIONS):
        return
    if version and back_up:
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
    """Retry, as this pragma ignores the busy timeout and two processes may start together."""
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


def _connect(path: Path, query: str = "") -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.resolve().as_uri()}?{query}",
        uri=True,
        timeout=LOCK_TIMEOUT_S,
        isolation_level=None,
        check_same_thread=False,
    )
    # SQLite's own lower() knows only ASCII.
    connection.create_function("casefold", 1, _casefold, deterministic=True)
    return connection


def _casefold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _stamp(*files: Path) -> tuple[tuple[int, int], ...]:
    """A value that changes whenever one of the files does."""
    return tuple((stat.st_mtime_ns, stat.st_size) for stat in map(os.stat, files))


class Database:
    """Use it in a `with` block. A statement outside `transaction` commits at once.

    A read-only database is read in place, and nothing is written beside it. If its schema or
    summaries are out of date, a temporary copy is used instead.
    """

    def __init__(self, path: Path) -> None:
        self.path, real = path, path.resolve()
        self.read_only = real.exists() and not all(
            os.access(each, os.W_OK) for each in (real, real.parent)
        )
        self.stamp: tuple[tuple[int, int], ...] = ()
        self._opened: list[sqlite3.Connection] = []
        self._copy: _ScratchCopy | None = None
        self._pending_path = Path(f"{real}.pending")
        self._pending: Database | None = None
        with self._translating_errors():
            try:
                if self.read_only:
                    self._open_to_read(real)
                else:
                    self._open_to_write(path)
                    self._merge_pending()
            except BaseException:
                self.close()
                raise

    def _use(self, connection: sqlite3.Connection) -> None:
        # The previous connection stays open, since a cursor may still be reading from it.
        self._opened.append(connection)
        self._connection = connection

    def _open_to_write(self, path: Path) -> None:
        self._use(_connect(path))
        migrate(self._connection, path, back_up=not self.read_only)
        self._connection.execute("PRAGMA foreign_keys = ON")
        # In WAL mode this survives a killed process, without a flush for each answer.
        self._connection.execute("PRAGMA synchronous = NORMAL")

    def _open_to_read(self, path: Path) -> None:
        log_file, index = Path(f"{path}-wal"), Path(f"{path}-shm")
        self._files = [path, log_file] if log_file.exists() else [path]
        self.stamp = _stamp(*self._files)
        # SQLite reads a write-ahead log only through its index, and would create both if it could.
        self._has_wal_index = log_file.exists() and index.exists()
        self._use(_connect(path, "mode=ro" if self._has_wal_index else "immutable=1"))
        unindexed = log_file.exists() and not self._has_wal_index
        copied = path in _copies and _copies[path].stamp == self.stamp
        if copied or unindexed or _version(self._connection, self.path) < len(MIGRATIONS):
            self._move_to_copy()

    def _move_to_copy(self) -> None:
        source = self._files[0]
        with _copying, self._translating_errors():
            copy = _copies.get(source)
            if copy is None or copy.stamp != self.stamp:
                copy = _ScratchCopy(self.stamp)
                if self._has_wal_index:
                    with closing(_connect(copy.folder / source.name)) as target:
                        self._connection.backup(target)
                else:
                    for file in self._files:
                        shutil.copyfile(file, copy.folder / file.name)
                    self._require_unchanged()
                _copies[source] = copy
            self._copy = copy
            self._open_to_write(copy.folder / source.name)
            self._connection.execute("PRAGMA query_only = ON")

    def _require_unchanged(self) -> None:
        """Without the WAL index, no lock stops the database's owner from writing meanwhile."""
        if not self._has_wal_index and _stamp(*self._files) != self.stamp:
            raise StoreError(f"the database {self.path} changed while it was read; try again")

    def require_writable(self) -> None:
        if self.read_only:
            raise StoreError(f"the database {self.path} {_CAUSES['SQLITE_READONLY']}")

    def set_lock_timeout(self, seconds: float) -> None:
        """How long a write waits for another connection's lock."""
        self.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")

    def pending(self) -> "Database":
        """The file that takes the service's writes while this one is locked."""
        if self._pending is None:
            if not self._pending_path.exists():
                # The file contains crashes too, so it gets the database's permissions.
                self._pending_path.touch(self.path.stat().st_mode & 0o777)
            self._pending = Database(self._pending_path)
        return self._pending

    def _merge_pending(self) -> None:
        """Move in the pending rows. If another program has the lock, it does so as it closes."""
        if self.read_only or not os.access(self._pending_path, os.W_OK):
            return
        if has_rows(self.pending()):
            self.set_lock_timeout(_PENDING_TIMEOUT_S)
            with suppress(LockedError):
                move_from_pending(self, self.pending())
            self.set_lock_timeout(LOCK_TIMEOUT_S)

    @contextmanager
    def caching(self) -> Iterator[None]:
        """A transaction for derived data. On a read-only database it writes to the copy."""
        if self.read_only and self._copy is None:
            self._move_to_copy()
        if self.read_only:
            self.execute("PRAGMA query_only = OFF")
        try:
            with self.transaction():
                yield
        finally:
            if self.read_only:
                self.execute("PRAGMA query_only = ON")

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        try:
            return self._connection.execute(sql, parameters)
        except sqlite3.Error as error:
            raise self._store_error(error) from error

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._translating_errors():
            self._connection.executemany(sql, rows)

    def insert(self, table: str, *, if_new: bool = False, **values: Any) -> Any:
        """Return the row's id. With `if_new`, skip a duplicate and return None."""
        cursor = self.execute(
            f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
            + (" ON CONFLICT DO NOTHING" if if_new else ""),
            [storable(value) if isinstance(value, str) else value for value in values.values()],
        )
        return cursor.lastrowid if cursor.rowcount else None

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, parameters).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. An inner transaction joins the outer one."""
        if self._connection.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            self._connection.rollback()
            raise

    @contextmanager
    def flushed(self) -> Iterator[None]:
        """Sync commits to disk, so that they and all earlier ones survive a power cut."""
        self.execute("PRAGMA synchronous = FULL")
        try:
            yield
        finally:
            self.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        for connection in self._opened:
            connection.close()
        if self._pending:
            self._pending.close()

    def __enter__(self) -> "Database":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        with closing(self):
            if error is None:
                self._merge_pending()
        # A damaged page may show itself only when a cursor reaches it.
        if isinstance(error, sqlite3.Error):
            raise self._store_error(error) from error
        if error is None and self.read_only and self._copy is None:
            self._require_unchanged()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._store_error(error) from error

    def _store_error(self, error: sqlite3.Error) -> StoreError:
        family = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        kind = LockedError if family == "SQLITE_BUSY" else StoreError
        return kind(f"the database {self.path} {_CAUSES.get(family, f'failed: {error}')}")


def database_path(path: Path | str | None = None) -> Path:
    return Path(path or os.environ.get("DRIFTGATE_DB") or "results/driftgate.db").expanduser()


def open_database(path: Path | str | None = None, *, create: bool = False) -> Database:
    """Open the named database, else `$DRIFTGATE_DB`, else `results/driftgate.db`."""
    resolved = database_path(path)
    if create and not resolved.parent.is_dir():
        resolved.parent.mkdir(parents=True, exist_ok=True)
        # The folder may be in the user's repository, and the database holds traces and sources.
        (resolved.parent / ".gitignore").write_text(f".gitignore\n{resolved.name}*\n")
    elif not create and not resolved.exists():
        raise NoSweepError(
            f"there is no database at {resolved}; run `driftgate sweep`, or name one with --db"
        )
    return Database(resolved)


def storable(text: str) -> str:
    """Escape lone surrogates, which a reply may contain and SQLite refuses."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
