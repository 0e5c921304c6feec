"""The service's one connection to the database, which its threads take in turn."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from evaluator.errors import StoreError
from evaluator.store.database import APPLICATION_ID, Database

_LOCK_PATIENCE_S = 5


class Records:
    def __init__(self, database: Database) -> None:
        database.require_writable()
        database.execute(f"PRAGMA busy_timeout = {_LOCK_PATIENCE_S * 1000}")
        self._database = database
        self._turn = threading.Lock()
        self._failed = False

    @contextmanager
    def writing(self) -> Iterator[Database]:
        """What is written in the block is committed, and so survives a kill, before it ends."""
        if not self._turn.acquire(timeout=2 * _LOCK_PATIENCE_S):
            raise StoreError(f"the database {self._database.path} is busy; try again")
        try:
            with self._database.transaction():
                yield self._database
            self._failed = False
        except StoreError:
            self._failed = True
            raise
        finally:
            self._turn.release()

    def check(self) -> None:
        """Raises StoreError while writes fail. A service that is not ready is sent no others."""
        if self._failed:
            with self.writing() as database:
                database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
