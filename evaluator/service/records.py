"""The service's writes, which never wait for another program's lock on the database."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from evaluator.common.errors import StoreError
from evaluator.store.database import APPLICATION_ID, Database, LockedError
from evaluator.store.pending import copy_to_pending, has_rows, move_from_pending

_LOCK_PATIENCE_S = 5


class Records:
    """Writes to the database, or to its pending file while it is locked. Threads take turns."""

    def __init__(self, database: Database) -> None:
        database.require_writable()
        self._database, self._pending = database, database.pending()
        self._pending.require_writable()
        database.set_lock_timeout(0)
        self._pending.set_lock_timeout(_LOCK_PATIENCE_S)
        self._turn = threading.Lock()
        self._failed = False

    @contextmanager
    def writing(self, decision_id: str | None = None) -> Iterator[Database]:
        """What is written in the block is committed, and so survives a kill, before it ends.

        The block may read only the latest days' spend, and the decision that it names.
        """
        if not self._turn.acquire(timeout=2 * _LOCK_PATIENCE_S):
            raise StoreError(f"the database {self._database.path} is busy; try again")
        try:
            with ExitStack() as transactions:
                yield self._begin(transactions, decision_id)
            self._failed = False
        except StoreError:
            self._failed = True
            raise
        finally:
            self._turn.release()

    def _begin(self, transactions: ExitStack, decision_id: str | None) -> Database:
        with suppress(LockedError):
            if has_rows(self._pending):
                move_from_pending(self._database, self._pending)
        transactions.enter_context(self._pending.transaction())
        # While rows are pending, the spend there is the current one.
        if not has_rows(self._pending):
            with suppress(LockedError):
                transactions.enter_context(self._database.transaction())
                return self._database
        copy_to_pending(self._database, self._pending, decision_id)
        return self._pending

    def check(self) -> None:
        """Raises StoreError while writes fail."""
        # An unready service is sent no requests, so only this write can show a recovery.
        if self._failed:
            with self.writing() as database:
                database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
