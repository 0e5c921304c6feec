"""Tries the patches of a sweep's answers, after the last request, so that it delays none."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from evaluator.answers.answer import RawAnswer
from evaluator.depth.patches import TESTS_ALREADY_PASS, PatchTester, PatchTrials
from evaluator.results.cache import cell_context
from evaluator.results.followups import patch_of
from evaluator.sampler.workers import OnProgress, for_each
from evaluator.store.activity import update_state
from evaluator.store.answers import add_fix, forget_fix_results, raw_answers
from evaluator.store.cells import Cell, setup_cells
from evaluator.store.database import Database
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup

_CORES = os.cpu_count() or 1


class SweepPatches:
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
        await for_each(rows, len(rows), self._check, _CORES, on_progress)

    @property
    def no_tests_can_run(self) -> bool:
        """Whether `check_samples` found that no sample's tests can run."""
        obstacles = {row in self._trials and self._trials[row].obstacle for row in self._cells}
        return all(obstacles) and TESTS_ALREADY_PASS not in obstacles

    async def try_patches(self, on_progress: OnProgress) -> None:
        """Try the patches that have no stored result from this test command."""
        rows = [
            row
            for row in self._cells
            if self._tried_differently(row)
            or any(answer.fix_passed is None for *_, answer in self._patched(row))
        ]
        await for_each(rows, len(rows), self._try, _CORES, on_progress)

    async def _check(self, row: int) -> None:
        self._trials[row] = self._tester.trials(load_sample(self._database, row))
        await self._trials[row].check()
        self._store_obstacle(row)

    async def _try(self, row: int) -> None:
        if row not in self._trials:
            await self._check(row)
        trials = self._trials[row]
        if not trials.obstacle:
            self._forget_other_results(row)
        patched = list(self._patched(row))
        trials.results |= {p: a.fix_passed for p, _, a in patched if a.fix_passed is not None}
        for patch, cell, answer in patched:
            if answer.fix_passed is None:
                add_fix(self._database, cell.id, answer.repeat, None, await trials.passes(patch))
        self._store_obstacle(row)
        del self._trials[row]

    def _tried_differently(self, row: int) -> list[Cell]:
        """The sample's cells whose patches were tried with another command or time-out."""
        ours = self._tester.digest
        return [
            cell
            for stored, cell in self._cells[row]
            if stored.state.get("tested_with", {}).get(cell.sample_id, ours) != ours
        ]

    def _forget_other_results(self, row: int) -> None:
        with self._database.transaction():
            for cell in self._tried_differently(row):
                forget_fix_results(self._database, cell.id)
            for stored, cell in self._cells[row]:
                tested_with = {cell.sample_id: self._tester.digest}
                update_state(self._database, stored, {"tested_with": tested_with})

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
