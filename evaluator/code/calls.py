"""Ranks the code that some lines lead to, by the names that they use. No type is inferred."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count

from evaluator.code.roles import is_test
from evaluator.code.symbols import CONSTRUCTOR
from evaluator.code.syntax import ANONYMOUS, outline

_EACH_CALL = 0.9
_CROWDING = 0.35
_ECHO = 4.0
_OTHER_FILE = 0.7
_IMPLICIT_METHOD = 0.6
_OTHER_METHOD = 0.7
_FAINTEST = 0.002
_MOST_PIECES = 400
_LONGEST_WHOLE_FUNCTION = 120
_LIKENESS = 6.0

NAME = re.compile(r"[^\W\d]\w*")
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]{2,}")
_REMARK = re.compile(r"(?s:\"\"\".*?\"\"\"|/\*\s.*?\*/|/\*\*.*?\*/)|(?:^|\s)(?:#|//)\s.*", re.M)
_VARIABLE = re.compile(r"\s*+(?:[\w<>\[\],.?]++ ++){0,5}?(?:\w++\.)?(\w++)(?:: [^=]++)? *+=(?!=)")
_CLASS = re.compile(r"[\w\s]*?\b(?:class|struct|impl|interface|enum|trait) (\w++)")
_CONSTRUCTORS = (CONSTRUCTOR, "__init__", "__new__", "initialize", "new")
_IMPLICIT = re.compile(r"__\w+__|toString|equals|hashCode|compareTo|iterator")


@dataclass(frozen=True, eq=False)
class Piece:
    """A function, or a variable outside the functions."""

    path: str
    lines: range
    name: str
    owner: str | None
    heading: int | None
    """The line that opens its class."""
    code: str = field(repr=False)
    alias: str | None = None
    is_variable: bool = False


class CallGraph:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._defining: dict[str, list[tuple[Piece, float]]] = {}

    def ranked(self, names: Mapping[tuple[str, str], float], about: str) -> dict[Piece, float]:
        """`names` weighs each name, with the file that uses it. `about` describes the failure."""
        wanted = _words(about)
        reached = self._reach(names, wanted)
        words = {piece: _words(piece.code) & wanted for piece in reached}
        spread = Counter(word for each in words.values() for word in each)
        rarity = {word: math.log(len(words) / count) for word, count in sorted(spread.items())}
        total = sum(rarity.values()) or 1.0
        likeness = {piece: math.fsum(map(rarity.__getitem__, words[piece])) for piece in reached}
        return {
            piece: weight * (1 + _LIKENESS * likeness[piece] / total)
            for piece, weight in reached.items()
        }

    def _reach(
        self, names: Mapping[tuple[str, str], float], wanted: frozenset[str]
    ) -> dict[Piece, float]:
        """The weight of the best chain of calls to each piece.

        A function that calls many others passes less to each, unless the name of one has the
        failure's words in it.
        """
        reached: dict[Piece, float] = {}
        waiting: list[tuple[float, int, Piece]] = []
        order = count()

        def offer(piece: Piece, weight: float) -> None:
            if piece not in reached and weight >= _FAINTEST:
                heapq.heappush(waiting, (-weight, next(order), piece))

        mentioned = {name for _, name in names}
        for (path, name), weight in names.items():
            for piece, share in self._meanings(name, path, mentioned):
                offer(piece, weight * share)
        while waiting and len(reached) < _MOST_PIECES:
            weight, _, caller = heapq.heappop(waiting)
            if caller in reached:
                continue
            reached[caller] = -weight
            used = dict.fromkeys(NAME.findall(caller.code))
            nearby = {*used, caller.owner or ""}
            called = [one for name in used for one in self._meanings(name, caller.path, nearby)]
            spread = sum(share for piece, share in called if not piece.is_variable)
            each = _EACH_CALL / max(spread, 1) ** _CROWDING
            for piece, share in called:
                own = _words(f"{piece.owner or ''} {piece.name}") - _words(caller.owner or "")
                echo = len(own & wanted) / max(len(own), 1)
                offer(piece, -weight * min(each * share * (1 + _ECHO * echo), _EACH_CALL))
        return reached

    def _meanings(self, name: str, path: str, nearby: set[str]) -> Iterator[tuple[Piece, float]]:
        """Namesakes share a name's weight. Those of this file, or of a class named here, lead."""
        if name not in self._defining:
            self._defining[name] = [
                found
                for file, text in self._texts.items()
                if name in names_in(text) or name == module_name(file)
                for found in _index(file, text).get(name, ())
            ]
        meant = self._defining[name]
        near = [
            (piece.owner or module_name(piece.path)) in nearby
            or (piece.path == path and not piece.owner)
            for piece, _ in meant
        ]
        scopes = {(piece.path, piece.owner) for piece, _ in meant}
        for (piece, share), is_near in zip(meant, near, strict=True):
            far = _OTHER_FILE / math.sqrt(len(scopes)) * (_OTHER_FILE if any(near) else 1)
            yield piece, share * (1 if is_near else far)


