"""The assistant that runs a GGUF model in this process."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from evaluator.assistants.base import (
    AskError,
    Failure,
    Kind,
    Provenance,
    Reply,
    in_daemon_thread,
)
from evaluator.assistants.embedded.engine import SLOTS, Engine, shared_engine
from evaluator.assistants.embedded.grammar import grammar_for
from evaluator.assistants.embedded.model_files import find_model_file, names_model_file
from evaluator.assistants.model_list import FREE, ModelFacts
from evaluator.common.errors import InputError, first_problem
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

DEFAULT_TEMPERATURE = 0.8
DEFAULT_MAX_TOKENS = 512
DEFAULT_CONTEXT_TOKENS = 8192
_ROOM_FOR_OTHER_REPLIES = (SLOTS - 1) * DEFAULT_MAX_TOKENS
_CHAT_MARKUP_TOKENS = 64
_FRESH_SEED_FOR_EACH_SEQUENCE = -1
_MOST_DEFAULT_THREADS = 8

_FAILURES = {
    "exceed_context_size_error": Failure.BAD_SAMPLE,
    "invalid_request_error": Failure.BAD_SETUP,
}

# One batch at a time, whichever the model: each uses every core.
_worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="embedded")


class _Params(BaseModel):
    """llama.cpp's own defaults. They are always sent, since a GGUF file may bring others."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    top_k: int = Field(default=40, ge=0)
    top_p: float = Field(default=0.95, ge=0, le=1)
    min_p: float = Field(default=0.05, ge=0, le=1)
    repeat_penalty: float = Field(default=1.0, gt=0)
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    cache_prompt: bool = True
    guided: bool = Field(default=True, exclude=True)
    """Not llama.cpp's: make the schema list the lines to cite, and bound each text's length."""


def _checked_params(setup: Setup) -> _Params:
    """llama.cpp ignores a parameter that it does not know, so we refuse it."""
    try:
        return _Params.model_validate(setup.params)
    except ValidationError as error:
        raise InputError(
            f"setup {setup.name}: params.{first_problem(error)}; "
            f"an embedded model takes {', '.join(_Params.model_fields)}"
        ) from error


def _thread_count() -> int:
    chosen = os.environ.get("DRIFTGATE_THREADS", "").strip()
    if not chosen:
        affinity = getattr(os, "sched_getaffinity", None)
        return min(len(affinity(0)) if affinity else os.cpu_count() or 1, _MOST_DEFAULT_THREADS)
    if not chosen.isdecimal() or not 1 <= int(chosen) <= 512:
        raise InputError(f"DRIFTGATE_THREADS is {chosen!r}: give a whole number from 1 to 512")
    return int(chosen)


@dataclass(slots=True)
class _Sequence:
    pieces: list[str] = field(default_factory=list)
    finish_reason: str | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    latency_s: float | None = None


class _Stream:
    """Only a stream can be stopped, and only a stream counts each sequence's own tokens."""

    def __init__(self, count: int) -> None:
        self._sequences = [_Sequence() for _ in range(count)]
        self._latest = self._sequences[0]
        self._error: dict[str, Any] | None = None
        self._started = time.monotonic()

    def add(self, chunk: dict[str, Any]) -> None:
        if "choices" not in chunk:
            self._error = chunk.get("error", chunk)
            return
        for choice in chunk["choices"]:
            self._latest = self._sequences[choice["index"]]
            self._latest.pieces.append(choice["delta"].get("content") or "")
            if choice["finish_reason"]:
                self._latest.finish_reason = choice["finish_reason"]
                self._latest.latency_s = time.monotonic() - self._started
        if "usage" in chunk:
            # A usage chunk has no index, and follows the chunk that ends its sequence.
            self._latest.usage = chunk["usage"]

    def replies(self, provenance: Provenance) -> list[Reply]:
        if self._error is not None:
            message = str(self._error.get("message")).partition("\n")[0]
            failure = _FAILURES.get(self._error.get("type", ""), Failure.TRANSIENT)
            raise AskError(f"llama.cpp: {message}", failure)
        if not all(sequence.finish_reason for sequence in self._sequences):
            raise AskError("llama.cpp stopped before its replies were complete", Failure.TRANSIENT)
        return [
            Reply(
                text="".join(sequence.pieces),
                finish_reason=sequence.finish_reason,
                input_tokens=sequence.usage.get("prompt_tokens"),
                output_tokens=sequence.usage.get("completion_tokens"),
                latency_s=sequence.latency_s,
                cost=0.0,
                provenance=provenance,
            )
            for sequence in self._sequences
        ]


