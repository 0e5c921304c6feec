"""A Go panic as Gin's recovery prints it: each place, and under it the function and source."""

import re
from collections.abc import Sequence

from evaluator.crashes.languages.found import Found, Raised, Reader, assemble, line_at, make_frame

_PLACE = re.compile(r"\s*+(\S.*\.(?:go|s)):(\d++) \(0x[\da-f]++\)\s*$")
_CALL = re.compile(r"\s*+(\S++)(?<=:) ")


def _read(lines: Sequence[str], row: int, floor: int) -> Found | None:
    start = row - (row > floor and bool(lines[row - 1].strip()))
    raised = Raised("panic", lines[start] if start < row else None)
    while place := _PLACE.match(line_at(lines, row)):
        call = _CALL.match(line_at(lines, row + 1))  # Absent where the source is not deployed.
        end = row + 1 + bool(call)
        function = call[1].removesuffix(":") if call else None
        raised.frames.append(make_frame("go", place[1], place[2], function, row, end))
        row = end
    return assemble("go", range(start, row), [raised]) if raised.frames else None


READER = Reader(r"\S[^:]*+(?::[\\/][^:]*+)?(?<=\.go):\d++ \(0x", _read)
