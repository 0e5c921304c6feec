"""One attempt at some of a job's replies, from its charge to what becomes of it."""

import time
from dataclasses import replace

from evaluator.answers.mapping import reported_cost
from evaluator.assistants.base import AskError, Failure, Reply
from evaluator.assistants.failures import CrashedError, ModeRefusedError, TimedOutError
from evaluator.errors import DriftgateError
from evaluator.sampler.budget import TYPICAL_REPLY_TOKENS, Budget, reports_cost
from evaluator.sampler.lane import Job

_LONE_FAILURES = 8
"""A sample that fails this often, while others are answered, is itself the cause."""


class Request:
    def __init__(self, job: Job, count: int, budget: Budget) -> None:
        self.job, self._lane, self._count, self._budget = job, job.lane, count, budget
        self._reserved = self._lane.reserve(job.prompt_tokens)
        self._tokens = job.prompt_tokens + (self._lane.setup.max_tokens or TYPICAL_REPLY_TOKENS)
        budget.charge(self._lane.stored, requests=count, cost=count * self._reserved)
        self._sent_at = time.monotonic()
        self._lane.pacer.sent(self._sent_at, count, count * self._tokens)
        self._lane.in_flight += 1
        job.in_flight += 1
        self._turns, job.turns = job.turns[:count], job.turns[count:]

    async def send(self) -> int:
        """Returns the progress made. If it is cancelled, its charge stands."""
        replies: list[Reply] = []
        try:
            replies = await self._lane.assistant.ask(self.job.prompt, self._count)
        except AskError as error:
            self._failed(error)
        except DriftgateError as error:
            self._lane.give_up(str(error), error.exit_status)
        finally:
            self._lane.pacer.ended(sum(self._extra_tokens(reply) for reply in replies))
            self._lane.in_flight -= 1
            self.job.in_flight -= 1
        return self._answered([self._priced(reply) for reply in replies]) if replies else 0

    def _extra_tokens(self, reply: Reply) -> int:
        if reply.input_tokens is None or reply.output_tokens is None:
            return 0
        return reply.input_tokens + reply.output_tokens - self._tokens

    def _priced(self, reply: Reply) -> Reply:
        setup = self._lane.setup
        if not reports_cost(setup):
            return reply
        cost = reported_cost(reply.text, setup.answer_map)
        return reply if cost is None else replace(reply, cost=cost)

    def _answered(self, replies: list[Reply]) -> int:
        lane, job = self._lane, self.job
        job.failures = job.lone_failures = 0
        job.retry_at = 0
        # A reply of unknown cost keeps what was reserved for it.
        known = [reply.cost for reply in replies if reply.cost is not None]
        with lane.database.transaction():
            advance = job.store(dict(zip(self._turns, replies, strict=True)))
            self._budget.charge(lane.stored, cost=sum(known) - len(known) * self._reserved)
            for reply in replies:
                lane.learn(reply, time.monotonic())
        if self._budget.caps_cost and reports_cost(lane.setup) and not (known or self._reserved):
            lane.give_up("--max-cost cannot be kept: the reply has no cost at answer_map.cost", 2)
        return advance

    def _failed(self, error: AskError) -> None:
        lane, job, now = self._lane, self.job, time.monotonic()
        if not isinstance(error, TimedOutError | CrashedError):
            self._budget.charge(lane.stored, cost=-self._count * self._reserved)
        if job.dropped:
            return
        job.turns = sorted(job.turns + self._turns)
        if isinstance(error, ModeRefusedError):
            lane.record("schema_mode", str(error))
            return
        if self._sent_at > job.failed_at:
            job.failures += 1
            job.lone_failures += error.failure is Failure.TRANSIENT and (
                lane.answered_at > job.failed_at
            )
            job.failed_at = now
        try:
            wait = lane.policy.wait_after(error, max(job.failures, 1))
        except AskError as last:
            if last.failure is Failure.BAD_SAMPLE:
                lane.skip(job, str(last))
            else:
                lane.give_up(str(last), last.exit_status)
            return
        lane.note_failure(error, now)
        job.retry_at = max(job.retry_at, now + wait)
        if error.failure is Failure.RATE_LIMITED or error.retry_after_s:
            lane.pacer.rate_limited(now, self._sent_at, wait)
        elif job.lone_failures >= _LONE_FAILURES:
            lane.skip(job, f"{error} ({job.failures} times in a row, while others were answered)")
