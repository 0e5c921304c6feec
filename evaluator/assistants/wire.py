"""Notes what litellm really sent, which may differ from what it was asked to send."""

import json
from typing import Any
from urllib.parse import urlsplit

from evaluator.setups.secrets import Masker, is_secret_name

# The prompt and its schema are stored by themselves.
_PROMPT_KEYS = frozenset(
    {"messages", "prompt", "input", "inputs", "contents", "system", "system_instruction"}
    | {"instructions", "images", "tools", "toolConfig", "json_schema", "schema", "format"}
    | {"response_schema", "response_json_schema", "extra_headers"}
)


class WireRecorder:
    """A `logger_fn` for litellm, which calls it with the provider's request body."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self.began = False
        self.params: dict[str, Any] = {}
        self.endpoint: str | None = None

    def __call__(self, details: dict[str, Any]) -> None:
        if details.get("log_event_type") != "pre_api_call":
            return
        self.began = True
        call = details.get("additional_args") or {}
        body = call.get("complete_input_dict")
        body = json.loads(body) if isinstance(body, str | bytes) else body
        if isinstance(body, dict):
            flattened: dict[str, Any] = body | (body.get("extra_body") or {}) | {"extra_body": {}}
            self.params = self._parameters(flattened)
        address = urlsplit(str(call.get("api_base") or ""))
        host = address.netloc.rpartition("@")[2] if address.scheme else None
        self.endpoint = f"{address.scheme}://{host}{address.path}" if host else _host_of(call)

    def _parameters(self, body: dict[str, Any]) -> dict[str, Any]:
        kept = {}
        for name, value in body.items():
            if name in _PROMPT_KEYS or is_secret_name(name) or value in ({}, None):
                continue
            if isinstance(value, dict):
                kept[name] = self._parameters(value)
            else:
                kept[name] = json.loads(self._masker.reply(json.dumps(value, default=str)))
        return kept

    def lacks(self, parameter: str) -> bool:
        """Whether the body was seen, and holds the parameter at no depth."""
        return bool(self.params) and f'"{parameter}":' not in json.dumps(self.params)


def _host_of(call: dict[str, Any]) -> str | None:
    """The OpenAI client gives its address already parsed."""
    address = call.get("api_base")
    host = getattr(address, "host", None)
    return f"{address.scheme}://{host}{address.path}" if address and host else None
