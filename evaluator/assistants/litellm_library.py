"""Imports and calls litellm without side effects, and records what it sends.

Every use of a private part of litellm is in this file. pyproject.toml bounds the version for their
sake, and tests/assistants/test_litellm_library.py fails when one of them moves.
"""

import gc
import json
import logging
import os
import sys
import threading
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from evaluator.common.processes import is_command
from evaluator.common.secrets import is_secret_name
from evaluator.setups.keys import Masker

log = logging.getLogger(__name__)

# The prompt and its schema are stored by themselves.
_PROMPT_KEYS = frozenset(
    {"messages", "prompt", "input", "inputs", "contents", "system", "system_instruction"}
    | {"instructions", "images", "tools", "toolConfig", "json_schema", "schema", "format"}
    | {"response_schema", "response_json_schema", "extra_headers", "prompt_cache_key"}
)
# Without these it fetches a price list and loads a `.env` file.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
}

_importing = threading.Lock()
_in_our_call = ContextVar("in_our_call", default=False)
_is_hidden: ContextVar[Callable[[str], bool] | None] = ContextVar("is_hidden", default=None)


def listed_entry(model: str) -> dict[str, Any]:
    """Read from the file behind `litellm.model_cost`, since importing litellm takes seconds."""
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    entries: dict[str, dict[str, Any]] = json.loads(path.read_bytes())
    if model in entries:
        return entries[model]
    # `openai/gpt-4o` is listed as `gpt-4o`, but another provider's price is not this one's.
    provider, _, name = model.partition("/")
    entry = entries.get(name, {})
    return entry if entry.get("litellm_provider", "").startswith(provider) else {}


@cache
def load_litellm() -> Any:
    """Inside another program, leave the environment, warnings and collector as found."""
    with _importing:
        if is_command():
            _import_in_command()
        elif "litellm" not in sys.modules:
            _import_in_library()
    import litellm

    # Its log lines quote requests and errors, keys included. Every error reaches us as well.
    logging.getLogger("LiteLLM").addFilter(lambda _: not _in_our_call.get())
    if litellm.drop_params:
        log.warning("litellm.drop_params is on, so a setup's params may silently go unsent.")
    return litellm


def _import_in_command() -> None:
    os.environ.update(_OFFLINE)
    # The import makes a great many lasting objects, which the collector would walk again and again.
    gc.disable()
    try:
        import litellm

        gc.freeze()
    finally:
        gc.enable()
    litellm.suppress_debug_info, litellm.drop_params = True, False
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Pydantic serializer warnings|Item .* `ReadOnly` qualifier")
    # A request that is cancelled early, as at a deadline, leaves one behind inside litellm.
    warnings.filterwarnings("ignore", r"coroutine '[\w.]*completion\w*' was never awaited")


def _import_in_library() -> None:
    """litellm reads these settings only from the environment, so set them during the import."""
    before = {name: os.environ.get(name) for name in _OFFLINE}
    os.environ.update(_OFFLINE)
    try:
        with warnings.catch_warnings():
            import litellm
            from litellm.anthropic_beta_headers_manager import reload_beta_headers_config

            reload_beta_headers_config()  # Or the first request would fetch it.
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
    litellm.suppress_debug_info, litellm.drop_params = True, False


def default_base(provider: str) -> str | None:
    """Where litellm would send a provider's requests, if it can tell without making one."""
    with suppress(Exception):  # litellm's errors share no base class.
        base: str | None = load_litellm().get_llm_provider(f"{provider}/model")[3]
        return base
    return None


class _Environment(os._Environ[str]):
    """Replaces the class of `os.environ`. It behaves as usual outside `hiding`."""

    def __getitem__(self, name: str) -> str:
        if (is_hidden := _is_hidden.get()) and is_hidden(name):
            raise KeyError(name)
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        is_hidden = _is_hidden.get()
        return (name for name in super().__iter__() if not (is_hidden and is_hidden(name)))


@contextmanager
def hiding(is_hidden: Callable[[str], bool] | None) -> Iterator[None]:
    """Within this task alone, `os.environ` lacks those variables.

    No argument stops litellm and the providers' clients from reading keys there, and removing the
    variables would take them from the requests that run alongside.
    """
    os.environ.__class__ = _Environment
    token = _is_hidden.set(is_hidden)
    try:
        yield
    finally:
        _is_hidden.reset(token)


async def complete(arguments: dict[str, Any], exchange: "Exchange") -> Any:
    """`litellm.acompletion`. The argument `is_hidden` is ours, and goes to `hiding`."""
    litellm, arguments = load_litellm(), dict(arguments)
    with unlogged(), hiding(arguments.pop("is_hidden", None)):
        return await litellm.acompletion(**arguments, logger_fn=exchange)


@contextmanager
def unlogged() -> Iterator[None]:
    """Stop litellm from building a log record of each call, which costs CPU and is never read."""
    flag = _internal_call_flag()
    token, ours = flag.set(True), _in_our_call.set(True)
    try:
        yield
    finally:
        flag.reset(token)
        _in_our_call.reset(ours)


