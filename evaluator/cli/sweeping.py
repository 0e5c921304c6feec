"""What `sweep` and `check` share: their options, the progress display and the final message."""

import logging
import operator
import shlex
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Annotated, Any

import click

from evaluator.cli.declaring import Group, Option, switch
from evaluator.cli.options import COUNT, COUNT_OR_ZERO, NOT_NEGATIVE
from evaluator.common.errors import DriftgateError, InputError, StoppedError, StoreError
from evaluator.crashes.sample import Sample
from evaluator.reporting.progress import ProgressDisplay
from evaluator.reporting.words import dollars
from evaluator.sampler.interrupts import interruptible
from evaluator.sampler.options import SweepOptions, SweepOutcome
from evaluator.sampler.sweep import run_sweep
from evaluator.setups.keys import without_login
from evaluator.setups.setup import Setup
from evaluator.store.activity import progress, spend
from evaluator.store.database import Database
from evaluator.store.plan import has_answers, has_begun
from evaluator.store.sweeps import delete_sweep, sweep_setups

log = logging.getLogger(__name__)

Name = Annotated[str | None, Option(None, "The sweep's name. The same name resumes or extends it.")]
_RUN_SETTINGS = Group(
    dict,
    concurrency=Option(
        "C",
        "Requests in flight, over all setups. Default: 8, or a cluster's threads, and 3 for "
        "each agent:.",
        COUNT,
    ),
    max_cost=Option("USD", "A cap on the sweep's cost, across resumes.", NOT_NEGATIVE),
    max_requests=Option(
        "K",
        "A cap on the sweep's requests, across resumes, failed ones and a judge's included.",
        COUNT_OR_ZERO,
    ),
    patience_s=Option(
        "SECONDS",
        "How long to wait for an outage to end. Default: 900, or 60 for an address never reached.",
        NOT_NEGATIVE,
        flag="--patience",
    ),
    allow_invalid=switch("Go on even if the first 10 answers are all invalid."),
)
RunSettings = Annotated[dict[str, Any], _RUN_SETTINGS]


def _named_by_user() -> bool:
    given = click.get_current_context().params
    return bool(given.get("name") or given.get("series"))


def resume_command(name: str) -> str:
    """The command line as typed, with `--name` added if it had none."""
    arguments = [without_login(argument) for argument in click.get_current_context().obj]
    given = click.get_current_context().params
    if given.get("name") is None:
        # --series is replaced too, or resuming after midnight would start a new sweep.
        arguments = [arguments[0], "--name", name, *_without_series(arguments[1:])]
    return shlex.join(["driftgate", *arguments])


def _without_series(arguments: list[str]) -> list[str]:
    before = ["", *arguments]
    return [
        argument
        for previous, argument in zip(before, arguments, strict=False)
        if "--series" not in (previous, argument.partition("=")[0])
    ]


def sweep_with_progress(
    database: Database, samples: Sequence[Sample], setups: Sequence[Setup], options: SweepOptions
) -> SweepOutcome:
    resume = f"Resume with: {resume_command(options.name)}"
    try:
        # What a `python:` assistant prints must not end up in the JSON.
        with interruptible(), redirect_stdout(sys.stderr), ProgressDisplay() as display:
            outcome = run_sweep(database, samples, setups, options, display)
    except KeyboardInterrupt:
        raise StoppedError(f"interrupted. {resume}") from None
    except StoreError as error:
        raise StoreError(f"{error}. What was stored is safe. {resume}") from None
    others = _unfinished_others(database, outcome)
    if others:
        log.warning("The sweep stays incomplete, as this run does not name %s.", others)
    if not (outcome.requests or outcome.stops or others):
        log.info("Nothing was asked: the sweep %s already has its answers.", options.name)
    elif not outcome.requests and outcome.exit_status != InputError.exit_status:
        log.info("Nothing was asked in this run.")
    return outcome


def _unfinished_others(database: Database, outcome: SweepOutcome) -> str:
    named = {stored.id for stored in outcome.setups}
    others = (setup for setup in sweep_setups(database, outcome.sweep) if setup.id not in named)
    return ", ".join(setup.name for setup in others if operator.lt(*progress(database, setup)))


def worth_reporting(database: Database, outcome: SweepOutcome, as_json: bool) -> bool:
    """JSON is always printed. The text is skipped if it would be empty, or after Ctrl+C."""
    answered = any(has_answers(database, stored) for stored in outcome.setups)
    return as_json or (answered and not outcome.interrupted)


def raise_stops(database: Database, outcome: SweepOutcome) -> None:
    """Raises the reasons why work is left. Call it after the report, so that they print last."""
    if not outcome.stops:
        return
    misconfigured = all(stop.exit_status == InputError.exit_status for stop in outcome.stops)
    answered = any(has_begun(database, setup) for setup in sweep_setups(database, outcome.sweep))
    spent = spend(database, outcome.sweep)
    paid = spent.cost or spent.reserved
    if misconfigured and not (answered or paid or _named_by_user()):
        # Otherwise an empty sweep, left by a typo, would be the latest one.
        delete_sweep(database, outcome.sweep)
    message = "\n".join(str(stop) for stop in outcome.stops)
    if paid and not answered:
        # No report is printed, so nothing else says what the failures cost.
        more = f", and up to {dollars(spent.reserved)} more" if spent.reserved else ""
        message += f"\nIts failed requests cost {dollars(spent.cost)}{more}."
    if any(stop.exit_status == StoppedError.exit_status for stop in outcome.stops):
        message += f"\nResume with: {resume_command(outcome.sweep.name)}"
    elif answered and not _named_by_user():
        # The command as it was typed would pay for the same answers again.
        message += f"\nCorrect that first. Resume with: {resume_command(outcome.sweep.name)}"
    error = DriftgateError(message)
    error.exit_status = outcome.exit_status
    raise error
