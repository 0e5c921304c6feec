"""Reads a provider's response: its text, its tokens, and whether it came from a cache."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evaluator.assistants.base import cost_of
from evaluator.setups.setup import Price

_HIT = re.compile(r"(?<![\w-])hit(?![\w-])", re.IGNORECASE)
_RESPONSE_CACHE = re.compile(r"(?!.*(?:prompt|prefix|kv)).*cache", re.IGNORECASE)
_FINISH_FIELDS = ("stop_reason", "stopReason", "done_reason", "finish_reason")
"""Anthropic's, Bedrock's, Ollama's and Cohere's."""
_USUAL_FINISHES = frozenset(
    {"stop", "end_turn", "stop_sequence", "complete", "eos", "eos_token"}
    | {"tool_use", "tool_call", "tool_calls", "function_call"}
)


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int
    """All of the prompt's, the cached ones included."""
    output_tokens: int
    cached: int = 0
    cache_writes: int = 0

    def cost(self, price: Price | None) -> float | None:
        return cost_of(price, self.input_tokens, self.output_tokens, self.cached, self.cache_writes)


def _field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else getattr(holder, name, None)


def usage_of(response: Any) -> Usage | None:
    """A chat completion's usage, from JSON or litellm's object. None if the counts are invalid."""
    usage = _field(response, "usage")
    details = _field(usage, "prompt_tokens_details")
    counts = [
        *(_field(usage, f"{part}_tokens") or 0 for part in ("prompt", "completion", "total")),
        _field(details, "cached_tokens") or 0,
        _field(details, "cache_write_tokens") or 0,
    ]
    if not all(isinstance(count, int) and count >= 0 for count in counts):
        return None
    read, written, total, cached, cache_writes = counts
    # litellm reports 0 tokens where the provider reported nothing.
    if not read or cached + cache_writes > read:
        return None
    # Some providers count hidden reasoning in the total alone, and bill it as output.
    return Usage(read, max(written, total - read), cached, cache_writes)


def reported_usage_cost(response: Any) -> float | None:
    cost = _field(_field(response, "usage"), "cost")
    return float(cost) if isinstance(cost, int | float) and 0 <= cost < math.inf else None


def reports_zero_tokens(body: Any) -> bool:
    usage = _field(body, "usage")
    return all(_field(usage, f"{part}_tokens") == 0 for part in ("prompt", "completion"))


def reports_cache_hit(headers: Mapping[str, Any]) -> bool:
    """OpenRouter, Cloudflare, Helicone, Portkey and CDNs each name the header in their own way.

    >>> reports_cache_hit({"X-OpenRouter-Cache-Status": "HIT"})
    True
    >>> reports_cache_hit({"cf-aig-cache-status": "MISS"})
    False
    """
    return any(
        _HIT.search(f"{value}") or (name.lower().endswith("hit") and f"{value}".lower() == "true")
        for name, value in headers.items()
        if _RESPONSE_CACHE.match(name)
    )


def text_and_finish(choice: Any, body: dict[str, Any]) -> tuple[str, str | None]:
    """`choice` is litellm's reading of the provider's `body`."""
    message = choice.message
    own_fields = getattr(message, "provider_specific_fields", None) or {}
    if refusal := getattr(message, "refusal", None) or own_fields.get("refusal"):
        return str(refusal), "refusal"
    own_fields = getattr(choice, "provider_specific_fields", None) or {}
    finish_reason = own_fields.get("native_finish_reason") or choice.finish_reason
    if finish_reason == "stop":  # litellm turns every unknown reason into "stop".
        finish_reason = _unusual_finish(body) or finish_reason
    text = message.tool_calls[0].function.arguments if message.tool_calls else message.content
    return text or "", finish_reason


def _unusual_finish(body: dict[str, Any]) -> str | None:
    """
    >>> _unusual_finish({"stop_reason": "end_turn"}), _unusual_finish({"stopReason": "malformed"})
    (None, 'malformed')
    """
    match body:
        case {"choices": [{"finish_reason": reason}, *_]}:
            pass
        case {"candidates": [{"finishReason": reason}, *_]}:
            pass
        case _:
            reason = next(filter(None, map(body.get, _FINISH_FIELDS)), None)
    is_unusual = isinstance(reason, str) and reason.lower() not in _USUAL_FINISHES
    return reason if is_unusual else None
