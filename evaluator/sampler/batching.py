"""Decides what goes into each batch, within the caps, and waits until all have been collected."""

import asyncio
import heapq
import logging
import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence

from evaluator.assistants.base import AskError, CostOptions, Failure, ModeRefusedError
from evaluator.assistants.batched import WrittenRequest
from evaluator.assistants.reserves import Reserve
from evaluator.common.errors import DriftgateError, StoreError
from evaluator.sampler.answering import AnswerJobs, CellJob, requests_for
from evaluator.sampler.batch_account import SETTLING_S, BatchAccount, Draft
from evaluator.sampler.budget import Budget
from evaluator.sampler.options import SweepOptions
from evaluator.store.activity import progress
from evaluator.store.batches import BatchRequest, pending_repeats
from evaluator.store.sweeps import StoredSetup

logger = logging.getLogger(__name__)

SHORTEST_POLL_S = 0.5
LONGEST_POLL_S = 60.0
_POLL_BACKOFF = 0.25
"""The pause between polls, as a share of the time since the last submission."""


class BatchRunner:
    def __init__(
        self, setups: Sequence[StoredSetup], budget: Budget, options: SweepOptions
    ) -> None:
        self._accounts = [BatchAccount(stored, budget, options) for stored in setups]
        self._budget, self._options = budget, options
        self.queues = [account.queue for account in self._accounts]
        self.out_of_budget = False

    @property
    def cancelled(self) -> bool:
        return any(account.cancelled for account in self._accounts)

    async def run(self, on_progress: Callable[[int, int], None]) -> None:
        """Without --batch, only collect what an earlier run left, and do not wait."""
        for account in self._accounts:
            await account.delete_files(retry=True)
        changed_at, announced = time.monotonic(), False
        while True:
            for account in self._accounts:
                await account.poll()
                await account.delete_files()
            if self.cancelled:
                return
            if self._options.batch and any(account.may_have_work for account in self._ready()):
                await self._submit_all()
                self.out_of_budget &= not self._any_pending()
                changed_at = time.monotonic()
            on_progress(*self._progress())
            busy = any(map(self._must_retry, self._accounts))
            if not (busy or (self._options.batch and self._options.wait and self._any_pending())):
                return
            if not (announced or busy):
                announced = True
                logger.info(
                    "Waiting, for up to 24 hours. You may stop this: the same command collects "
                    "the results."
                )
            pause = max(_POLL_BACKOFF * (time.monotonic() - changed_at), SHORTEST_POLL_S)
            await asyncio.sleep(min(pause, SETTLING_S / 2 if busy else math.inf, LONGEST_POLL_S))

    def _progress(self) -> tuple[int, int]:
        counts = [progress(queue.database, queue.stored) for queue in self.queues]
        answered, planned = (sum(column) for column in zip(*counts, strict=True))
        uncollected = sum(batch.done for account in self._accounts for batch in account.pending)
        return min(answered + uncollected, planned), planned

    def _any_pending(self) -> bool:
        return any(account.pending and account.reachable for account in self._accounts)

    def _must_retry(self, account: BatchAccount) -> bool:
        must_submit = self._options.batch and account.may_have_work and not account.queue.stop
        return must_submit or account.has_unconfirmed_batch

    def _ready(self) -> list[BatchAccount]:
        now = time.monotonic()
        return [a for a in self._accounts if not a.queue.stop and a.submit_at <= now]

    async def _submit_all(self) -> None:
        while drafts := self._draft(self._ready()):
            for account, draft in drafts.items():
                await account.submit(draft)
                await account.delete_files()

    def _draft(self, accounts: Sequence[BatchAccount]) -> dict[BatchAccount, Draft]:
        """Draft all setups sample by sample, so that a cap leaves each the same whole cells."""
        drafts = {account: Draft() for account in accounts}
        share = self._budget.money_left / max(sum(map(_unsubmitted, accounts)), 1)
        self.out_of_budget = False
        for account in accounts:
            account.may_have_work = False
        jobs = (self._jobs(account, drafts[account]) for account in accounts)
        for account, job in heapq.merge(*jobs, key=lambda pair: pair[1].position):
            try:
                job.open()
                if not self._add(job, account, drafts, share):
                    break
            except StoreError:
                raise
            except DriftgateError as error:
                account.skipped.add(job.cell.id)
                job.queue.fail(job, error)
        return {a: draft for a, draft in drafts.items() if draft.lines and not a.queue.stop}

    def _jobs(self, account: BatchAccount, draft: Draft) -> Iterator[tuple[BatchAccount, CellJob]]:
        queue = account.queue
        answering = AnswerJobs(
            queue, None, lambda _: None, allow_invalid=self._options.allow_invalid
        )
        for job in answering.jobs(pending_repeats(queue.database, queue.stored)):
            if queue.stop or len(draft.requests) >= account.room:
                return
            if job.cell.id not in account.skipped:
                yield account, job

    def _add(
        self, job: CellJob, account: BatchAccount, drafts: dict[BatchAccount, Draft], share: float
    ) -> bool:
        """Add a cell's requests to its draft. Return whether there is room for more cells."""
        draft, api = drafts[account], account.assistant.api
        wanted = int(min(job.unsent, account.room - len(draft.requests)))
        # Another batch may spend less than it reserved, and leave enough for this whole cell.
        can_wait = self._any_pending() or any(other.lines for other in drafts.values())
        reserve, count = self._reserve(job, wanted, drafts.values(), share, can_wait)
        if count < wanted:
            self.out_of_budget = True
            if can_wait:
                return False
        limit = reserve.reply_tokens if self._budget.caps_cost else None
        written = _write(job, account, CostOptions(limit))
        for number in range(count):
            repeats = job.repeats_of(number)
            name = f"{draft.token}-{job.cell.id}-{repeats[0]}"
            line = api.line(name, written.body)
            if len(line) > api.max_bytes:
                raise AskError("it is larger than a batch may be", Failure.BAD_SAMPLE)
            full = draft.size_in_bytes + len(line) > api.max_bytes
            if full or len(draft.lines) >= api.max_requests:
                return False
            where = name, job.cell.id, job.sample_id, repeats
            draft.requests.append(BatchRequest(*where, reserve.cost, limit, written.provenance))
            draft.lines.append(line)
            draft.size_in_bytes += len(line)
            draft.cost += reserve.cost
        return count == wanted

    def _reserve(
        self, job: CellJob, wanted: int, drafts: Collection[Draft], share: float, can_wait: bool
    ) -> tuple[Reserve, int]:
        """Each request's reserve, and how many of the wanted requests the caps allow.

        A reply limit that is too tight wastes a whole batch. So the limit is as high as a
        request's `share` of the cap pays for, and higher until a reply has been seen.
        """
        reserves, tokens = job.queue.reserves, job.most_prompt_tokens
        drafted = sum(len(draft.requests) for draft in drafts), sum(draft.cost for draft in drafts)
        least = reserves.of(tokens)
        if not self._budget.caps_cost:
            return least, int(min(wanted, self._budget.affordable(0, *drafted)))
        roomy = reserves.of(tokens, max(share - least.cost, 0))
        if "longest_reply" not in reserves.learnt:
            roomy = max(roomy, reserves.roomier(tokens), key=lambda reserve: reserve.cost)
        if can_wait or self._budget.affordable(roomy.cost, *drafted) >= wanted:
            least = roomy
        return least, int(max(min(wanted, self._budget.affordable(least.cost, *drafted)), 0))


def _unsubmitted(account: BatchAccount) -> int:
    """About how many requests a setup has still to submit."""
    answered, planned = progress(account.queue.database, account.queue.stored)
    left = requests_for(planned - answered, account.queue.setup.prompt_arm.answers_per_request)
    return max(left - sum(batch.size for batch in account.pending), 0)


def _write(job: CellJob, account: BatchAccount, options: CostOptions) -> WrittenRequest:
    """litellm itself may refuse a schema mode, and then the next is tried at once."""
    while True:
        try:
            return account.assistant.write(job.prompt, options)
        except ModeRefusedError as error:
            job.queue.record("asked_differently", str(error))
