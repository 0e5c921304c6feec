"""Decides which request of a sweep goes next, and queues failed requests again.

Jobs are served in the order that they were opened, and all setups advance together, sample by
sample. So a sweep that is cut short has whole cells, spread evenly over its setups.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Sequence

from evaluator.asking.client import CapLostError
from evaluator.assistants.base import AskError, Failure, Reply, RetryDifferentlyError
from evaluator.assistants.reserves import TYPICAL_REPLY_TOKENS
from evaluator.common.errors import DriftgateError, StoreError
from evaluator.sampler.budget import Budget
from evaluator.sampler.queue import AssistantQueue, Job

logger = logging.getLogger(__name__)

GRACE_S = 3.0
"""How long requests in flight, which are paid for, get to arrive after an interrupt."""
_LONE_FAILURES = 8
"""A sample that fails this often, while others are answered, is itself the cause."""
_FEWEST_FAILING_JOBS = 3
"""No new job is opened while this many fail, or half the concurrency if that is more."""


class _Attempt:
    """Sends some of a job's requests in one call, and stores the replies or queues a retry."""

    def __init__(self, job: Job, count: int, spare: float) -> None:
        self._job, self._queue = job, job.queue
        self._request = job.queue.client.reserve(
            job.prompt, count, spare=spare, repeated=job.uses_cache
        )
        self._tokens = job.prompt_tokens + (self._queue.setup.max_tokens or TYPICAL_REPLY_TOKENS)
        self._sent_at = time.monotonic()
        self._queue.pacer.sent(self._sent_at, count, count * self._tokens)
        self._queue.in_flight += 1
        job.in_flight += 1
        self._numbers = job.unsent_numbers[:count]
        job.unsent_numbers = job.unsent_numbers[count:]
        self._progress = 0
        self._stored: dict[int, Reply] = {}

    async def send(self) -> int:
        """Returns the progress made."""
        replies: list[Reply] = []
        try:
            try:
                replies = await self._queue.client.send(self._request, self._store)
            finally:
                if self._stored:  # `send` may raise after it has stored them, over a lost cap.
                    self._job.after_commit(self._stored)
        except StoreError:
            raise
        except DriftgateError as error:
            # Put the requests back even if the setup stops, so the job does not seem finished.
            if not (self._job.dropped or self._stored):
                self._job.unsent_numbers = sorted(self._job.unsent_numbers + self._numbers)
            if isinstance(error, AskError) and not isinstance(error, CapLostError):
                self._queue_retry(error)
            else:
                self._queue.give_up(error)
        finally:
            self._queue.pacer.ended(sum(self._extra_tokens(reply) for reply in replies))
            self._queue.in_flight -= 1
            self._job.in_flight -= 1
        return self._progress

    def _extra_tokens(self, reply: Reply) -> int:
        if reply.input_tokens is None or reply.output_tokens is None:
            return 0
        return reply.input_tokens + reply.output_tokens - self._tokens

    def _store(self, replies: list[Reply]) -> None:
        job = self._job
        job.failures = job.lone_failures = 0
        job.retry_at, job.answered = 0, True
        numbered = dict(zip(self._numbers, replies, strict=True))
        self._progress = job.store(numbered)
        self._stored = numbered
        for reply in replies:
            self._queue.on_reply(reply)

    def _queue_retry(self, error: AskError) -> None:
        queue, job, now = self._queue, self._job, time.monotonic()
        if job.dropped or queue.stop:
            return
        if isinstance(error, RetryDifferentlyError):
            queue.record("asked_differently", str(error))
            return
        if self._sent_at > job.failed_at:
            job.failures += 1
            job.lone_failures += error.failure is Failure.TRANSIENT and (
                queue.answered_at > job.failed_at
            )
            job.failed_at = now
        try:
            wait = queue.policy.wait_after(error, max(job.failures, 1))
        except AskError as last:
            queue.fail(job, last)
            return
        queue.note_failure(error)
        job.retry_at = max(job.retry_at, now + wait)
        if error.failure is Failure.RATE_LIMITED or error.retry_after_s:
            queue.pacer.rate_limited(now, self._sent_at, wait)
        elif job.lone_failures >= _LONE_FAILURES:
            queue.skip(job, f"{error} ({job.failures} times in a row, while others were answered)")


