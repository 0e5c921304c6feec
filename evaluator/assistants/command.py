"""`cmd:COMMAND`: the sample as JSON on standard input, the answer on standard output."""

import asyncio
import contextlib
import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

from evaluator.assistants.base import AskError, CrashedError, Failure
from evaluator.assistants.checkouts import CheckoutPrompt
from evaluator.assistants.own import MOST_REPLY_BYTES, OwnAssistant
from evaluator.code.trees import Tree
from evaluator.common.errors import InputError
from evaluator.common.processes import ProcessTree
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

TEMPERATURE_VARIABLE = "DRIFTGATE_TEMPERATURE"
CALLER_DIR_VARIABLE = "DRIFTGATE_CALLER_DIR"
_TRY_LATER = 75  # EX_TEMPFAIL of sysexits.h
_CANNOT_RUN = (126, 127)
_STDERR_BYTES = 65_536
_LINGER_S = 1.0
_STDOUT = 1
_SHELL_TOKEN = re.compile(r"""(?:[^\s;&|<>()'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|[;&|<>(\n]""")


class CommandAssistant(OwnAssistant):
    prefixes = ("cmd:",)
    name_may_hold_secrets = True
    may_report_cost = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._command = setup.model.removeprefix("cmd:").strip()
        self._check(setup)

    def _check(self, setup: Setup) -> None:
        if not self._command:
            raise InputError("cmd: needs a command, such as cmd:./assistant")
        if setup.temperature is not None and TEMPERATURE_VARIABLE not in self._command:
            raise InputError(
                f"{setup.model} would ignore the temperature; pass it on in the command, "
                f"as in 'cmd:./assistant --temperature ${TEMPERATURE_VARIABLE}'"
            )
        if setup.checkout and (rewritten := _from_caller_dir(self._command)) != self._command:
            raise InputError(
                f"with --repo, {setup.model} runs in a checkout, where a relative path does not "
                f"name your file. Write: {shlex.quote(f'cmd:{rewritten}')}. To run it in this "
                "folder, set checkout = false in a config"
            )

    def _command_line(self, request: dict[str, Any]) -> str:
        return self._command

    def _input(self, request: dict[str, Any]) -> bytes:
        return json.dumps(request).encode() + b"\n"

    def _environment(self, prompt: Prompt, tree: Tree | None) -> dict[str, str]:
        variables = tree.environment() if tree else dict(os.environ)
        caller_dir = prompt.caller_dir if isinstance(prompt, CheckoutPrompt) else Path.cwd()
        variables[CALLER_DIR_VARIABLE] = str(caller_dir)
        if (temperature := self._setup.temperature) is not None:
            variables[TEMPERATURE_VARIABLE] = f"{temperature:g}"
        return variables

    async def _call(self, request: dict[str, Any], prompt: Prompt, tree: Tree | None) -> str:
        processes = ProcessTree()
        command, variables = self._command_line(request), self._environment(prompt, tree)
        starting = asyncio.create_task(self._start(processes, command, variables, tree))
        try:
            process, streams = await asyncio.shield(starting)
        except asyncio.CancelledError:
            # If the start is cancelled, asyncio kills the shell but not its children.
            with contextlib.suppress(CrashedError):
                await _kill(processes, *await starting)
            raise
        try:
            async with asyncio.timeout(self._setup.timeout_s):
                _feed(process, self._input(request))
                await streams.finished()
            if tree:  # What it left running could change the checkout, or outlive it.
                processes.end()
        except BaseException as error:
            await _kill(processes, process, streams)
            if isinstance(error, TimeoutError):
                raise self._failed_run(self._timed_out(), *streams.texts()) from None
            raise
        finally:
            processes.release()
            process.close()
        status = process.get_returncode()
        output, stderr = streams.texts()
        if status or not output.strip():
            raise self._failure(status, output, stderr)
        return output

    async def _start(
        self, processes: ProcessTree, command: str, variables: dict[str, str], tree: Tree | None
    ) -> tuple[asyncio.SubprocessTransport, "_Streams"]:
        try:
            process, streams = await asyncio.get_running_loop().subprocess_shell(
                _Streams,
                command,
                env=processes.environment(variables),
                cwd=tree.root if tree else None,
                start_new_session=True,
            )
        except OSError as error:
            failure = CrashedError(f"the command cannot start: {error}", Failure.TRANSIENT)
            failure.cost = 0.0
            raise failure from None
        processes.set_root(process.get_pid())
        return process, streams

    def _failure(self, status: int | None, output: str, stderr: str) -> AskError:
        what = f"ended with status {status}" if status else "printed nothing"
        message = f"the command {what}: {self._brief(stderr or output)}".removesuffix(": ")
        if status in _CANNOT_RUN:
            return AskError(message, Failure.BAD_SETUP)
        kind = AskError if status == _TRY_LATER else CrashedError
        return self._failed_run(kind(message, Failure.TRANSIENT), output, stderr)


def _from_caller_dir(command: str) -> str:
    """The command, with the caller's folder put before each relative path to a file there.

    A file that the output is redirected to is taken for one of the checkout's.
    """
    folder = f'"${CALLER_DIR_VARIABLE}"'
    before = [";"]

    def rewritten(token: re.Match[str]) -> str:
        previous, text = before[-1], token[0]
        before.append(text)
        option = found[0] if (found := re.match(r"-*\w[\w-]*=", text)) else ""
        path = "".join(shlex.split(text.removeprefix(option)))
        is_program = previous in ";&|(\n" and not option
        if "cd" in before or previous == ">" or path.startswith("/"):
            return text
        if not _is_file(path) or (is_program and "/" not in path):
            return text
        return f"{option}{folder}/{text.removeprefix(option).removeprefix('./')}"

    result = _SHELL_TOKEN.sub(rewritten, command)
    modules = (name.replace(".", "/") for name in re.findall(r"python\S* -m (\S+)", command))
    files = (f"{module}{end}" for module in modules for end in (".py", "/__main__.py"))
    if CALLER_DIR_VARIABLE not in command and any(map(_is_file, files)):
        return f'PYTHONPATH="$PYTHONPATH":{folder} {result}'
    return result


def _is_file(path: str) -> bool:
    with contextlib.suppress(OSError):  # A prompt may be too long for a file's name.
        return Path(path).is_file()
    return False


async def _kill(
    processes: ProcessTree, process: asyncio.SubprocessTransport, streams: "_Streams"
) -> None:
    processes.end()
    await asyncio.wait([streams.exited], timeout=_LINGER_S)
    process.close()


def _feed(process: asyncio.SubprocessTransport, given: bytes) -> None:
    """A command is free not to read its input."""
    stdin = process.get_pipe_transport(0)
    assert isinstance(stdin, asyncio.WriteTransport)
    stdin.write(given)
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
