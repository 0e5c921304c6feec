"""What every kind of assistant is given, and what it gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from evaluator.errors import DriftgateError


@dataclass(frozen=True, slots=True)
class Prompt:
    """One request, the same for every repeat. It holds nothing of a sample's truth."""

    messages: list[dict[str, Any]]
    """Chat messages in OpenAI's form."""
    schema: dict[str, Any] | None = None
    sample: dict[str, Any] | None = None
    """The sample as shown, for the user's own assistant: id, trace, sources and question."""
    trimmed: str | None = None
    """What was cut to fit the model's context, in words."""
    renaming: dict[str, str] = field(default_factory=dict)
    """Each identifier shown to the model, with the sample's own name for it."""
    citable_lines: int | None = None
    """How many distinct lines the prompt shows, or its schema offers, as evidence."""
    evidence_enumerated: bool = False
    """The schema allows only the sample's own lines, so every quote is grounded by construction."""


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
