"""Ends the whole tree of a process that we started, on every way out of this one.

A tree is known in three ways, since each alone can be left: by a mark in its environment, by its
session, and by descent. A watchdog ends every tree if this process is killed. It runs this file as
a script, which therefore imports nothing of the package.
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

# Each line that it is sent lists the sessions now running. However we end, the pipe closes.
_WATCHDOG = """exec 3<&0
{ while read -r line; do last=$line; done; [ "$last" = ended ] || exec "$@" $last; } <&3 &"""

_command_process: int | None = None


def run_as_command() -> None:
    """Say that this process is driftgate's own, and not that of a program which imports it."""
    global _command_process
    _command_process = os.getpid()


def is_command() -> bool:
    return _command_process == os.getpid()


class ProcessTree:
    """Start its root with `environment()` and `start_new_session=True`, then call `rooted_at`."""

    def __init__(self) -> None:
        self._keeper = _keeper()
        self._number = str(next(self._keeper.numbers))
        self._sessions: set[int] = set()

    def environment(self, variables: Mapping[str, str] = os.environ) -> dict[str, str]:
        return {**variables, self._keeper.variable: self._number}

    def rooted_at(self, process_id: int) -> None:
        self._sessions = {process_id}
        self._keeper.watch(added=self._sessions)

    def end(self) -> None:
        _end(self._keeper.variable, self._number, self._sessions)
        self.release()

    def release(self) -> None:
        """What is left of it may run until this process ends. The root's id may now be reused."""
        self._keeper.watch(removed=self._sessions)
        self._sessions = set()


@contextmanager
def spawned(
    command: str | Sequence[str], *, env: Mapping[str, str] = os.environ, **options: Any
) -> Iterator["subprocess.Popen[Any]"]:
    """`subprocess.Popen`, of which nothing is left running after the block."""
    tree = ProcessTree()
    marked = tree.environment(env)
    with subprocess.Popen(command, env=marked, start_new_session=True, **options) as process:
        try:
            tree.rooted_at(process.pid)
            yield process
        finally:
            tree.end()


def adopt_children() -> None:
    """Whatever code of the user's starts in a command of ours ends with that command."""
    if is_command():
        os.environ[_keeper().variable] = "0"


@contextmanager
def children_end_with_us() -> Iterator[None]:
    """If the process exits while this thread is in the block, what the thread started is ended.

    In another program's process, that is all that we can tell from the program's own children.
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
                _end(None, None, (), roots=[int(child) for child in children])

    atexit.register(end_their_children)
    return threads


class _Keeper:
    """Holds the watchdog of one process."""

    def __init__(self) -> None:
        # The name is unique, so that a driftgate inside a tree adds its mark to the outer one.
        self.variable = f"DRIFTGATE_TREE_{os.urandom(8).hex().upper()}"
        self.numbers = count(1)
        self._sessions: set[int] = set()
        self._telling = threading.Lock()
        reading, writing = os.pipe()
        self._pipe = os.fdopen(writing, "wb", buffering=0)
        with os.fdopen(reading) as stdin:
            subprocess.run(
                ["/bin/sh", "-c", _WATCHDOG, "sh", sys.executable, "-P", __file__, self.variable],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                check=False,
            )
        atexit.register(self._end_all)
        os.register_at_fork(after_in_child=self._pipe.close)

    def watch(self, *, added: Collection[int] = (), removed: Collection[int] = ()) -> None:
        with self._telling:
            self._sessions = self._sessions.union(added).difference(removed)
            self._tell(" ".join(map(str, self._sessions)))

    def _tell(self, line: str) -> None:
        with suppress(OSError, ValueError):
            self._pipe.write(f"{line}\n".encode())

    def _end_all(self) -> None:
        import psutil

        if self._pipe.closed:  # This is a fork, and the trees are its parent's.
            return
        children = psutil.Process().children() if self.variable in os.environ else []
        _end(self.variable, None, self._sessions, roots=[child.pid for child in children])
        self._tell("ended")
        self._pipe.close()


_keepers: dict[int, _Keeper] = {}
_starting = threading.Lock()


def _keeper() -> _Keeper:
    """A forked worker has its own."""
    if (process_id := os.getpid()) not in _keepers:
        with _starting:
            if process_id not in _keepers:
                _keepers[process_id] = _Keeper()
    return _keepers[process_id]


def _end(
    variable: str | None, number: str | None, sessions: Collection[int], roots: Collection[int] = ()
) -> None:
    """All are stopped before any is killed, or one could start another, or orphan a child."""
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
    _end(sys.argv[1], None, [int(session) for session in sys.argv[2:]])
