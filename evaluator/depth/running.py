"""Runs an answer's verification step against a crash's reproduction and its fix, and compares.

At each line the step is tried before the statement, after it, and inside an arrow function on it.
The best outcome counts. Two differences prove nothing, and count as errors: a step that raises
(which only repeats the crash), and a line that one of the programs never reaches.
"""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from evaluator.common.errors import InputError
from evaluator.common.supervision import Finished
from evaluator.crashes.sample import Reproduction, Sample
from evaluator.depth.languages import JAVA, JAVASCRIPT, PYTHON, Language, find_interpreter
from evaluator.depth.outcomes import Outcome
from evaluator.depth.program import (
    Position,
    StepPlace,
    find_place,
    first_line,
    line_in_fix,
    read_program,
)
from evaluator.depth.sandbox import DEFAULT_LIMITS, Limits, run_sandboxed
from evaluator.depth.step_code import StepCode, find_code

_log = logging.getLogger(__name__)

_RECORDED_VISITS = 5
_RECORDED_CHARACTERS = 500
_MARK = re.compile(r"\n@@driftgate (begin|held|failed|error .*)\n")
# These differ between two versions of a program whatever the fault is.
_ADDRESS_OR_LINE = re.compile(
    r"0x[0-9a-fA-F]+|@[0-9a-f]{4,}\b|\.(?:py|[cm]?js|java)(?::\d+)+|\bline \d+"
)

# A random step shows the same difference in this many rounds only once in 512 trials.
_ROUNDS = 5


@dataclass(frozen=True, slots=True)
class Visit:
    """What the step did on one occasion that the program reached it."""

    output: str
    failed: bool = False
    """An assertion failed."""
    error: str | None = None


Visits = Sequence[Visit]


@dataclass(frozen=True, slots=True)
class Trial:
    outcome: Outcome
    reason: str
    crashing: Visits = ()
    fixed: Visits = ()
    exceeded_limit: bool = False


def require_sandbox(option: str = "--run-checks") -> None:
    """Raise InputError unless bubblewrap works here. Nothing is ever run without it."""
    try:
        finished = run_sandboxed(
            ["true"], files={}, environment={}, visible=(), limits=DEFAULT_LIMITS
        )
        problem = _last_line(finished.output) if finished.status != 0 else None
    except (InputError, OSError) as error:
        problem = str(error)
    if problem is not None:
        raise InputError(
            f"a model's code runs only in a sandbox, and there is none: {problem}; "
            f"use Linux with bubblewrap 0.8 or later and user namespaces, or drop {option}"
        )


def can_run(sample: Sample) -> bool:
    """Whether the sample has a reproduction and a fix, for an interpreter that is installed."""
    reproduction = sample.reproduction
    if reproduction is None or not reproduction.fixed_files:
        return False
    return find_interpreter(reproduction.command[0]) is not None


def run_step(
    sample: Sample, step: str, location: str | None, limits: Limits = DEFAULT_LIMITS
) -> str:
    """Run the step's code at `location` in both programs. The record is JSON."""
    reproduction = sample.reproduction
    if reproduction is None or not can_run(sample):
        return _record(None, "the sample has no reproduction and fix that can be run here")
    language = {"node": JAVASCRIPT, "java": JAVA}.get(reproduction.command[0], PYTHON)
    code = find_code(step, language)
    if code is None:
        return _record(None, "the step holds no code")
    if fault := _why_fix_fails(sample.id, reproduction.model_dump_json()):
        return _record(None, fault)
    if not code.well_formed:
        return _record(Outcome.ERROR, f"it is not valid {language.name}", code=code.text)
    place = find_place(location, sample.trace, reproduction.files)
    if place is None or place.program.language is not language:
        return _record(Outcome.ERROR, f"the program has no place {location!r}", code=code.text)
    return _best_record(_trials(reproduction, place, code, limits), code)


@lru_cache(maxsize=256)
def _why_fix_fails(sample_id: str, reproduction_json: str) -> str | None:
    """A program that cannot run in the sandbox would make every step look broken."""
    require_sandbox()
    reproduction = Reproduction.model_validate_json(reproduction_json)
    fixed = reproduction.files | reproduction.fixed_files
    finished = _run_program(reproduction, fixed, DEFAULT_LIMITS)
    if finished.status == 0:
        return None
    cause = f"over the limit on {finished.exceeded}" if finished.exceeded else None
    fault = f"its fix fails in the sandbox ({cause or _last_line(finished.output)})"
    _log.warning("The steps of %s are not run: %s", sample_id, fault)
    return fault


