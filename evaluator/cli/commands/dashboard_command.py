"""`driftgate dashboard`."""

from pathlib import Path
from typing import Annotated

from dashboard.launch import LaunchOptions
from evaluator.cli.declaring import Option, from_signature
from evaluator.cli.options import PORT, AllowedHosts, Db, Setups, folder, input_file
from evaluator.gate.policy import load_policy
from evaluator.sampler.setup_choice import SetupChoice
from evaluator.store.database import database_path


@from_signature
def command(
    port: Annotated[int, Option("PORT", "0 picks a free port. Default: 8501.", PORT, default=8501)],
    host: Annotated[
        str,
        Option(
            "ADDRESS",
            "An address beyond this machine needs a token in $DRIFTGATE_TOKEN. Default: 127.0.0.1.",
            default="127.0.0.1",
        ),
    ],
    allowed_hosts: AllowedHosts,
    policy: Annotated[Path | None, input_file("A policy for the Diagnose page.")],
    repo: Annotated[
        Path,
        folder("The repository of the fix commits in labels. Default: this folder.", default="."),
    ],
    setup_choice: Setups,
    db: Db,
) -> None:
    """With no sweep yet, the dashboard shows the recorded experiment. Setups named here are offered
    on the Diagnose page.
    """
    from dashboard.server import serve  # Loads Streamlit, which --help does not need.

    launch = LaunchOptions(
        database=database_path(db),
        setups=tuple(setup_choice.resolve()) if setup_choice != SetupChoice() else (),
        policy=load_policy(policy, db) if policy else None,
        repo=repo,
    )
    serve(launch, host, port, allowed_hosts)
