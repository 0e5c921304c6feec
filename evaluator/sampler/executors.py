"""Where requests and verification steps run: on this machine, or on a Dask cluster.

The order, the budget, retries and the database stay with the process that started the sweep.
So a cluster changes neither the results nor how the sweep resumes.
"""

import asyncio
import contextlib
import os
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

from evaluator.assistants.base import (
    AskError,
    Assistant,
    CostOptions,
    Failure,
    Form,
    ModeRefusedError,
    Reply,
    TimedOutError,
    in_daemon_thread,
)
from evaluator.assistants.kinds import create_assistant, kind_of
from evaluator.assistants.retry import DEFAULT_PATIENCE_S
from evaluator.common.errors import DriftgateError, InputError, StoppedError
from evaluator.common.threads import in_background
from evaluator.crashes.sample import Sample
from evaluator.depth.running import require_sandbox, run_step
from evaluator.prompts.prompt import Prompt
from evaluator.setups.keys import literal_key_headers
from evaluator.setups.setup import Setup
from evaluator.version import VERSION

_CONNECT_S = 10
_POLL_S = 1
_STEP_ATTEMPTS = 3
_last_loaded: list[Assistant] = []


class Executor:
    """Runs the work on this machine."""

    concurrency = 8
    """Requests in flight, unless the user says otherwise."""
    cores = os.cpu_count() or 1

    async def open(self) -> None:
        """Get ready for work."""

    async def close(self) -> None:
        """Release what `open` acquired."""

    def assistant(self, setup: Setup, schema_mode: str | None) -> Assistant:
        return create_assistant(setup, schema_mode)

    def takes_every_core(self, setup: Setup) -> bool:
        return kind_of(setup.model).loads_model

    async def run_step(self, sample: Sample, step: str, location: str | None) -> str:
        return await in_daemon_thread(lambda: run_step(sample, step, location))


