"""Ranks the code that a failing test is likely to call, by name alone. No type is inferred."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count

from evaluator.code.roles import is_test
from evaluator.code.symbols import CONSTRUCTOR
from evaluator.code.syntax import ANONYMOUS, outline

_CALL_DECAY = 0.9
"""The most of its weight that a caller passes to a callee."""
_FAN_OUT_EXPONENT = 0.35
_NAME_MATCH_BOOST = 4.0
"""For a callee whose name shares words with the failure."""
_CODE_MATCH_BOOST = 6.0
"""For code that shares rare words with the failure."""
_OTHER_FILE = 0.7
_IMPLICIT_METHOD = 0.6
_OTHER_METHOD = 0.7
_MIN_WEIGHT = 0.002
_MAX_CHUNKS = 400
_LONGEST_WHOLE_FUNCTION = 120

NAME = re.compile(r"[^\W\d]\w*")
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]{2,}")
_COMMENT = re.compile(r"(?s:\"\"\".*?\"\"\"|/\*\s.*?\*/|/\*\*.*?\*/)|(?:^|\s)(?:#|//)\s.*", re.M)
_VARIABLE = re.compile(r"\s*+(?:[\w<>\[\],.?]++ ++){0,5}?(?:\w++\.)?(\w++)(?:: [^=]++)? *+=(?!=)")
_CLASS = re.compile(r"[\w\s]*?\b(?:class|struct|impl|interface|enum|trait) (\w++)")
_CONSTRUCTORS = (CONSTRUCTOR, "__init__", "__new__", "initialize", "new")
_IMPLICIT = re.compile(r"__\w+__|toString|equals|hashCode|compareTo|iterator")


@dataclass(frozen=True, eq=False)
class Chunk:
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
        self._defining: dict[str, list[tuple[Chunk, float]]] = {}

    def ranked(self, names: Mapping[tuple[str, str], float], about: str) -> dict[Chunk, float]:
        """`names` weighs each name, with the file that uses it. `about` describes the failure."""
        wanted = _words(about)
        reached = self._reach(names, wanted)
        words = {chunk: _words(chunk.code) & wanted for chunk in reached}
        spread = Counter(word for each in words.values() for word in each)
        rarity = {word: math.log(len(words) / count) for word, count in sorted(spread.items())}
        total = sum(rarity.values()) or 1.0
        likeness = {chunk: math.fsum(map(rarity.__getitem__, words[chunk])) for chunk in reached}
        return {
            chunk: weight * (1 + _CODE_MATCH_BOOST * likeness[chunk] / total)
            for chunk, weight in reached.items()
        }

    def _reach(
        self, names: Mapping[tuple[str, str], float], wanted: frozenset[str]
    ) -> dict[Chunk, float]:
        """The weight of the best chain of calls to each chunk.

        A function that calls many others passes less to each, unless the name of one has the
        failure's words in it.
        """
        reached: dict[Chunk, float] = {}
        queue: list[tuple[float, int, Chunk]] = []
        order = count()

        def offer(chunk: Chunk, weight: float) -> None:
            if chunk not in reached and weight >= _MIN_WEIGHT:
                heapq.heappush(queue, (-weight, next(order), chunk))

        mentioned = {name for _, name in names}
        for (path, name), weight in names.items():
            for chunk, share in self._candidates(name, path, mentioned):
                offer(chunk, weight * share)
        while queue and len(reached) < _MAX_CHUNKS:
            weight, _, caller = heapq.heappop(queue)
            if caller in reached:
                continue
            reached[caller] = -weight
            used = dict.fromkeys(NAME.findall(caller.code))
            nearby = {*used, caller.owner or ""}
            called = [
                callee for name in used for callee in self._candidates(name, caller.path, nearby)
            ]
            spread = sum(share for chunk, share in called if not chunk.is_variable)
            each = _CALL_DECAY / max(spread, 1) ** _FAN_OUT_EXPONENT
            for chunk, share in called:
                own = _words(f"{chunk.owner or ''} {chunk.name}") - _words(caller.owner or "")
                name_match = len(own & wanted) / max(len(own), 1)
                offer(
                    chunk,
                    -weight * min(each * share * (1 + _NAME_MATCH_BOOST * name_match), _CALL_DECAY),
                )
        return reached

    def _candidates(self, name: str, path: str, nearby: set[str]) -> Iterator[tuple[Chunk, float]]:
        """What a name may refer to. This file and the classes named nearby weigh most."""
        if name not in self._defining:
            self._defining[name] = [
                found
                for file, text in self._texts.items()
                if name in names_in(text) or name == module_name(file)
                for found in _index(file, text).get(name, ())
            ]
        candidates = self._defining[name]
        near = [
            (chunk.owner or module_name(chunk.path)) in nearby
            or (chunk.path == path and not chunk.owner)
            for chunk, _ in candidates
        ]
        scopes = {(chunk.path, chunk.owner) for chunk, _ in candidates}
        for (chunk, share), is_near in zip(candidates, near, strict=True):
            far = _OTHER_FILE / math.sqrt(len(scopes)) * (_OTHER_FILE if any(near) else 1)
            yield chunk, share * (1 if is_near else far)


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


def without_comments(code: str) -> str:
    return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), code)


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    return frozenset(word.lower().removesuffix("s") for word in _WORD.findall(text))


@lru_cache(maxsize=1024)
def _index(path: str, text: str) -> dict[str, list[tuple[Chunk, float]]]:
    """What each name can mean in one file. A class's name also means its methods."""
    index: dict[str, list[tuple[Chunk, float]]] = defaultdict(list)
    found = list(chunks(path, text))
    if is_test(path):
        # Only the tests' helpers can be called.
        local = {line for function in outline(path, text) for line in function.lines}
        found = [
            chunk
            for chunk in found
            if not (chunk.is_variable and chunk.lines.start in local)
            and not (chunk.name == ANONYMOUS or chunk.name.lower().startswith("test"))
        ]
    members = Counter(chunk.owner for chunk in found)
    for chunk in found:
        if chunk.alias:
            index[chunk.alias].append((chunk, 1.0))
        if {chunk.name, chunk.alias} & {"exports", "default", ANONYMOUS}:
            index[module_name(path)].append((chunk, 1.0))
        elif chunk.name not in _CONSTRUCTORS and not chunk.name.startswith("__"):
            index[chunk.name].append((chunk, 1.0))
        if chunk.owner:
            unseen = _OTHER_METHOD / members[chunk.owner] ** _FAN_OUT_EXPONENT
            unseen = max(unseen, _IMPLICIT_METHOD if _IMPLICIT.fullmatch(chunk.name) else 0)
            index[chunk.owner].append((chunk, 1.0 if chunk.name in _CONSTRUCTORS else unseen))
    return index


def chunks(path: str, text: str) -> Iterator[Chunk]:
    rows = without_comments(text).split("\n")
    headings = [
        (line, found[1]) for line, row in enumerate(rows, 1) if (found := _CLASS.match(row))
    ]

    def declared(lines: range, name: str, owner: str | None) -> Chunk:
        above = (line for line, named in headings if named == owner and line < lines.start)
        code = "\n".join(rows[lines.start - 1 : lines.stop - 1])
        return Chunk(path, lines, name, owner, max(above, default=None), code)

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
        yield replace(declared(function.lines, name, owner), alias=function.alias)
    for lines, name in _variables(rows, inside):
        above = [named for line, named in headings if line < lines.start]
        is_member = above and rows[lines.start - 1][0].isspace()
        yield replace(declared(lines, name, above[-1] if is_member else None), is_variable=True)


def _variables(rows: list[str], taken: set[int]) -> Iterator[tuple[range, str]]:
    """A value goes on for as long as its lines are indented further, or close a bracket."""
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
