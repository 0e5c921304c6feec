"""`driftgate feedback`."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.cli.options import FILE, db_option, json_option
from evaluator.cli.output import force_option, print_json, print_text
from evaluator.common.errors import InputError

if TYPE_CHECKING:
    from evaluator.store.database import Database
    from evaluator.store.decisions import Outcome

log = logging.getLogger(__name__)


@click.command("feedback")
@click.argument("decision_id", metavar="[ID]", required=False)
@click.option(
    "--outcome",
    type=click.Choice(["confirmed", "refuted", "ignored"], case_sensitive=False),
    help="Ignored means that it was not adopted.",
)
@click.option("--minutes", type=float, metavar="X", help="How long it took to verify.")
@click.option("--cause", metavar="TEXT", help="The real cause, in your own words.")
@click.option("--author", metavar="NAME", help="Default: your user name.")
@click.option(
    "--export", type=FILE, help="Write the hypothesis-outcome data set, as .jsonl or .csv."
)
@force_option
@db_option
@json_option
def command(
    decision_id: str | None,
    outcome: str | None,
    minutes: float | None,
    cause: str | None,
    author: str | None,
    export: Path | None,
    force: bool,
    db: Path | None,
    as_json: bool,
) -> None:
    """Record what came of a diagnosis.

    ID is the decision's, from `diagnose` or an imported log. A later outcome replaces an earlier
    one. Without an ID, it prints each setup's record so far.
    """
    from evaluator.calibration.feedback import live_records
    from evaluator.common.clock import now
    from evaluator.reporting.decision_text import feedback_text
    from evaluator.store.database import open_database
    from evaluator.store.decisions import Outcome
    from evaluator.store.labels import default_author

    if decision_id and not outcome:
        raise click.UsageError("say what came of it with --outcome confirmed, refuted or ignored")
    if not decision_id and (outcome or cause or author or minutes is not None):
        raise click.UsageError("name the decision by the ID that `driftgate diagnose` printed")
    if export and export.suffix.lower() not in (".jsonl", ".csv"):
        raise click.UsageError(f"--export writes .jsonl or .csv, not {export.name}")
    recorded = None
    with open_database(db) as database:
        if export:
            _check_export(database, export, force)
        if decision_id and outcome:
            signed = author or default_author()
            recorded = Outcome(decision_id.strip(), outcome, signed, now(), minutes, cause)
            _record(database, recorded)
        records = live_records(database)
        if export:
            _export(database, export)
    if as_json:
        setups = [record.as_json() for record in records]
        print_json({"recorded": vars(recorded) if recorded else None, "setups": setups})
    else:
        done = f"Recorded: {recorded.decision_id} was {outcome}.\n\n" if recorded else ""
        print_text(done + feedback_text(records))
    for warning in filter(None, (record.warning for record in records)):
        log.warning("%s", warning)


def _record(database: "Database", outcome: "Outcome") -> None:
    from evaluator.exchange.decisions import find_decision
    from evaluator.store.decisions import add_outcome

    decision = find_decision(database, outcome.decision_id)
    if decision is None:
        raise InputError(
            f"there is no decision {outcome.decision_id!r} in {database.path}; if a service made "
            "it, take its log in with `driftgate import`"
        )
    add_outcome(database, outcome)
    if decision.diagnosis is None:
        log.info("That decision showed no diagnosis, so its outcome counts in no rate.")


def _check_export(database: "Database", path: Path, force: bool) -> None:
    from evaluator.calibration.feedback import DATA_SET_COLUMNS
    from evaluator.common.files import check_replaceable
    from evaluator.exchange.own_files import has_columns

    check_replaceable(
        path,
        lambda held: has_columns(held, DATA_SET_COLUMNS),
        "an export of outcomes",
        force=force,
        inputs=[database.path],
    )


def _export(database: "Database", path: Path) -> None:
    from evaluator.calibration.feedback import DATA_SET_COLUMNS, outcome_rows
    from evaluator.common.files import replacing
    from evaluator.inputs.rows import write_csv

    rows = list(outcome_rows(database))
    with replacing(path) as draft:
        if path.suffix.lower() == ".csv":
            write_csv(draft, DATA_SET_COLUMNS, rows)
        else:
            draft.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    log.info("Outcomes written to %s: %d.", path, len(rows))
