"""Reads the JSON that Claude Code, Codex and Gemini CLI print around their final message."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from evaluator.assistants.base import Provenance, Reply

_Event = dict[str, Any]

_JSON_AT_LINE_START = re.compile(r'^(?:\{|\[\s*\{)\s*"', re.MULTILINE)
_DECODER = json.JSONDecoder(strict=False)
_CODEX_EVENTS = ("thread.started", "turn.started", "turn.completed", "turn.failed")
_CODEX_TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_GEMINI_KEYS = frozenset({"session_id", "response", "stats", "error", "warnings"})
_USAGE = ("cost", "input_tokens", "output_tokens")
_ENVELOPE_KEYS = ('"type"', '"stats"', '"error"')
_OPENINGS = {
    "Claude Code": re.compile(r'\s*\{\s*"type": ?"result",\s*"subtype"'),
    "Gemini CLI": re.compile(r'\s*\{\s*"session_id": ?"[\w-]+",\s*"response"'),
}
_UNFINISHED = "its output ends before the run does"


class Usage(NamedTuple):
    """The tokens that one model used. The input includes those read from a cache or written."""

    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Envelope:
    """One run of a coding agent. Unknown figures are None, never 0."""

    agent: str
    text: str = ""
    """The final message, or the structured output as JSON. Empty if the run failed."""
    error: str | None = None
    """Why the run failed. It is then a failed request, whose cost still counts."""
    finish_reason: str | None = None
    cost: float | None = None
    """In US dollars. Only Claude Code reports it."""
    usage: tuple[Usage, ...] = ()
    model: str | None = None
    keys: frozenset[str] = frozenset()
    """Top-level keys, which show whether an answer map points at the envelope or the message."""

    @property
    def input_tokens(self) -> int | None:
        return _total(used.input_tokens for used in self.usage)

    @property
    def output_tokens(self) -> int | None:
        return _total(used.output_tokens for used in self.usage)


def read_envelope(output: str) -> Envelope | None:
    """None unless `output` has the shape of one of the three CLIs' JSON."""
    events = _events(output) if any(key in output for key in _ENVELOPE_KEYS) else []
    if not events:
        return _cut_off(output)
    envelope = _claude(events) or _codex(events) or _gemini_stream(events) or _gemini(events[-1])
    if envelope is None:
        return None
    if envelope.error is None and not envelope.text.strip():
        envelope = replace(envelope, error="it gave no final message")
    if envelope.error is not None:
        envelope = replace(envelope, text="", error=f"{envelope.agent} failed: {envelope.error}")
    return replace(envelope, keys=frozenset(key for event in events for key in event))


def final_message(output: str) -> str:
    """An envelope's final message, which is empty if the run failed. Other output is unchanged."""
    envelope = read_envelope(output)
    return envelope.text if envelope else output


def with_envelope_usage(reply: Reply) -> Reply:
    """Fill in the reply's missing cost, tokens and model from its envelope."""
    if (envelope := read_envelope(reply.text)) is None:
        return reply
    missing = [key for key in _USAGE if getattr(reply, key) is None]
    provenance = reply.provenance or (Provenance(envelope.model) if envelope.model else None)
    return replace(reply, provenance=provenance, **{key: getattr(envelope, key) for key in missing})


def _cut_off(output: str) -> Envelope | None:
    """An envelope that stops short is no JSON, and must not be read as prose."""
    agent = next((name for name, opening in _OPENINGS.items() if opening.match(output)), None)
    if agent is None or output.rstrip().endswith("}"):
        return None
    return Envelope(agent, error=f"{agent} failed: {_UNFINISHED}")


def _events(output: str) -> list[_Event]:
    """The JSON objects that start a line, even among log lines, unless prose only quotes them."""
    output = output.lstrip("\ufeff").strip()
    events: list[_Event] = []
    position = 0
    while start := _JSON_AT_LINE_START.search(output, position):
        if "```" in output[position : start.start()]:
            return []
        try:
            value, position = _DECODER.raw_decode(output, start.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, start.end())
        except (ValueError, RecursionError):
            return []
        else:
            events += [value] if isinstance(value, dict) else map(_object, value)
    stands_alone = output.startswith(("{", "[")) or output.endswith(("}", "]"))
    is_a_run = events[1:] or any("session_id" in event for event in events)
    return events if stands_alone or is_a_run else []


