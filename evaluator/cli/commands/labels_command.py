"""`driftgate labels`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import click

from evaluator.calibration.labellers import labeller_agreement
from evaluator.cli.declaring import Argument, Option, from_signature, switch
from evaluator.cli.options import EXISTING_FILE, FILE, AsJson, Db, Force, folder
from evaluator.cli.output import print_result
from evaluator.exchange.label_sheets import Counts, export_labels, import_labels
from evaluator.reporting.decision_text import labellers_text
from evaluator.reporting.words import counted
from evaluator.store.database import Database, open_database
from evaluator.store.decisions import decision_counts
from evaluator.store.labels import default_author


@from_signature
def export(
    file: Annotated[Path, Argument(FILE)],
    blank: Annotated[
        bool, switch("An empty row for every crash, for an independent second opinion.")
    ],
    force: Force,
    db: Db,
    as_json: AsJson,
) -> None:
    """Write the labels and outcomes as CSV, with an empty row for each unlabelled crash."""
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


@from_signature
def import_(
    file: Annotated[Path, Argument(EXISTING_FILE)],
    author: Annotated[
        str | None, Option("NAME", "For rows that name no author. Default: your user name.")
    ],
    repo: Annotated[
        Path, folder("The repository of the fix_commit column. Default: this folder.", default=".")
    ],
    db: Db,
    as_json: AsJson,
) -> None:
    """Import a sheet of labels and outcomes. If any row is wrong, nothing is imported."""
    with open_database(db, create=True) as database:
        author = default_author() if author is None else author
        counts = import_labels(database, file, author, repo)
        done = (
            f"Added {counted(counts.labels, 'label')} and {counted(counts.outcomes, 'outcome')}. "
            f"Already held, or older: {counts.already_held:,}. Left empty: {counts.unlabelled:,}."
        )
        _show(database, counts, done, as_json)


def _show(database: Database, counts: Counts, done: str, as_json: bool) -> None:
    agreement = labeller_agreement(database)
    print_result(
        as_json, asdict(counts) | asdict(agreement), f"{done}\n{labellers_text(agreement)}"
    )


command = click.Group(commands={"export": export, "import": import_})
