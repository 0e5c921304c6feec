"""`python:module:function`: called with the sample as a dict; returns the answer."""

import asyncio
import copy
import dataclasses
import importlib
import inspect
import json
import sys
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial, reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evaluator.assistants.base import AskError, CrashedError, Failure, in_daemon_thread
from evaluator.assistants.own import OwnAssistant
from evaluator.code.trees import Tree
from evaluator.common.errors import InputError
from evaluator.common.processes import adopt_children, kill_children_at_exit
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

callers_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)
"""The loop that runs an async function, since the caller's sessions and locks belong to it."""


class FunctionAssistant(OwnAssistant):
    prefixes = ("python:",)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._module, _, self._name = setup.model.removeprefix("python:").partition(":")
        if not (self._module and self._name):
            raise InputError(f"{setup.model}: write python:module:function")
        self._keywords = {} if setup.temperature is None else {"temperature": setup.temperature}
        self._function: Callable[..., Any] | None = None
        self._threads: asyncio.Semaphore | None = None

    def limit_calls(self, most: int) -> None:
        self._threads = asyncio.Semaphore(most)

    def _load(self) -> Callable[..., Any]:
        adopt_children()
        # An installed command, unlike `python -m`, does not look in the working directory.
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            module = importlib.import_module(self._module)
            function: Any = reduce(getattr, self._name.split("."), module)
            signature = inspect.signature(function)
            if self._keywords and "temperature" not in signature.parameters:
                raise TypeError("it would ignore the temperature, as it has no such parameter")
            signature.bind({}, **self._keywords)
        except (Exception, SystemExit) as error:
            message = f"cannot use {self._setup.model}: {self._described(error)}"
            raise AskError(message, Failure.BAD_SETUP) from None
        return function  # type: ignore[no-any-return]

    async def _call(self, request: dict[str, Any], prompt: Prompt, tree: Tree | None) -> str:
        function = self._function = self._function or self._load()
        # A function that changes its argument must not change the next repeat's.
        call = partial(function, copy.deepcopy(request), **self._keywords)
        limit = asyncio.timeout(self._setup.timeout_s)
        try:
            async with limit:
                is_async = inspect.iscoroutinefunction(function)
                result = call() if is_async else await self._in_thread(call)
                result = await _on_callers_loop(result) if inspect.isawaitable(result) else result
        except (Exception, SystemExit) as error:
            if limit.expired():
                raise self._timed_out() from None
            kind = AskError if isinstance(error, ConnectionError | TimeoutError) else CrashedError
            failure = kind(f"the function raised {self._described(error)}", Failure.TRANSIENT)
            raise self._failed_run(failure) from None
        return self._as_text(result)

    async def _in_thread(self, call: Callable[[], Any]) -> Any:
        """A thread cannot be stopped, so it holds the semaphore until the function returns."""
        threads, loop = self._threads, asyncio.get_running_loop()
        if threads is None:
            return await in_daemon_thread(partial(_guarded, call))

        def release() -> None:
            loop.call_soon_threadsafe(threads.release)

        await threads.acquire()
        return await in_daemon_thread(partial(_guarded, call), release)

    def _as_text(self, result: Any) -> str:
        if result is None:
            raise CrashedError("the function returned None", Failure.TRANSIENT)
        if isinstance(result, bytes):
            return result.decode(errors="replace")
        try:
            return result if isinstance(result, str) else json.dumps(result, default=_plain)
        except (TypeError, ValueError) as error:
            message = f"the function must return text or what JSON can hold: {error}"
            raise self._failed_run(AskError(message, Failure.BAD_SETUP)) from None

    def _described(self, error: BaseException) -> str:
        return f"{type(error).__name__}: {self._brief(str(error))}"


def _guarded(call: Callable[[], Any]) -> Any:
    try:
        with kill_children_at_exit():
            return call()
    except (SystemExit, StopIteration) as error:
        # A future cannot carry either to the task that waits for it.
        raise RuntimeError(repr(error)) from None


async def _on_callers_loop(awaitable: Awaitable[Any]) -> Any:
    async def guarded() -> Any:
        try:
            return await awaitable
        except SystemExit as error:  # It would stop the loop.
            raise RuntimeError(repr(error)) from None

    if (loop := callers_loop.get()) is None:
        return await guarded()
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(guarded(), loop))


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(f"it returned a {type(value).__name__}")
