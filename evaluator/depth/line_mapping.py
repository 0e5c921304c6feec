"""Follows a line of a program through the diff to its fixed version."""

from difflib import SequenceMatcher
from typing import NamedTuple


class FixedLine(NamedTuple):
    line: int
    deleted: bool = False
    """The fix removed the original, and this line of the same block follows the gap."""


def line_in_fix(original: str, fixed: str, line: int) -> FixedLine | None:
    """The same line, where it moved to, or its nearest replacement. None if its place is gone."""
    before = [text.strip() for text in original.split("\n")]
    after = [text.strip() for text in fixed.split("\n")]
    changes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    index = line - 1
    kind, start, _, fixed_start, fixed_end = next(
        change for change in changes if change[1] <= index < change[2]
    )
    if kind == "equal":
        return FixedLine(fixed_start + index - start + 1)
    added = [row for tag, _, _, low, high in changes if tag != "equal" for row in range(low, high)]
    moved = [row for row in added if after[row] == before[index]]
    if moved:
        return FixedLine(min(moved, key=lambda row: abs(row - fixed_start)) + 1)
    if kind == "delete":
        same_block = _indent(original, index) == _indent(fixed, fixed_start)
        return FixedLine(fixed_start + 1, deleted=True) if same_block else None
    replacements = range(fixed_start, fixed_end)
    return FixedLine(max(replacements, key=lambda row: _likeness(before[index], after[row])) + 1)


def _indent(text: str, index: int) -> int | None:
    """Of the first line from `index` on that is not blank."""
    lines = (line for line in text.split("\n")[index:] if line.strip())
    return next((len(line) - len(line.lstrip()) for line in lines), None)


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()
