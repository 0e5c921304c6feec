"""What `sweep` and `check` share: running with progress, and saying how it ended."""

import logging
import operator
import shlex
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

import click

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

logger = logging.getLogger(__name__)


def _named_by_user() -> bool:
    given = click.get_current_context().params
    return bool(given.get("name") or given.get("series"))


def resume_command(name: str) -> str:
    """The command as it was given, naming its sweep."""
    arguments = [without_login(argument) for argument in click.get_current_context().obj]
    given = click.get_current_context().params
    if given.get("name") is None:
        # A series gets its date too, or a resume after midnight would start afresh.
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
        logger.warning("The sweep stays incomplete, as this run does not name %s.", others)
    if not (outcome.requests or outcome.stops or others):
        logger.info("Nothing was asked: the sweep %s already has its answers.", options.name)
    elif not outcome.requests and outcome.exit_status != InputError.exit_status:
        logger.info("Nothing was asked in this run.")
    return outcome


def _unfinished_others(database: Database, outcome: SweepOutcome) -> str:
    named = {stored.id for stored in outcome.setups}
    others = (one for one in sweep_setups(database, outcome.sweep) if one.id not in named)
    return ", ".join(one.name for one in others if operator.lt(*progress(database, one)))


def worth_reporting(database: Database, outcome: SweepOutcome, as_json: bool) -> bool:
    """A script always gets its document. A person is spared an empty table, or one unasked for."""
    answered = any(has_answers(database, stored) for stored in outcome.setups)
    return as_json or (answered and not outcome.interrupted)


def raise_stops(database: Database, outcome: SweepOutcome) -> None:
    """Last of all, so that it is not lost above the report."""
    if not outcome.stops:
        return
    misconfigured = all(stop.exit_status == InputError.exit_status for stop in outcome.stops)
    answered = any(has_begun(database, one) for one in sweep_setups(database, outcome.sweep))
    spent = spend(database, outcome.sweep)
    paid = spent.cost or spent.reserved
    if misconfigured and not (answered or paid or _named_by_user()):
        # Or a typing mistake would stand as the latest sweep.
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
