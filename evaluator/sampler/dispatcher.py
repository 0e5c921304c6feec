"""Decides which request goes next.

Jobs are served in the order that they were opened, and the lanes open them in step, sample by
sample. So a sweep that is cut short has whole cells, evenly over its setups.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Sequence

from evaluator.assistants.base import AskError, Failure
from evaluator.errors import DriftgateError, StoreError
from evaluator.sampler.budget import Budget
from evaluator.sampler.lane import Job, Lane
from evaluator.sampler.request import Request

logger = logging.getLogger(__name__)

GRACE_S = 3.0
"""How long requests in flight, which are paid for, get to arrive after an interrupt."""
_FEWEST_FAILING_JOBS = 3


class Dispatcher:
    def __init__(
        self,
        lanes: Sequence[Lane],
        budget: Budget,
        concurrency: int,
        on_advance: Callable[[int], None],
    ) -> None:
        self._lanes = list(lanes)
        self._budget = budget
        self._concurrency = concurrency
        self._on_advance = on_advance
        self._open: list[Job] = []
        self._flying: dict[asyncio.Task[int], Job] = {}
        self._ended: list[asyncio.Task[int]] = []
        self._woken = asyncio.Event()
        self._wake_at = math.inf
        self._leave_at = math.inf

    @property
    def in_flight(self) -> int:
        return len(self._flying)

    @property
    def work_left(self) -> bool:
        return bool(self._open) or any(lane.upcoming() for lane in self._lanes)

    def interrupt(self) -> None:
        self._leave_at = time.monotonic() + GRACE_S
        self._woken.set()

    async def run(self) -> None:
        """Returns when the work is done, the budget is spent, or it is interrupted."""
        try:
            while await self._step():
                await self._sleep()
        finally:
            for task in self._flying:
                task.cancel()
            await asyncio.gather(*self._flying, return_exceptions=True)
            self._flying.clear()

    async def _step(self) -> bool:
        self._woken.clear()
        self._collect()
        self._wake_at = self._leave_at
        if self._leave_at < math.inf:
            return bool(self._flying) and time.monotonic() < self._leave_at
        self._send()
        while await self._open_next():
            self._collect()
            self._send()
        return bool(self._flying) or self._wake_at < math.inf

    async def _sleep(self) -> None:
        delay = None if self._wake_at == math.inf else self._wake_at - time.monotonic()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(delay):
                await self._woken.wait()

    def _on_end(self, task: "asyncio.Task[int]") -> None:
        self._ended.append(task)
        self._woken.set()

    def _collect(self) -> None:
        while self._ended:
            task = self._ended.pop()
            del self._flying[task]
            self._on_advance(task.result())
        flying = set(self._flying.values())
        for job in [job for job in self._open if job not in flying]:
            if not (job.unsent or job.dropped):
                job.finish()
            if not job.unsent or job.lane.stop:
                self._open.remove(job)
        for lane in [lane for lane in self._lanes if lane.stop]:
            self._lanes.remove(lane)
            if any(other.upcoming() for other in self._lanes):
                logger.warning("%s. The other setups go on.", lane.stop)

    def _due(self, moment: float) -> bool:
        """Whether the moment has come. If not, we wake for it."""
        if moment <= time.monotonic():
            return True
        self._wake_at = min(self._wake_at, moment)
        return False

    def _send(self) -> None:
        """Earlier jobs hold what they may still need of the budget, a retry of each request in
        flight included, so that a cap cuts the latest short."""
        held_requests, held_cost = 0, 0.0
        for job in self._open:
            if job.lane.stop or not (job.unsent or self._budget.capped):
                continue
            each = job.lane.reserve(job.prompt_tokens)
            while job.unsent and self.in_flight < self._concurrency:
                affordable = self._budget.affordable(each, held_requests, held_cost)
                retrying = job.failures and job.in_flight
                if affordable < 1 or retrying:
                    break
                if not self._due(max(job.retry_at, job.lane.ready_at())):
                    break
                self._start(job, int(min(job.unsent, job.lane.assistant.batch_size, affordable)))
            held_requests += job.unsent + job.in_flight
            held_cost += (job.unsent + job.in_flight) * each

    def _start(self, job: Job, count: int) -> None:
        task = asyncio.create_task(Request(job, count, self._budget).send())
        task.add_done_callback(self._on_end)
        self._flying[task] = job

    async def _open_next(self) -> bool:
        if self.in_flight >= self._concurrency or not self._budget_has_room():
            return False
        upcoming = [job for lane in self._lanes if (job := lane.upcoming())]
        for job in sorted(upcoming, key=lambda job: (job.rank, not job.lane.judging)):
            if any(other.rank < job.rank and self._holds_back(other.lane) for other in upcoming):
                return False
            if self._has_room(job.lane):
                await self._open_job(job)
                return True
        return False

    def _budget_has_room(self) -> bool:
        if not self._budget.capped:
            return True
        live = [job for job in self._open if not job.lane.stop]
        held_cost = sum(job.unsent * job.lane.reserve(job.prompt_tokens) for job in live)
        return self._budget.affordable(0, sum(job.unsent for job in live), held_cost) >= 1

    def _holds_back(self, lane: Lane) -> bool:
        """The others pass a lane in an outage, unless they would spend its share of a cap."""
        return self._budget.capped or lane.judging or not lane.troubled

    def _has_room(self, lane: Lane) -> bool:
        if lane.exclusive and any(job.lane.exclusive for job in self._open):
            return False
        own = [job for job in self._open if job.lane is lane]
        if any(job.unsent and not job.failures for job in own):
            return False
        # A few failing jobs tell an outage from a bad sample. More would only hammer the provider.
        failing = sum(bool(job.failures) for job in own)
        if failing >= max(_FEWEST_FAILING_JOBS, self._concurrency // 2):
            return False
        return self._due(lane.ready_at())

    async def _open_job(self, job: Job) -> None:
        lane = job.lane
        lane.queue.popleft()
        if lane.exclusive:
            for other in self._lanes:
                if other.exclusive and other.setup.model != lane.setup.model:
                    await other.assistant.close()
        try:
            job.open()
        except StoreError:
            raise
        except DriftgateError as error:
            if isinstance(error, AskError) and error.failure is Failure.BAD_SAMPLE:
                lane.skip(job, str(error))
            else:
                lane.give_up(str(error), error.exit_status)
        else:
            self._open.append(job)