@lru_cache(maxsize=1024)
def names_in(text: str) -> frozenset[str]:
    return frozenset(NAME.findall(text))


def module_name(path: str) -> str:
    """
    >>> module_name("lib/parse.js"), module_name("shop/__init__.py")
    ('parse', 'shop')
    """
    *folders, name = path.split("/")
    stem = name.partition(".")[0]
    return folders[-1] if folders and stem in ("__init__", "index", "mod") else stem


def without_remarks(code: str) -> str:
    return _REMARK.sub(lambda remark: "\n" * remark[0].count("\n"), code)


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(word.lower().removesuffix("s") for word in _WORD.findall(text))


@lru_cache(maxsize=1024)
def _index(path: str, text: str) -> dict[str, list[tuple[Piece, float]]]:
    """What each name can mean in one file. A class stands for its methods."""
    index: dict[str, list[tuple[Piece, float]]] = defaultdict(list)
    found = list(pieces(path, text))
    if is_test(path):
        # Only the tests' helpers can be called.
        local = {line for function in outline(path, text) for line in function.lines}
        found = [
            piece
            for piece in found
            if not (piece.is_variable and piece.lines.start in local)
            and not (piece.name == ANONYMOUS or piece.name.lower().startswith("test"))
        ]
    members = Counter(piece.owner for piece in found)
    for piece in found:
        if piece.alias:
            index[piece.alias].append((piece, 1.0))
        if {piece.name, piece.alias} & {"exports", "default", ANONYMOUS}:
            index[module_name(path)].append((piece, 1.0))
        elif piece.name not in _CONSTRUCTORS and not piece.name.startswith("__"):
            index[piece.name].append((piece, 1.0))
        if piece.owner:
            unseen = _OTHER_METHOD / members[piece.owner] ** _CROWDING
            unseen = max(unseen, _IMPLICIT_METHOD if _IMPLICIT.fullmatch(piece.name) else 0)
            index[piece.owner].append((piece, 1.0 if piece.name in _CONSTRUCTORS else unseen))
    return index


def pieces(path: str, text: str) -> Iterator[Piece]:
    rows = without_remarks(text).split("\n")
    headings = [
        (line, found[1]) for line, row in enumerate(rows, 1) if (found := _CLASS.match(row))
    ]

    def piece(lines: range, name: str, owner: str | None) -> Piece:
        above = (line for line, named in headings if named == owner and line < lines.start)
        code = "\n".join(rows[lines.start - 1 : lines.stop - 1])
        return Piece(path, lines, name, owner, max(above, default=None), code)

    inside: set[int] = set()
    functions = outline(path, text)
    for function, following in zip(functions, [*functions[1:], None], strict=False):
        holds_others = following is not None and following.lines.start in function.lines
        is_wrapper = (
            function.parts[-1] == ANONYMOUS or len(function.lines) > _LONGEST_WHOLE_FUNCTION
        )
        if function.lines.start in inside or (holds_others and is_wrapper):
            continue
        inside.update(function.lines)
        *scopes, name = function.parts
        owner = scopes[-1] if scopes else None
        yield replace(piece(function.lines, name, owner), alias=function.alias)
    for lines, name in _variables(rows, inside):
        above = [named for line, named in headings if line < lines.start]
        is_member = above and rows[lines.start - 1][0].isspace()
        yield replace(piece(lines, name, above[-1] if is_member else None), is_variable=True)


def _variables(rows: list[str], inside: Iterable[int]) -> Iterator[tuple[range, str]]:
    """A value goes on for as long as its lines are indented further, or close a bracket."""
    taken = set(inside)
    for line, row in enumerate(rows, 1):
        if line in taken or not (found := _VARIABLE.match(row[:200])):
            continue
        end = line
        goes_on = re.compile(rf"\s{{{len(row) - len(row.lstrip())}}}[\s\])}}]|\s*$")
        while end < len(rows) and end + 1 not in taken and goes_on.match(rows[end]):
            end += 1
        while not rows[end - 1].strip():
            end -= 1
        taken.update(range(line, end + 1))
        yield range(line, end + 1), found[1]