def _claude(events: list[_Event]) -> Envelope | None:
    start = _last(events, type="system", subtype="init")
    results = [event for event in events if "subtype" in event or "is_error" in event]
    result = _last(results, type="result")
    if not result:
        return Envelope("Claude Code", error=_UNFINISHED) if start else None
    text, subtype = _text(result.get("result")), _text(result.get("subtype"))
    error = None
    if result.get("is_error") or subtype.startswith("error"):
        error = _message(result.get("errors")) or text or subtype or "no reason was given"
    if result.get("structured_output") is not None:
        text = json.dumps(result["structured_output"], ensure_ascii=False)
    models = {name: _object(used) for name, used in _object(result.get("modelUsage")).items()}

    def tokens(by_model: str, in_usage: str) -> int | None:
        # `usage` leaves out subagents, which `modelUsage` and the cost include.
        in_all = _total(used.get(by_model) for used in models.values())
        return in_all or _total([_object(result.get("usage")).get(in_usage)])

    cached = tokens("cacheReadInputTokens", "cache_read_input_tokens")
    written = tokens("cacheCreationInputTokens", "cache_creation_input_tokens")
    read = _total([tokens("inputTokens", "input_tokens"), cached, written])
    return Envelope(
        "Claude Code",
        text,
        error,
        finish_reason=_text(result.get("stop_reason")) or None,
        cost=_amount(result.get("total_cost_usd", result.get("cost_usd"))),
        usage=(Usage(None, read, tokens("outputTokens", "output_tokens"), cached, written),),
        model=_text(start.get("model")) or _busiest(models, "outputTokens"),
    )


def _codex(events: list[_Event]) -> Envelope | None:
    stages = [event for event in events if event.get("type") in _CODEX_EVENTS]
    if not stages:
        return None
    items = [_object(e.get("item")) for e in events if e.get("type") == "item.completed"]
    error = None
    # An `error` event before a completed turn only reports a retry.
    if stages[-1]["type"] != "turn.completed":
        error = _message(stages[-1].get("error") or _last(events, type="error")) or _UNFINISHED
    usages = [_object(stage.get("usage")) for stage in stages]
    counts = (_total(usage.get(key) for usage in usages) for key in _CODEX_TOKENS)
    return Envelope(
        "Codex",
        _text(_last(items, type="agent_message").get("text")),
        error,
        usage=(Usage(None, *counts),),
    )


def _gemini_stream(events: list[_Event]) -> Envelope | None:
    start = _last([event for event in events if "session_id" in event], type="init")
    result = _last([e for e in events if "status" in e and (start or "stats" in e)], type="result")
    if not (start or result):
        return None
    chunks: list[str] = []
    for event in events:
        if event.get("type") in ("tool_use", "tool_result"):
            chunks.clear()  # Text before a tool call is only commentary.
        elif event.get("type") == "message" and event.get("role") == "assistant":
            chunks.append(_text(event.get("content")))
    error = None
    if result.get("status") != "success":
        error = _message(result.get("error") or _last(events, type="error")) or _UNFINISHED
    stats = _object(result.get("stats"))
    models = _object(stats.get("models"))

    def usage(model: str | None, used: _Event) -> Usage:
        keys = ("input_tokens", "output_tokens", "total_tokens", "cached")
        read, written, total, cached = (_total([used.get(key)]) for key in keys)
        if read is not None and written is not None and total is not None:
            written = max(written, total - read)  # Only the total includes the thinking.
        return Usage(model, read, written, cached)

    by_model = tuple(usage(name, _object(used)) for name, used in models.items())
    return Envelope(
        "Gemini CLI",
        "".join(chunks),
        error,
        usage=by_model or (usage(_text(start.get("model")) or None, stats),),
        model=_busiest(models, "output_tokens") or _text(start.get("model")) or None,
    )


def _gemini(document: _Event) -> Envelope | None:
    stats, failure = document.get("stats"), document.get("error")
    by_model = _object(stats).get("models")
    if document.keys() <= _GEMINI_KEYS:
        recognised = isinstance(stats, dict) or "message" in _object(failure)
    else:
        recognised = "response" in document and isinstance(by_model, dict)
    if not recognised or not isinstance(document.get("response") or "", str):
        return None
    models = {name: _object(_object(of).get("tokens")) for name, of in _object(by_model).items()}

    def usage(model: str) -> Usage:
        kinds = (["prompt"], ["candidates", "thoughts"], ["cached"])
        return Usage(model, *(_total(map(models[model].get, keys)) for keys in kinds))

    return Envelope(
        "Gemini CLI",
        _text(document.get("response")),
        (_message(failure) or "no reason was given") if failure else None,
        usage=tuple(map(usage, models)),
        model=_busiest(models, "candidates"),
    )


def _last(events: list[_Event], **wanted: str) -> _Event:
    matches = (e for e in reversed(events) if all(e.get(k) == v for k, v in wanted.items()))
    return next(matches, {})


def _busiest(models: dict[str, Any], output_key: str) -> str | None:
    """The model that wrote most. The CLIs use a small one on the side, for routing or titles."""
    written = {name: _amount(_object(used).get(output_key)) or 0 for name, used in models.items()}
    return max(written, key=written.__getitem__, default=None)


def _message(error: Any) -> str:
    if isinstance(error, list):
        return "; ".join(filter(None, map(_text, error)))
    if not isinstance(error, dict):
        return _text(error)
    message, code = _text(error.get("message")), error.get("code")
    # Gemini CLI's code is an HTTP status, or else its own exit status.
    return f"{message} (status {code})" if message and code in range(400, 600) else message


def _object(value: Any) -> _Event:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _amount(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 2**53 else None


def _total(counts: Iterable[Any]) -> int | None:
    known = [int(count) for count in counts if _amount(count) is not None]
    return sum(known) if known else None
