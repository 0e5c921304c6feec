"""Finds the installed programs and packages that a test command needs to see in the sandbox."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from evaluator.code.trees import Tree

_SYSTEM = (
    *("/usr/share", "/usr/libexec", "/usr/include", "/usr/local/share", "/etc/ssl/certs"),
    *("/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf", "/etc/localtime"),
    *("/etc/mime.types", "/etc/maven", "/etc/os-release"),
)
# Version managers and package caches, without the files beside them that hold logins.
_IN_HOME = (
    *(".pyenv", ".asdf", ".nvm", ".volta", ".rbenv", ".rustup", ".sdkman", ".tool-versions"),
    *(".local/lib", ".local/share/uv/python", ".local/share/mise", ".gem/ruby", "go/pkg/mod"),
    *(".cargo/registry", ".cargo/git", ".m2/repository"),
)
# Never a whole prefix, which may be the user's home.
_IN_PREFIX = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_ASK_PYTHON = "import json, sys; print(json.dumps([sys.executable, *sys.path]))"


def toolchain(
    words: Sequence[str], environment: Mapping[str, str], tree: Tree, root: Path
) -> list[Path]:
    """The paths that a command of these words needs, run in `root`. None is the user's code."""
    repo = tree.users_top
    search_path = environment.get("PATH", os.defpath)
    names = (str(root / word) if "/" in word else word for word in (*words, "python3", "node"))
    programs = [Path(found) for name in names if (found := shutil.which(name, path=search_path))]
    installed = [repo / folder for folder in tree.installed.folders]
    programs += [python for folder in installed for python in folder.glob("bin/python")]
    programs += list(filter(None, map(_interpreter_of, programs)))
    siblings = (program.with_name("python") for program in programs)
    imported: list[Path] = []
    for python in dict.fromkeys([*siblings, *(p for p in programs if p.name.startswith("python"))]):
        # A script of the repository may have that name too, and must not run out here.
        if python.is_file() and not _is_users_code(python, tree):
            paths = _python_paths(python, environment)
            programs += paths[:1]
            imported += paths[1:]
    folders = {Path(entry) for entry in search_path.split(os.pathsep) if entry.startswith("/")}
    folders |= {link.parent for program in programs for link in _links_to(program)}
    prefixes = {folder.parent for folder in folders if folder.name == "bin"}
    prefixes = {prefix for prefix in prefixes if not _is_users_code(prefix, tree)}
    home = Path(environment["HOME"])
    paths = [
        *map(Path, _SYSTEM),
        *Path("/etc").glob("java*"),
        *(home / name for name in _IN_HOME),
        *(prefix / name for prefix in prefixes for name in _IN_PREFIX),
        *(prefix for prefix in prefixes if _is_installation(prefix)),
        *folders,
        *installed,
        *imported,
    ]
    shown = {
        path
        for path in (Path(os.path.normpath(path)) for path in paths)
        if path.exists()
        and not (home.is_relative_to(path) or repo.is_relative_to(path))
        and not _is_users_code(path, tree)
        and not (path.is_relative_to(repo) and "node_modules" in path.relative_to(repo).parts)
    }
    return sorted(path for path in shown if shown.isdisjoint(path.parents))


def _is_users_code(path: Path, tree: Tree) -> bool:
    """In the user's tree, which may hold the fix, and in none of its environments."""
    repo = tree.users_top
    if not path.is_relative_to(repo):
        return False
    within = path.relative_to(repo)
    return not any(
        str(folder) in tree.installed.folders
        or any((repo / folder / name).exists() for name in ("pyvenv.cfg", "conda-meta"))
        for folder in (within, *within.parents)
        if folder.parts
    )


def _is_installation(prefix: Path) -> bool:
    """Go and a JDK need more of their own folder than its programs and libraries."""
    return (prefix / "pkg/tool").is_dir() or (prefix / "conf/security").is_dir()


def _links_to(program: Path) -> Iterator[Path]:
    """Each step from a link to the program itself. A virtual environment's Python has several."""
    yield program
    while program.is_symlink():
        program = Path(os.path.normpath(program.parent.resolve() / program.readlink()))
        yield program


def _interpreter_of(script: Path) -> Path | None:
    if not os.access(script, os.R_OK):
        return None
    with script.open("rb") as file:
        line = os.fsdecode(file.readline(300))
    named = line[2:].split() if line.startswith("#!") else []
    return Path(named[0]) if named and Path(named[0]).is_absolute() else None


def _python_paths(python: Path, environment: Mapping[str, str]) -> list[Path]:
    """The real interpreter, which may be behind a shim, and then the folders it imports from."""
    try:
        printed = subprocess.check_output(
            [python, "-c", _ASK_PYTHON],
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=60,
        )
        return [Path(path) for path in json.loads(printed) if path.startswith("/")]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []  # Running the tests will show what is wrong.
