"""Runs each answer's verification step, on this machine or on the sweep's cluster."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evaluator.answers.answer import Followup
from evaluator.answers.reading import read_answer
from evaluator.crashes.sample import Sample
from evaluator.depth.running import can_run
from evaluator.results.cache import cell_context
from evaluator.sampler.executors import Executor
from evaluator.sampler.workers import OnProgress, for_each
from evaluator.store.answers import raw_answers, set_followups
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Check:
    """The answers of one cell that give the same step for the same place."""

    cell_id: int
    repeats: list[int]
    sample: Sample
    step: str
    location: str | None


async def run_checks(
    database: Database,
    setups: Sequence[StoredSetup],
    executor: Executor,
    on_progress: OnProgress,
) -> None:
    """Run the steps that have no stored result yet."""
    total = sum(1 for _ in _pending(database, setups))
    if not total:
        logger.info("No verification step is left to run. Only a sample with a program has any.")
        return

    async def run(check: _Check) -> None:
        record = await executor.run_step(check.sample, check.step, check.location)
        with database.transaction():
            for repeat in check.repeats:
                set_followups(database, check.cell_id, repeat, {Followup.RUN: record})

    await for_each(_pending(database, setups), total, run, executor.cores, on_progress)


def _pending(database: Database, setups: Sequence[StoredSetup]) -> Iterator[_Check]:
    for stored in setups:
        for cell in setup_cells(database, stored):
            context = cell_context(database, stored, cell.id)
            if not can_run(context.sample):
                continue
            alike: dict[tuple[str, str | None], list[int]] = {}
            for raw in raw_answers(database, cell.id):
                if Followup.RUN in raw.followups:
                    continue
                # Reading gives a renamed sample its own names back.
                answer = read_answer(raw, stored.setup, context.index, context.renaming)
                if answer.valid and answer.verification:
                    alike.setdefault((answer.verification, answer.location), []).append(raw.repeat)
            for (step, location), repeats in alike.items():
                yield _Check(cell.id, repeats, context.sample, step, location)
