"""What every kind of assistant declares, what it is given, and what it gives back."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, TypeVar

from evaluator.assistants.model_list import UNLISTED, ModelFacts
from evaluator.common.errors import DriftgateError, InputError
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Price, Setup

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Provenance:
    """Who answered and how. The system writes it, never the model, and it holds no key."""

    model_version: str | None = None
    quantisation: str | None = None
    endpoint: str | None = None
    params_sent: dict[str, Any] = field(default_factory=dict)
    schema_mode: str | None = None
    """`json_schema`, `tool_call`, `json_object`, `grammar` or `prompt`."""
    host: str | None = None
    """Who ran the model, where a router chose among several."""
    cache: str | None = None
    """A sign of a response cache: `hit`, or `no_tokens` where a usage of 0 was stated."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What came back from one request. Unknown figures are None, never 0."""

    text: str
    finish_reason: str | None = None
    """The provider's own word, or `refusal` where it marks the reply as one."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    latency_s: float | None = None
    cost: float | None = None
    response_id: str | None = None
    provenance: Provenance | None = None


@dataclass(frozen=True, slots=True)
class Terms:
    """What a sweep adds to a request for its cost's sake. Neither changes what a model writes."""

    reply_tokens: int | None = None
    """A limit for a setup that has none. A reply that reaches it is an `OutgrewLimitError`."""
    repeated: bool = False
    """More requests for the prompt follow its first reply, so it is worth caching."""


@dataclass(frozen=True, slots=True)
class Form:
    """How a request is put, while it is not yet known which way its provider takes."""

    mode: str
    doubted: bool = False
    """It was refused once, for no reason that was named."""
    limit_renamed: bool = False


class Failure(StrEnum):
    """Why a request gave no answer, by what should happen next."""

    TRANSIENT = "transient"
    RATE_LIMITED = "rate_limited"
    BAD_SAMPLE = "bad_sample"
    """This prompt is too long, or filtered. Other samples may still work."""
    BAD_SETUP = "bad_setup"
    """A rejected key, an unknown model or a refused parameter."""
    QUOTA_SPENT = "quota_spent"


class AskError(DriftgateError):
    """A transport failure. It is never an answer."""

    cost: float | None = 0.0
    """What the attempt was billed. None if it may have been, and nothing says how much."""
    output: str = ""
    """What the user's own assistant printed before it failed, which may report a cost."""
    ran_out_of_time: bool = False
    """The user's own assistant was still at work when its time was up."""

    def __init__(self, message: str, failure: Failure, retry_after_s: float | None = None) -> None:
        super().__init__(message, failure, retry_after_s)
        self.failure = failure
        self.retry_after_s = retry_after_s
        self.exit_status = 2 if failure in (Failure.BAD_SETUP, Failure.BAD_SAMPLE) else 3

    def __str__(self) -> str:
        return str(self.args[0])


class RetryDifferentlyError(AskError):
    """The next attempt will differ in what failed, so it needs no wait."""


class ModeRefusedError(RetryDifferentlyError):
    """The provider refused the form of the request."""

    next_form: Form | None = None


class OutgrewLimitError(RetryDifferentlyError):
    """The reply was cut off by `Terms.reply_tokens`, which is no part of the setup."""


class LimitRefusedError(RetryDifferentlyError):
    """The model has no room for `Terms.reply_tokens`."""


class UnreachableError(AskError):
    """No connection could be made."""


class TimedOutError(AskError):
    """No reply came in time. The provider may still charge for one."""

    cost = None


class CrashedError(AskError):
    """The user's own assistant failed, which is more often a bug than an outage."""

    cost: float | None = None


