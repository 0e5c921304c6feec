"""`driftgate dashboard`."""

from pathlib import Path

import click

from evaluator.cli.options import EXISTING_FILE, db_option, setup_options
from evaluator.sampler.setup_choice import SetupChoice


@click.command("dashboard")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8501,
    metavar="PORT",
    help="0 picks a free one. Default: 8501.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Beyond this machine, it needs a token in $DRIFTGATE_TOKEN. Default: 127.0.0.1.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="Another name by which browsers reach this machine. May be repeated.",
)
@click.option("--policy", type=EXISTING_FILE, help="A policy for the Diagnose page.")
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="The repository of the fix commits in labels. Default: this folder.",
)
@setup_options
@db_option
def command(
    port: int,
    host: str,
    allowed_hosts: tuple[str, ...],
    policy: Path | None,
    repo: Path,
    setup_choice: SetupChoice,
    db: Path | None,
) -> None:
    """Compare setups, browse drift, label crashes and choose a threshold in a browser.

    With no sweep yet, it shows the recorded experiment. Setups named here are offered on the
    Diagnose page.
    """
    from dashboard.launch import Launch
    from dashboard.server import serve
    from evaluator.gate.policy import load_policy
    from evaluator.store.database import database_path

    launch = Launch(
        database=database_path(db),
        setups=tuple(setup_choice.resolve()) if setup_choice != SetupChoice() else (),
        policy=load_policy(policy) if policy else None,
        repo=repo,
    )
    serve(launch, host, port, allowed_hosts)
