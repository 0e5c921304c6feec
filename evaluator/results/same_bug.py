"""Tells which crashes are one bug."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

_COMMIT_KEY = re.compile("fix [0-9a-f]{4,}")


def bug_names(crashes: Collection[Sequence[str]]) -> list[str]:
    """Given each crash's `bug_keys`, name its bug. A chain of shared keys makes one bug.

    >>> bug_names([["a", "fix abc12"], ["b", "fix abc123"], ["c", "fix abc4"]])
    ['a', 'a', 'c']
    """
    from scipy.cluster.hierarchy import DisjointSet  # Most commands do not need scipy.

    bugs = DisjointSet(key for keys in crashes for key in keys)
    for keys in crashes:
        for key in keys:
            bugs.merge(keys[0], key)
    # An abbreviated commit sorts just before its full name.
    for short, full in pairwise(sorted(filter(_COMMIT_KEY.fullmatch, bugs))):
        if full.startswith(short):
            bugs.merge(short, full)
    names = {bugs[min(keys)]: min(keys) for keys in bugs.subsets()}
    return [names[bugs[keys[0]]] for keys in crashes]
