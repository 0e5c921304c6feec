"""Lets a temporary checkout use the user's installed packages, but never the user's own code.

A checkout gets its own node_modules and virtual environment, which lead to the user's packages.
So a package that an agent installs goes into the checkout.
"""

import os
import re
import shutil
import site
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from evaluator.code.history import git, nul_separated
from evaluator.code.roles import is_product
from evaluator.common.errors import InputError

DEPENDENCIES = ("node_modules", ".venv", "venv", "vendor")
_GENERATED = re.compile(r"(?:^|/)_version\.py$|\.so$")
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "CLASSPATH", "RUBYLIB", "PERL5LIB")
_EDITABLE_INSTALLS = ("*.pth", "__editable__*.py")
_SITE_PACKAGES = "lib/python*/site-packages"


class Installed:
    """What installing a project left in the user's tree, which git does not track."""

    def __init__(self, users_top: Path, top: Path) -> None:
        self._users_top, self._top = users_top, top
        try:
            listed = git(users_top, "ls-files", "-z", "--others", "--directory")
            untracked = [path.rstrip("/") for path in nul_separated(listed)]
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
            users, own = self._users_top / path, self._top / path
            if own.name == "node_modules":
                self._link_packages(users, own, users)
            elif (users / "pyvenv.cfg").is_file():
                _layer_environment(users, own)
            else:
                own.symlink_to(self._in_tree(users))

    def link_node_modules_for_sandbox(self) -> dict[Path, Path]:
        """In the sandbox the checkout hides the user's tree, so the links lead to mounts.

        Returns the user's folders, by where each must be mounted.
        """
        mounts = {}
        for path in filter(self._is_missing, self.folders):
            users, own = self._users_top / path, self._top / path
            if own.name == "node_modules":
                mounted_at = users / ".installed/node_modules"
                mounts[mounted_at] = users
                self._link_packages(users, own, mounted_at)
        return mounts

    def activation(self, variables: Mapping[str, str]) -> dict[str, str]:
        """If the user's virtual environment is active, these activate the checkout's instead."""
        layered = (path for path in self.folders if (self._top / path / "pyvenv.cfg").is_file())
        own = {
            os.path.realpath(self._users_top / path / part): str(self._top / path / part)
            for path in layered
            for part in ("", "bin")
        }
        return {
            name: os.pathsep.join(
                own.get(os.path.realpath(entry), entry)
                for entry in variables[name].split(os.pathsep)
            )
            for name in ("PATH", "VIRTUAL_ENV")
            if name in variables
        }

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
        own = self._top / path
        # A patch may have made the parent a link to anywhere.
        return not os.path.lexists(own) and own.parent.is_dir() and own.resolve() == own

    def _link_packages(self, users: Path, own: Path, seen_at: Path) -> None:
        """Make `own` a folder of links to the packages of `users`, which is visible at `seen_at`.

        Caches and lock files are left out, since a tool would write to them through a link.
        """
        own.mkdir()
        for entry in users.iterdir():
            name = entry.name
            if entry.is_symlink():
                # A command in .bin or a workspace's package must lead into the checkout.
                link = entry.readlink()
                target = Path(
                    os.path.realpath(link) if link.is_absolute() else os.path.normpath(users / link)
                )
                is_inside = target.is_relative_to(self._users_top)
                (own / name).symlink_to(os.path.relpath(target, users) if is_inside else target)
            elif name in (".bin", ".pnpm") or name.startswith("@"):
                self._link_packages(entry, own / name, seen_at / name)
            elif not name.startswith("."):
                (own / name).symlink_to(seen_at / name)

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
        sites = {found for prefix in prefixes for found in prefix.glob(_SITE_PACKAGES)}
        sites.add(Path(site.getusersitepackages()))
        return sorted(
            file for folder in sites for name in _EDITABLE_INSTALLS for file in folder.glob(name)
        )


def _layer_environment(users: Path, own: Path) -> None:
    """Make an empty virtual environment that also imports the packages of the user's."""
    (own / "bin").mkdir(parents=True)
    shutil.copyfile(users / "pyvenv.cfg", own / "pyvenv.cfg")
    for packages in users.glob(_SITE_PACKAGES):
        layer = own / packages.relative_to(users)
        layer.mkdir(parents=True)
        (layer / "installed.pth").write_text(f"import site; site.addsitedir({str(packages)!a})\n")
    spellings = b"|".join(re.escape(bytes(path)) for path in (users, users.resolve()))
    for program in filter(Path.is_file, users.glob("bin/*")):
        copy = own / "bin" / program.name
        with program.open("rb") as file:
            is_script = file.read(2) == b"#!" or program.name.startswith("activate")
        if is_script:  # It names the environment that it works on.
            copy.write_bytes(bytes(own).join(re.split(spellings, program.read_bytes())))
            shutil.copymode(program, copy)
        else:
            copy.symlink_to(program.resolve())


def _is_import_root(folder: Path) -> bool:
    """False for a package, and for a folder whose modules would hide Python's own."""
    modules = {file.stem for file in folder.glob("*.py")}
    return folder.is_dir() and modules.isdisjoint({"__init__", *sys.stdlib_module_names})
