"""Runs a step at one point of a program and of its fix, and compares the two."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from evaluator.crashes.sample import Reproduction
from evaluator.depth.languages import PYTHON, Language, find_interpreter
from evaluator.depth.sandbox import Finished, Limits, run_sandboxed

_MARK = re.compile(r"\n@@driftgate (begin|held|failed|error .*)\n")
# These differ between two versions of a program whatever the fault is.
_ADDRESS_OR_LINE = re.compile(
    r"0x[0-9a-fA-F]+|@[0-9a-f]{4,}\b|\.(?:py|[cm]?js|java)(?::\d+)+|\bline \d+"
)

# A step that tosses a coin repeats a difference this often once in 512 trials.
_ROUNDS = 5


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


class Outcome(StrEnum):
    DISCRIMINATES = "discriminates"
    SAME = "same"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Trial:
    outcome: Outcome
    reason: str
    crashing: Visits = ()
    fixed: Visits = ()
    exceeded_limit: bool = False


def run_program(
    reproduction: Reproduction,
    files: dict[str, str],
    limits: Limits,
    language: Language | None = None,
) -> Finished:
    """Run these files by the reproduction's command, with the probe of `language` at hand."""
    program, *arguments = reproduction.command
    interpreter = find_interpreter(program)
    assert interpreter is not None
    environment = interpreter.environment | reproduction.environment
    if language:
        separator = ":" if language is PYTHON else " "
        for name, value in language.environment.items():
            environment[name] = separator.join(filter(None, (value, environment.get(name))))
        if language.probe_path:
            files = files | {language.probe_path: language.probe_text()}
    return run_sandboxed(
        [*interpreter.command, *arguments],
        files=files,
        environment=environment,
        visible=interpreter.visible,
        limits=limits,
    )


def try_step(
    reproduction: Reproduction,
    trees: tuple[dict[str, str], dict[str, str]],
    language: Language,
    limits: Limits,
) -> Trial:
    """`trees` are the crashing and the fixed program, each with the step already in it."""
    rounds: list[tuple[Visits, Visits]] = []
    # The two take turns, so a clock cannot tick between them without also ticking within one.
    for _ in range(_ROUNDS):
        sides = []
        for tree in trees:
            finished = run_program(reproduction, tree, limits, language)
            if finished.exceeded:
                reason = f"it went over the limit on {finished.exceeded}"
                return Trial(Outcome.ERROR, reason, exceeded_limit=True)
            sides.append(read_visits(finished))
        crashing, fixed = compared(*sides)
        if problem := _problem(crashing, sides[1]):
            return Trial(Outcome.ERROR, problem, crashing, fixed)
        rounds.append((crashing, fixed))
        if not differ(rounds):
            varies = len(rounds) > 1
            reason = "it varies from run to run" if varies else "it shows the same on both"
            return Trial(Outcome.SAME, reason, crashing, fixed)
    return Trial(Outcome.DISCRIMINATES, "it comes out differently on the two", *rounds[0])


def _problem(crashing: Visits, fixed: Visits) -> str | None:
    for visits in compared(crashing, fixed):
        if error := next((visit.error for visit in visits if visit.error), None):
            return error
    if not crashing and not fixed:
        return "it does not compile there, or the program never gets there"
    if not crashing or not fixed:
        return f"the {'fix' if crashing else 'reproduction'} never gets there"
    return None
