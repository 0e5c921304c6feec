"""Runs a program in bubblewrap, within limits, with no network and only the files given to it."""

import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from evaluator.common.errors import InputError
from evaluator.common.supervision import Finished, supervise
from evaluator.inputs.limits import MEGABYTE

WORKING_DIRECTORY = "/app"

_NOBODY = 65534
_SYSTEM_PATH = "/usr/bin:/bin"
# Not all of /usr: containers keep the user's checkout in /usr/src.
_SYSTEM_FILES = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/local/lib"),
    *("/usr/share/zoneinfo", "/usr/share/nodejs", "/etc/alternatives", "/etc/ld.so.cache"),
)
_NAMESPACES = ("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts")


@dataclass(frozen=True, slots=True)
class Limits:
    cpu_s: float = 10
    wall_s: float = 30
    """Ends a program that waits. It is loose, so that a busy machine changes no outcome."""
    memory_bytes: int = 512 * MEGABYTE
    processes: int = 64
    """Threads count too."""
    open_files: int = 128
    disk_bytes: int = 16 * MEGABYTE
    output_bytes: int = MEGABYTE


DEFAULT_LIMITS = Limits()


def run_sandboxed(
    command: Sequence[str],
    *,
    files: Mapping[str, str],
    environment: Mapping[str, str],
    visible: Sequence[Path],
    limits: Limits,
) -> Finished:
    """Run `command` in a folder of `files`. It can read the system's libraries and `visible`."""
    bubblewrap = shutil.which("bwrap")
    if bubblewrap is None:
        raise InputError("bubblewrap (bwrap) is not installed")
    variables = {"PATH": _SYSTEM_PATH, "HOME": "/tmp", **environment}
    arguments = [
        *(bubblewrap, *_isolation(), *_mounts(visible, limits), "--"),
        *_without_privileges(),
        *_resource_limits(limits),
        *("sh", "-c", 'tar -xmf - && exec "$@" </dev/null', "sh"),
        # Set last, so that no variable reaches a program that still has privileges.
        *("env", "-i", "--", *(f"{name}={value}" for name, value in variables.items())),
        *command,
    ]
    with tempfile.TemporaryFile() as archive:
        _pack(files, archive)
        with subprocess.Popen(
            arguments,
            stdin=archive,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={"PATH": _SYSTEM_PATH},
            cwd="/",
        ) as process:
            try:
                check = partial(_exceeded, process.pid, limits)
                return supervise(process, limits.wall_s, check, limits.output_bytes)
            finally:
                process.kill()  # Bubblewrap takes every process of the sandbox with it.


def _isolation() -> list[str]:
    options = [*_NAMESPACES, "--unshare-cgroup-try", "--hostname", "sandbox"]
    options += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if os.geteuid() == 0:
        return [*options, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    return [*options, "--unshare-user", "--disable-userns"]


def _without_privileges() -> list[str]:
    """The kernel exempts root from the limit on processes, so root's programs run as nobody.

    A user namespace gives each sandbox a count of its own. It maps no user, so that the
    program can make no namespace inside it.
    """
    if os.geteuid() != 0:
        return []
    identity = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups", "--inh-caps=-all"]
    return ["setpriv", *identity, "unshare", "--user"]


def _mounts(visible: Sequence[Path], limits: Limits) -> list[str]:
    options = ["--proc", "/proc", "--dev", "/dev"]
    for scratch in (WORKING_DIRECTORY, "/tmp", "/dev/shm"):
        options += ["--perms", "1777", "--size", str(limits.disk_bytes), "--tmpfs", scratch]
    paths = [Path(path) for path in _SYSTEM_FILES]
    paths += [path for path in visible if not any(map(path.is_relative_to, _SYSTEM_FILES))]
    # Left to itself, bubblewrap makes parents that only their owner can enter.
    for parent in sorted({parent for path in paths for parent in path.parents[:-1]}):
        options += ["--dir", str(parent)]
    for path in paths:
        options += ["--ro-bind-try", str(path), str(path)]
    return [*options, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKING_DIRECTORY]


def _resource_limits(limits: Limits) -> list[str]:
    return [
        "prlimit",
        f"--nproc={limits.processes}",
        f"--data={limits.memory_bytes}",
        f"--fsize={limits.disk_bytes}",
        f"--nofile={limits.open_files}",
        "--core=0",
    ]


def _pack(files: Mapping[str, str], archive: IO[bytes]) -> None:
    """Send the files as a tar on stdin, so that their names never reach the host's disk."""
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, text in files.items():
            path = PurePosixPath(name)
            if path.is_absolute() or ".." in path.parts:
                raise InputError(f"the reproduction's file {name!r} lies outside its own folder")
            content = text.encode(errors="replace")
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    archive.seek(0)


def _exceeded(root_pid: int, limits: Limits) -> str | None:
    """Add up the CPU time and memory of the whole tree, since the kernel limits each process."""
    import psutil

    cpu_s, memory_bytes = 0.0, 0
    for child in psutil.Process(root_pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            times = child.cpu_times()
            cpu_s += times.user + times.system + times.children_user + times.children_system
            memory_bytes += child.memory_info().rss
    if cpu_s > limits.cpu_s:
        return "time"
    return "memory" if memory_bytes > limits.memory_bytes else None
