"""Whether the answers agree on the place."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from evaluator.code.places import NEARBY_LINES, Place, join_spellings, place_of, region_of
from evaluator.code.roles import is_test

_TEST_SYMBOL = re.compile(r"tests?|test[_A-Z\d].*|Test[_A-Z].*|.*[a-z\dA-Z]Test(?:s|Case)?")


def group_nearby(ballots: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Each answer's distinct regions, with one name for a place's spellings and nearby lines.

    >>> group_nearby([["a.py:14", "Cart.total"], ["a.py:12", "shop.Cart.total"]])
    [('a.py:12-14', 'shop.Cart.total'), ('a.py:12-14', 'shop.Cart.total')]
    """
    named = [[place_of(region) for region in ballot] for ballot in ballots]
    mentions = Counter(place for ballot in named for place in ballot)
    joined = join_spellings(place for place in mentions if not place.is_bare_line)
    joined |= _line_groups({place: n for place, n in mentions.items() if place.is_bare_line})
    return [tuple(dict.fromkeys(region_of(joined[place]) for place in each)) for each in named]


def _line_groups(mentions: dict[Place, int]) -> dict[Place, Place]:
    """The group of each bare `file:line`, whatever the order in which they were given."""
    files = {
        place: Place(place.name.rpartition(":")[0], place.file, in_source=place.in_source)
        for place in mentions
    }
    fullest = join_spellings(files.values())
    by_file: dict[Place, dict[int, list[Place]]] = defaultdict(lambda: defaultdict(list))
    for place in mentions:
        if place.lines:
            by_file[fullest[files[place]]][place.lines[0]].append(place)
    groups: dict[Place, Place] = {}
    for file, lines in by_file.items():
        counts = Counter({line: sum(map(mentions.__getitem__, lines[line])) for line in lines})
        for group in _busiest_first(counts):
            members = [place for line in group for place in lines[line]]
            symbols = {place.symbol for place in members if place.symbol}
            span = f"{group[0]}-{group[-1]}" if group[1:] else group[0]
            joined = replace(
                file,
                name=f"{file.name}:{span}",
                lines=(group[0], group[-1]),
                symbol=symbols.pop() if len(symbols) == 1 else (),
            )
            groups |= dict.fromkeys(members, joined)
    return groups


def _busiest_first(mentions: Counter[int]) -> Iterator[list[int]]:
    """Grouping from the lowest line up would let one stray answer split two adjacent lines."""
    left = set(mentions)

    def starting_at(first: int) -> list[int]:
        return [line for line in range(first, first + NEARBY_LINES + 1) if line in left]

    while left:
        group = max(map(starting_at, sorted(left)), key=lambda g: sum(mentions[n] for n in g))
        left.difference_update(group)
        yield group


def is_in_tests(region: str) -> bool:
    """By its file or, where that is not known, by its packages, classes and name.

    >>> [is_in_tests(one) for one in ("tests/a.py:f", "shop.CartTest.add", "shop.Latest.testify")]
    [True, True, False]
    """
    place = place_of(region)
    return is_test(place.file) if place.file else any(map(_TEST_SYMBOL.fullmatch, place.symbol))


def without_overload(region: str) -> str:
    """
    >>> without_overload("shop.Cart.add(int, String)"), without_overload("app/(shop)/a.js:add")
    ('shop.Cart.add', 'app/(shop)/a.js:add')
    """
    return region.rpartition("(")[0] if region.endswith(")") else region


def region_votes(ballots: Sequence[Sequence[str]]) -> dict[str, Fraction]:
    """Exact votes, in the order first named. An answer that names k regions gives each 1/k."""
    whole = math.lcm(*(len(ballot) for ballot in ballots if ballot))
    shares: dict[str, int] = defaultdict(int)
    for ballot in ballots:
        for region in ballot:
            shares[region] += whole // len(ballot)
    return {region: Fraction(share, whole) for region, share in shares.items()}
