"""Submits one setup's batches, polls them and stores their results.

A batch and its reserved cost are stored before it is sent. If a kill or a lost response leaves it
unknown whether the provider accepted the batch, we look for it there before sending it again.
"""

import logging
import math
import re
import secrets
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from evaluator.assistants.base import (
    AskError,
    CostOptions,
    Failure,
    RetryDifferentlyError,
    UnreachableError,
)
from evaluator.assistants.batch_apis import RESULTS_KEPT, BatchStatus, RejectedError
from evaluator.assistants.batched import BatchedAssistant
from evaluator.assistants.failures import ProviderError, permanent_failure
from evaluator.assistants.kinds import batch_price_of
from evaluator.assistants.reserves import most_prompt_tokens
from evaluator.assistants.retry import RetryPolicy, with_retries
from evaluator.common.clock import now
from evaluator.common.errors import InputError, StoppedError
from evaluator.results.cache import cell_context
from evaluator.sampler.answering import answers_in
from evaluator.sampler.batch_files import delete_marked, mark_for_deletion, uploaded_files
from evaluator.sampler.budget import Budget
from evaluator.sampler.options import SweepOptions
from evaluator.sampler.queue import AssistantQueue, Pacer, learnt_about
from evaluator.setups.setup import Limits
from evaluator.store import batches
from evaluator.store.answers import add_answers
from evaluator.store.batches import Batch, BatchRequest
from evaluator.store.sweeps import StoredSetup

logger = logging.getLogger(__name__)

SETTLING_S = 10.0
"""How long a batch that was sent, but not acknowledged, gets to appear in the provider's list."""
_MAX_EMPTY_BATCHES = 4
_REFUSALS_OF_A_FULL_QUEUE = 3
_QUEUE_IS_FULL = re.compile(
    r"(token|request)_limit_exceeded|enqueued|too_many_tasks", re.IGNORECASE
)


@dataclass
class Draft:
    token: str = field(default_factory=lambda: f"dg{secrets.token_hex(8)}")
    requests: list[BatchRequest] = field(default_factory=list)
    lines: list[bytes] = field(default_factory=list)
    size_in_bytes: int = 0
    cost: float = 0.0


