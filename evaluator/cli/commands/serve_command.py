"""`driftgate serve`."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from evaluator.cli.commands.diagnose_command import chosen_setup, gate_options
from evaluator.cli.options import (
    COUNT,
    NOT_NEGATIVE,
    db_option,
    json_option,
    redact_option,
    repo_option,
    setup_options_with_prices,
)
from evaluator.cli.output import print_json, print_text
from evaluator.sampler.setup_choice import SetupChoice

log = logging.getLogger(__name__)


@click.command("serve")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8750,
    metavar="PORT",
    help="0 picks a free one. Default: 8750.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Beyond this machine, it needs a bearer token in $DRIFTGATE_TOKEN. Default: 127.0.0.1.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="Another name by which clients reach this machine. May be repeated.",
)
@click.option(
    "--queue",
    type=COUNT,
    default=64,
    metavar="K",
    help="Requests that each route holds at once. More get 503. Default: 64.",
)
@click.option("--max-body", type=COUNT, default=4, metavar="MB", help="More gets 413. Default: 4.")
@click.option(
    "--max-cost", type=NOT_NEGATIVE, metavar="USD", help="A cap on each UTC day, across restarts."
)
@click.option(
    "--max-requests",
    type=click.IntRange(min=0),
    metavar="K",
    help="The same, on requests to the model. Failed requests and a judge's count.",
)
@gate_options
@repo_option
@redact_option
@setup_options_with_prices
@db_option
@json_option
def command(
    port: int,
    host: str,
    allowed_hosts: tuple[str, ...],
    queue: int,
    max_body: int,
    max_cost: float | None,
    max_requests: int | None,
    policy_file: Path | None,
    deadline: float | None,
    parallel: bool,
    repo: Path | None,
    no_redact: bool,
    setup_choice: SetupChoice,
    db: Path | None,
    as_json: bool,
) -> None:
    """Run the gate as an HTTP service.

    With a policy and no model, the policy's own setup is asked. With no setup to ask, every route
    but /v1/diagnose works. Clients can read the files of --repo, by citing them.
    """
    from evaluator.gate.policy import load_policy
    from evaluator.service.address import LOOPBACK_NAMES, listen, url_of
    from evaluator.service.admission import Admission
    from evaluator.service.app import Service
    from evaluator.service.records import Records
    from evaluator.service.server import Server, token_for
    from evaluator.service.spending import Meter, MeteredGate
    from evaluator.store.database import open_database

    admission = Admission(queue, max_body, (*LOOPBACK_NAMES, host, *allowed_hosts), token_for(host))
    policy = load_policy(policy_file) if policy_file else None
    named = policy or setup_choice != SetupChoice()
    setup = chosen_setup(setup_choice, policy) if named else None
    with open_database(db, create=True) as database:
        meter = Meter(Records(database), max_cost, max_requests)
        gate = MeteredGate(
            meter, setup=setup, policy=policy, repo=repo, redact=not no_redact, parallel=parallel
        )
        if gate.obstacle:
            log.warning("/v1/diagnose will be refused: %s.", gate.obstacle)
        server = Server(Service(gate, deadline), admission)
        with listen(host, port) as listener:
            url = url_of(host, listener.getsockname()[1])
            server.catch_signals()
            if as_json:
                print_json({"url": url})
            else:
                print_text(f"The gate is at {url} (Ctrl+C ends it).")
            # What a `python:` assistant prints is no part of the result.
            with redirect_stdout(sys.stderr):
                server.run([listener])