class Dispatcher:
    def __init__(
        self,
        queues: Sequence[AssistantQueue],
        budget: Budget,
        concurrency: int,
        on_advance: Callable[[int], None],
    ) -> None:
        self._queues = list(queues)
        self._budget = budget
        self._concurrency = concurrency
        self._on_advance = on_advance
        self._open: list[Job] = []
        self._tasks: dict[asyncio.Task[int], Job] = {}
        self._ended: list[asyncio.Task[int]] = []
        self._woken = asyncio.Event()
        self._wake_at = math.inf
        self._stop_at = math.inf

    @property
    def in_flight(self) -> int:
        return len(self._tasks)

    @property
    def work_left(self) -> bool:
        return bool(self._open) or any(queue.upcoming() for queue in self._queues)

    def interrupt(self) -> None:
        self._stop_at = time.monotonic() + GRACE_S
        self._woken.set()

    async def run(self) -> None:
        """Returns when the work is done, the budget is spent, or it is interrupted."""
        try:
            while await self._step():
                await self._sleep()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            self._tasks.clear()

    async def _step(self) -> bool:
        """Collect what has ended, and start what may go. Returns whether there is more to await."""
        self._woken.clear()
        busy = self.in_flight
        self._collect()
        self._wake_at = self._stop_at
        if self._stop_at < math.inf:
            return bool(self._tasks) and time.monotonic() < self._stop_at
        while self._needs_warming(busy) and await self._open_next(ahead=True):
            pass
        self._send(warming_only=True)
        self._send()
        while await self._open_next():
            self._collect()
            self._send()
        return bool(self._tasks) or self._wake_at < math.inf

    def _needs_warming(self, busy: int) -> bool:
        """Whether a prompt must be cached now, so that its repeats can fill the next slots.

        A prompt that is cached any earlier may expire before its repeats are sent.
        """
        waiting = sum(job.unsent for job in self._open)
        return waiting < 2 * busy and any(job.uses_cache for job in self._open)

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
            del self._tasks[task]
            self._on_advance(task.result())
        in_flight = set(self._tasks.values())
        for job in [job for job in self._open if job not in in_flight]:
            if not (job.unsent or job.dropped):
                job.finish()
            if not job.unsent or job.queue.stop:
                self._open.remove(job)
        for queue in [queue for queue in self._queues if queue.stop]:
            self._queues.remove(queue)
            if any(other.upcoming() for other in self._queues):
                logger.warning("%s. The other setups go on.", queue.stop)

    def _due(self, moment: float) -> bool:
        """Whether the moment has come. If not, schedule a wake-up for then."""
        if moment <= time.monotonic():
            return True
        self._wake_at = min(self._wake_at, moment)
        return False

    def _send(self, *, warming_only: bool = False) -> None:
        """Start every request that may go now.

        Each job earmarks the budget that it may still need, including a retry of each request in
        flight. So a cap cuts the latest jobs short, and leaves the earlier ones whole.
        """
        earmarked_requests, earmarked_cost = 0, 0.0
        for job in self._open:
            if job.queue.stop or not (job.unsent or self._budget.caps.any):
                continue
            each = job.least_cost if self._budget.caps_cost else 0
            eligible = job.warming or not warming_only
            while eligible and job.unsent and self.in_flight < self._concurrency:
                affordable = self._budget.affordable(each, earmarked_requests, earmarked_cost)
                if affordable < 1 or (job.in_flight and (job.failures or job.warming)):
                    break
                if self._awaits_unbounded_request(job.queue):
                    break
                if not self._due(max(job.retry_at, job.queue.ready_at())):
                    break
                count = int(min(job.unsent, job.queue.assistant.batch_size, affordable))
                spare = self._budget.money_left - earmarked_cost - job.unsent * each
                self._start(job, count, max(spare, 0) / self._concurrency)
            earmarked_requests += job.unsent + job.in_flight
            earmarked_cost += (job.unsent + job.in_flight) * each

    def _awaits_unbounded_request(self, queue: AssistantQueue) -> bool:
        """Under a cost cap, one request of unbounded cost is in flight, over all the setups."""
        if not queue.client.goes_alone:
            return False
        if self._concurrency > 1:
            queue.client.warn_if_alone(queue.name)
        return any(job.queue.client.goes_alone for job in self._tasks.values())

    def _start(self, job: Job, count: int, spare: float) -> None:
        task = asyncio.create_task(_Attempt(job, count, spare).send())
        task.add_done_callback(self._on_end)
        self._tasks[task] = job

    async def _open_next(self, *, ahead: bool = False) -> bool:
        """Open one more job if there is room. `ahead` opens it early, to cache its prompt."""
        if self.in_flight >= self._concurrency or not self._budget_has_room():
            return False
        upcoming = [job for queue in self._queues if (job := queue.upcoming())]
        for job in sorted(upcoming, key=lambda job: (job.position, not job.queue.judging)):
            if any(
                other.position < job.position and self._blocks_others(other.queue)
                for other in upcoming
            ):
                return False
            if self._has_room(job.queue, ahead):
                await self._open_job(job)
                return True
        return False

    def _budget_has_room(self) -> bool:
        if not self._budget.caps.any:
            return True
        live = [job for job in self._open if not job.queue.stop]
        earmarked_cost = sum(job.unsent * job.least_cost for job in live)
        return self._budget.affordable(0, sum(job.unsent for job in live), earmarked_cost) >= 1

    def _blocks_others(self, queue: AssistantQueue) -> bool:
        """Others may overtake a setup in an outage, unless they would spend its share of a cap."""
        return self._budget.caps.any or queue.judging or not queue.failing

    def _has_room(self, queue: AssistantQueue, ahead: bool) -> bool:
        if queue.exclusive and any(job.queue.exclusive for job in self._open):
            return False
        own = [job for job in self._open if job.queue is queue]
        ready = (job for job in own if job.unsent and not job.failures)
        if not all(job.uses_cache and (ahead or (job.warming and job.in_flight)) for job in ready):
            return False
        # A few failing jobs distinguish an outage from a bad sample. More would only add load.
        failing = sum(bool(job.failures) for job in own)
        if failing >= max(_FEWEST_FAILING_JOBS, self._concurrency // 2):
            return False
        return self._due(queue.ready_at())

    async def _open_job(self, job: Job) -> None:
        queue = job.queue
        queue.jobs.popleft()
        if queue.exclusive:
            for other in self._queues:
                if other.exclusive and other.setup.model != queue.setup.model:
                    await other.assistant.close()
        try:
            job.open()
        except StoreError:
            raise
        except DriftgateError as error:
            queue.fail(job, error)
        else:
            self._open.append(job)
