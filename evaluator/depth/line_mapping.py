"""Follows a line of a program through the diff to its fixed version."""

from difflib import SequenceMatcher


def line_in_fix(original: str, fixed: str, line: int) -> int | None:
    """The same line, where it moved to, or the likest of its replacements. None if it is gone."""
    before = [text.strip() for text in original.split("\n")]
    after = [text.strip() for text in fixed.split("\n")]
    changes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    index = line - 1
    kind, start, _, fixed_start, fixed_end = next(
        change for change in changes if change[1] <= index < change[2]
    )
    if kind == "equal":
        return fixed_start + index - start + 1
    added = [row for tag, _, _, low, high in changes if tag != "equal" for row in range(low, high)]
    moved = [row for row in added if after[row] == before[index]]
    if moved:
        return min(moved, key=lambda row: abs(row - fixed_start)) + 1
    if kind == "delete":
        return None
    replacements = range(fixed_start, fixed_end)
    return max(replacements, key=lambda row: _likeness(before[index], after[row])) + 1


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()
