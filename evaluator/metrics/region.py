"""Whether the answers agree on the place."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from evaluator.code.places import NEARBY_LINES, Place, join_spellings, may_join, place_of, region_of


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
    """Grouping from the lowest line up would let one stray answer part two that are adjacent."""
    left = set(mentions)

    def starting_at(first: int) -> list[int]:
        return [line for line in range(first, first + NEARBY_LINES + 1) if line in left]

    while left:
        group = max(map(starting_at, sorted(left)), key=lambda g: sum(mentions[n] for n in g))
        left.difference_update(group)
        yield group


def region_votes(ballots: Sequence[Sequence[str]]) -> dict[str, Fraction]:
    """Exact votes, in the order first named. An answer that names k regions gives each 1/k."""
    whole = math.lcm(*(len(ballot) for ballot in ballots if ballot))
    shares: dict[str, int] = defaultdict(int)
    for ballot in ballots:
        for region in ballot:
            shares[region] += whole // len(ballot)
    return {region: Fraction(share, whole) for region, share in shares.items()}


@dataclass(frozen=True, slots=True)
class VoteBounds:
    """What some answers' votes can come to, however later answers regroup their spellings."""

    leader: Fraction
    """The fewest that the commonest spelling keeps."""
    rival: Fraction
    """The most that a region without that spelling can have."""
    most: Fraction
    """The most that any region can have."""


def vote_bounds(ballots: Sequence[Sequence[str]]) -> VoteBounds | None:
    """None when no ballot names a region."""
    fewest = region_votes(ballots)
    if not fewest:
        return None
    leader = max(fewest, key=fewest.__getitem__)
    places = {region: place_of(region) for region in fewest}
    joinable = {
        region: {other for other in places if may_join(place, places[other])} | {region}
        for region, place in places.items()
    }

    def largest_share(ballot: Sequence[str]) -> Fraction:
        apart: set[str] = set()
        for region in ballot:
            if apart.isdisjoint(joinable[region]):
                apart.add(region)
        return Fraction(1, len(apart))

    shares = [(ballot, largest_share(ballot)) for ballot in ballots if ballot]

    def most_for(regions: set[str]) -> Fraction:
        return sum((share for each, share in shares if not regions.isdisjoint(each)), Fraction())

    most = max(map(most_for, joinable.values()))
    rivals = (most_for(joinable[region] - {leader}) for region in places if region != leader)
    # The group of a bare line shifts with every line near it, so it is its own rival.
    rival = most if places[leader].is_bare_line else max(rivals, default=Fraction())
    return VoteBounds(fewest[leader], rival, most)
