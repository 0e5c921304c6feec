"""Refuses the params and headers that would make repeats copies, or answers of another model."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from evaluator.common.errors import InputError
from evaluator.setups.setup import Setup

_SEED = "a seed shared between repeats would pass for consistency"
_OWN_REQUEST = "every answer must come from a request of its own, to the model named"
_ON_THE_SETUP = "set it on the setup itself"
_REFUSED_AT_ANY_DEPTH = {
    **dict.fromkeys(("seed", "random_seed", "sampling_seed"), _SEED),
    **dict.fromkeys(("n", "best_of", "candidate_count", "caching", "cache"), _OWN_REQUEST),
    **dict.fromkeys(("models", "route", "model_list", "mock_response"), _OWN_REQUEST),
    **dict.fromkeys(("fallbacks", "fallback_models", "context_window_fallbacks"), _OWN_REQUEST),
    **dict.fromkeys(("context_window_fallback_dict", "content_policy_fallbacks"), _OWN_REQUEST),
    "temperature": _ON_THE_SETUP,
}
_REFUSED_AT_THE_TOP = {
    **dict.fromkeys(("drop_params", "additional_drop_params"), "it would hide an ignored setting"),
    **dict.fromkeys(("num_retries", "max_retries"), "driftgate retries; see --patience"),
    **dict.fromkeys(("response_format", "tools", "tool_choice"), "set params.schema_mode"),
    **dict.fromkeys(("headers", "extra_headers"), "set headers on the setup itself"),
    **dict.fromkeys(("api_base", "base_url"), "set api_base on the setup itself"),
    "max_tokens": _ON_THE_SETUP,
    "timeout": "set timeout_s on the setup itself",
}
_REFUSED_IN_THE_BODY = {
    "model": _ON_THE_SETUP,
    "messages": "give a prompt file instead",
    "stream": "replies are read whole",
}
_FREE_FORM_TABLES = ("metadata", "properties")
_OFF = re.compile(r"false|0|off|no|none|disabled?|bypass|.*no-(cache|store).*", re.IGNORECASE)
_HARMLESS_CACHE_HEADER = re.compile(r"skip|bypass|no-?cache|refresh|clear|prompt|prefix")
_GATEWAY_CACHE_OR_FALLBACK = re.compile(r'"cache"\s*:|"mode"\s*:\s*"(fallback|loadbalance)"')


def check_independence(setup: Setup) -> None:
    if not isinstance(setup.params.get("extra_body", {}), dict):
        raise InputError("params.extra_body: must be a table")
    for path, value in _entries(setup.params):
        if reason := _refusal_reason(path, value):
            raise InputError(f"params.{'.'.join(path)} is not allowed: {reason}")
    for name, value in setup.headers.items():
        if _replays_or_reroutes(name.lower(), value.strip()):
            raise InputError(
                f"headers.{name} is not allowed: it asks for a response cache or for other "
                f"models, and {_OWN_REQUEST}"
            )


def _entries(table: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in table.items() if isinstance(table, Mapping) else ():
        yield (*above, name), value
        if name not in _FREE_FORM_TABLES:
            yield from _entries(value, (*above, name))


def _refusal_reason(path: tuple[str, ...], value: Any) -> str | None:
    above, name = path[:-1], re.sub(r"(?<=[a-z])(?=[A-Z])", "_", path[-1]).lower()
    if not above:
        return (_REFUSED_AT_ANY_DEPTH | _REFUSED_AT_THE_TOP | _REFUSED_IN_THE_BODY).get(name)
    # These values make a LiteLLM proxy bypass its cache.
    if name in ("cache", "caching") and (
        value is False or (isinstance(value, dict) and value.get("no-cache"))
    ):
        return None
    in_body = _REFUSED_IN_THE_BODY if above == ("extra_body",) else {}
    return (_REFUSED_AT_ANY_DEPTH | in_body).get(name)


def _replays_or_reroutes(name: str, value: str) -> bool:
    if _GATEWAY_CACHE_OR_FALLBACK.search(value):
        return True
    if _OFF.fullmatch(value) or _HARMLESS_CACHE_HEADER.search(name):
        return False
    return "cache" in name or "fallback" in name