def _trials(
    reproduction: Reproduction, place: StepPlace, code: StepCode, limits: Limits
) -> Iterator[tuple[str, Trial]]:
    """A step may mean the state before its line or after it, so each is tried."""
    program, language = place.program, place.program.language
    fixed_tree = reproduction.files | reproduction.fixed_files
    fixed_program = read_program(place.path, fixed_tree[place.path])
    call = language.probe_call(code.text, code.awaits)
    for named_line in place.lines:
        statement = program.statement_at(named_line)
        for position in Position:
            inside = position is Position.INSIDE
            line = first_line(statement) if statement and not inside else named_line
            crashing = program.with_probe(line, position, call)
            fixed_line = line_in_fix(program.text, fixed_tree[place.path], line)
            if not (crashing and fixed_program and fixed_line):
                continue
            fixed_position = Position.BEFORE if fixed_line.deleted else position
            if fixed := fixed_program.with_probe(fixed_line.line, fixed_position, call):
                trees = (
                    reproduction.files | {place.path: _with_probe_source(crashing, language)},
                    fixed_tree | {place.path: _with_probe_source(fixed, language)},
                )
                where = f"{position} {place.path}:{line}"
                yield where, _try_step(reproduction, trees, language, limits)


def _with_probe_source(text: str, language: Language) -> str:
    return text if language.probe_path else f"{text}\n{language.probe_text()}"


def _best_record(trials: Iterator[tuple[str, Trial]], code: StepCode) -> str:
    tried = []
    for where, trial in trials:
        tried.append((where, trial))
        if trial.outcome is Outcome.DISCRIMINATES or trial.exceeded_limit:
            break
    if not tried:
        return _record(Outcome.ERROR, "the fix has no such place", code=code.text)
    where, trial = min(tried, key=lambda attempt: list(Outcome).index(attempt[1].outcome))
    return _record(
        trial.outcome,
        trial.reason[:_RECORDED_CHARACTERS],
        code=code.text,
        at=where,
        reproduction=_describe(trial.crashing),
        fix=_describe(trial.fixed),
    )


def _describe(visits: Visits) -> list[dict[str, Any]]:
    """The last visits, which are the nearest to the crash."""
    return [
        {"output": visit.output[:_RECORDED_CHARACTERS], "assertion_failed": visit.failed}
        for visit in visits[-_RECORDED_VISITS:]
    ]


def _record(outcome: Outcome | None, reason: str, **details: Any) -> str:
    return json.dumps({"outcome": outcome, "reason": reason, **details})


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:_RECORDED_CHARACTERS]


def _run_program(
    reproduction: Reproduction,
    files: dict[str, str],
    limits: Limits,
    language: Language | None = None,
) -> Finished:
    """Run these files by the reproduction's command, with the probe of `language` installed."""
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


def _try_step(
    reproduction: Reproduction,
    trees: tuple[dict[str, str], dict[str, str]],
    language: Language,
    limits: Limits,
) -> Trial:
    """`trees` are the crashing and the fixed program, each with the step already in it."""
    rounds: list[tuple[Visits, Visits]] = []
    # Alternate the programs, so that output which depends on the time also varies within each.
    for _ in range(_ROUNDS):
        sides = []
        for tree in trees:
            finished = _run_program(reproduction, tree, limits, language)
            if finished.exceeded:
                reason = f"it went over the limit on {finished.exceeded}"
                return Trial(Outcome.ERROR, reason, exceeded_limit=True)
            sides.append(_read_visits(finished))
        crashing, fixed = _compared(*sides)
        if problem := _problem(crashing, sides[1]):
            return Trial(Outcome.ERROR, problem, crashing, fixed)
        rounds.append((crashing, fixed))
        if not differ(rounds):
            varies = len(rounds) > 1
            reason = "it varies from run to run" if varies else "it shows the same on both"
            return Trial(Outcome.SAME, reason, crashing, fixed)
    return Trial(Outcome.DISCRIMINATES, "it comes out differently on the two", *rounds[0])


def _problem(crashing: Visits, fixed: Visits) -> str | None:
    for visits in _compared(crashing, fixed):
        if error := next((visit.error for visit in visits if visit.error), None):
            return error
    if not crashing and not fixed:
        return "it does not compile there, or the program never gets there"
    if not crashing or not fixed:
        return f"the {'fix' if crashing else 'reproduction'} never gets there"
    return None


def _read_visits(finished: Finished) -> list[Visit]:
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


def _compared(crashing: Visits, fixed: Visits) -> tuple[Visits, Visits]:
    """The fix gets further only because it does not crash, so its later visits show nothing."""
    return crashing, fixed[: len(crashing)]


def differ(rounds: Sequence[tuple[Visits, Visits]]) -> bool:
    """Whether each program shows one thing in every round, and the two show different things."""
    compared = [_compared(*both) for both in rounds]
    for view in (_assertions, _exact_output, _output_without_numbers):
        seen = {(view(crash, len(fixed)), view(fixed, len(fixed))) for crash, fixed in compared}
        if len(seen) == 1 and len(set(seen.pop())) == 2:
            return True
    return False


def _assertions(visits: Visits, _shared: int) -> bool:
    return any(visit.failed for visit in visits)


def _exact_output(visits: Visits, shared: int) -> tuple[str, ...]:
    return tuple(_ADDRESS_OR_LINE.sub("#", visit.output) for visit in visits[:shared])


def _output_without_numbers(visits: Visits, shared: int) -> tuple[str, ...]:
    """A clock or a random number beside a real difference must not hide it."""
    return tuple(re.sub(r"[\w.+-]+", _mask_number, text) for text in _exact_output(visits, shared))


def _mask_number(token: re.Match[str]) -> str:
    return "#" if any(map(str.isdigit, token[0])) else token[0]