class BatchAccount:
    def __init__(self, stored: StoredSetup, budget: Budget, options: SweepOptions) -> None:
        self._database, self._budget = budget.database, budget
        self.assistant = assistant = BatchedAssistant(stored.setup)
        if mode := learnt_about(stored).get("schema_mode"):
            assistant.resume_mode(mode)
        unpaced, policy = Pacer(Limits(), 1), RetryPolicy(options.patience_s)
        self.queue = AssistantQueue(
            budget, stored, assistant, unpaced, policy, redact=options.redact, price=batch_price_of
        )
        self.pending = batches.pending_batches(self._database, stored)
        self.reachable = True
        self.cancelled = False
        """Whether a batch that the user cancelled has ended."""
        self.may_have_work = True
        """Whether anything has changed since the last batch was drafted."""
        self.submit_at = -math.inf
        self.skipped: set[int] = set()
        self._max_pending = math.inf
        self._poll_policy = RetryPolicy(options.patience_s)
        self._submit_policy = RetryPolicy(options.patience_s)
        self._failed_submissions = 0
        self._empty_batches: Counter[int] = Counter()
        self._missing_since: dict[int, float] = {}
        if self.pending:
            assistant.resume_search(self.pending[0].form)

    @property
    def room(self) -> float:
        """How many more requests may be submitted now."""
        # Batches of two schema modes could both be answered, and no cell may mix them.
        if any(batch.form.mode != self.assistant.form.mode for batch in self.pending):
            return 0
        return self._max_pending - sum(batch.size for batch in self.pending)

    @property
    def has_unconfirmed_batch(self) -> bool:
        return self.reachable and bool(self._missing_since)

    async def submit(self, draft: Draft) -> None:
        api, stored = self.assistant.api, self.queue.stored
        with self._database.transaction():
            form = self.assistant.form
            batch = batches.add_batch(self._database, stored, draft.token, form, draft.requests)
            self._budget.reserve(stored, batch.size, draft.cost)
        self.pending.append(batch)
        try:
            batch.upload_id = await api.upload(batch.token, draft.lines)
            batch.sent_at = now()
            batches.save_batch(self._database, batch)
            batch.provider_id = await api.create(batch.token, draft.lines, batch.upload_id)
        except AskError as error:
            rejected = isinstance(error, RejectedError | UnreachableError)
            if rejected or not batch.sent_at:
                self._withdraw(batch, uploaded=bool(batch.upload_id) or not rejected)
            else:
                self._missing_since[batch.id] = time.monotonic()
            self._submission_failed(batch, error)
            return
        batches.save_batch(self._database, batch)
        self._submit_policy.answered()
        self._failed_submissions = 0
        self._log(f"submitted the batch {batch.provider_id}, of {batch.size:,} requests")

    def _withdraw(self, batch: Batch, *, uploaded: bool = True) -> None:
        """Remove a batch that the provider never accepted, so that it counts against no cap."""
        with self._database.transaction():
            self._budget.reserve(self.queue.stored, -batch.size, 0.0)
            requests = batches.open_requests(self._database, batch).values()
            self._close(batch, requests, uploaded_files(batch) if uploaded else ())

    def _close(self, batch: Batch, unbilled: Iterable[BatchRequest], files: Iterable[str]) -> None:
        """Remove a batch. Its other open requests may be billed, so they keep their reserves."""
        with self._database.transaction():
            freed = math.fsum(request.reserved for request in unbilled)
            self._budget.settle(self.queue.stored, freed, 0.0)
            mark_for_deletion(self._database, self.queue.stored, files)
            batches.remove_batch(self._database, batch)
        self.pending.remove(batch)
        self._missing_since.pop(batch.id, None)
        self.may_have_work = True

    def _submission_failed(self, batch: Batch, error: AskError) -> None:
        status = error.status if isinstance(error, RejectedError) else None
        self._failed_submissions += 1
        queued = sum(other.size for other in self.pending if other is not batch)
        if status in (404, 405):
            self.queue.give_up(
                InputError(f"its endpoint takes no batches; leave --batch out ({error})")
            )
        elif batch.size > 1 and (status == 413 or (status and _QUEUE_IS_FULL.search(str(error)))):
            self._shrink(batch, str(error))
        elif status == 429 and queued and self._failed_submissions >= _REFUSALS_OF_A_FULL_QUEUE:
            self._max_pending = queued
        else:
            try:
                wait = self._submit_policy.wait_after(error, self._failed_submissions)
            except AskError as last:
                self.queue.give_up(last)
            else:
                self.queue.note_failure(error)
                self.submit_at = time.monotonic() + wait

    def _shrink(self, batch: Batch, reason: str) -> None:
        """Halve the queue. A provider reveals an account's queue limit only by refusing a batch."""
        queued = sum(other.size for other in self.pending if other is not batch)
        self._max_pending = min(self._max_pending, max(queued + batch.size // 2, 1))
        self._log(f"at most {self._max_pending:,} requests will be pending at once: {reason}")

    def _log(self, message: str) -> None:
        logger.info("%s: %s.", self.queue.name, message.rstrip("."))
        self.queue.record("batch", message)

    async def poll(self) -> None:
        """Check each pending batch once, and store the results of those that have ended."""
        for batch in list(self.pending):
            if not self.reachable:
                return
            try:
                await with_retries(
                    partial(self._poll_batch, batch), self._poll_policy, self.queue.note_failure
                )
            except AskError as error:
                self._poll_failed(batch, error)

    async def delete_files(self, *, retry: bool = False) -> None:
        await delete_marked(self._database, self.queue.stored, self.assistant, retry=retry)

    def _poll_failed(self, batch: Batch, error: AskError) -> None:
        missing = isinstance(error, RejectedError) and error.status == 404
        age = datetime.now(UTC) - datetime.fromisoformat(batch.sent_at or now())
        if missing and age > RESULTS_KEPT:
            self._close(batch, (), uploaded_files(batch))
            self._log(f"the results of the batch {batch.provider_id} are no longer kept")
            return
        self.reachable = False
        cure = "; use a key of the project that submitted it" if missing else ""
        which = f"the batch {batch.provider_id}" if batch.provider_id else "a batch that was sent"
        self.queue.give_up(AskError(f"{which} cannot be looked up{cure}: {error}", error.failure))

    async def _find(self, batch: Batch) -> None:
        """Look for a batch whose submission was cut short, and withdraw it if it never arrived."""
        if batch.sent_at is None:
            self._withdraw(batch)
            return
        api, known = self.assistant.api, batches.known_batch_ids(self._database)
        since, asked_at = datetime.fromisoformat(batch.sent_at), time.monotonic()
        found = await api.find(batch.token, batch.size, batch.upload_id, since, known)
        if found is not None:
            self._missing_since.pop(batch.id, None)
        elif asked_at - self._missing_since.setdefault(batch.id, asked_at) >= SETTLING_S:
            self._withdraw(batch)
        if isinstance(found, str):
            batch.provider_id = found
            batches.save_batch(self._database, batch)
            self._log(f"found the batch {found}, whose submission had been cut short")

    async def _poll_batch(self, batch: Batch) -> None:
        if not batch.provider_id:
            await self._find(batch)
        if not batch.provider_id:
            return
        status = await self.assistant.api.status(batch.provider_id)
        if status.done != batch.done:
            batch.done = status.done
            batches.save_batch(self._database, batch)
        if status.cancelled:
            message = f"the batch {status.id} was cancelled at the provider, so the sweep stops"
            self.queue.give_up(
                InputError(f"{message}. Running it again asks for the missing answers")
            )
        if status.ended:
            await self._collect(batch, status)
            self.cancelled |= status.cancelled

    async def _collect(self, batch: Batch, status: BatchStatus) -> None:
        """Safe to interrupt and repeat, since storing a result closes its request."""
        requests = batches.open_requests(self._database, batch)
        errors: dict[str, ProviderError] = {}
        failures: dict[int, tuple[BatchRequest, AskError]] = {}
        answered, replied = set(), set()
        for address in status.results:
            async for name, outcome in self.assistant.api.results(address):
                if isinstance(outcome, ProviderError):
                    errors[name] = outcome
                    continue
                replied.add(name)
                if request := requests.pop(name, None):
                    if failure := self._store(request, outcome):
                        failures[request.cell_id] = request, failure
                    else:
                        answered.add(request.cell_id)
        # Classify errors last: a parameter that worked for another request is not their cause.
        for request in requests.values():
            failure = self._failure(batch, request, errors.get(request.name), status)
            self._adapt_limit(request, failure)
            failures[request.cell_id] = request, failure
        # The provider bills every reply that it counts, even one missing from the results.
        lost = len(replied) < status.succeeded
        unbilled = [request for name, request in requests.items() if name in errors or not lost]
        self._close(batch, unbilled, [*uploaded_files(batch), *status.files])
        self._log(f"collected the batch {status.id}: {len(replied):,} of {batch.size:,} replies")
        if status.cancelled:
            return
        if status.refusal and status.refusal.says(_QUEUE_IS_FULL) and batch.size > 1:
            self._shrink(batch, status.refusal.message)
            return
        # Let the limit grow again, since someone else's batches may have filled the queue.
        self._max_pending += math.ceil(len(replied) / 4)
        for cell_id in answered:
            self._empty_batches.pop(cell_id, None)
        for request, failure in failures.values():
            self._handle_failure(request, failure, unanswered=request.cell_id not in answered)

    def _store(self, request: BatchRequest, body: dict[str, object]) -> AskError | None:
        queue, options = self.queue, CostOptions(request.reply_tokens)
        with self._database.transaction():
            batches.close_request(self._database, request)
            try:
                reply = self.assistant.read(body, options, request.provenance)
            except AskError as unusable:
                self._budget.settle(queue.stored, request.reserved, unusable.cost)
                self._adapt_limit(request, unusable)
                return unusable
            add_answers(self._database, request.cell_id, answers_in(reply, request.repeats))
            self._budget.settle(queue.stored, request.reserved, reply.cost)
            queue.on_reply(reply)
            queue.reserves.answered(reply)
            queue.ledger.save(queue.learnt)
        return None

    def _adapt_limit(self, request: BatchRequest, failure: AskError) -> None:
        if request.reply_tokens and isinstance(failure, RetryDifferentlyError):
            prompt = cell_context(self._database, self.queue.stored, request.cell_id).prompt
            read = most_prompt_tokens(prompt) if prompt else 0
            self.queue.reserves.failed(failure, request.reply_tokens, read)
            self.queue.ledger.save(self.queue.learnt)

    def _failure(
        self, batch: Batch, request: BatchRequest, error: ProviderError | None, status: BatchStatus
    ) -> AskError:
        if error:
            options = CostOptions(request.reply_tokens)
            return self.assistant.failure(error, batch.form, options, request.provenance)
        if refusal := status.refusal:
            transient = AskError(f"the batch failed: {refusal.message}", Failure.TRANSIENT)
            return permanent_failure(refusal, has_answered=False) or transient
        return AskError("the batch ended with no result for it", Failure.TRANSIENT)

    def _handle_failure(
        self, request: BatchRequest, failure: AskError, *, unanswered: bool
    ) -> None:
        """Leave the request for the next batch, unless its setup or its sample is at fault."""
        queue, cell_id = self.queue, request.cell_id
        if isinstance(failure, RetryDifferentlyError):
            queue.record("asked_differently", str(failure))
            return
        if failure.failure in (Failure.BAD_SETUP, Failure.QUOTA_SPENT):
            queue.give_up(failure)
            return
        queue.record(failure.failure, str(failure))
        refused = failure.failure is Failure.BAD_SAMPLE
        self._empty_batches[cell_id] += unanswered * (_MAX_EMPTY_BATCHES // 2 if refused else 1)
        if self._empty_batches[cell_id] < _MAX_EMPTY_BATCHES or cell_id in self.skipped:
            return
        if refused or queue.policy.has_answered:
            self.skipped.add(cell_id)
            queue.skip_sample(request.sample_id, str(failure))
        else:
            queue.give_up(
                StoppedError(f"{_MAX_EMPTY_BATCHES} batches in a row gave no answer; {failure}")
            )
