"""Runs an answer's verification step against a crash's reproduction and its fix."""

import json
import logging
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from evaluator.crashes.sample import Reproduction, Sample
from evaluator.depth.languages import JAVA, JAVASCRIPT, PYTHON, Language, find_interpreter
from evaluator.depth.program import (
    Place,
    Position,
    find_place,
    first_line,
    line_in_fix,
    read_program,
)
from evaluator.depth.sandbox import DEFAULT_LIMITS, Limits, run_sandboxed
from evaluator.depth.step_code import StepCode, find_code
from evaluator.depth.trial import Outcome, Trial, Visits, run_program, try_step
from evaluator.errors import InputError

logger = logging.getLogger(__name__)

_RECORDED_VISITS = 5
_RECORDED_CHARACTERS = 500


def require_sandbox() -> None:
    """Raise InputError unless bubblewrap works here. Nothing is ever run without it."""
    try:
        finished = run_sandboxed(
            ["true"], files={}, environment={}, visible=(), limits=DEFAULT_LIMITS
        )
        problem = _last_line(finished.output) if finished.status else None
    except (InputError, OSError) as error:
        problem = str(error)
    if problem is not None:
        raise InputError(
            f"a model's code runs only in a sandbox, and there is none: {problem}; "
            "use Linux with bubblewrap 0.8 or later and user namespaces, or drop --run-checks"
        )


def can_run(sample: Sample) -> bool:
    """Whether it has a reproduction and a fix, for an interpreter that is installed."""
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
    if fault := _fault_of_fix(sample.id, reproduction.model_dump_json()):
        return _record(None, fault)
    if not code.well_formed:
        return _record(Outcome.ERROR, f"it is not valid {language.name}", code=code.text)
    place = find_place(location, sample.trace, reproduction.files)
    if place is None or place.program.language is not language:
        return _record(Outcome.ERROR, f"the program has no place {location!r}", code=code.text)
    return _best_record(_trials(reproduction, place, code, limits), code)


def run_outcome(record: str) -> str | None:
    """`discriminates`, `same` or `error`. None when nothing was run."""
    try:
        return Outcome(json.loads(record)["outcome"]).value
    except (ValueError, KeyError, TypeError):
        return None


@lru_cache(maxsize=256)
def _fault_of_fix(sample_id: str, reproduction_json: str) -> str | None:
    """A program that cannot run in the sandbox would make every step look broken."""
    require_sandbox()
    reproduction = Reproduction.model_validate_json(reproduction_json)
    fixed = reproduction.files | reproduction.fixed_files
    finished = run_program(reproduction, fixed, DEFAULT_LIMITS)
    if finished.status == 0:
        return None
    cause = f"over the limit on {finished.exceeded}" if finished.exceeded else None
    fault = f"its fix fails in the sandbox ({cause or _last_line(finished.output)})"
    logger.warning("The steps of %s are not run: %s", sample_id, fault)
    return fault


def _trials(
    reproduction: Reproduction, place: Place, code: StepCode, limits: Limits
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
                yield where, try_step(reproduction, trees, language, limits)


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
