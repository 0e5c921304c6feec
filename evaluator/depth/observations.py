"""Reads what a step did on each visit, and decides whether two programs differ by it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evaluator.depth.limits import Finished

_MARK = re.compile(r"\n@@driftgate (begin|held|failed|error .*)\n")
# These differ between two versions of a program whatever the fault is.
_ADDRESS_OR_LINE = re.compile(
    r"0x[0-9a-fA-F]+|@[0-9a-f]{4,}\b|\.(?:py|[cm]?js|java)(?::\d+)+|\bline \d+"
)


@dataclass(frozen=True, slots=True)
class Visit:
    output: str
    failed: bool = False
    """An assertion failed."""
    error: str | None = None


Visits = Sequence[Visit]


def read_visits(finished: Finished) -> list[Visit]:
    parts = _MARK.split(finished.output)
    events, outputs = parts[1::2], parts[2::2]
    visits = []
    for event, output, ending in zip(events, outputs, [*events[1:], "begin"], strict=False):
        if event == "begin":
            error = "the step never finished" if ending == "begin" else None
            if ending.startswith("error "):
                error = ending.removeprefix("error ")
            visits.append(Visit(output.strip(), ending == "failed", error))
    return visits


def compared(crashing: Visits, fixed: Visits) -> tuple[Visits, Visits]:
    """The fix gets further only because it does not crash, so its later visits show nothing."""
    return crashing, fixed[: len(crashing)]


def differ(rounds: Sequence[tuple[Visits, Visits]]) -> bool:
    """Whether each program shows one thing in every round, and the two show different things."""
    for view in (_assertions, _exact_output, _output_without_numbers):
        seen = {_view_both(view, *compared(*both)) for both in rounds}
        if len(seen) == 1 and len(set(seen.pop())) == 2:
            return True
    return False


def _view_both(
    view: Callable[[Visits, int], object], crashing: Visits, fixed: Visits
) -> tuple[object, object]:
    return view(crashing, len(fixed)), view(fixed, len(fixed))


def _assertions(visits: Visits, _shared: int) -> bool:
    return any(visit.failed for visit in visits)


def _exact_output(visits: Visits, shared: int) -> tuple[str, ...]:
    return tuple(_ADDRESS_OR_LINE.sub("#", visit.output) for visit in visits[:shared])


def _output_without_numbers(visits: Visits, shared: int) -> tuple[str, ...]:
    """A clock or a random number beside a real difference must not hide it."""
    return tuple(
        re.sub(r"[\w.+-]+", lambda token: _masked(token[0]), output)
        for output in _exact_output(visits, shared)
    )


def _masked(token: str) -> str:
    return "#" if any(map(str.isdigit, token)) else token
