"""Lets a temporary checkout use the user's installed packages, but never the user's own code."""

import os
import re
import shutil
import site
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from evaluator.code.history import git
from evaluator.code.roles import is_product
from evaluator.common.errors import InputError

DEPENDENCIES = ("node_modules", ".venv", "venv", "vendor")
_GENERATED = re.compile(r"(?:^|/)_version\.py$|\.so$")
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "CLASSPATH", "RUBYLIB", "PERL5LIB")
_EDITABLE_INSTALLS = ("*.pth", "__editable__*.py")


class Installed:
    """What installing a project left in the user's tree, which git does not track."""

    def __init__(self, users_top: Path, top: Path) -> None:
        self._users_top, self._top = users_top, top
        try:
            listed = git(users_top, "ls-files", "-z", "--others", "--directory")
            untracked = [path.rstrip("/") for path in os.fsdecode(listed).split("\0")]
        except InputError:  # It is a plain folder, or a bare repository.
            untracked = [path.name for path in users_top.iterdir()]
        self.folders = [path for path in untracked if PurePosixPath(path).name in DEPENDENCIES]
        self.generated = [path for path in untracked if _GENERATED.search(path)]
        """Modules that a build writes, without which a package cannot be imported."""

    def copy_generated(self) -> None:
        for path in filter(self._is_missing, self.generated):
            if (self._users_top / path).is_file():
                shutil.copy2(self._users_top / path, self._top / path)

    def link_folders(self) -> None:
        for path in filter(self._is_missing, self.folders):
            self._link(self._users_top / path, self._top / path)

    def search_paths(
        self, variables: Mapping[str, str], root: Path, files: Iterable[str]
    ) -> dict[str, str]:
        """Paths that led into the user's tree lead to the checkout, which Python tries first."""
        paths = {
            name: [
                str(self._in_tree(Path(entry))) if entry.startswith("/") else entry
                for entry in variables[name].split(os.pathsep)
            ]
            for name in _SEARCH_PATHS
            if variables.get(name)
        }
        folders = (*self._editable_roots(variables), root / "src", *self._package_roots(files))
        roots = [root, *filter(_is_import_root, dict.fromkeys(folders))]
        paths["PYTHONPATH"] = [*map(str, roots), *paths.get("PYTHONPATH", ())]
        return {name: os.pathsep.join(dict.fromkeys(entries)) for name, entries in paths.items()}

    def _is_missing(self, path: str) -> bool:
        return not os.path.lexists(self._top / path) and (self._top / path).parent.is_dir()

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
        """The checkout's counterpart of a path into the user's own code."""
        real = path.resolve()
        if not real.is_relative_to(self._users_top):
            return path
        within = real.relative_to(self._users_top)
        return self._top / within if set(within.parts).isdisjoint(DEPENDENCIES) else path

    def _package_roots(self, files: Iterable[str]) -> list[Path]:
        """The folders that hold top-level packages. They come before an installed copy."""
        markers = (path for path in files if path.endswith("/__init__.py") and is_product(path))
        packages = {PurePosixPath(path).parent for path in markers}
        outermost = (package for package in packages if packages.isdisjoint(package.parents))
        return sorted({self._top / package.parent for package in outermost})

    def _editable_roots(self, variables: Mapping[str, str]) -> Iterator[Path]:
        """The counterparts of the folders that `pip install -e` points at."""
        for file in self._editable_installs(variables):
            with suppress(OSError):
                text = file.read_text(errors="replace")
                # A .pth file names a folder to search. A finder maps a name to its package.
                named = [Path(line) for line in text.splitlines() if line.startswith("/")]
                named += [Path(path).parent for path in re.findall(r"': '(/[^']+)'", text)]
                moved = map(self._in_tree, named)
                yield from (folder for folder in moved if folder.is_relative_to(self._top))

    def _editable_installs(self, variables: Mapping[str, str]) -> list[Path]:
        """Of every environment that a test command is likely to use."""
        prefixes = [Path(entry).parent for entry in variables.get("PATH", "").split(os.pathsep)]
        prefixes += [Path(sys.prefix), *(self._users_top / path for path in self.folders)]
        sites = {found for prefix in prefixes for found in prefix.glob("lib/python*/site-packages")}
        sites.add(Path(site.getusersitepackages()))
        return sorted(
            file for folder in sites for name in _EDITABLE_INSTALLS for file in folder.glob(name)
        )


def _is_import_root(folder: Path) -> bool:
    """A package is none, nor is a folder whose modules would hide Python's own."""
    modules = {file.stem for file in folder.glob("*.py")}
    return folder.is_dir() and modules.isdisjoint({"__init__", *sys.stdlib_module_names})
