"""Tries the patches of a sweep's answers. This waits until all are asked, so it delays none."""

import asyncio
import logging
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence

from evaluator.answers.answer import RawAnswer
from evaluator.depth.patches import PatchTester, PatchTrials
from evaluator.results.cache import cell_context
from evaluator.results.followups import patch_of
from evaluator.store.activity import update_state
from evaluator.store.answers import add_fix, raw_answers
from evaluator.store.cells import Cell, setup_cells
from evaluator.store.database import Database
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup

logger = logging.getLogger(__name__)

OnProgress = Callable[[int, int], None]


class Fixes:
    """Works sample by sample, so that setups share a run without a patch and equal patches."""

    def __init__(
        self, database: Database, setups: Sequence[StoredSetup], tester: PatchTester
    ) -> None:
        self._database, self._tester = database, tester
        self._cells: dict[int, list[tuple[StoredSetup, Cell]]] = defaultdict(list)
        for stored in setups:
            for cell in setup_cells(database, stored):
                self._cells[cell.sample_row].append((stored, cell))
        self._trials: dict[int, PatchTrials] = {}

    async def check_samples(self, on_progress: OnProgress) -> None:
        """Before anything is spent, warn of each sample whose tests could judge no patch."""
        rows = [
            row for row, cells in self._cells.items() if not all(cell.complete for _, cell in cells)
        ]
        await _each(rows, self._check, on_progress)
        if rows and all(self._trials[row].obstacle for row in rows):
            logger.warning("No patch of this sweep can be tried. Ctrl+C stops it.")

    async def try_patches(self, on_progress: OnProgress) -> None:
        """Try the patches that have no stored result yet."""
        rows = [
            row for row in self._cells if any(a.fix_passed is None for *_, a in self._patched(row))
        ]
        await _each(rows, self._try, on_progress)

    async def _check(self, row: int) -> None:
        self._trials[row] = self._tester.trials(load_sample(self._database, row))
        await self._trials[row].check()
        self._store_obstacle(row)

    async def _try(self, row: int) -> None:
        if row not in self._trials:
            await self._check(row)
        trials, patched = self._trials[row], list(self._patched(row))
        trials.results |= {p: a.fix_passed for p, _, a in patched if a.fix_passed is not None}
        for patch, cell, answer in patched:
            if answer.fix_passed is None:
                add_fix(self._database, cell.id, answer.repeat, None, await trials.passes(patch))
        self._store_obstacle(row)
        del self._trials[row]

    def _patched(self, row: int) -> Iterator[tuple[str, Cell, RawAnswer]]:
        for stored, cell in self._cells[row]:
            context = cell_context(self._database, stored, cell.id)
            for raw in raw_answers(self._database, cell.id):
                if patch := patch_of(raw, context):
                    yield patch, cell, raw

    def _store_obstacle(self, row: int) -> None:
        for stored, cell in self._cells[row]:
            reasons = {cell.sample_id: self._trials[row].obstacle}
            update_state(self._database, stored, {"untestable": reasons})


async def _each(
    rows: list[int], work: Callable[[int], Awaitable[None]], on_progress: OnProgress
) -> None:
    pending, done = iter(rows), 0

    async def worker() -> None:
        nonlocal done
        for row in pending:
            on_progress(done, len(rows))
            await work(row)
            done += 1
            on_progress(done, len(rows))

    await asyncio.gather(*(worker() for _ in range(os.cpu_count() or 1)))
