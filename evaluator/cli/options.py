"""Options that several commands share."""

from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

db_option = click.option(
    "--db", type=FILE, help="The database. Default: $DRIFTGATE_DB, else results/driftgate.db."
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document on standard output."
)
repo_option = click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A checkout, from which the code around the application's frames is attached.",
)
include_option = click.option(
    "--include",
    multiple=True,
    metavar="GLOB",
    help="Also attach these files of the checkout. May be repeated.",
)
redact_option = click.option(
    "--no-redact", is_flag=True, help="Do not mask keys, tokens, passwords and e-mail addresses."
)
