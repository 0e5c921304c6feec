"""Whether the answers agree on the place."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction

from evaluator.answers.regions import NEARBY_LINES, line_region


def _line_groups(regions: Iterable[str]) -> dict[str, str]:
    """Name the group of each bare `file:line`, whatever the order in which they were given."""
    by_file: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for region in regions:
        if place := line_region(region):
            by_file[place[0]].append((place[1], region))
    names = {}
    for file, places in by_file.items():
        remaining = sorted(places)
        while remaining:
            first = remaining[0][0]
            group = [place for place in remaining if place[0] - first <= NEARBY_LINES]
            last = group[-1][0]
            name = f"{file}:{first}" if first == last else f"{file}:{first}-{last}"
            names |= {region: name for _, region in group}
            remaining = remaining[len(group) :]
    return names


def group_nearby(ballots: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Each answer's distinct regions, with nearby lines of one file joined into one.

    >>> group_nearby([["a.py:14"], ["a.py:12", "a.py:40"]])
    [('a.py:12-14',), ('a.py:12-14', 'a.py:40')]
    """
    groups = _line_groups({region for ballot in ballots for region in ballot})
    return [tuple(dict.fromkeys(groups.get(name, name) for name in ballot)) for ballot in ballots]


def region_votes(ballots: Sequence[Sequence[str]]) -> dict[str, Fraction]:
    """Exact votes, in the order first named. An answer that names k regions gives each 1/k."""
    whole = math.lcm(*(len(ballot) for ballot in ballots if ballot))
    shares: dict[str, int] = defaultdict(int)
    for ballot in ballots:
        for region in ballot:
            shares[region] += whole // len(ballot)
    return {region: Fraction(share, whole) for region, share in shares.items()}
