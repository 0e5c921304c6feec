"""Compares places in code: whether two spellings are one place, or one lies inside another."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from evaluator.code.locations import parse_location
from evaluator.code.symbols import name_parts, parameter_types
from evaluator.code.syntax import grammar_of
from evaluator.crashes.trace import path_parts

NEARBY_LINES = 5
ANY_OVERLOAD = ("?",)
"""The parameters of a name that several overloads share, and that is none of them."""

_NAMED_AFTER_CLASS = (".java", ".cs")
_SOURCE_ROOT = re.compile(
    r".*(?:^|/)(?:src(?:/\w+/(?:java|kotlin|scala))?|(?:site|dist)-packages)/"
)

Parts = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Place:
    """A parsed location, completed from the sample. With no file or symbol it names no code."""

    name: str
    file: str | None = None
    """The fullest path that is known."""
    symbol: Parts = ()
    """Packages or modules, classes, then the name, as far as they are known."""
    parameters: Parts | None = None
    """What sets the function apart from its overloads, if anything does."""
    lines: tuple[int, int] | None = None
    """The first and last line, if the spelling gave any."""
    resolved: bool = False
    """The place is exactly one function of the sample's sources or frames."""
    in_source: bool = False
    """The sample has the source file, so every function there has known lines."""
    ambiguous: bool = False
    """The name fits several different places of the crash."""

    @property
    def names_code(self) -> bool:
        return bool(self.file or self.symbol)

    @property
    def is_bare_line(self) -> bool:
        is_function = self.resolved or (bool(self.symbol) and not self.in_source)
        return self.lines is not None and not is_function


class Region(str):
    """A place's name, as shown and stored, that also carries the resolved `Place`."""

    __slots__ = ("place",)
    place: Place


def region_of(place: Place) -> Region:
    region = Region(place.name)
    region.place = place
    return region


def place_of(region: str) -> Place:
    return region.place if isinstance(region, Region) else _spelled(region)


@lru_cache(maxsize=2**12)
def _spelled(name: str) -> Place:
    location = parse_location(name)
    if location.file and location.lines:
        return Place(name, location.file, lines=(location.lines[0], location.lines[-1]))
    symbol = location.symbol or ""
    return Place(name, location.file, name_parts(symbol), parameter_types(symbol))


def same_place(first: Place, second: Place) -> bool:
    """Whether two spellings can be the same place.

    >>> same_place(place_of("shop/cart.py:total"), place_of("Cart#total(int)"))
    True
    >>> same_place(place_of("Cart.total(long)"), place_of("Cart#total(int)"))
    False
    """
    if first.is_bare_line or second.is_bare_line:
        return first.is_bare_line and second.is_bare_line and _near(first, second)
    return _same_name(first, second) and _same_overload(first, second)


def join_spellings(places: Iterable[Place]) -> dict[Place, Place]:
    """The fullest spelling of each place, whatever the order in which they are given.

    A spelling that fits two different places among them stays a place of its own.
    """
    namesakes: dict[Place, list[Place]] = {}
    for place in sorted(set(places), key=_fullest_first):
        fitting = [head for head in namesakes if _same_name(head, place)]
        if len(fitting) == 1:
            namesakes[fitting[0]].append(place)
        else:
            head = replace(place, ambiguous=True) if fitting else place
            twin = next((each for each in namesakes if _same_name(each, head)), head)
            namesakes.setdefault(twin, []).append(place)
    return {
        place: joined
        for head, spellings in namesakes.items()
        for place, joined in _by_overload(head, spellings).items()
    }


def _fullest_first(place: Place) -> tuple[int, int, bool, int, str, Parts]:
    scopes = place.symbol[:-1]
    has_module = bool(place.file) or any(not _is_class(scope) for scope in scopes)
    detail = 2 * has_module + (place.in_source or any(map(_is_class, scopes)))
    length = len(place.symbol) + len(_module(place.file))
    lines = tuple(map(str, place.lines or ()))
    return -detail, -length, not place.resolved, -len(place.name), place.name, lines


