"""The assistant that runs a GGUF model in this process."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

from evaluator.assistants.base import Assistant, Prompt, Provenance, Reply
from evaluator.assistants.embedded.engine import SLOTS, Engine, shared_engine
from evaluator.assistants.embedded.grammar import grammar_for
from evaluator.assistants.embedded.model_files import find_model_file
from evaluator.assistants.embedded.settings import (
    DEFAULT_MAX_TOKENS,
    sampling_params,
    thread_count,
    wants_guidance,
)
from evaluator.assistants.embedded.stream import Stream
from evaluator.assistants.threads import in_daemon_thread
from evaluator.errors import InputError
from evaluator.setups.setup import Setup

DEFAULT_CONTEXT_TOKENS = 8192
_ROOM_FOR_OTHER_REPLIES = (SLOTS - 1) * DEFAULT_MAX_TOKENS
_CHAT_MARKUP_TOKENS = 64

# One batch at a time, whichever the model: each uses every core.
_worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="embedded")


class EmbeddedAssistant(Assistant):
    """Reads a prompt once, then samples a separate sequence for each repeat."""

    def __init__(self, setup: Setup) -> None:
        self._name = setup.name
        self._file = find_model_file(setup.model)
        self._params = sampling_params(setup)
        self.enumerates_evidence = wants_guidance(setup)
        self._threads = thread_count()
        self._wanted_context = min(
            setup.context_tokens or DEFAULT_CONTEXT_TOKENS,
            self._file.trained_context or setup.context_tokens or DEFAULT_CONTEXT_TOKENS,
        )
        self._engine: Engine | None = None
        self.batch_size = min(SLOTS, 1 + _ROOM_FOR_OTHER_REPLIES // self._params["max_tokens"])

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
                f"setup {self._name}: a reply of {max_tokens} tokens leaves no room for a prompt "
                f"in a context of {context}; lower --max-tokens"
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


def _sample(engine: Engine, request: dict[str, Any], count: int, stop: threading.Event) -> Stream:
    stream = Stream(count)

    def on_chunk(chunk: dict[str, Any]) -> bool:
        stream.add(chunk)
        return stop.is_set()

    engine.chat(request | {"n": count}, on_chunk)
    return stream
