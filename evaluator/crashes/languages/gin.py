"""A Go panic as Gin's recovery prints it: each place, and under it the function and source."""

import re

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import Lines

_PLACE = re.compile(r"\s*+(\S.*\.(?:go|s)):(\d++) \(0x[\da-f]++\)\s*$")
_CALL = re.compile(r"\s*+(\S++)(?<=:) ")
TRIGGER = r"\S[^:]*+(?::[\\/][^:]*+)?(?<=\.go):\d++ \(0x"


def read(lines: Lines, row: int) -> Found | None:
    start = row - bool(lines.previous(row).strip())
    raised = Raised("panic", lines[start] if start < row else None)
    while place := _PLACE.match(lines.at(row)):
        call = _CALL.match(lines.at(row + 1))  # Absent where the source is not deployed.
        end = row + 1 + bool(call)
        function = call[1].removesuffix(":") if call else None
        raised.frames.append(make_frame("go", place[1], place[2], function, row, end))
        row = end
    return assemble("go", range(start, row), [raised]) if raised.frames else None
