"""Finds the interpreter that a reproduction names, and the few files that it needs to start."""

import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Interpreter:
    command: tuple[str, ...]
    visible: tuple[Path, ...]
    """Never its whole prefix, which may be the user's home or ~/.local."""
    environment: dict[str, str] = field(default_factory=dict)


@cache
def find_interpreter(program: str) -> Interpreter | None:
    """None for a program that is not Python, Node or Java, or is not installed."""
    if re.fullmatch(r"python[\d.]*", program):
        return _python()
    if program == "node":
        return _node()
    if program == "java":
        return _java()
    return None


def _python() -> Interpreter:
    executable = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    library = Path(sysconfig.get_path("stdlib")).resolve()
    visible = (executable, library, *_shared_libraries(executable))
    # Otherwise a set prints in another order on each run.
    return Interpreter((str(executable),), visible, {"PYTHONHASHSEED": "0"})


def _node() -> Interpreter | None:
    answer = _ask("node", "-p", "process.execPath")
    if not answer:
        return None
    executable = Path(answer.strip().splitlines()[0])
    return Interpreter((str(executable),), (executable, *_shared_libraries(executable)))


def _java() -> Interpreter | None:
    found = re.search(r"java\.home = (.+)", _ask("java", "-XshowSettings:properties", "-version"))
    if not found:
        return None
    home = Path(found[1])
    visible = (home / "bin/java", home / "lib", home / "conf", *Path("/etc").glob("java*"))
    options = ("-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
    return Interpreter((str(home / "bin/java"), *options), visible)


def _ask(program: str, *arguments: str) -> str:
    """Ask a program where it lives: the one on the PATH may be a version manager's shim."""
    if shutil.which(program) is None:
        return ""
    finished = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    return finished.stdout + finished.stderr if finished.returncode == 0 else ""


def _shared_libraries(executable: Path) -> list[Path]:
    return sorted((executable.parent.parent / "lib").glob("lib*.so*"))
