"""The interface of an assistant, with its replies and its errors."""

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
    """Who answered and how, as observed and not as the model says. It never contains a key."""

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
    patch: str | None = None
    """What the assistant changed in its checkout. It is stored as the answer's patch."""


@dataclass(frozen=True, slots=True)
class CostOptions:
    """Options that control a request's cost. They do not change what a model writes."""

    reply_tokens: int | None = None
    """A limit for a setup that has none. A reply that reaches it is an `OutgrewLimitError`."""
    repeated: bool = False
    """The prompt will be sent again, so it is worth caching."""


@dataclass(frozen=True, slots=True)
class Form:
    """The request format to try, until the provider has accepted one."""

    mode: str
    doubted: bool = False
    """The provider refused this format once, without naming a reason."""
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
    """What the attempt was billed. None if it may have been billed an unknown amount."""
    output: str = ""
    """What the user's own assistant printed before it failed, which may report a cost."""
    ran_out_of_time: bool = False
    """The user's own assistant was still running at its time-out."""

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
    """The reply was cut off by `CostOptions.reply_tokens`, which is no part of the setup."""


class LimitRefusedError(RetryDifferentlyError):
    """The model has no room for `CostOptions.reply_tokens`."""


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
    """The schema should offer the sample's own lines, as the model cannot be trusted to quote."""

    @abstractmethod
    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        """Make one attempt at `count` independent replies. Raises AskError and never retries."""

    async def ask_with(self, options: CostOptions, prompt: Prompt, count: int = 1) -> list[Reply]:
        """Like `ask`, with these cost options if the assistant's kind `takes_cost_options`."""
        return await self.ask(prompt, count)

    def prompt_budget(self) -> int | None:
        """The most tokens that a prompt may have, leaving room for the reply. None if unknown."""
        return None

    def count_tokens(self, text: str) -> int:
        """An estimate that errs high for code, for assistants whose tokenizer is unknown."""
        return len(text.encode()) // 3 + 1

    def require_images(self, whose: str) -> None:  # noqa: B027
        """Raise InputError unless the assistant can be shown the screenshot of `whose`."""

    def resume_mode(self, mode: str) -> None:  # noqa: B027
        """Keep to the schema mode of earlier answers."""

    def resume_search(self, form: Form) -> None:  # noqa: B027
        """Use the request format that another process would have tried next."""

    def limit_calls(self, most: int) -> None:  # noqa: B027
        """Limit concurrent calls, for assistants whose cancelled calls keep running."""

    async def close(self) -> None:  # noqa: B027
        """Free the model or the connections. A later `ask` opens them again."""


class Kind(Assistant):
    """A kind of assistant. Callers check these capabilities, and never the class."""

    prefixes: ClassVar[tuple[str, ...]] = ()
    """How the names of its models begin."""
    makes_own_requests: ClassVar[bool] = False
    """It is given the sample, and chooses its own prompt, params and schema."""
    may_report_cost: ClassVar[bool] = False
    """Its output may state a cost, so a cost cap accepts it without a price."""
    reads_checkout: ClassVar[bool] = False
    """It gets a checkout of the repository, and may cite files that the sample does not hold."""
    must_be_named: ClassVar[bool] = False
    """Only the user may choose it. A policy or a database may have come from someone else."""
    name_may_hold_secrets: ClassVar[bool] = False
    takes_endpoint: ClassVar[bool] = False
    """`--api-base` and `--api-key-env` apply to it."""
    name_is_address: ClassVar[bool] = False
    """The model's name is the endpoint, so only `--api-key-env` applies."""
    takes_cost_options: ClassVar[bool] = False
    """Its replies can be limited, and its provider may have a prompt cache."""
    loads_model: ClassVar[bool] = False
    """It fetches weights and runs them in this process, on every core."""
    bounds_schema: ClassVar[bool] = False
    """It can enforce the bounded schema, which is then part of its prompt's digest."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    @classmethod
    def claims(cls, model: str) -> bool:
        return model.startswith(cls.prefixes)

    @classmethod
    def short_name(cls, model: str) -> str:
        """The default name for a setup of this model, unless that name is ambiguous."""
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
    """`cached` and `cache_writes` count input tokens read from a cache and written to it."""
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
    """Replace control characters, so that untrusted text cannot control a terminal."""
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
