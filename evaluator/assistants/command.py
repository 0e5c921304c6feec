"""`cmd:COMMAND`: the sample as JSON on standard input, the answer on standard output."""

import asyncio
import contextlib
import json
import os
import signal
from typing import Any

from evaluator.assistants.base import AskError, Failure
from evaluator.assistants.failures import CrashedError
from evaluator.assistants.own import OwnAssistant
from evaluator.errors import InputError
from evaluator.setups.kinds import COMMAND_PREFIX
from evaluator.setups.setup import Setup

TEMPERATURE_VARIABLE = "DRIFTGATE_TEMPERATURE"
_TRY_LATER = 75  # EX_TEMPFAIL of sysexits.h
_CANNOT_RUN = (126, 127)
_MOST_OUTPUT_BYTES = 4_000_000


class CommandAssistant(OwnAssistant):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._command = setup.model.removeprefix(COMMAND_PREFIX).strip()
        if not self._command:
            raise InputError("cmd: needs a command, such as cmd:./assistant")
        if setup.temperature is not None and TEMPERATURE_VARIABLE not in self._command:
            raise InputError(
                f"{setup.model} would ignore the temperature; pass it on in the command, "
                f"as in 'cmd:./assistant --temperature ${TEMPERATURE_VARIABLE}'"
            )

    async def _call(self, request: dict[str, Any]) -> str:
        process = await self._start()
        try:
            async with asyncio.timeout(self._setup.timeout_s):
                output, complaint, _ = await asyncio.gather(
                    _read_reply(process.stdout), _read_tail(process.stderr), _feed(process, request)
                )
                status = await process.wait()
        except BaseException as error:
            # The whole group, or the shell's children would live on.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await _reap(process)
            if isinstance(error, TimeoutError):
                raise self._timed_out() from None
            raise
        if status or not output.strip():
            raise self._failure(status, complaint or output)
        return output

    async def _start(self) -> asyncio.subprocess.Process:
        temperature = self._setup.temperature
        given = {} if temperature is None else {TEMPERATURE_VARIABLE: f"{temperature:g}"}
        try:
            return await asyncio.create_subprocess_shell(
                self._command,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env=os.environ | given,
                start_new_session=True,
            )
        except OSError as error:
            raise CrashedError(f"the command cannot start: {error}", Failure.TRANSIENT) from None

    def _failure(self, status: int, complaint: str) -> AskError:
        what = f"ended with status {status}" if status else "printed nothing"
        message = f"the command {what}: {self._brief(complaint)}".removesuffix(": ")
        if status in _CANNOT_RUN:
            return AskError(message, Failure.BAD_SETUP)
        kind = AskError if status == _TRY_LATER else CrashedError
        return kind(message, Failure.TRANSIENT)


async def _feed(process: asyncio.subprocess.Process, request: dict[str, Any]) -> None:
    assert process.stdin
    # A command is free not to read its input.
    with contextlib.suppress(ConnectionError):
        process.stdin.write(json.dumps(request).encode() + b"\n")
        await process.stdin.drain()
    process.stdin.close()


async def _read_reply(stream: asyncio.StreamReader | None) -> str:
    assert stream
    try:
        await stream.readexactly(_MOST_OUTPUT_BYTES)
    except asyncio.IncompleteReadError as ended:
        return ended.partial.decode("utf-8-sig", errors="replace")
    raise CrashedError(
        f"the command printed {_MOST_OUTPUT_BYTES:,} bytes or more", Failure.TRANSIENT
    )


async def _read_tail(stream: asyncio.StreamReader | None) -> str:
    assert stream
    tail = b""
    while chunk := await stream.read(65536):
        tail = (tail + chunk)[-65536:]
    return tail.decode(errors="replace")


async def _reap(process: asyncio.subprocess.Process) -> None:
    """`wait` returns only once the pipes are empty, which a stray child could put off for ever."""
    with contextlib.suppress(TimeoutError, RuntimeError):
        async with asyncio.timeout(1):
            await _read_tail(process.stdout)
            await process.wait()
