"""What a sandboxed program may use, and the watch that ends it when it uses more."""

import os
import selectors
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

_MEBIBYTE = 2**20
_WATCH_INTERVAL_S = 0.1


@dataclass(frozen=True, slots=True)
class Limits:
    cpu_s: float = 10
    wall_s: float = 30
    """Ends a program that waits. It is loose, so that a busy machine changes no outcome."""
    memory_bytes: int = 512 * _MEBIBYTE
    processes: int = 64
    """Threads count too."""
    open_files: int = 128
    disk_bytes: int = 16 * _MEBIBYTE
    output_bytes: int = _MEBIBYTE


DEFAULT_LIMITS = Limits()


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    output: str
    """Standard output and error, as they were interleaved."""
    exceeded: str | None = None
    """The limit that ended it: `time`, `memory` or `output`."""


def supervise(process: "subprocess.Popen[bytes]", limits: Limits) -> Finished:
    output = bytearray()
    try:
        exceeded = _watch(process, output, limits)
    finally:
        # Bubblewrap takes every process of the sandbox with it.
        process.kill()
    text = output[: limits.output_bytes].decode(errors="replace")
    return Finished(process.wait(), text, exceeded)


def _watch(process: "subprocess.Popen[bytes]", output: bytearray, limits: Limits) -> str | None:
    assert process.stdout is not None
    started = watched = time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while len(output) <= limits.output_bytes:
            if selector.select(_WATCH_INTERVAL_S):
                chunk = os.read(process.stdout.fileno(), 65536)
                if not chunk:
                    # Bubblewrap holds the pipe open until it exits, whatever the program closes.
                    process.wait()
                    return None
                output += chunk
            if time.monotonic() - watched >= _WATCH_INTERVAL_S:
                watched = time.monotonic()
                cpu_s, memory_bytes = _usage(process.pid)
                if cpu_s > limits.cpu_s or watched - started > limits.wall_s:
                    return "time"
                if memory_bytes > limits.memory_bytes:
                    return "memory"
    return "output"


def _usage(root_pid: int) -> tuple[float, int]:
    """CPU seconds and resident bytes of a process tree. The kernel limits only each process."""
    statistics = _process_statistics()
    children = defaultdict(list)
    for pid, fields in statistics.items():
        children[int(fields[1])].append(pid)
    ticks = pages = 0
    pending = list(children[root_pid])
    while pending:
        pid = pending.pop()
        ticks += sum(map(int, statistics[pid][11:15]))
        pages += int(statistics[pid][21])
        pending += children[pid]
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE")


def _process_statistics() -> dict[int, list[bytes]]:
    """Each process' fields from its state on, as proc_pid_stat(5) lists them."""
    statistics = {}
    for entry in Path("/proc").iterdir():
        if entry.name.isdigit():
            try:
                fields = (entry / "stat").read_bytes().rpartition(b")")[2].split()
            except OSError:
                continue
            if fields:
                statistics[int(entry.name)] = fields
    return statistics
