"""The line ranges of a source file that a prompt shows."""

from collections.abc import Iterable

Ranges = tuple[tuple[int, int], ...]


def line_count(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))


def windows(lines: Iterable[int], radius: int, last_line: int) -> Ranges:
    """Inclusive ranges round the lines, joined where they touch.

    >>> windows([2, 5, 40], 2, 41)
    ((1, 7), (38, 41))
    """
    ranges: list[tuple[int, int]] = []
    for line in sorted(line for line in lines if 1 <= line <= last_line):
        start, end = max(1, line - radius), min(last_line, line + radius)
        if ranges and start <= ranges[-1][1] + 1:
            start = ranges.pop()[0]
        ranges.append((start, end))
    return tuple(ranges)


def overlap(first: Ranges, second: Ranges) -> Ranges:
    pairs = ((max(a, c), min(b, d)) for a, b in first for c, d in second)
    return tuple((start, end) for start, end in pairs if start <= end)


def covered_lines(ranges: Ranges) -> int:
    return sum(end - start + 1 for start, end in ranges)
