"""`driftgate feedback`."""

import json
import logging
from pathlib import Path
from typing import Annotated

import click

from evaluator.calibration.feedback import DATA_SET_COLUMNS, live_records, outcome_rows
from evaluator.cli.declaring import Argument, Option, from_signature
from evaluator.cli.options import AsJson, Db, Force, output_file
from evaluator.cli.output import print_result
from evaluator.common.clock import now
from evaluator.common.errors import InputError
from evaluator.common.files import check_replaceable, replacing
from evaluator.exchange.decisions import find_decision
from evaluator.exchange.replaceable_files import has_columns
from evaluator.gate.decision import Verdict
from evaluator.inputs.rows import write_csv
from evaluator.reporting.monitor_text import feedback_text
from evaluator.store.database import Database, open_database
from evaluator.store.decisions import Outcome, add_outcome
from evaluator.store.labels import default_author

log = logging.getLogger(__name__)


@from_signature
def command(
    decision_id: Annotated[str | None, Argument(metavar="[ID]", required=False)],
    outcome: Annotated[
        str | None,
        Option(
            None,
            "Ignored means that nobody acted on the diagnosis.",
            click.Choice(["confirmed", "refuted", "ignored"], case_sensitive=False),
        ),
    ],
    minutes: Annotated[float | None, Option("X", "How long the diagnosis took to verify.", float)],
    cause: Annotated[str | None, Option("TEXT", "The real cause, in your own words.")],
    author: Annotated[str | None, Option("NAME", "Default: your user name.")],
    export: Annotated[
        Path | None, output_file("Write the hypothesis-outcome data set, as .jsonl or .csv.")
    ],
    force: Force,
    db: Db,
    as_json: AsJson,
) -> None:
    """ID is a decision's id, from `diagnose` or an imported log. A later outcome replaces an
    earlier one. A `locate` is confirmed when the fault was in any of its places. Without an ID,
    the command prints each setup's outcomes so far.
    """
    if decision_id and not outcome:
        raise click.UsageError("say what came of it with --outcome confirmed, refuted or ignored")
    if not decision_id and (outcome or cause or author or minutes is not None):
        raise click.UsageError("name the decision by the ID that `driftgate diagnose` printed")
    if export and export.suffix.lower() not in (".jsonl", ".csv"):
        raise click.UsageError(f"--export writes .jsonl or .csv, not {export.name}")
    recorded = None
    with open_database(db) as database:
        if export:
            inputs = [database.path]
            check_replaceable(
                export, _is_export, "an export of outcomes", force=force, inputs=inputs
            )
        if decision_id and outcome:
            author = author or default_author()
            recorded = Outcome(decision_id.strip(), outcome, author, now(), minutes, cause)
            _record(database, recorded)
        records = live_records(database)
        if export:
            _export(database, export)
    setups = [record.as_json() for record in records]
    document = {"recorded": vars(recorded) if recorded else None, "setups": setups}
    done = f"Recorded: {recorded.decision_id} was {outcome}.\n\n" if recorded else ""
    print_result(as_json, document, done + feedback_text(records))
    for warning in filter(None, (record.warning for record in records)):
        log.warning("%s", warning)


def _record(database: Database, outcome: Outcome) -> None:
    decision = find_decision(database, outcome.decision_id)
    if decision is None:
        raise InputError(
            f"there is no decision {outcome.decision_id!r} in {database.path}; if a service made "
            "it, take its log in with `driftgate import`"
        )
    add_outcome(database, outcome)
    if decision.verdict is Verdict.UNCERTAIN:
        log.info("That decision was uncertain, so its outcome counts in no rate.")


def _is_export(path: Path) -> bool:
    return has_columns(path, DATA_SET_COLUMNS)


def _export(database: Database, path: Path) -> None:
    rows = list(outcome_rows(database))
    with replacing(path) as draft:
        if path.suffix.lower() == ".csv":
            write_csv(draft, DATA_SET_COLUMNS, rows)
        else:
            draft.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    log.info("Outcomes written to %s: %d.", path, len(rows))
