"""`driftgate report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.cli.options import db_option, json_option
from evaluator.cli.show_report import require_option, show_report

if TYPE_CHECKING:
    from evaluator.reporting.requirements import Requirement


@click.command("report")
@click.argument("name", required=False)
@require_option
@db_option
@json_option
def command(
    name: str | None, requirements: "list[Requirement]", db: Path | None, as_json: bool
) -> int:
    """Print the metrics of a sweep, also while it runs.

    NAME is a sweep or a series. The default is the latest sweep.
    """
    from evaluator.store.database import open_database
    from evaluator.store.sweeps import find_sweep

    with open_database(db) as database:
        sweep = find_sweep(database, name)
        return show_report(database, sweep, as_json, requirements=requirements)
