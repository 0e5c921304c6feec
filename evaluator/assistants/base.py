"""What every kind of assistant is given, and what it gives back."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeVar

from evaluator.errors import DriftgateError
from evaluator.prompts.prompt import Prompt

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

    def __init__(self, message: str, failure: Failure, retry_after_s: float | None = None) -> None:
        super().__init__(message, failure, retry_after_s)
        self.failure = failure
        self.retry_after_s = retry_after_s
        self.exit_status = 2 if failure in (Failure.BAD_SETUP, Failure.BAD_SAMPLE) else 3

    def __str__(self) -> str:
        return str(self.args[0])


class Assistant(ABC):
    """Sends requests for one setup. Creating one is cheap; it loads what it needs on first use."""

    batch_size: int = 1
    """How many independent answers to one prompt `ask` can give at once."""
    enumerates_evidence: bool = False
    """Its schema should offer the sample's own lines, as the model cannot be trusted to quote."""

    @abstractmethod
    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        """Make one attempt at `count` independent replies. Raises AskError and never retries."""

    def prompt_budget(self) -> int | None:
        """The most tokens that a prompt may have, leaving room for the reply. None if unknown."""
        return None

    def count_tokens(self, text: str) -> int:
        """An estimate that errs high for code, for assistants whose tokenizer is unknown."""
        return len(text.encode()) // 3 + 1

    async def close(self) -> None:  # noqa: B027
        """Free the model or the connections. A later `ask` opens them again."""


async def in_daemon_thread(work: Callable[[], Result]) -> Result:
    """Unlike with `asyncio.to_thread`, work that never returns does not keep the process alive."""
    outcome: Future[Result] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