class Cluster(Executor):
    def __init__(self, address: str, patience_s: float | None) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("--cluster needs Dask: pip install 'dask[distributed]'") from None
        self._dask = distributed
        self._address = address
        self._patience_s = DEFAULT_PATIENCE_S if patience_s is None else patience_s
        self._client: Any = None
        self._no_workers: asyncio.Task[str] | None = None

    async def open(self) -> None:
        try:
            self._client = await self._dask.Client(
                self._address, asynchronous=True, timeout=_CONNECT_S, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {self._address}: {error}") from None
        threads = await self._client.nthreads()
        if not threads:
            raise StoppedError(f"the cluster at {self._address} has no worker; start one")
        self.concurrency = self.cores = sum(threads.values())
        await self._check_versions()
        self._no_workers = asyncio.create_task(self._until_no_workers())

    async def _check_versions(self) -> None:
        # A lambda is pickled by value, so it also runs on a worker that lacks this package.
        versions = await self._client.run(
            lambda: __import__("evaluator.version").version.VERSION, on_error="return"
        )
        for worker, version in versions.items():
            if version != VERSION:
                found = f"version {version}" if isinstance(version, str) else "none"
                raise InputError(f"the worker {worker} needs driftgate {VERSION}, and has {found}")

    async def _until_no_workers(self) -> str:
        """Returns why to stop, since Dask itself would wait for a worker for ever."""
        waited = 0.0
        while waited <= self._patience_s:
            await asyncio.sleep(_POLL_S)
            try:
                waited = 0 if await self._client.nthreads() else waited + _POLL_S
            except Exception:  # Dask has no one error for a lost scheduler.
                return f"the scheduler at {self._address} is gone"
        return f"the cluster has had no worker for {self._patience_s:g} s"

    async def close(self) -> None:
        if self._no_workers:
            self._no_workers.cancel()
        if self._client:
            await self._client.close()

    def assistant(self, setup: Setup, schema_mode: str | None) -> Assistant:
        if headers := literal_key_headers(setup):
            raise InputError(
                f"{setup.name}: the header {headers[0]} may hold a key, which would travel to the "
                "cluster unencrypted; set it in a variable on each worker, and write it as "
                "${NAME} in the setup's headers. A login in an address is such a header"
            )
        return _RemoteAssistant(self, setup, schema_mode)

    def takes_every_core(self, setup: Setup) -> bool:
        return False

    async def run_step(self, sample: Sample, step: str, location: str | None) -> str:
        for _ in range(_STEP_ATTEMPTS):
            with contextlib.suppress(TimedOutError):
                return str(await self.call(_run_check, sample, step, location))
        raise StoppedError(f"workers keep dying on a verification step of {sample.id}")

    async def call(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Run work on some worker, at most once."""
        assert self._no_workers
        if self._no_workers.done():
            raise StoppedError(self._no_workers.result())
        key = f"driftgate-{uuid.uuid4().hex}"
        call = _OpaqueCall(work, arguments)
        try:
            future = self._client.submit(_run_at_most_once, key, call, key=key)
            result = asyncio.ensure_future(_outcome_of(future))
            try:
                await asyncio.wait([result, self._no_workers], return_when=asyncio.FIRST_COMPLETED)
            finally:
                result.cancel()
            if not result.done():
                raise StoppedError(self._no_workers.result())
            await self._dask.Event(key, client=self._client).clear()
            outcome = result.result()
        except DriftgateError:
            raise
        except Exception as error:
            raise TimedOutError(f"the cluster failed: {error!r}", Failure.TRANSIENT) from None
        if isinstance(outcome, DriftgateError):
            raise outcome
        return outcome


async def _outcome_of(future: Any) -> Any:
    try:
        return await future
    except CancelledError as error:
        raise ConnectionError(str(error)) from None


class _RemoteAssistant(Assistant):
    """Prompts are built here, so that they do not depend on which worker is asked."""

    def __init__(self, cluster: Cluster, setup: Setup, schema_mode: str | None) -> None:
        self._cluster, self._setup = cluster, setup
        self._mode = schema_mode
        self._next_form: Form | None = None
        self._local = create_assistant(setup, schema_mode)
        self.batch_size = self._local.batch_size
        self.enumerates_evidence = self._local.enumerates_evidence

    def prompt_budget(self) -> int | None:
        return self._local.prompt_budget()

    def count_tokens(self, text: str) -> int:
        return self._local.count_tokens(text)

    def require_images(self, whose: str) -> None:
        self._local.require_images(whose)

    async def close(self) -> None:
        await self._local.close()

    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        return await self.ask_with(CostOptions(), prompt, count)

    async def ask_with(self, options: CostOptions, prompt: Prompt, count: int = 1) -> list[Reply]:
        request = self._setup, self._mode, self._next_form, options, prompt, count
        try:
            replies: list[Reply] = await self._cluster.call(_ask, *request)
        except AskError as error:
            if isinstance(error, ModeRefusedError):
                self._next_form = error.next_form
            elif error.failure is Failure.BAD_SAMPLE:
                self._next_form = None
            raise
        if provenance := replies[0].provenance:
            self._mode = self._mode or provenance.schema_mode
        return replies


# The rest runs on a Dask worker, which reads keys from its own environment.


@dataclass(repr=False)
class _OpaqueCall:
    """Keeps Dask from walking the arguments, and from printing them in its logs."""

    work: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _OpaqueCall, (self.work, self.arguments)


def _run_at_most_once(key: str, call: _OpaqueCall) -> Any:
    """Dask reruns a dead worker's task, which would send a request outside the budget."""
    from distributed import Event

    begun = Event(key)
    if begun.is_set():
        return TimedOutError("a worker died with the request", Failure.TRANSIENT)
    begun.set()
    try:
        return call.work(*call.arguments)
    except DriftgateError as error:
        return error


def _ask(
    setup: Setup,
    mode: str | None,
    next_form: Form | None,
    options: CostOptions,
    prompt: Prompt,
    count: int,
) -> list[Reply]:
    assistant = create_assistant(setup, mode)
    if next_form:
        assistant.resume_search(next_form)
    # litellm's connections belong to an event loop, so every request uses the same loop.
    replies = in_background(assistant.ask_with(options, prompt, count)).result()
    if kind_of(setup.model).loads_model:
        _last_loaded[:] = [assistant]  # This keeps its model loaded for the next cell.
    return replies


def _run_check(sample: Sample, step: str, location: str | None) -> str:
    require_sandbox()
    return run_step(sample, step, location)
