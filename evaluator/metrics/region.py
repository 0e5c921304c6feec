"""Whether the answers agree on the place."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

from evaluator.answers.functions import NEARBY_LINES
from evaluator.answers.regions import line_region


def _line_groups(mentions: Counter[str]) -> dict[str, str]:
    """Name the group of each bare `file:line`, whatever the order in which they were given."""
    places = {region: place for region in mentions if (place := line_region(region))}
    by_file: dict[str, Counter[int]] = defaultdict(Counter)
    for region, (file, line) in places.items():
        by_file[file][line] += mentions[region]
    names: dict[tuple[str, int], str] = {}
    for file, lines in by_file.items():
        for group in _busiest_first(lines):
            name = f"{file}:{group[0]}-{group[-1]}" if group[1:] else f"{file}:{group[0]}"
            names |= {(file, line): name for line in group}
    return {region: names[place] for region, place in places.items()}


def _busiest_first(mentions: Counter[int]) -> Iterator[list[int]]:
    """Grouping from the lowest line up would let one stray answer part two that are adjacent."""
    left = set(mentions)

    def starting_at(first: int) -> list[int]:
        return [line for line in range(first, first + NEARBY_LINES + 1) if line in left]

    while left:
        group = max(map(starting_at, sorted(left)), key=lambda g: sum(mentions[n] for n in g))
        left.difference_update(group)
        yield group


def group_nearby(ballots: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Each answer's distinct regions, with nearby lines of one file joined into one.

    >>> group_nearby([["a.py:14"], ["a.py:12", "a.py:40"]])
    [('a.py:12-14',), ('a.py:12-14', 'a.py:40')]
    """
    groups = _line_groups(Counter(region for ballot in ballots for region in ballot))
    return [tuple(dict.fromkeys(groups.get(name, name) for name in ballot)) for ballot in ballots]


def region_votes(ballots: Sequence[Sequence[str]]) -> dict[str, Fraction]:
    """Exact votes, in the order first named. An answer that names k regions gives each 1/k."""
    whole = math.lcm(*(len(ballot) for ballot in ballots if ballot))
    shares: dict[str, int] = defaultdict(int)
    for ballot in ballots:
        for region in ballot:
            shares[region] += whole // len(ballot)
    return {region: Fraction(share, whole) for region, share in shares.items()}
