"""A setup: everything that decides what is asked, of whom, and how the replies are read."""

from pathlib import PurePath
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from evaluator.common.digest import digest
from evaluator.setups.arms import ARMS, Arm
from evaluator.setups.categories import DEFAULT_CATEGORIES

DEFAULT_MODEL = "local/SmolLM2-360M-Instruct"

Categoriser = Literal["embedding", "judge", "none"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Price(_Record):
    """US dollars."""

    input_per_million: float = Field(default=0, ge=0)
    output_per_million: float = Field(default=0, ge=0)
    per_request: float = Field(default=0, ge=0)
    cached_input_per_million: float | None = Field(default=None, ge=0)
    """The rate for tokens read from the provider's prompt cache. None means the input rate."""
    cache_write_per_million: float | None = Field(default=None, ge=0)


class Limits(_Record):
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)
    concurrency: int | None = Field(default=None, gt=0)


class AnswerMap(_Record):
    """Where each skeleton field is in an assistant's own JSON, as a dotted path."""

    fault_hypothesis: str | None = None
    category: str | None = None
    fault_location: str | None = None
    evidence_from_stack: str | None = None
    counter_evidence: str | None = None
    verification_code: str | None = None
    confidence: str | None = None
    cost: str | None = None
    category_aliases: dict[str, str] = {}
    confidence_scale: float | dict[str, float] = 1.0
    """The top of a numeric scale, such as 100, or a value for each word, such as `high`."""


class Example(_Record):
    """A confirmed diagnosis, shown to the model before any other crash."""

    crash_key: str
    trace: str
    answer: dict[str, Any]


class Setup(_Record):
    name: str = Field(min_length=1)
    model: str = Field(min_length=1)
    version: str | None = None
    arm: str = "skeleton"
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, gt=0)
    params: dict[str, Any] = {}
    api_base: str | None = None
    template: str | None = None
    """The text of the user's own prompt."""
    examples: tuple[Example, ...] = ()
    categories: dict[str, str] = DEFAULT_CATEGORIES
    context_tokens: int | None = Field(default=None, gt=0)
    checkout: bool | None = None
    """Whether each request gets a checkout. By default it does, given a repository."""

    answer_map: AnswerMap | None = None
    categoriser: Categoriser = "embedding"
    """How a category is derived from a hypothesis' text."""
    judge: "Setup | None" = None

    api_key_env: str | None = None
    headers: dict[str, str] = Field(default={}, exclude=True, repr=False)
    """Never serialised, since a header may hold a key."""
    takes_images: bool | None = None
    timeout_s: float = Field(default=120, gt=0)
    price: Price | None = None
    max_request_cost: float | None = Field(default=None, gt=0)
    """The most that one request of the user's own assistant may cost, in US dollars."""
    limits: Limits = Limits()

    imported: bool = False
    """Its answers were recorded elsewhere, so its prompt is unknown."""

    @field_validator("arm")
    @classmethod
    def _known_arm(cls, arm: str) -> str:
        if arm not in ARMS:
            raise ValueError(f"unknown arm {arm!r}; choose from {', '.join(ARMS)}")
        return arm

    @property
    def prompt_arm(self) -> Arm:
        return ARMS[self.arm]

    @property
    def with_judge(self) -> "list[Setup]":
        """Everyone who is asked: this setup, and then its judge if it has one."""
        return [self, self.judge] if self.judge else [self]

    @property
    def long_name(self) -> str:
        """The name with the model file's whole path, which `--setup` accepts too."""
        file = PurePath(self.model).name
        shortened = f"{self.name} ".startswith(f"{file} ")
        return self.model + self.name.removeprefix(file) if shortened else self.name

    def identity(self) -> dict[str, Any]:
        """The settings that affect replies. Answers of two identities never share a cell."""
        examples = [example.model_dump() for example in self.examples]
        return {
            "model": self.model,
            "version": self.version,
            "arm": self.arm,
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "params": self.params,
            "api_base": self.api_base,
            "template": digest(self.template) if self.template else None,
            "examples": digest(examples) if examples else None,
            "categories": self.categories,
        }
