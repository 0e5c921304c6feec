"""The jobs that a sweep has for one assistant, and how fast they may be sent."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from evaluator.asking.client import Client
from evaluator.assistants.base import AskError, Assistant, CrashedError, Failure, Reply
from evaluator.assistants.kinds import is_cacheable, price_of
from evaluator.assistants.reserves import Reserves, most_prompt_tokens, prompt_tokens
from evaluator.assistants.retry import RetryPolicy
from evaluator.common.errors import DriftgateError, InputError, StoppedError
from evaluator.common.secrets import redact_variables
from evaluator.prompts.prompt import Prompt
from evaluator.sampler.budget import Budget, SetupLedger
from evaluator.sampler.options import Stop
from evaluator.setups.setup import Limits, Price, Setup
from evaluator.store.activity import record_event
from evaluator.store.sweeps import StoredSetup

logger = logging.getLogger(__name__)

_SLOWEST_RECOVERY = 0.125
"""After a rate limit, each answer raises the concurrency by at least this much."""
_SKIPS_BEFORE_ANY_ANSWER = 5
_MOST_EVENTS = 100
_SECONDS_BETWEEN_WARNINGS = 60


class Pacer:
    """Spaces requests evenly, since providers enforce a minute's limit over shorter spans too."""

    def __init__(self, limits: Limits, concurrency: int) -> None:
        self._request_gap = 60 / (limits.requests_per_minute or math.inf)
        self._token_gap = 60 / (limits.tokens_per_minute or math.inf)
        self._ceiling = min(limits.concurrency or concurrency, concurrency)
        self._window = float(self._ceiling)
        self._next_request = self._next_token = self._paused_until = self._cut_at = -math.inf
        self._in_flight = 0

    @property
    def ready_at(self) -> float:
        """When the next request may go. Infinite while too many are in flight."""
        if self._in_flight >= int(self._window):
            return math.inf
        return max(self._next_request, self._next_token, self._paused_until)

    def sent(self, now: float, requests: int, tokens: int) -> None:
        self._in_flight += 1
        self._next_request = now + requests * self._request_gap
        self._next_token = now + tokens * self._token_gap

    def ended(self, extra_tokens: int = 0) -> None:
        """`extra_tokens` is the request's real token count, less the estimate given to `sent`."""
        self._in_flight -= 1
        self._next_token += extra_tokens * self._token_gap

    def answered(self) -> None:
        self._window = min(self._window + max(1 / self._window, _SLOWEST_RECOVERY), self._ceiling)

    def rate_limited(self, now: float, sent_at: float, wait: float) -> None:
        """Halve the concurrency, once for all the requests that were in flight together."""
        self._paused_until = max(self._paused_until, now + wait)
        if sent_at > self._cut_at:
            self._window = max(1.0, self._window / 2)
            self._cut_at = now


def pacers_for(setups: Sequence[Setup], concurrency: int) -> Callable[[Setup], Pacer]:
    """Setups that ask one model at one endpoint with one key share their strictest limits."""
    strictest: dict[object, dict[str, float]] = {}
    for setup in setups:
        limits = strictest.setdefault(_account(setup), {})
        for name, value in setup.limits.model_dump(exclude_none=True).items():
            limits[name] = min(value, limits.get(name, value))
    pacers = {
        account: Pacer(Limits.model_validate(limits), concurrency)
        for account, limits in strictest.items()
    }
    return lambda setup: pacers[_account(setup)]


def _account(setup: Setup) -> object:
    return setup.model, setup.api_base, setup.api_key_env


class Job(ABC):
    """Some requests that share one prompt: a cell's missing repeats, or a question to a judge."""

    prompt: Prompt
    prompt_tokens: int
    most_prompt_tokens: int
    uses_cache = False
    """The first request goes alone, so that the provider caches the prompt for the rest."""

    def __init__(
        self, queue: "AssistantQueue", position: int, sample_id: str, requests: int
    ) -> None:
        self.queue = queue
        self.position = position
        """The sample's position, which is the same for every assistant."""
        self.sample_id = sample_id
        self.unsent_numbers = list(range(requests))
        """The numbers of the unsent requests. A failed request returns with the same number."""
        self.in_flight = 0
        self.answered = self.dropped = False
        self.failures = 0
        """Failures in a row. Requests that were in flight together count as one."""
        self.lone_failures = 0
        """Failures that came while the assistant was answering other jobs."""
        self.failed_at = self.retry_at = -math.inf

    @property
    def unsent(self) -> int:
        return len(self.unsent_numbers)

    @property
    def warming(self) -> bool:
        return self.uses_cache and not self.answered

    @property
    def least_cost(self) -> float:
        """What must be left under a cap for one more request."""
        return self.queue.reserves.least_cost(self.most_prompt_tokens)

    def open(self) -> None:
        prompt = self._prepare()
        self.prompt = _without_secret_variables(prompt) if self.queue.redact else prompt
        self.prompt_tokens = prompt_tokens(self.prompt)
        self.most_prompt_tokens = most_prompt_tokens(self.prompt)
        self.uses_cache = self.unsent > 1 and is_cacheable(self.queue.setup, self.prompt_tokens)

    @abstractmethod
    def _prepare(self) -> Prompt: ...

    @abstractmethod
    def store(self, replies: dict[int, Reply]) -> int:
        """Record replies by request number, and return how far they advance the progress."""

    def after_commit(self, replies: dict[int, Reply]) -> None:  # noqa: B027
        """Called once they are committed, so that a fault here loses no paid reply."""

    @abstractmethod
    def finish(self) -> None:
        """Called once every reply is stored."""


