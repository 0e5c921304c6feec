"""What runs on a Dask worker. It reads keys from the worker's own environment."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from evaluator.assistants.base import Assistant, Failure, Reply
from evaluator.assistants.embedded.model_files import is_embedded
from evaluator.assistants.factory import create_assistant
from evaluator.assistants.failures import TimedOutError
from evaluator.assistants.hosted import HostedAssistant
from evaluator.crashes.sample import Sample
from evaluator.depth.running import require_sandbox, run_step
from evaluator.errors import DriftgateError
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

_starting = threading.Lock()
_last_embedded: list[Assistant] = []


@dataclass(repr=False)
class Parcel:
    """Keeps Dask from walking the arguments, and from printing them in its logs."""

    work: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.work, self.arguments)


def once(ticket: str, parcel: Parcel) -> Any:
    """Dask reruns a dead worker's task unasked, which would be a request that no budget saw."""
    from distributed import Event

    begun = Event(ticket)
    if begun.is_set():
        return TimedOutError("a worker died with the request", Failure.TRANSIENT)
    begun.set()
    try:
        return parcel.work(*parcel.arguments)
    except DriftgateError as error:
        return error


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One loop for the worker's life, since litellm's connections belong to a loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def ask(
    setup: Setup, modes: tuple[str | None, str | None], prompt: Prompt, count: int
) -> list[Reply]:
    settled, trying = modes
    assistant = create_assistant(setup, settled)
    if isinstance(assistant, HostedAssistant) and trying and not settled:
        assistant.try_mode(trying)
    with _starting:
        loop = _event_loop()
    replies = asyncio.run_coroutine_threadsafe(assistant.ask(prompt, count), loop).result()
    if is_embedded(setup.model):
        _last_embedded[:] = [assistant]  # This keeps its model loaded for the next cell.
    return replies


def run_check(sample: Sample, step: str, location: str | None) -> str:
    require_sandbox()
    return run_step(sample, step, location)
