"""The lines that a reader scans, and the bounded searches that every reader makes in them."""

import re
from dataclasses import dataclass

# Trimming and people both leave a note where they cut a trace.
ELISION = re.compile(r"\s*+(?:[\[(<] ?)?(?:\.\.\.|…|snip\b).{0,80}$")
_LOG_LINE = re.compile(
    r"[\s\d\[\]:.,/+TZ-]*+(?:(?:DEBUG|INFO|WARN(?:ING)?|debug:|info:|warn:)(?!\w)|(?:GET|POST) /)"
)


@dataclass(slots=True)
class Hit:
    """A matching line. Index it for the match's groups."""

    row: int
    match: re.Match[str]

    def __getitem__(self, group: int | str) -> str:
        return self.match[group]


class Lines(list[str]):
    floor = 0
    """The row after the previous crash. A search for a heading goes no higher."""

    def at(self, row: int) -> str:
        """The line, or "" beyond either end."""
        return self[row] if 0 <= row < len(self) else ""

    def previous(self, row: int) -> str:
        """The line above `row`, or "" if it belongs to the previous crash."""
        return self[row - 1] if row > self.floor else ""

    def next_filled(self, row: int) -> int:
        """The first row from `row` on that is not blank, looking past a few lines at most."""
        stop = min(len(self), row + 4)
        return next((below for below in range(row, stop) if self[below].strip()), stop)

    def above(
        self, row: int, pattern: re.Pattern[str], within: int, floor: int | None = None
    ) -> Hit | None:
        """The nearest match above `row`."""
        top = max(self.floor if floor is None else floor, row - within)
        return self._first(range(row - 1, top - 1, -1), pattern)

    def below(self, row: int, pattern: re.Pattern[str], within: int) -> Hit | None:
        """The nearest match from `row` on."""
        return self._first(range(row, min(len(self), row + within)), pattern)

    def nearer_heading(self, heading: Hit, row: int, pattern: re.Pattern[str]) -> Hit:
        """If log lines separate `heading` from `row`, prefer a heading directly above `row`."""
        if any(map(_LOG_LINE.match, self[heading.row + 1 : row - 1])):
            return self.above(row, pattern, 1, floor=heading.row) or heading
        return heading

    def consecutive(
        self, row: int, pattern: re.Pattern[str], *, skip_elisions: bool = False
    ) -> tuple[list[Hit], int]:
        """The unbroken run of matches from `row` on, and the row after it."""
        hits = []
        while row < len(self):
            if match := pattern.match(self[row]):
                hits.append(Hit(row, match))
            elif not (skip_elisions and ELISION.match(self[row])):
                break
            row += 1
        return hits, row

    def _first(self, rows: range, pattern: re.Pattern[str]) -> Hit | None:
        for row in rows:
            if match := pattern.match(self[row]):
                return Hit(row, match)
        return None


def indent_of(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip())
