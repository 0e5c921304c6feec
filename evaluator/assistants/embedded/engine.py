"""One loaded copy of a model, shared by every setup that uses it."""

import http.client
import json
import os
import secrets
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from evaluator.assistants.embedded.model_files import model_version
from evaluator.common.errors import InputError

SLOTS = 10
"""How many sequences are sampled side by side."""

_TOKENS_BETWEEN_STOPS = 128
_SPINS_BEFORE_SLEEP = "3000"

_loaded: "WeakValueDictionary[tuple[Path, int, int], Engine]" = WeakValueDictionary()
_loading = threading.Lock()


class Engine:
    """The model is freed with the last reference to this."""

    def __init__(self, path: Path, cache_tokens: int, threads: int) -> None:
        self._key = secrets.token_urlsafe()
        try:
            self._server = _llama().Server(self._parameters(path, cache_tokens, threads))
        except RuntimeError as error:
            raise InputError(
                f"{path}: llama.cpp cannot load this model: "
                "it is damaged, of an unknown architecture, or too large for the memory"
            ) from error
        # Freeing the server hangs if its task loop has not begun, so wait for that loop's reply.
        self._call("/slots")
        self.version = model_version(path)
        properties = self._call("/props")
        self.context_tokens: int = properties["default_generation_settings"]["n_ctx"]
        self.quantisation: str | None = properties.get("model_ftype")

    def count_tokens(self, text: str) -> int:
        return len(self._call("/tokenize", {"content": text})["tokens"])

    def chat(self, request: dict[str, Any], on_chunk: Callable[[dict[str, Any]], bool]) -> None:
        """Blocks until the stream ends, or `on_chunk` returns True."""
        self._server.handle_chat_completions(request, on_chunk)

    def _parameters(self, path: Path, cache_tokens: int, threads: int) -> Any:
        parameters = _llama().CommonParams()
        parameters.model.path = str(path)
        parameters.verbosity = -1
        parameters.warmup = False
        parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = threads
        parameters.n_batch = parameters.n_ubatch = _TOKENS_BETWEEN_STOPS
        # With one cache for all slots, the repeats share their prompt's tokens.
        parameters.kv_unified = True
        parameters.n_parallel = SLOTS
        parameters.n_ctx = cache_tokens
        parameters.cache_ram_mib = 0
        # llama.cpp always opens a loopback port. The key keeps other programs out.
        parameters.api_keys = [self._key]
        parameters.ui = False
        parameters.endpoint_slots = True
        parameters.sse_ping_interval = -1
        return parameters

    def _call(self, route: str, body: dict[str, Any] | None = None) -> Any:
        """Call a route that the bindings lack. Unlike urllib, http.client never uses a proxy."""
        connection = http.client.HTTPConnection(urlsplit(self._server.listening_address).netloc)
        try:
            headers = {"Authorization": f"Bearer {self._key}"}
            method, payload = ("POST", json.dumps(body)) if body else ("GET", None)
            connection.request(method, route, payload, headers)
            return json.load(connection.getresponse())
        finally:
            connection.close()


def shared_engine(path: Path, cache_tokens: int, threads: int) -> Engine:
    with _loading:
        key = (path, cache_tokens, threads)
        engine = _loaded.get(key) or Engine(*key)
        _loaded[key] = engine
        return engine


def _llama() -> ModuleType:
    """Import the bindings so that their idle threads sleep soon.

    They use OpenMP, which ignores llama.cpp's `poll` and reads this variable as it is loaded. By
    default a thread spins for milliseconds, waiting for one that a busy machine has put aside.
    """
    ours = not os.environ.keys() & {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"}
    if ours:
        os.environ["GOMP_SPINCOUNT"] = _SPINS_BEFORE_SLEEP
    try:
        import xllamacpp
    finally:
        if ours:
            del os.environ["GOMP_SPINCOUNT"]
    module: ModuleType = xllamacpp
    return module
