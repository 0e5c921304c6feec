"""Runs tests in a temporary tree, so that its code runs and the user's checkout is left alone."""

import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from evaluator.code.history import Change, Repository, git, git_environment
from evaluator.common.processes import spawned
from evaluator.common.secrets import is_secret_variable
from evaluator.common.supervision import Finished, supervise

SHOWN_ROOT = "/workspace"
"""Replaces the tree's path in the output, so that a trace is the same in every run."""

_DEPENDENCIES = ("node_modules", ".venv", "venv", "vendor")
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "CLASSPATH", "RUBYLIB", "PERL5LIB")
_MAX_OUTPUT_BYTES = 2**21


class AbandonedError(Exception):
    """The caller set `stop` while the tests were running."""


def withheld_variables(passed: Collection[str]) -> list[str]:
    """A repository's tests get no secret that the user did not pass by name."""
    secret = {name for name, value in os.environ.items() if is_secret_variable(name, value)}
    return sorted(secret.difference(passed))


class Tree:
    """A clone that borrows the repository's objects and the checkout's installed packages."""

    def __init__(
        self,
        repository: Repository,
        folder: Path,
        stop: threading.Event,
        passed: Collection[str] = (),
    ) -> None:
        self._checkout = repository.root.resolve()
        self._top = self._checkout.joinpath(*[".."] * repository.prefix.count("/")).resolve()
        self._clone = folder.resolve() / self._top.name
        self._root = self._clone / repository.prefix
        self._output = folder / f"{self._top.name}.output"
        self._stop = stop
        self._withheld = withheld_variables(passed)
        git(folder, "clone", "-q", "--shared", "--no-checkout", str(self._top), str(self._clone))
        self._installed = self._installed_folders()

    def check_out(self, commit: str, tests_of: str, tests: Sequence[Change] = ()) -> None:
        """Check out `commit`, and apply the changes that `tests_of` made to these tests."""
        git(self._clone, "checkout", "-q", "--force", "--detach", commit)
        git(self._clone, "clean", "-qffdx", *(f"--exclude=/{path}" for path in self._installed))
        for gone in (change.old_path for change in tests if change.old_path != change.new_path):
            if gone:
                (self._root / gone).unlink(missing_ok=True)
        self._root.mkdir(parents=True, exist_ok=True)
        if written := [change.new_path for change in tests if change.new_path]:
            git(self._root, "checkout", "-q", tests_of, "--", *written)
        for path in self._installed:
            if not os.path.lexists(self._clone / path) and (self._clone / path).parent.is_dir():
                self._link(self._top / path, self._clone / path)

    def run(
        self, command: str, tests: Sequence[str], sources: Sequence[str], timeout_s: float
    ) -> Finished:
        """`sources` are the files under test, which must not be imported from anywhere else."""
        named = shlex.join(f"./{path}" if path.startswith("-") else path for path in tests)
        # A file and not a pipe, which a child that outlives the tests would keep open.
        with (
            self._output.open("wb") as output,
            spawned(
                command.replace("{tests}", named),
                shell=True,
                cwd=self._root,
                env=self._environment(sources),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            ) as process,
        ):
            run = supervise(process, timeout_s, lambda: "stop" if self._stop.is_set() else None)
        if self._stop.is_set():
            raise AbandonedError
        with self._output.open("rb") as written:
            written.seek(max(self._output.stat().st_size - _MAX_OUTPUT_BYTES, 0))
            text = written.read().decode(errors="replace")
        for spelling in (self._clone.as_uri().removeprefix("file://"), str(self._clone)):
            text = text.replace(spelling, SHOWN_ROOT)
        return replace(run, output=text)

    def ran_users_copy(self, run: Finished, sources: Sequence[str]) -> bool:
        """Whether the output shows that a source ran from the user's checkout."""
        return any(
            re.search(rf"{re.escape(str(self._checkout / path))}(?::\d|\", line)", run.output)
            for path in sources
        )

    def _installed_folders(self) -> list[str]:
        if not (self._top / ".git").exists():
            return []  # A bare repository has no checkout.
        untracked = os.fsdecode(git(self._top, "ls-files", "-z", "--others", "--directory"))
        paths = (PurePosixPath(path) for path in untracked.split("\0"))
        return [str(path) for path in paths if path.name in _DEPENDENCIES]

    def _link(self, installed: Path, link: Path) -> None:
        """npm links a workspace's own packages into node_modules. Those must lead to the tree."""
        if installed.name == "node_modules" or installed.name.startswith("@"):
            link.mkdir()
            for package in installed.iterdir():
                if package.name not in (".cache", ".vite"):
                    self._link(package, link / package.name)
        else:
            link.symlink_to(self._in_tree(installed))

    def _in_tree(self, path: Path) -> Path:
        """The tree's counterpart of a path into the checkout's own code."""
        real = path.resolve()
        if not real.is_relative_to(self._top):
            return path
        within = real.relative_to(self._top)
        return self._clone / within if set(within.parts).isdisjoint(_DEPENDENCIES) else path

    def _environment(self, sources: Sequence[str]) -> dict[str, str]:
        variables = git_environment() | {"PYTHONDONTWRITEBYTECODE": "1", "PWD": str(self._root)}
        for name in self._withheld:
            variables.pop(name, None)
        for name in variables.keys() & _SEARCH_PATHS:
            entries = variables[name].split(os.pathsep)
            moved = (self._in_tree(Path(e)) if Path(e).is_absolute() else e for e in entries)
            variables[name] = os.pathsep.join(map(str, moved))
        # These come before an editable or ordinary install of the package itself.
        ahead = [*map(str, self._import_roots(sources)), variables.get("PYTHONPATH")]
        return variables | {"PYTHONPATH": os.pathsep.join(filter(None, ahead))}

    def _import_roots(self, sources: Sequence[str]) -> list[Path]:
        """Every folder from which Python could import the sources, unless it hides Python's own."""
        above = (up for path in sources if path.endswith(".py") for up in Path(path).parents[::-1])
        folders = (self._root / folder for folder in dict.fromkeys([Path(), Path("src"), *above]))
        roots: list[Path] = []
        packages: list[Path] = []
        for folder in filter(Path.is_dir, folders):
            if folder != self._root and (folder / "__init__.py").exists():
                packages.append(folder)
            hides = any(file.stem in sys.stdlib_module_names for file in folder.glob("*.py"))
            if not any(map(folder.is_relative_to, packages)) and (
                folder == self._root or not hides
            ):
                roots.append(folder)
        return roots
