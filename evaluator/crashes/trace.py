"""What a parser finds in a stack trace, and how its paths map onto known files."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

_URL_START = re.compile(r"(?:[a-z][\w+.-]{1,30}:)+//[^/]*", re.IGNORECASE)
_QUERY = re.compile(r"(\.\w++)\?[\w=&.%-]++$")
_WINDOWS = re.compile(r"\\|^/?[A-Za-z]:/")
_DEPLOYMENT_ROOT = re.compile(
    r"/(?:var/task|(?:usr/src/|srv/|opt/|home/node/)?app|var/www/html|home/site/wwwroot|workspace)/"
)
_LIBRARY_FOLDER = re.compile(r"node_modules|(?:site|dist)-packages|python\d\.\d+|gems|vendor")
# So many files have these names that the name alone proves nothing.
_COMMON_NAME = re.compile(r"__init__\.py|__main__\.py|index\.\w+|mod\.rs")
_CODE_FOLDERS = frozenset({"src", "lib", "dist", "build", "out"})
_JVM_SOURCES = (".java", ".kt", ".scala", ".groovy")


@dataclass(frozen=True, slots=True)
class Frame:
    file: str | None
    line: int | None
    function: str | None
    in_app: bool
    rows: range = range(0)
    """The zero-based lines of the trace that print this frame, its source line included."""


@dataclass(frozen=True, slots=True)
class ParsedTrace:
    """Text with no stack has no language and no frames."""

    language: str | None = None
    error_type: str | None = None
    message: str | None = None
    frames: tuple[Frame, ...] = ()
    origin: Frame | None = None
    """The innermost application frame of the deepest cause."""


def match_path(named: str, known: Iterable[str]) -> str | None:
    """The known file that shares most trailing folders with `named`; None if several do.

    >>> match_path("/var/task/src/cart.js", ["src/cart.js", "test/cart.js"])
    'src/cart.js'
    >>> match_path("cart.js", ["src/cart.js", "test/cart.js"]) is None
    True
    """
    candidates = list(known)
    if named in candidates:
        return named
    ignore_case = bool(_WINDOWS.search(named))
    ranks = {path: _rank(named, path, ignore_case) for path in candidates}
    best = max(ranks.values(), default=0)
    winners = [path for path, rank in ranks.items() if rank == best]
    return winners[0] if best and len(winners) == 1 else None


def may_be_one_file(first: str, second: str) -> bool:
    """Whether the folders of two paths allow it. A relative path starts at the project's root.

    >>> may_be_one_file("src/shop/cart.js", "/home/ci/dist/shop/cart.js")
    True
    >>> may_be_one_file("shop/sql/query.py", "/home/ci/shop/query.py")
    False
    """
    ours, theirs = _folders(first), _folders(second)
    if end_alike(ours, theirs):
        return True
    has_unknown_root = _is_absolute(first) or _is_absolute(second)
    apart = diverge(first, second) or diverge(second, first)
    return has_unknown_root and ours[-1] == theirs[-1] and not apart


def diverge(relative: str, other: str) -> bool:
    """Whether `other` enters the top folder of `relative`, and then takes another way."""
    ours, theirs = ([one for one in _folders(path) if one != "src"] for path in (relative, other))
    return not _is_absolute(relative) and not end_alike(ours, theirs) and ours[0] in theirs


def end_alike(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether the shorter of two paths, given in parts, is the end of the other."""
    return all(a == b for a, b in zip(first[::-1], second[::-1], strict=False))


def _is_absolute(path: str) -> bool:
    return path.startswith(("/", "\\")) or ":" in path


def _folders(path: str) -> list[str]:
    """Those below any deployment's root. A build moves files between the code folders."""
    root = _DEPLOYMENT_ROOT.match(path)
    folders = path_parts(path[root.end() if root else 0 :].lower())[:-1]
    return ["src" if folder in _CODE_FOLDERS else folder for folder in folders]


@lru_cache(maxsize=2**14)
def path_parts(path: str) -> tuple[str, ...]:
    """The folders and name of a path or URL, without its scheme, host and query."""
    path = path.strip().replace("\\", "/")
    if start := _URL_START.match(path):
        path = unquote(re.split(r"[?#]", path[start.end() :])[0])
    parts: list[str] = []
    # macOS spells an accent as a character of its own.
    for part in unicodedata.normalize("NFC", _QUERY.sub(r"\1", path)).split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return tuple(parts)


def file_name(path: str) -> str:
    return "".join(path_parts(path)[-1:])


def source_path(frame: Frame) -> str | None:
    """A frame's file. The JVM prints a bare name, whose folders are those of its package."""
    if frame.file and frame.function and frame.file.endswith(_JVM_SOURCES):
        package = frame.function.split(".")[:-2]
        return frame.file if "/" in frame.file else "/".join([*package, frame.file])
    return frame.file


def _rank(named: str, known: str, ignore_case: bool) -> int:
    """Twice the trailing parts in common, and one more if they are all of the known path."""
    wanted, offered = path_parts(named), path_parts(known)
    if ignore_case:
        wanted, offered = path_parts(named.lower()), path_parts(known.lower())
    shared = 0
    while shared < min(len(wanted), len(offered)) and wanted[-1 - shared] == offered[-1 - shared]:
        shared += 1
    if shared == 0 or shared < _parts_needed(wanted):
        return 0
    whole = shared == len(offered)
    if shared == 1 and not whole and _COMMON_NAME.fullmatch(wanted[-1]):
        root = _DEPLOYMENT_ROOT.search(named)
        if len(path_parts(named[root.end() :]) if root else wanted) > 1:
            return 0
    return 2 * shared + whole


def _parts_needed(parts: tuple[str, ...]) -> int:
    """A library's `utils.py` is not the application's: its path in the package must match too."""
    for depth, part in enumerate(reversed(parts)):
        if depth and _LIBRARY_FOLDER.fullmatch(part):
            return max(2, depth - 1)
    return 1
