"""`driftgate list`."""

from pathlib import Path

import click

from evaluator.cli.options import db_option, json_option
from evaluator.cli.output import print_json, print_text


@click.command("list")
@db_option
@json_option
def command(db: Path | None, as_json: bool) -> None:
    """List the stored sweeps, the latest first."""
    from evaluator.reporting.sweep_text import listing_text, sweep_listing
    from evaluator.store.database import database_path, open_database

    listing = []
    if db or database_path().exists():
        with open_database(db) as database:
            listing = sweep_listing(database)
    if as_json:
        print_json({"sweeps": listing})
    else:
        print_text(listing_text(listing))