def _by_overload(head: Place, spellings: Sequence[Place]) -> dict[Place, Place]:
    overloads: dict[Parts | None, Place] = {}
    for place in spellings:
        overloads.setdefault(place.parameters, place)
    typed = [parameters for parameters in overloads if parameters is not None]
    untyped = ANY_OVERLOAD if typed[1:] else next(iter(typed), None)
    lines = next((place.lines for place in spellings if place.lines and head.symbol), None)

    def joined(place: Place) -> Place:
        parameters = untyped if place.parameters is None else place.parameters
        fullest = overloads.get(parameters, overloads.get(None, head))
        return replace(head, name=fullest.name, parameters=parameters, lines=lines)

    return {place: joined(place) for place in spellings}


def lies_inside(inner: Place, outer: Place) -> bool | None:
    """Whether a place is another or is inside it. None when their spellings cannot tell."""
    if inner.name == outer.name:
        return True
    if not outer.names_code:
        return None
    if not inner.names_code:
        return False
    if outer.ambiguous:
        return _unknown_if(lies_inside(inner, replace(outer, ambiguous=False)) is not False)
    if outer.symbol and _in_symbol(inner, outer):
        return True
    if inner.lines and outer.lines and not (inner.resolved and outer.resolved):
        # A source would have put two lines of one function together.
        apart = inner.in_source and (inner.resolved or outer.resolved)
        return _near(inner, outer) and not apart
    if outer.is_bare_line:
        is_function = bool(inner.symbol) and not _names_class(inner)
        return is_function and _may_hold_line(inner, outer)
    if not outer.symbol:
        return _in_file(inner, outer)
    if inner.is_bare_line:
        return not inner.symbol and _may_hold_line(outer, inner)
    return _unknown_if(
        _may_be_member(inner, outer) or _may_be_method(inner, outer) or _may_be_method(outer, inner)
    )


def any_true(results: Iterable[bool | None]) -> bool | None:
    """Three-valued `any`: None if nothing is true and something is unknown."""
    given = set(results)
    return True in given or _unknown_if(None in given)


def _unknown_if(possible: bool) -> bool | None:
    return None if possible else False


def _may_hold_line(symbol: Place, line: Place) -> bool | None:
    """Only a source tells where a function or a class begins and ends."""
    return _unknown_if(not line.in_source and _in_file(symbol, line) is not False)


def _may_be_member(inner: Place, outer: Place) -> bool:
    """A function whose spelling gives no class may be a method of the class that `outer` is."""
    if not _names_class(outer) or len(inner.symbol) != 1 or inner.in_source or _names_class(inner):
        return False
    return inner.file is None or _in_file(outer, inner) is not False


def _may_be_method(framed: Place, method: Place) -> bool:
    """Python's frames print no class, so `models.py:total` may be `Cart.total`, or may not."""
    is_classless = framed.resolved and not framed.in_source and len(framed.symbol) == 1
    has_no_file = not method.file and not method.ambiguous and len(method.symbol) == 2
    return (
        is_classless
        and has_no_file
        and _is_class(method.symbol[0])
        and method.symbol[1:] == framed.symbol
        and _in_file(method, framed) is None
    )


def _in_symbol(inner: Place, outer: Place) -> bool:
    if outer.parameters == ANY_OVERLOAD:
        outer = replace(outer, parameters=None)
    if inner.symbol and _same_name(inner, outer):
        return _same_overload(inner, outer)
    if inner.file and not outer.file and _is_file_of(outer.symbol, inner.file):
        return True
    # `merge.py` holds more than the function `DataFrame.merge`.
    is_method = not _names_class(outer) and any(map(_is_class, outer.symbol))
    shortest = 2 if is_method and not inner.file else 1
    return any(
        _same_name(replace(inner, symbol=inner.symbol[:end], ambiguous=False), outer)
        for end in range(shortest, len(inner.symbol))
    )


def _is_file_of(symbol: Parts, file: str) -> bool:
    """Whether a name is a module's, or that of the class after which a file is named."""
    is_whole_file = file.endswith(_NAMED_AFTER_CLASS if _is_class(symbol[-1]) else ".py")
    return is_whole_file and one_ends_other(symbol, _module(file))


