"""`driftgate diagnose`."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.cli.options import (
    EXISTING_FILE,
    POSITIVE,
    Command,
    db_option,
    include_option,
    json_option,
    redact_option,
    repo_option,
    setup_options,
    with_options,
)
from evaluator.cli.output import print_json, print_text
from evaluator.sampler.setup_choice import SetupChoice

if TYPE_CHECKING:
    from evaluator.gate.decision import Decision
    from evaluator.gate.policy import Policy
    from evaluator.setups.setup import Setup

log = logging.getLogger(__name__)

_GATE_OPTIONS = (
    click.option(
        "--policy",
        "policy_file",
        type=EXISTING_FILE,
        help="From `calibrate`. Without one, the uncalibrated default rule applies.",
    ),
    click.option(
        "--deadline",
        type=POSITIVE,
        metavar="SECONDS",
        help='Say "uncertain" if not settled by then.',
    ),
    click.option(
        "--parallel", is_flag=True, help="Request every answer at once: quicker, and dearer."
    ),
)


def gate_options(command: Command) -> Command:
    return with_options(command, _GATE_OPTIONS)


@click.command("diagnose")
@click.argument("file", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@gate_options
@repo_option
@include_option
@redact_option
@setup_options
@db_option
@json_option
def command(
    file: Path,
    policy_file: Path | None,
    deadline: float | None,
    parallel: bool,
    repo: Path | None,
    include: tuple[str, ...],
    no_redact: bool,
    setup_choice: SetupChoice,
    db: Path | None,
    as_json: bool,
) -> int:
    """Diagnose one crash, or say "uncertain".

    FILE is a crash file or a sample folder; - is standard input. With a policy and no model,
    the policy's own setup is asked.
    """
    from evaluator.code.checkout import Checkout
    from evaluator.gate.gate import Gate
    from evaluator.gate.inputs import last_crash
    from evaluator.gate.policy import load_policy
    from evaluator.loading.samples import load_samples
    from evaluator.reporting.decision_text import decision_text
    from evaluator.sampler.interrupts import interruptible

    policy = load_policy(policy_file) if policy_file else None
    setup = chosen_setup(setup_choice, policy)
    checkout = Checkout(repo, redact=not no_redact) if repo else None
    gate = Gate(setup=setup, policy=policy, repo=checkout, redact=not no_redact, parallel=parallel)
    crash = last_crash(load_samples([file], repo=checkout, include=include, redact=not no_redact))
    # A Python assistant runs in this process, and what it prints is no part of the result.
    with interruptible(), redirect_stdout(sys.stderr):
        decision = gate.diagnose(crash, deadline_s=deadline)
    _store(decision, db)
    if as_json:
        print_json(decision.as_json())
    else:
        print_text(decision_text(decision))
    if decision.cut_short and as_json:
        log.warning("%s", decision.reason)
    return 3 if decision.cut_short == "provider" else 0


def chosen_setup(choice: SetupChoice, policy: "Policy | None") -> "Setup | None":
    """None stands for the policy's own."""
    from evaluator.gate.inputs import one_setup

    if policy and not choice.given:
        if choice != SetupChoice():
            raise click.UsageError("the options of a setup need its --model or --config too")
        return None
    return one_setup(choice.resolve(), policy)


def _store(decision: "Decision", db: Path | None) -> None:
    """The answers are paid for, so a database that cannot be written must not withhold them."""
    from evaluator.common.errors import StoreError
    from evaluator.exchange.decisions import add_decision
    from evaluator.store.database import open_database

    try:
        with open_database(db, create=True) as database:
            add_decision(database, decision)
    except (StoreError, OSError) as error:
        log.warning("The decision was not stored, so it can take no feedback: %s", error)
