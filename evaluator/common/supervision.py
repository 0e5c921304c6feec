"""Waits for a running program, within limits on its time and output."""

import os
import select
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

_CHECK_INTERVAL_S = 0.1


@dataclass(frozen=True, slots=True)
class Finished:
    status: int | None
    """None if it went over a limit."""
    output: str
    seconds: float
    exceeded: str | None = None
    """The limit that it went over: `time`, `output`, or the one that `check` named."""


def supervise(
    process: "subprocess.Popen[bytes]",
    timeout_s: float,
    check: Callable[[], str | None],
    max_output_bytes: int = 0,
) -> Finished:
    """Wait until the process exits or goes over a limit. The caller then kills what is left.

    `check` is called ten times a second, and may name a limit that was exceeded, or raise.
    Output is collected only if stdout is a pipe.
    """
    output, exceeded = bytearray(), None
    started = checked = time.monotonic()
    while not exceeded and not _wait_briefly(process, output):
        if len(output) > max_output_bytes:
            exceeded = "output"
        elif time.monotonic() - checked >= _CHECK_INTERVAL_S:
            checked = time.monotonic()
            exceeded = "time" if checked - started > timeout_s else check()
    text = output[:max_output_bytes].decode(errors="replace")
    return Finished(process.returncode, text, time.monotonic() - started, exceeded)


def _wait_briefly(process: "subprocess.Popen[bytes]", output: bytearray) -> bool:
    """Add to `output` what the process prints next, and return whether it has exited."""
    if process.stdout:
        poll = select.poll()
        poll.register(process.stdout, select.POLLIN)
        if not poll.poll(_CHECK_INTERVAL_S * 1000):
            return False
        if chunk := os.read(process.stdout.fileno(), 65536):
            output += chunk
            return False
    with suppress(subprocess.TimeoutExpired):
        process.wait(_CHECK_INTERVAL_S)
    return process.returncode is not None
