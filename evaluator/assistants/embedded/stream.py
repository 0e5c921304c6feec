"""Gathers llama.cpp's interleaved stream into one reply for each sequence."""

import time
from dataclasses import dataclass, field
from typing import Any

from evaluator.assistants.base import AskError, Failure, Provenance, Reply

_FAILURES = {
    "exceed_context_size_error": Failure.BAD_SAMPLE,
    "invalid_request_error": Failure.BAD_SETUP,
}


@dataclass(slots=True)
class _Sequence:
    pieces: list[str] = field(default_factory=list)
    finish_reason: str | None = None
    usage: dict[str, Any] = field(default_factory=dict)
    latency_s: float | None = None


class Stream:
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
            # It has no index, and follows the chunk that ends its sequence.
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