class Assistant(ABC):
    """Sends requests for one setup. Creating one is cheap; it loads what it needs on first use."""

    batch_size: int = 1
    """How many independent answers to one prompt `ask` can give at once."""
    enumerates_evidence: bool = False
    """Its schema should offer the sample's own lines, as the model cannot be trusted to quote."""

    @abstractmethod
    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        """Make one attempt at `count` independent replies. Raises AskError and never retries."""

    async def ask_on(self, terms: Terms, prompt: Prompt, count: int = 1) -> list[Reply]:
        """`ask`, on these terms if its kind `takes_terms`."""
        return await self.ask(prompt, count)

    def prompt_budget(self) -> int | None:
        """The most tokens that a prompt may have, leaving room for the reply. None if unknown."""
        return None

    def count_tokens(self, text: str) -> int:
        """An estimate that errs high for code, for assistants whose tokenizer is unknown."""
        return len(text.encode()) // 3 + 1

    def require_images(self, whose: str) -> None:  # noqa: B027
        """Raise InputError unless it can be shown the screenshot of `whose`."""

    def resume_mode(self, mode: str) -> None:  # noqa: B027
        """Keep to the schema mode of earlier answers."""

    def resume_search(self, form: Form) -> None:  # noqa: B027
        """Go on from where another process was told to try a different form."""

    def limit_calls(self, most: int) -> None:  # noqa: B027
        """Where a call that was given up runs on, let no more than `most` run at once."""

    async def close(self) -> None:  # noqa: B027
        """Free the model or the connections. A later `ask` opens them again."""


class Kind(Assistant):
    """A kind of assistant. Callers ask these capabilities, and never which kind they have."""

    prefixes: ClassVar[tuple[str, ...]] = ()
    """How the names of its models begin."""
    makes_own_requests: ClassVar[bool] = False
    """It is given the sample, so we neither word its prompt, vet its params nor set its schema."""
    may_report_cost: ClassVar[bool] = False
    """A cost cap tries it without a price, since a coding agent's output says what it cost."""
    reads_checkout: ClassVar[bool] = False
    """It may cite files of the repository that the sample does not hold."""
    must_be_named: ClassVar[bool] = False
    """Only the user may choose it. A policy or a database may have come from someone else."""
    name_may_hold_secrets: ClassVar[bool] = False
    takes_endpoint: ClassVar[bool] = False
    """`--api-base` and `--api-key-env` apply to it."""
    name_is_address: ClassVar[bool] = False
    """Its model's name is its endpoint, so of those two only the key applies."""
    takes_terms: ClassVar[bool] = False
    """Its replies can be limited, and its provider may have a prompt cache."""
    loads_model: ClassVar[bool] = False
    """It fetches weights and runs them in this process, on every core."""
    bounds_schema: ClassVar[bool] = False
    """It can be held to the bounded schema, which is then part of its prompt's digest."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    @classmethod
    def claims(cls, model: str) -> bool:
        return model.startswith(cls.prefixes)

    @classmethod
    def short_name(cls, model: str) -> str:
        """What a new setup of this model is called, unless that could mean another."""
        return model

    @classmethod
    def facts(cls, model: str) -> ModelFacts:
        """What is known of the model when the setup says nothing, such as its price."""
        return UNLISTED

    def takes_images(self) -> bool | None:
        """None if unknown."""
        return self._setup.takes_images

    def require_images(self, whose: str) -> None:
        # Leaving a screenshot out would measure another sample than the one that the user gave.
        takes = self.takes_images()
        problem = f"{whose} has a screenshot, but {self._setup.model}"
        if takes is None:
            raise InputError(
                f"{problem} is not known to take images; if it does, give --takes-images"
            )
        if not takes:
            raise InputError(
                f"{problem} takes no images; use another model, or leave the sample out"
            )


def cost_of(
    price: Price | None,
    input_tokens: int | None,
    output_tokens: int | None,
    cached: int = 0,
    cache_writes: int = 0,
) -> float | None:
    """The last two are those of the input tokens that were read from a cache, or put in it."""
    if price is None:
        return None
    priced = [(input_tokens, price.input_per_million), (output_tokens, price.output_per_million)]
    if any(tokens is None and rate for tokens, rate in priced):
        return None
    in_cache = (
        (cached, price.cached_input_per_million),
        (cache_writes, price.cache_write_per_million),
    )
    priced += [(n, rate - price.input_per_million) for n, rate in in_cache if rate is not None]
    return price.per_request + sum((tokens or 0) * rate for tokens, rate in priced) / 1e6


def one_line(text: str) -> str:
    """What an assistant or a provider says must not steer the terminal that shows it."""
    return "".join(c if c.isprintable() else "\ufffd" for c in " ".join(text.split()))


async def in_daemon_thread(
    work: Callable[[], Result], ended: Callable[[], None] = lambda: None
) -> Result:
    """Unlike with `asyncio.to_thread`, work that never returns does not keep the process alive.

    The thread calls `ended` last, even if nobody waits for it any more.
    """
    outcome: Future[Result] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)
        ended()

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return await asyncio.wrap_future(outcome)
