"""`cmd:COMMAND`: the sample as JSON on standard input, the answer on standard output."""

import asyncio
import contextlib
import json
import os
from typing import Any

from evaluator.assistants.base import AskError, CrashedError, Failure
from evaluator.assistants.own import MOST_REPLY_BYTES, OwnAssistant
from evaluator.common.errors import InputError
from evaluator.common.processes import ProcessTree
from evaluator.setups.setup import Setup

TEMPERATURE_VARIABLE = "DRIFTGATE_TEMPERATURE"
_TRY_LATER = 75  # EX_TEMPFAIL of sysexits.h
_CANNOT_RUN = (126, 127)
_STDERR_BYTES = 65_536
_LINGER_S = 1.0
_STDOUT = 1


class CommandAssistant(OwnAssistant):
    prefixes = ("cmd:",)
    name_may_hold_secrets = True
    may_report_cost = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._command = setup.model.removeprefix("cmd:").strip()
        if not self._command:
            raise InputError("cmd: needs a command, such as cmd:./assistant")
        if setup.temperature is not None and TEMPERATURE_VARIABLE not in self._command:
            raise InputError(
                f"{setup.model} would ignore the temperature; pass it on in the command, "
                f"as in 'cmd:./assistant --temperature ${TEMPERATURE_VARIABLE}'"
            )

    async def _call(self, request: dict[str, Any]) -> str:
        tree = ProcessTree()
        starting = asyncio.create_task(self._start(tree))
        try:
            process, streams = await asyncio.shield(starting)
        except asyncio.CancelledError:
            # If the start is cancelled, asyncio kills the shell but not its children.
            with contextlib.suppress(CrashedError):
                await _kill(tree, *await starting)
            raise
        try:
            async with asyncio.timeout(self._setup.timeout_s):
                _feed(process, request)
                await streams.finished()
        except BaseException as error:
            await _kill(tree, process, streams)
            if isinstance(error, TimeoutError):
                raise self._failed_run(self._timed_out(), *streams.texts()) from None
            raise
        finally:
            tree.release()
            process.close()
        status = process.get_returncode()
        output, stderr = streams.texts()
        if status or not output.strip():
            raise self._failure(status, output, stderr)
        return output

    async def _start(self, tree: ProcessTree) -> tuple[asyncio.SubprocessTransport, "_Streams"]:
        temperature = self._setup.temperature
        given = {} if temperature is None else {TEMPERATURE_VARIABLE: f"{temperature:g}"}
        environment = tree.environment(os.environ | given)
        try:
            process, streams = await asyncio.get_running_loop().subprocess_shell(
                _Streams, self._command, env=environment, start_new_session=True
            )
        except OSError as error:
            failure = CrashedError(f"the command cannot start: {error}", Failure.TRANSIENT)
            failure.cost = 0.0
            raise failure from None
        tree.set_root(process.get_pid())
        return process, streams

    def _failure(self, status: int | None, output: str, stderr: str) -> AskError:
        what = f"ended with status {status}" if status else "printed nothing"
        message = f"the command {what}: {self._brief(stderr or output)}".removesuffix(": ")
        if status in _CANNOT_RUN:
            return AskError(message, Failure.BAD_SETUP)
        kind = AskError if status == _TRY_LATER else CrashedError
        return self._failed_run(kind(message, Failure.TRANSIENT), output, stderr)


async def _kill(
    tree: ProcessTree, process: asyncio.SubprocessTransport, streams: "_Streams"
) -> None:
    tree.end()
    await asyncio.wait([streams.exited], timeout=_LINGER_S)
    process.close()


def _feed(process: asyncio.SubprocessTransport, request: dict[str, Any]) -> None:
    """A command is free not to read its input."""
    stdin = process.get_pipe_transport(0)
    assert isinstance(stdin, asyncio.WriteTransport)
    stdin.write(json.dumps(request).encode() + b"\n")
    stdin.close()


class _Streams(asyncio.SubprocessProtocol):
    """Waits for the command's exit, since a server that it started may keep its pipes open."""

    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.output = bytearray()
        self.stderr = b""
        self.exited: asyncio.Future[None] = loop.create_future()
        self._closed: asyncio.Future[None] = loop.create_future()
        self._overflowed: asyncio.Future[None] = loop.create_future()

    def texts(self) -> tuple[str, str]:
        """Standard output and standard error, so far."""
        output = self.output.decode("utf-8-sig", errors="replace")
        return output, self.stderr.decode(errors="replace")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != _STDOUT:
            self.stderr = (self.stderr + data)[-_STDERR_BYTES:]
        elif not self._overflowed.done():
            self.output += data
            if len(self.output) >= MOST_REPLY_BYTES:
                self._overflowed.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set_result(None)

    async def finished(self) -> None:
        await asyncio.wait([self.exited, self._overflowed], return_when=asyncio.FIRST_COMPLETED)
        # A child, such as `tee`, may still be passing the reply on: wait until it has gone quiet.
        printed = -1
        while len(self.output) > printed and not (self._closed.done() or self._overflowed.done()):
            printed = len(self.output) or -1
            await asyncio.wait([self._closed], timeout=_LINGER_S)
        if self._overflowed.done():
            message = f"the command printed {MOST_REPLY_BYTES:,} bytes or more"
            raise CrashedError(message, Failure.TRANSIENT)
