"""Analyses finished cells in a thread, so that the text models delay no request."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from evaluator.common.errors import DriftgateError
from evaluator.results.cache import refresh_in_batches
from evaluator.store.cells import stale_cells
from evaluator.store.database import Database, open_database
from evaluator.store.sweeps import StoredSetup


class BackgroundAnalysis:
    """The thread only saves time: `finish` does whatever the thread left or failed at."""

    def __init__(self, database: Path, setups: Sequence[StoredSetup]) -> None:
        self._database, self._setups = database, setups
        self._woken = threading.Event()
        self._stopping = False

    def wake(self) -> None:
        self._woken.set()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._work, name="driftgate-analysis", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping = True
            self.wake()
            thread.join()

    def finish(self, database: Database, on_progress: Callable[[int, int], None]) -> None:
        """Do the rest in this thread, once nothing is in flight."""
        stale = (stale_cells(database, stored, finished_only=True) for stored in self._setups)
        done, total = 0, sum(1 for _ in chain(*stale))
        for stored in self._setups:
            on_progress(done, total)
            for count in refresh_in_batches(database, stored, finished_only=True, at_once=1):
                done += count
                on_progress(done, max(done, total))

    def _work(self) -> None:
        with contextlib.suppress(DriftgateError), open_database(self._database) as database:
            while self._woken.wait() and not self._stopping:
                self._woken.clear()
                for stored in self._setups:
                    for _ in refresh_in_batches(database, stored, finished_only=True, at_once=1):
                        if self._stopping:
                            return
