"""Runs a program in bubblewrap, within limits, with no network and only the files given to it."""

import io
import os
import resource
import shutil
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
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
_SECONDS_BETWEEN_DISK_CHECKS = 2.0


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


@dataclass(frozen=True, slots=True)
class Workspace:
    """A throwaway folder that the program may write to, and sees at `mounted_at`."""

    folder: Path
    mounted_at: Path
    working_directory: Path
    read_only: Mapping[Path, Path]
    """Further folders to show, by the path at which the program sees them."""


def run_sandboxed(
    command: Sequence[str],
    *,
    files: Mapping[str, str],
    environment: Mapping[str, str],
    visible: Sequence[Path],
    limits: Limits,
    workspace: Workspace | None = None,
    cancelled: Callable[[], bool] = bool,
) -> Finished:
    """Run `command` in a folder of `files`. It can read the system's libraries and `visible`."""
    bubblewrap = shutil.which("bwrap")
    if bubblewrap is None:
        raise InputError("bubblewrap (bwrap) is not installed")
    variables = {"PATH": _SYSTEM_PATH, "HOME": "/tmp", **environment}
    if workspace and os.geteuid() == 0:
        # The program will run as nobody. `chown -R` follows no link.
        subprocess.run(["chown", "-R", f"{_NOBODY}:{_NOBODY}", workspace.folder], check=True)
    mounts = _mounts(visible, limits, Path(variables["HOME"]), workspace)
    disk_is_full = _disk_watch(workspace.folder, limits) if workspace else bool
    arguments = [
        *(bubblewrap, *_isolation(), *mounts, "--"),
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

            def check() -> str | None:
                if cancelled():
                    return "cancelled"
                return "disk" if disk_is_full() else _exceeded(process.pid, limits)

            try:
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


def _mounts(
    visible: Sequence[Path], limits: Limits, home: Path, workspace: Workspace | None
) -> list[str]:
    paths = [Path(path) for path in _SYSTEM_FILES]
    paths += [path for path in visible if not any(map(path.is_relative_to, _SYSTEM_FILES))]
    mounts = {path: ["--ro-bind-try", str(path)] for path in paths}
    scratch = [Path("/tmp"), Path("/dev/shm")]
    scratch.append(home if workspace else Path(WORKING_DIRECTORY))
    for path in scratch:
        mounts[path] = ["--perms", "1777", "--size", str(limits.disk_bytes), "--tmpfs"]
    if workspace:
        mounts[workspace.mounted_at] = ["--bind", str(workspace.folder)]
        mounts |= {at: ["--ro-bind", str(path)] for at, path in workspace.read_only.items()}
    # Left to itself, bubblewrap makes parents that only their owner can enter.
    parents = {parent: ["--dir"] for path in mounts for parent in path.parents[:-1]}
    options = ["--proc", "/proc", "--dev", "/dev"]
    for path, mount in sorted((parents | mounts).items()):  # A folder before what is in it.
        options += [*mount, str(path)]
    start = str(workspace.working_directory) if workspace else WORKING_DIRECTORY
    return [*options, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", start]


def _resource_limits(limits: Limits) -> list[str]:
    def capped(kind: int, wanted: int) -> int:
        hard = resource.getrlimit(kind)[1]
        return wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)

    return [
        "prlimit",
        f"--nproc={capped(resource.RLIMIT_NPROC, limits.processes)}",
        f"--data={limits.memory_bytes}",
        f"--fsize={limits.disk_bytes}",
        f"--nofile={capped(resource.RLIMIT_NOFILE, limits.open_files)}",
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


def _disk_watch(folder: Path, limits: Limits) -> Callable[[], bool]:
    """Whether the folder has outgrown the limit. It is on disk, where only each file is limited."""

    def size() -> int:
        total = 0
        for parent, _, names in os.walk(folder):
            with suppress(OSError):
                total += sum(Path(parent, name).lstat().st_size for name in names)
        return total

    most, checked = size() + limits.disk_bytes, time.monotonic()

    def is_full() -> bool:
        nonlocal checked
        if time.monotonic() - checked < _SECONDS_BETWEEN_DISK_CHECKS:
            return False
        full, checked = size() > most, time.monotonic()
        return full

    return is_full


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
