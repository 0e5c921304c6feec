"""`driftgate report`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.cli.options import EXISTING_FILE, FILE, db_option, json_option, summary_option
from evaluator.cli.output import force_option
from evaluator.cli.show_report import require_option, show_report
from evaluator.common.errors import NoSweepError

if TYPE_CHECKING:
    from evaluator.reporting.requirements import Requirement


@click.command("report")
@click.argument("name", required=False)
@click.option(
    "--policy",
    type=EXISTING_FILE,
    is_eager=True,  # --require looks at it.
    help="Replay this policy. --require then takes shown_error and coverage too.",
)
@click.option("--html", type=FILE, help="Also write the main charts to this self-contained file.")
@require_option
@summary_option
@force_option
@db_option
@json_option
def command(
    name: str | None,
    policy: Path | None,
    html: Path | None,
    requirements: "list[Requirement]",
    summary: Path | None,
    force: bool,
    db: Path | None,
    as_json: bool,
) -> int:
    """Print the metrics of a sweep, also while it runs.

    NAME is a sweep or a series. The default is the latest sweep.
    """
    from evaluator.gate.policy import load_policy
    from evaluator.store.database import open_database
    from evaluator.store.sweeps import find_sweep

    replayed = load_policy(policy) if policy else None
    with _pointing_to_the_recording(), open_database(db) as database:
        sweep = find_sweep(database, name)
        if html:
            from evaluator.common.files import check_replaceable
            from evaluator.exchange.own_files import is_html_report
            from evaluator.reporting.html_report import write_html_report

            inputs = [database.path, policy, summary]
            check_replaceable(html, is_html_report, "a report", force=force, inputs=inputs)
            write_html_report(database, sweep, html, replayed)
        return show_report(
            database, sweep, as_json, requirements=requirements, policy=replayed, summary=summary
        )


@contextmanager
def _pointing_to_the_recording() -> Iterator[None]:
    try:
        yield
    except NoSweepError as error:
        from evaluator.exchange.recorded import import_command

        hint = f"To read a real model's recorded sweep: {import_command()}"
        raise NoSweepError(f"{error}. {hint}") from None
