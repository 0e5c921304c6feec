"""Runs a sweep: plans it, asks until it is done or must stop, and says how it ended."""

import asyncio
import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from evaluator.assistants.kinds import costs_money, kind_of, require_logins, with_usual_concurrency
from evaluator.assistants.retry import RetryPolicy
from evaluator.code.checkout import Checkout
from evaluator.common.errors import InputError, StoppedError
from evaluator.crashes.sample import Sample
from evaluator.depth.patches import PatchTester, tester_for
from evaluator.sampler.analysing import BackgroundAnalysis
from evaluator.sampler.answering import AnswerJobs
from evaluator.sampler.budget import Budget, require_price
from evaluator.sampler.checks import run_checks
from evaluator.sampler.dispatcher import Dispatcher
from evaluator.sampler.executors import Cluster, Executor
from evaluator.sampler.fixes import SweepPatches
from evaluator.sampler.interrupts import interruptible, keep_waking
from evaluator.sampler.judging import JudgeJobs
from evaluator.sampler.options import Progress, Stop, SweepOptions, SweepOutcome
from evaluator.sampler.planning import check_sweep, plan
from evaluator.sampler.queue import AssistantQueue, Pacer, learnt_about, pacers_for
from evaluator.sampler.temperatures import warn_of_ignored_temperatures
from evaluator.setups.setup import Setup
from evaluator.store.activity import progress, sweep_lock, update_state
from evaluator.store.batches import pending_batches
from evaluator.store.cells import Cell
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, setup_named

_ALLOCATIONS_BETWEEN_COLLECTIONS = 30_000


