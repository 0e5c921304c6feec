"""Kills the whole tree of a child process, however this process ends.

A process belongs to a tree by a mark in its environment, by its session, or by descent. All three
are checked, since a program can shed any one of them. If this process is killed, a watchdog kills
the trees by running this file as a script, so the file must import nothing from the package.
"""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil

# Each input line lists the running sessions. The pipe closes however this process ends.
_WATCHDOG_SCRIPT = """exec 3<&0
{ while read -r line; do last=$line; done; [ "$last" = ended ] || exec "$@" $last; } <&3 &"""

_command_process: int | None = None


def run_as_command() -> None:
    """Mark this process as a driftgate command, rather than a program that imports driftgate."""
    global _command_process
    _command_process = os.getpid()


def is_command() -> bool:
    return _command_process == os.getpid()


class ProcessTree:
    """Start its root with `environment()` and `start_new_session=True`, then call `set_root`."""

    def __init__(self) -> None:
        self._watchdog = _watchdog()
        self._number = str(next(self._watchdog.numbers))
        self._sessions: set[int] = set()

    def environment(self, variables: Mapping[str, str] = os.environ) -> dict[str, str]:
        return {**variables, self._watchdog.variable: self._number}

    def set_root(self, process_id: int) -> None:
        self._sessions = {process_id}
        self._watchdog.watch(added=self._sessions)

    def end(self) -> None:
        _kill_trees(self._watchdog.variable, self._number, self._sessions)
        self.release()

    def release(self) -> None:
        """Forget the root's id, which may be reused. Leftovers run until this process ends."""
        self._watchdog.watch(removed=self._sessions)
        self._sessions = set()


@contextmanager
def spawned(
    command: str | Sequence[str], *, env: Mapping[str, str] = os.environ, **options: Any
) -> Iterator["subprocess.Popen[Any]"]:
    """Like `subprocess.Popen`, but the whole process tree is killed after the block."""
    tree = ProcessTree()
    marked = tree.environment(env)
    with subprocess.Popen(command, env=marked, start_new_session=True, **options) as process:
        try:
            tree.set_root(process.pid)
            yield process
        finally:
            tree.end()


def adopt_children() -> None:
    """In a driftgate command, kill at exit every process that the user's own code starts."""
    if is_command():
        os.environ[_watchdog().variable] = "0"


@contextmanager
def kill_children_at_exit() -> Iterator[None]:
    """If the process exits while this thread is in the block, kill the thread's children.

    When driftgate is a library, only the thread separates our children from the host program's.
    """
    threads, thread = _running_threads(os.getpid()), threading.get_native_id()
    threads.add(thread)
    try:
        yield
    finally:
        threads.discard(thread)


@cache
def _running_threads(process_id: int) -> set[int]:
    threads: set[int] = set()

    def end_their_children() -> None:
        for thread in list(threads) if os.getpid() == process_id else ():
            with suppress(OSError):  # Only Linux lists them.
                children = Path(f"/proc/self/task/{thread}/children").read_text().split()
                _kill_trees(None, None, (), roots=[int(child) for child in children])

    atexit.register(end_their_children)
    return threads


class _Watchdog:
    """A detached shell that is sent the running sessions, and kills them if this process dies."""

    def __init__(self) -> None:
        # The name is unique, so that a driftgate inside a tree adds its mark to the outer one.
        self.variable = f"DRIFTGATE_TREE_{os.urandom(8).hex().upper()}"
        self.numbers = count(1)
        self._sessions: set[int] = set()
        self._lock = threading.Lock()
        killer = [sys.executable, "-P", __file__, self.variable]
        reading, writing = os.pipe()
        self._pipe = os.fdopen(writing, "wb", buffering=0)
        with os.fdopen(reading) as stdin:
            subprocess.run(
                ["/bin/sh", "-c", _WATCHDOG_SCRIPT, "sh", *killer],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                check=False,
            )
        atexit.register(self._end_all)
        os.register_at_fork(after_in_child=self._pipe.close)

    def watch(self, *, added: Collection[int] = (), removed: Collection[int] = ()) -> None:
        with self._lock:
            self._sessions = self._sessions.union(added).difference(removed)
            self._send(" ".join(map(str, self._sessions)))

    def _send(self, line: str) -> None:
        with suppress(OSError, ValueError):
            self._pipe.write(f"{line}\n".encode())

    def _end_all(self) -> None:
        import psutil

        if self._pipe.closed:  # This is a fork, and the trees are its parent's.
            return
        children = psutil.Process().children() if self.variable in os.environ else []
        _kill_trees(self.variable, None, self._sessions, roots=[child.pid for child in children])
        self._send("ended")
        self._pipe.close()


_watchdogs: dict[int, _Watchdog] = {}
_starting = threading.Lock()


def _watchdog() -> _Watchdog:
    """Each process has its own, so a forked worker starts another."""
    if (process_id := os.getpid()) not in _watchdogs:
        with _starting:
            if process_id not in _watchdogs:
                _watchdogs[process_id] = _Watchdog()
    return _watchdogs[process_id]


def _kill_trees(
    variable: str | None, number: str | None, sessions: Collection[int], roots: Collection[int] = ()
) -> None:
    """Suspend every process before killing any, so that none can fork or orphan a child."""
    import psutil

    def belongs(process: "psutil.Process") -> bool:
        if process.pid in roots or os.getsid(process.pid) in sessions:
            return True
        mark = process.environ().get(variable) if variable else None
        return mark is not None and number in (None, mark)

    stopped: dict[int, psutil.Process] = {}
    try:
        known = -1
        while len(stopped) > known:
            known = len(stopped)
            for process_id in set(psutil.pids()) - stopped.keys() - {os.getpid()}:
                with suppress(psutil.Error, OSError):
                    process = psutil.Process(process_id)
                    if process.ppid() in stopped or belongs(process):
                        stopped[process_id] = process
                        process.suspend()
    finally:
        for process in stopped.values():
            with suppress(psutil.Error):
                process.kill()


if __name__ == "__main__":
    _kill_trees(sys.argv[1], None, [int(session) for session in sys.argv[2:]])
