"""Runs a step at one point of a program and of its fix, and compares the two."""

from dataclasses import dataclass
from enum import StrEnum

from evaluator.crashes.sample import Reproduction
from evaluator.depth.interpreters import find_interpreter
from evaluator.depth.languages import PYTHON, Language
from evaluator.depth.limits import Finished, Limits
from evaluator.depth.observations import Visits, compared, differ, read_visits
from evaluator.depth.sandbox import run_sandboxed

# A step that tosses a coin repeats a difference this often once in 512 trials.
_ROUNDS = 5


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