def run_sweep(
    database: Database,
    samples: Sequence[Sample],
    setups: Sequence[Setup],
    options: SweepOptions,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> SweepOutcome:
    """Start, resume or extend the sweep that `options` names. Every answer is kept as it comes."""
    check_sweep(samples, setups, options)
    tester = tester_for(options.test, options.repo, options.test_timeout_s)
    if not options.cluster:
        require_logins(*setups)
    executor = Cluster(options.cluster, options.patience_s) if options.cluster else Executor()
    with sweep_lock(database, options.name):
        planned = plan(database, samples, setups, options)
        return _Run(database, planned, options, on_progress, tester).run(executor)


def judge_imported(
    database: Database,
    setups: list[StoredSetup],
    options: SweepOptions,
    on_progress: Callable[[Progress], None],
) -> SweepOutcome:
    """Ask the judges of imported setups whatever they have not yet answered."""
    with sweep_lock(database, options.name):
        return _Run(database, setups, options, on_progress).run(Executor())


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """By default, the collector walks each request in flight many times before its reply comes."""
    before = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


class _Run:
    def __init__(
        self,
        database: Database,
        setups: list[StoredSetup],
        options: SweepOptions,
        on_progress: Callable[[Progress], None],
        tester: PatchTester | None = None,
    ) -> None:
        self._fixes = SweepPatches(database, setups, tester) if tester else None
        self._database, self._setups, self._options = database, setups, options
        self._on_progress = on_progress
        self._budget = Budget(database, setups[0].sweep, options)
        self._earlier_requests = self._budget.requests
        self._queues: list[AssistantQueue] = []
        self._dispatcher: Dispatcher | None = None
        self._out_of_budget = self._tests_cannot_run = self.interrupted = False
        self._done = self._total = 0
        self._analysis = BackgroundAnalysis(database.path, setups)

    def run(self, executor: Executor) -> SweepOutcome:
        try:
            with interruptible(self.wind_down), _fewer_collections():
                asyncio.run(self.work(executor))
        except KeyboardInterrupt:
            self.interrupted = True
        return self.conclude()

    def wind_down(self) -> bool:
        """A second interrupt, or one with nothing in flight, stops at once."""
        if self.interrupted or not (self._dispatcher and self._dispatcher.in_flight):
            return False
        self.interrupted = True
        self._loop.call_soon_threadsafe(self._dispatcher.interrupt)
        return True

    async def work(self, executor: Executor) -> None:
        self._loop = asyncio.get_running_loop()
        keep_waking()
        try:
            await executor.open()
            for stored in self._setups:
                self._prepare(stored)
            if self._fixes:
                await self._fixes.check_samples(partial(self._show, "Running tests with no patch"))
                if self._fixes.no_tests_can_run and self._spends_money:
                    self._tests_cannot_run = True
                    return
            cancelled = await self._ask_in_batches()
            if not cancelled:
                with self._analysis.running():
                    await self._ask(executor)
            if self._fixes and not (self.interrupted or cancelled):
                await self._fixes.try_patches(partial(self._show, "Trying each sample's patches"))
            if self._options.run_checks and not (self.interrupted or cancelled):
                checked = partial(self._show, "Running checks")
                await run_checks(self._database, self._setups, executor, checked)
        finally:
            for queue in self._queues:
                await queue.assistant.close()
            await executor.close()
        if not self.interrupted:
            self._analysis.finish(self._database, partial(self._show, "Reading answers"))

    @property
    def _spends_money(self) -> bool:
        return self._budget.caps_cost or any(costs_money(stored.setup) for stored in self._setups)

    def _prepare(self, stored: StoredSetup) -> None:
        if self._budget.caps_cost and stored.setup.judge:
            require_price(stored.setup.judge)
        update_state(self._database, stored, {"stopped": None, "misconfigured": None})
        if not stored.setup.imported:
            self._budget.charge_unpriced_answers(stored)

    async def _ask_in_batches(self) -> bool:
        """Returns whether the user cancelled a batch."""
        database, options = self._database, self._options
        setups = [
            stored
            for stored in self._setups
            if options.batch or pending_batches(database, stored) or stored.state.get("batch_files")
        ]
        if not setups:
            return False
        # Imported here, so that other sweeps do not load its HTTP client.
        from evaluator.sampler.batching import BatchRunner

        batching = BatchRunner(setups, self._budget, options)
        self._queues += batching.queues
        await batching.run(partial(self._show, "Waiting for batches"))
        self._out_of_budget = batching.out_of_budget
        return batching.cancelled

    async def _ask(self, executor: Executor) -> None:
        concurrency = self._options.concurrency or executor.concurrency
        asked = [
            setup if self._options.concurrency else with_usual_concurrency(setup)
            for stored in self._setups
            for setup in stored.setup.with_judge
        ]
        pacer_of = pacers_for(asked, concurrency)
        queues = [
            queue
            for stored in self._setups
            for queue in self._queues_of(stored, executor, pacer_of)
        ]
        self._queues += queues
        counts = [
            progress(self._database, stored) for stored in self._setups if not stored.setup.imported
        ]
        self._done, self._total = (sum(column) for column in zip((0, 0), *counts, strict=True))
        self._dispatcher = Dispatcher(queues, self._budget, concurrency, self._advance)
        self._advance(0)
        await self._dispatcher.run()
        self._out_of_budget |= not self.interrupted and self._dispatcher.work_left

    def _queues_of(
        self, stored: StoredSetup, executor: Executor, pacer_of: Callable[[Setup], Pacer]
    ) -> list[AssistantQueue]:
        database, options = self._database, self._options
        # A batch that was just collected may have settled the schema mode.
        stored = replace(stored, state=setup_named(database, stored.sweep, stored.name).state)

        def queue_for(setup: Setup, judging: bool) -> AssistantQueue:
            return AssistantQueue(
                self._budget,
                stored,
                executor.assistant(setup, learnt_about(stored, judging).get("schema_mode")),
                pacer_of(setup),
                RetryPolicy(options.patience_s),
                redact=options.redact,
                judging=judging,
                exclusive=executor.takes_every_core(setup),
            )

        def cell_finished(cell: Cell) -> None:
            self._analysis.wake()
            if judging:
                judging.cell_finished(cell)

        setup = stored.setup
        judging = JudgeJobs(queue_for(setup.judge, True), self._planned) if setup.judge else None
        queues = [judging.queue] if judging else []
        if not (setup.imported or options.batch or pending_batches(database, stored)):
            repo = options.repo if kind_of(setup.model).reads_checkout else None
            checkout = Checkout(repo, options.redact) if repo else None
            queue = queue_for(setup, False)
            answering = AnswerJobs(
                queue, checkout, cell_finished, allow_invalid=options.allow_invalid
            )
            queue.unread_jobs = answering.jobs({})
            queues.append(queue)
        return queues

    def _planned(self, steps: int) -> None:
        self._total += steps

    def _advance(self, steps: int) -> None:
        self._done += steps
        self._show("Asking", self._done, self._total)

    def _show(self, stage: str, done: int, total: int) -> None:
        self._on_progress(Progress(stage, done, total, self._budget.cost, self._budget.reserved))

    def _stops_of(self, stored: StoredSetup) -> list[Stop]:
        queues = (queue for queue in self._queues if queue.stored.id == stored.id)
        stops = [stop for queue in queues if (stop := queue.outcome())]
        if pending := pending_batches(self._database, stored):
            size = sum(batch.size for batch in pending)
            message = (
                f"{size:,} of its requests are pending in batches; run it again to collect them"
            )
            stops.append(Stop(message, StoppedError.exit_status, stored.name))
        return stops

    def _general_stop(self) -> Stop | None:
        """Why the whole sweep stopped, as opposed to one of its setups."""
        if self.interrupted:
            return Stop("interrupted", StoppedError.exit_status)
        if self._tests_cannot_run:
            message = (
                "nothing was asked, since no sample's tests can run; correct --test, or drop it"
            )
            return Stop(message, InputError.exit_status)
        if self._out_of_budget:
            return Stop(self._budget.reached(), StoppedError.exit_status)
        return None

    def conclude(self) -> SweepOutcome:
        general, stops = self._general_stop(), []
        for stored in self._setups:
            own = self._stops_of(stored)
            stops += own
            answered, planned = progress(self._database, stored)
            if reason := own[0] if own else answered < planned and general:
                misconfigured = reason.exit_status == InputError.exit_status
                state = {"stopped": reason.message, "misconfigured": misconfigured or None}
                update_state(self._database, stored, state)
        if not (self.interrupted or self._setups[0].setup.imported):
            warn_of_ignored_temperatures(self._database, self._setups)
        return SweepOutcome(
            self._setups[0].sweep,
            tuple(self._setups),
            max(self._budget.requests - self._earlier_requests, 0),
            (*stops, general) if general else tuple(stops),
            self.interrupted,
        )