def _without_secret_variables(prompt: Prompt) -> Prompt:
    """A resumed sweep may have stored its samples when a variable was not set, or not masked."""

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [masked(item) for item in value]
        return redact_variables(value) if isinstance(value, str) else value

    sent = {part: masked(getattr(prompt, part)) for part in ("messages", "schema", "sample")}
    return replace(prompt, **sent)


class AssistantQueue:
    """The waiting jobs of one setup or of its judge, and the state of asking that assistant."""

    def __init__(
        self,
        budget: Budget,
        stored: StoredSetup,
        assistant: Assistant,
        pacer: Pacer,
        policy: RetryPolicy,
        *,
        redact: bool,
        judging: bool = False,
        exclusive: bool = False,
        price: Callable[[Setup, int], Price | None] = price_of,
    ) -> None:
        self.database = budget.database
        self.stored = stored
        self.setup: Setup = (stored.setup.judge if judging else None) or stored.setup
        self.assistant = assistant
        self.pacer = pacer
        self.policy = policy
        self.redact = redact
        self.judging = judging
        self.exclusive = exclusive
        """The model uses all of this machine's cores, so only one such model runs at a time."""
        self.jobs: deque[Job] = deque()
        self.unread_jobs: Iterator[Job] = iter(())
        """Jobs that are read from the database only when `jobs` is empty."""
        self.in_flight = 0
        self.most_in_flight = math.inf
        self.answered_at = -math.inf
        self.failing = False
        self.stop: Stop | None = None
        self._skipped = 0
        self._first_skip = ""
        self.learnt = learnt_about(stored, judging)
        """What a resumed run must know: the schema mode, and what a request can cost."""
        self.reserves = Reserves(self.setup, self.learnt, price)
        self.ledger = SetupLedger(budget, stored, _state_key(judging))
        self.client = Client(self.setup, assistant, self.ledger, self.reserves)
        self._events: set[str] = set()
        self._warned_at = -math.inf

    @property
    def name(self) -> str:
        return f"the judge of {self.stored.name}" if self.judging else self.stored.name

    def upcoming(self) -> Job | None:
        if self.stop:
            return None
        if not self.jobs and (job := next(self.unread_jobs, None)):
            self.jobs.append(job)
        return self.jobs[0] if self.jobs else None

    def ready_at(self) -> float:
        """One request goes alone at first, so that a wrong key or model costs one request."""
        most = self.most_in_flight if self.policy.has_answered else 1
        return math.inf if self.in_flight >= most else self.pacer.ready_at

    def on_reply(self, reply: Reply) -> None:
        self.policy.answered()
        self.pacer.answered()
        self.answered_at, self.failing = time.monotonic(), False
        self.learnt["answered"] = True
        if mode := reply.provenance and reply.provenance.schema_mode:
            self.learnt.setdefault("schema_mode", mode)

    def note_failure(self, error: AskError) -> None:
        self.failing, now = True, time.monotonic()
        self.record(error.failure, str(error))
        if now - self._warned_at >= _SECONDS_BETWEEN_WARNINGS:
            self._warned_at = now
            patience = f"for up to {self.policy.patience_for(error):g} s"
            how_long = "a few times" if isinstance(error, CrashedError) else patience
            logger.warning("%s: %s (retrying %s)", self.name, error, how_long)

    def record(self, kind: str, message: str) -> None:
        # A provider may put a request id in each message, which would make each one new.
        if message not in self._events and len(self._events) >= _MOST_EVENTS:
            message = "further failures, not listed"
        self._events.add(message)
        record_event(self.database, self.stored, kind, message)

    def fail(self, job: Job, error: DriftgateError) -> None:
        """After an error that no retry cures, skip the job's sample or stop the whole setup."""
        if isinstance(error, AskError) and error.failure is Failure.BAD_SAMPLE:
            self.skip(job, str(error))
        else:
            self.give_up(error)

    def skip(self, job: Job, reason: str) -> None:
        """Leave one sample unfinished. If the first few samples all fail, the setup stops."""
        if not job.dropped:
            job.dropped, job.unsent_numbers = True, []
            self.skip_sample(job.sample_id, reason)

    def skip_sample(self, sample_id: str, reason: str) -> None:
        self._skipped += 1
        self._first_skip = self._first_skip or f"{sample_id}: {reason}"
        self.record("skipped", f"{sample_id}: {reason}")
        if self._skipped >= _SKIPS_BEFORE_ANY_ANSWER and "answered" not in self.learnt:
            self.give_up(
                InputError(f"its first {self._skipped} samples all failed; {self._first_skip}")
            )

    def give_up(self, error: DriftgateError) -> None:
        if self.stop is None:
            self.stop = Stop(str(error), error.exit_status, self.name)
            self.jobs.clear()
            self.record("stopped", str(error))

    def outcome(self) -> Stop | None:
        if self.stop or not self._skipped:
            return self.stop
        which = f"{self._skipped} samples, such as" if self._skipped > 1 else "the sample"
        status = (StoppedError if "answered" in self.learnt else InputError).exit_status
        return Stop(f"skipped {which} {self._first_skip}", status, self.name)


def learnt_about(stored: StoredSetup, judging: bool = False) -> dict[str, Any]:
    """What earlier runs learnt about the setup's assistant, or about its judge."""
    return dict(stored.state.get(_state_key(judging), {}))


def _state_key(judging: bool) -> str:
    return "judge" if judging else "assistant"