@cache
def _internal_call_flag() -> ContextVar[bool]:
    """The flag is not public. A release without it is only slower."""
    context = sys.modules.get("litellm._internal_context")
    return getattr(context, "is_internal_call", None) or ContextVar("is_internal_call")


@dataclass(frozen=True)
class UnsentRequest:
    address: str
    headers: dict[str, str]
    body: dict[str, Any]
    call: dict[str, Any]
    """The argument for `WireRecorder.record`."""


class _Intercepted(BaseException):
    """litellm would catch an `Exception` and report it as the provider's error."""


def unsent_request(arguments: dict[str, Any]) -> UnsentRequest:
    """What litellm would send to OpenAI or Anthropic, stopped at the last moment.

    `litellm.utils.return_raw_request` does the same, but hides the key and the kind of error.
    """
    litellm, arguments = load_litellm(), dict(arguments)
    is_hidden = arguments.pop("is_hidden", None)
    record = litellm.litellm_core_utils.litellm_logging.Logging(
        model=arguments["model"],
        messages=arguments["messages"],
        stream=False,
        call_type="completion",
        start_time=datetime.now(),  # noqa: DTZ005 (litellm's own times have no zone)
        litellm_call_id="unsent",
        function_id="unsent",
    )
    calls: list[dict[str, Any]] = []

    def stop(**call: Any) -> None:
        calls.append(call)
        raise _Intercepted

    record.pre_call = stop
    with suppress(_Intercepted), unlogged(), hiding(is_hidden):
        litellm.completion(**arguments, litellm_logging_obj=record)
    key, call = calls[0]["api_key"], calls[0]["additional_args"]
    body = dict(call["complete_input_dict"])
    headers = {name.lower(): value for name, value in (call.get("headers") or {}).items()}
    headers.pop("content-type", None)
    address = call["api_base"]
    if call.get("openai_sdk"):  # The rest is left to OpenAI's client.
        body.pop("extra_headers", None)
        body |= body.pop("extra_body", None) or {}
        with hiding(is_hidden):
            headers = _openai_headers(key, arguments) | headers
        address = f"{str(address._replace(query=None)).rstrip('/')}/chat/completions"
    if schema := body.pop("output_format", None):  # Anthropic's name for it while it was in beta.
        body["output_config"] = body.get("output_config", {}) | {"format": schema}
    return UnsentRequest(address, headers, body, call)


def _openai_headers(key: str, arguments: dict[str, Any]) -> dict[str, str]:
    variables = os.environ.get("OPENAI_ORGANIZATION") or os.environ.get("OPENAI_ORG_ID")
    headers = {
        "authorization": f"Bearer {key}",
        "openai-organization": arguments.get("organization") or variables,
        "openai-project": os.environ.get("OPENAI_PROJECT_ID"),
    }
    return {name: value for name, value in headers.items() if value}


class Exchange:
    """A `logger_fn` for one request, which litellm calls with what it sends and receives."""

    def __init__(self, *, priced: bool, sent: "WireRecorder | None" = None) -> None:
        self._priced, self._sent = priced, sent
        self.began = False
        self._received: object = None

    def __call__(self, details: dict[str, Any]) -> None:
        event = details.get("log_event_type")
        if event == "pre_api_call":
            self.began = True
            if self._sent:
                self._sent.record(details.get("additional_args") or {})
        elif event == "post_api_call":
            self._received = details.get("original_response")
            if not self._priced:
                # litellm's price lookup takes half of a request's CPU. This mark skips the lookup,
                # and is only on litellm's own record of the call: nothing is cached.
                details["cache_hit"] = True

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Any]:
        """A `client` that captures the response, where litellm does not pass it to the logger."""
        from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

        async def capture(response: Any) -> None:
            self._received = await response.aread()

        handler = AsyncHTTPHandler(event_hooks={"response": [capture]})
        try:
            yield handler
        finally:
            await handler.close()

    @property
    def body(self) -> dict[str, Any]:
        """The response as the provider wrote it. Empty unless that was a JSON object."""
        body = self._received
        with suppress(ValueError):
            body = json.loads(body) if isinstance(body, str | bytes) else body
        return body if isinstance(body, dict) else {}


class WireRecorder:
    """Keeps the parameters of a request's body, as the provider was sent them."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self.params: dict[str, Any] = {}
        self.endpoint: str | None = None

    def record(self, call: dict[str, Any]) -> None:
        body = call.get("complete_input_dict")
        body = json.loads(body) if isinstance(body, str | bytes) else body
        if isinstance(body, dict):
            flattened: dict[str, Any] = body | (body.get("extra_body") or {}) | {"extra_body": {}}
            self.params = self._parameters(flattened)
        address = urlsplit(str(call.get("api_base") or ""))
        host = address.netloc.rpartition("@")[2] if address.scheme else None
        self.endpoint = f"{address.scheme}://{host}{address.path}" if host else None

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
