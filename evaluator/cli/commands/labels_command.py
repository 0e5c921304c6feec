"""`driftgate labels`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.cli.options import EXISTING_FILE, FILE, db_option, json_option
from evaluator.cli.output import force_option, print_json, print_text

if TYPE_CHECKING:
    from evaluator.exchange.label_sheets import Counts
    from evaluator.store.database import Database


@click.group("labels")
def command() -> None:
    """Share labels and outcomes through a spreadsheet."""


@command.command("export")
@click.argument("file", type=FILE)
@click.option(
    "--blank", is_flag=True, help="An empty row for every crash, for an independent second opinion."
)
@force_option
@db_option
@json_option
def export(file: Path, blank: bool, force: bool, db: Path | None, as_json: bool) -> None:
    """Write the labels and outcomes as CSV, with an empty row for each unlabelled crash."""
    from evaluator.exchange.label_sheets import export_labels
    from evaluator.reporting.words import counted
    from evaluator.store.database import open_database
    from evaluator.store.decisions import decision_counts

    if file.suffix.lower() != ".csv":
        raise click.UsageError(f"labels are written as CSV: name a .csv file, not {file.name}")
    with open_database(db) as database:
        counts = export_labels(database, file, blank=blank, force=force)
        done = (
            f"Wrote {counted(counts.labels, 'label')}, {counted(counts.outcomes, 'outcome')} and "
            f"{counted(counts.unlabelled, 'row')} to fill in to {file}."
        )
        if not counts.unlabelled and any(decision_counts(database)):
            done += " To label live crashes, first choose them with `driftgate draw`."
        _show(database, counts, done, as_json)


@command.command("import")
@click.argument("file", type=EXISTING_FILE)
@click.option("--author", metavar="NAME", help="For rows that name none. Default: your user name.")
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=".",
    help="The repository of the fix_commit column. Default: this folder.",
)
@db_option
@json_option
def import_(file: Path, author: str | None, repo: Path, db: Path | None, as_json: bool) -> None:
    """Take in a sheet of labels and outcomes: all of it, or none if a row is wrong."""
    from evaluator.exchange.label_sheets import import_labels
    from evaluator.reporting.words import counted
    from evaluator.store.database import open_database
    from evaluator.store.labels import default_author

    with open_database(db, create=True) as database:
        signed = default_author() if author is None else author
        counts = import_labels(database, file, signed, repo)
        done = (
            f"Added {counted(counts.labels, 'label')} and {counted(counts.outcomes, 'outcome')}. "
            f"Already held, or older: {counts.already_held:,}. Left empty: {counts.unlabelled:,}."
        )
        _show(database, counts, done, as_json)


def _show(database: "Database", counts: "Counts", done: str, as_json: bool) -> None:
    from evaluator.calibration.labellers import labeller_agreement
    from evaluator.reporting.decision_text import labellers_text

    agreement = labeller_agreement(database)
    if as_json:
        print_json(asdict(counts) | asdict(agreement))
    else:
        print_text(f"{done}\n{labellers_text(agreement)}")