def _in_file(inner: Place, outer: Place) -> bool | None:
    if inner.file:
        return _same_file(inner, outer)
    file, symbol = outer.file or "", inner.symbol
    if inner.ambiguous and len(symbol) == 1:
        return False
    for end in range(1, len(symbol) + 1):
        member = symbol[end:]
        if (len(member) < 2 or _is_class(member[0])) and _is_module(symbol[:end], file):
            return True
    if outer.in_source or grammar_of(file) is None:
        return False
    if file.endswith(_NAMED_AFTER_CLASS):
        return _unknown_if(not any(map(_is_class, symbol)))
    # A package may export what one of its modules defines.
    modules = [scope for scope in symbol[:-1] if not _is_class(scope)]
    return _unknown_if(not file.endswith(".py") or set(modules) <= set(_module(file)[:-1]))


def _same_name(first: Place, second: Place) -> bool:
    if not (first.names_code and second.names_code):
        return first.name == second.name
    if first.ambiguous != second.ambiguous:
        return False
    if first.ambiguous or (first.resolved and second.resolved):
        return (first.file, first.symbol) == (second.file, second.symbol)
    if second.file and not first.file:
        first, second = second, first
    if second.file:
        alike = first.symbol == second.symbol or one_ends_other(first.symbol, second.symbol)
        return alike and _same_file(first, second)
    if not first.file:
        return one_ends_other(first.symbol, second.symbol)
    if not first.symbol:
        # `Response.json` reads as a file, and may be a method.
        dotted = name_parts(first.file)
        is_member = len(second.symbol) > 1 and one_ends_other(dotted, second.symbol)
        return is_member or (len(second.symbol) > 1 and _is_file_of(second.symbol, first.file))
    return _is_spelled_with_file(second.symbol, first.file, first.symbol)


def _is_spelled_with_file(symbol: Parts, file: str, in_file: Parts) -> bool:
    """`file:function` leaves out the classes that `module.Class.function` gives."""
    if len(symbol) <= len(in_file) and one_ends_other(symbol, in_file):
        return True
    return any(
        one_ends_other(symbol[end:], in_file)
        and (len(symbol) - end <= len(in_file) or _is_class(symbol[end]))
        and (_is_module(symbol[:end], file) or _is_package(symbol[:end], file))
        for end in range(1, len(symbol))
    )


def _is_module(scopes: Parts, file: str) -> bool:
    """`shop.cart` is `shop/cart.py`, and so is a class `Cart` that names no other module."""
    module = _module(file)
    if all(map(_is_class, scopes)):
        scopes, module = tuple(map(_folded, scopes)), tuple(map(_folded, module))
    return one_ends_other(scopes, module)


def _is_package(scopes: Parts, file: str) -> bool:
    """Go qualifies a function by its folder, and not by its file."""
    return file.endswith(".go") and one_ends_other(scopes, _module(file)[:-1])


@lru_cache(maxsize=2**12)
def _module(file: str | None) -> Parts:
    path = _SOURCE_ROOT.sub("", "/".join(path_parts(file or "")), count=1)
    parts = (path.rpartition(".")[0] or path).split("/") if path else []
    return tuple(parts[:-1] if parts[1:] and parts[-1] in ("__init__", "mod") else parts)


def one_ends_other(first: Parts, second: Parts) -> bool:
    """Whether one name is a suffix of the other. Scopes ignore case: `cart` may be a `Cart`."""
    if not first or not second or first[-1] != second[-1]:
        return False
    return all(a.lower() == b.lower() for a, b in zip(first[::-1], second[::-1], strict=False))


def _same_overload(first: Place, second: Place) -> bool:
    return None in (first.parameters, second.parameters) or first.parameters == second.parameters


def _same_file(first: Place, second: Place) -> bool:
    paths = path_parts(first.file or ""), path_parts(second.file or "")
    if first.in_source and second.in_source:
        return paths[0] == paths[1]
    return one_ends_other(*paths)


def _near(first: Place, second: Place) -> bool:
    if not (first.lines and second.lines and _same_file(first, second)):
        return False
    return max(first.lines[0] - second.lines[1], second.lines[0] - first.lines[1]) <= NEARBY_LINES


def _names_class(place: Place) -> bool:
    is_function = place.resolved or place.parameters is not None
    return bool(place.symbol) and _is_class(place.symbol[-1]) and not is_function


def _is_class(name: str) -> bool:
    return name.lstrip("_")[:1].isupper()


def _folded(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()