class EmbeddedAssistant(Kind):
    """Reads a prompt once, then samples a separate sequence for each repeat."""

    loads_model = True
    bounds_schema = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._file = find_model_file(setup.model)
        params, answers = _checked_params(setup), setup.prompt_arm.answers_per_request
        self._params: dict[str, Any] = {
            "temperature": DEFAULT_TEMPERATURE if setup.temperature is None else setup.temperature,
            "max_tokens": setup.max_tokens or DEFAULT_MAX_TOKENS * answers,
            # Given a seed, sequence i uses seed + i, so two calls could share their samples.
            "seed": _FRESH_SEED_FOR_EACH_SEQUENCE,
            **params.model_dump(),
        }
        self.enumerates_evidence = params.guided
        self._threads = _thread_count()
        context = setup.context_tokens or DEFAULT_CONTEXT_TOKENS
        self._wanted_context = min(context, self._file.trained_context or context)
        self._engine: Engine | None = None
        self.batch_size = min(SLOTS, 1 + _ROOM_FOR_OTHER_REPLIES // self._params["max_tokens"])

    @classmethod
    def claims(cls, model: str) -> bool:
        return names_model_file(model)

    @classmethod
    def short_name(cls, model: str) -> str:
        return Path(model).name if model.lower().endswith(".gguf") else model

    @classmethod
    def facts(cls, model: str) -> ModelFacts:
        return FREE

    def takes_images(self) -> bool:
        return False

    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        await in_daemon_thread(lambda: self._path)
        stop = threading.Event()
        try:
            return await asyncio.wrap_future(_worker.submit(self._generate, prompt, count, stop))
        finally:
            stop.set()

    def prompt_budget(self) -> int:
        context = self._wanted_context
        if self._file.trained_context is None:
            context = min(context, self._load().context_tokens)
        max_tokens: int = self._params["max_tokens"]
        if max_tokens + _CHAT_MARKUP_TOKENS >= context:
            raise InputError(
                f"setup {self._setup.name}: a reply of {max_tokens} tokens leaves no room for a "
                f"prompt in a context of {context}; lower --max-tokens"
            )
        return context - max_tokens - _CHAT_MARKUP_TOKENS

    def count_tokens(self, text: str) -> int:
        return self._load().count_tokens(text)

    async def close(self) -> None:
        self._engine = None

    @cached_property
    def _path(self) -> Path:
        return self._file.fetch()

    def _load(self) -> Engine:
        cache_tokens = self._wanted_context + _ROOM_FOR_OTHER_REPLIES
        self._engine = engine = shared_engine(self._path, cache_tokens, self._threads)
        return engine

    def _generate(self, prompt: Prompt, count: int, stop: threading.Event) -> list[Reply]:
        engine = self._load()
        request = {
            "messages": prompt.messages,
            "stream": True,
            "stream_options": {"include_usage": True},
            # Progress on the prompt is a chance to stop before the first token.
            "return_progress": True,
            # The raw text is the record, a model's reasoning included.
            "reasoning_format": "none",
            **self._params,
        }
        if prompt.schema:
            request["grammar"] = grammar_for(prompt.schema)
        provenance = Provenance(
            model_version=engine.version,
            quantisation=engine.quantisation,
            endpoint="embedded",
            params_sent=self._params,
            schema_mode="grammar" if prompt.schema else "prompt",
        )
        replies: list[Reply] = []
        while len(replies) < count:
            size = min(self.batch_size, count - len(replies))
            replies += _sample(engine, request, size, stop).replies(provenance)
        return replies


def _sample(engine: Engine, request: dict[str, Any], count: int, stop: threading.Event) -> _Stream:
    stream = _Stream(count)

    def on_chunk(chunk: dict[str, Any]) -> bool:
        stream.add(chunk)
        return stop.is_set()

    engine.chat(request | {"n": count}, on_chunk)
    return stream
