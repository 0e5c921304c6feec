"""`driftgate diagnose`."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import click

from evaluator.cli.declaring import Option, from_signature, switch
from evaluator.cli.options import (
    POSITIVE,
    AsJson,
    CrashFile,
    Db,
    Include,
    NoRedact,
    Repo,
    Setups,
    Testing,
    input_file,
)
from evaluator.cli.output import print_result
from evaluator.code.checkout import Checkout
from evaluator.code.history import Repository
from evaluator.common.errors import StoreError
from evaluator.exchange.decisions import add_decision
from evaluator.gate.decision import Decision
from evaluator.gate.gate import Gate
from evaluator.gate.inputs import last_crash, one_setup
from evaluator.gate.policy import Policy, load_policy
from evaluator.loading.samples import load_samples
from evaluator.reporting.decision_text import decision_text
from evaluator.sampler.interrupts import interruptible
from evaluator.sampler.setup_choice import SetupChoice
from evaluator.setups.setup import Setup
from evaluator.store.database import open_database

log = logging.getLogger(__name__)

PolicyFile = Annotated[
    Path | None,
    input_file(
        "A policy from `calibrate`. Default: the uncalibrated default rule.", flag="--policy"
    ),
]
Deadline = Annotated[
    float | None, Option("SECONDS", 'Say "uncertain" if there is no verdict by then.', POSITIVE)
]
Parallel = Annotated[bool, switch("Request every answer at once. This is faster and costs more.")]


@from_signature
def command(
    file: CrashFile,
    policy_file: PolicyFile,
    deadline: Deadline,
    parallel: Parallel,
    repo: Repo,
    commit: Annotated[
        str | None,
        Option("REVISION", "The commit of --repo that crashed. Default: the working tree."),
    ],
    testing: Testing,
    include: Include,
    no_redact: NoRedact,
    setup_choice: Setups,
    db: Db,
    as_json: AsJson,
) -> int:
    """FILE is a crash file or a sample folder; - is standard input. With a policy and no model,
    the policy's own setup is asked.
    """
    policy = load_policy(policy_file, db) if policy_file else None
    setup = chosen_setup(setup_choice, policy)
    checkout = Checkout(repo, redact=not no_redact) if repo else None
    redact = not no_redact
    gate = Gate(
        setup=setup, policy=policy, repo=checkout, redact=redact, parallel=parallel, **testing
    )
    if commit is not None:
        if repo is None:
            raise click.UsageError("--commit needs --repo")
        commit = Repository(repo).resolve(commit)
    crashes = load_samples([file], repo=checkout, include=include, redact=redact, commit=commit)
    crash = last_crash(crashes)
    # A Python assistant runs in this process, and what it prints is no part of the result.
    with interruptible(), redirect_stdout(sys.stderr):
        decision = gate.diagnose(crash, deadline_s=deadline)
    _store(decision, db)
    print_result(as_json, decision.as_json(), decision_text(decision))
    if decision.cut_short and as_json:
        log.warning("%s", decision.reason)
    return 3 if decision.cut_short == "provider" else 0


def chosen_setup(choice: SetupChoice, policy: Policy | None) -> Setup | None:
    """None means the policy's own setup."""
    if policy and not choice.given:
        if choice != SetupChoice():
            raise click.UsageError("the options of a setup need its --model or --config too")
        return None
    return one_setup(choice.resolve(), policy)


def _store(decision: Decision, db: Path | None) -> None:
    """The answers are paid for, so the decision is printed even if it cannot be stored."""
    try:
        with open_database(db, create=True) as database:
            add_decision(database, decision)
    except (StoreError, OSError) as error:
        log.warning("The decision was not stored, so it can take no feedback: %s", error)
