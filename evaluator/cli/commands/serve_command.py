"""`driftgate serve`."""

import logging
import sys
from contextlib import redirect_stdout
from typing import Annotated

from evaluator.cli.commands.diagnose_command import Deadline, Parallel, PolicyFile, chosen_setup
from evaluator.cli.declaring import Option, from_signature
from evaluator.cli.options import (
    COUNT,
    COUNT_OR_ZERO,
    NOT_NEGATIVE,
    PORT,
    AllowedHosts,
    AsJson,
    Db,
    NoRedact,
    PricedSetups,
    Repo,
    Testing,
)
from evaluator.cli.output import print_result
from evaluator.gate.policy import load_policy
from evaluator.sampler.setup_choice import SetupChoice
from evaluator.service.address import LOOPBACK_NAMES, listen, url_of
from evaluator.service.admission import Admission
from evaluator.service.app import Service
from evaluator.service.records import Records
from evaluator.service.server import Server, token_for
from evaluator.service.spending import DailyLedger, MeteredGate
from evaluator.store.database import open_database

log = logging.getLogger(__name__)


@from_signature
def command(
    port: Annotated[int, Option("PORT", "0 picks a free port. Default: 8750.", PORT, default=8750)],
    host: Annotated[
        str,
        Option(
            "ADDRESS",
            "An address beyond this machine needs a bearer token in $DRIFTGATE_TOKEN. "
            "Default: 127.0.0.1.",
            default="127.0.0.1",
        ),
    ],
    allowed_hosts: AllowedHosts,
    queue: Annotated[
        int,
        Option(
            "K",
            "Requests that each route holds at once. More get 503. Default: 64.",
            COUNT,
            default=64,
        ),
    ],
    max_body: Annotated[
        int, Option("MB", "A larger request gets 413. Default: 4.", COUNT, default=4)
    ],
    max_cost: Annotated[
        float | None, Option("USD", "A cap on each UTC day's cost, across restarts.", NOT_NEGATIVE)
    ],
    max_requests: Annotated[
        int | None,
        Option(
            "K",
            "A cap on each UTC day's model requests, failed ones and a judge's included.",
            COUNT_OR_ZERO,
        ),
    ],
    policy_file: PolicyFile,
    deadline: Deadline,
    parallel: Parallel,
    repo: Repo,
    testing: Testing,
    no_redact: NoRedact,
    setup_choice: PricedSetups,
    db: Db,
    as_json: AsJson,
) -> None:
    """With a policy and no model, the policy's own setup is asked. With no setup to ask, every
    route but /v1/diagnose works. Clients can read the files of --repo, by citing them. With
    --test, their patches run in the sandbox.
    """
    admission = Admission(queue, max_body, (*LOOPBACK_NAMES, host, *allowed_hosts), token_for(host))
    policy = load_policy(policy_file, db) if policy_file else None
    named = policy or setup_choice != SetupChoice()
    setup = chosen_setup(setup_choice, policy) if named else None
    with open_database(db, create=True) as database:
        gate = MeteredGate(
            DailyLedger(Records(database), max_cost, max_requests),
            setup=setup,
            policy=policy,
            repo=repo,
            redact=not no_redact,
            parallel=parallel,
            **testing,
        )
        if gate.obstacle:
            log.warning("/v1/diagnose will be refused: %s.", gate.obstacle)
        server = Server(Service(gate, deadline), admission)
        with listen(host, port) as listener:
            url = url_of(host, listener.getsockname()[1])
            server.catch_signals()
            print_result(as_json, {"url": url}, f"The gate is at {url} (Ctrl+C ends it).")
            # What a `python:` assistant prints is no part of the result.
            with redirect_stdout(sys.stderr):
                server.run([listener])
