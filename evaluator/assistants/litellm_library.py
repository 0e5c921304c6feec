"""Imports litellm, which takes seconds, with everything that it would do unasked turned off."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any


@cache
def load_litellm() -> Any:
    # Without these it fetches a price list and loads a `.env` file.
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    os.environ["LITELLM_OFFLINE_MODE"] = "true"
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    collecting = gc.isenabled()
    # The import makes a great many lasting objects, which the collector would walk again and again.
    gc.disable()
    try:
        import litellm

        gc.freeze()
    finally:
        if collecting:
            gc.enable()

    litellm.suppress_debug_info = True
    litellm.drop_params = False
    # Its log lines quote requests and errors, keys included. Every error reaches us as well.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Pydantic serializer warnings|Item .* `ReadOnly` qualifier")
    # A request that is cancelled early, as at a deadline, leaves one behind inside litellm.
    warnings.filterwarnings("ignore", r"coroutine '[\w.]*completion\w*' was never awaited")
    return litellm


@contextmanager
def unlogged() -> Iterator[None]:
    """Spare litellm the record that it builds of each call, for loggers that we do not have."""
    flag = _internal_call_flag()
    token = flag.set(True)
    try:
        yield
    finally:
        flag.reset(token)


@cache
def _internal_call_flag() -> ContextVar[bool]:
    """The flag is not public. A release without it is only slower."""
    context = sys.modules.get("litellm._internal_context")
    return getattr(context, "is_internal_call", None) or ContextVar("is_internal_call")


def skip_pricing(details: dict[str, Any]) -> None:
    """A `logger_fn` that spares litellm a search for a price that it does not have.

    The search takes half of a request's CPU. The mark is made after the reply, and only on
    litellm's own record of the call: nothing is cached.
    """
    if details.get("log_event_type") == "post_api_call":
        details["cache_hit"] = True
