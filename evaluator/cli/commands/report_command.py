"""`driftgate report`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from evaluator.cli.declaring import from_signature, switch
from evaluator.cli.options import AsJson, Db, Force, LatestSweep, Summary, input_file, output_file
from evaluator.cli.show_report import Requirements, show_report
from evaluator.common.errors import NoSweepError
from evaluator.common.files import check_replaceable
from evaluator.exchange.replaceable_files import is_html_report
from evaluator.gate.policy import load_policy
from evaluator.reporting.policy_replay import PolicyReplay
from evaluator.store.database import open_database
from evaluator.store.sweeps import find_sweep


@from_signature
def command(
    name: LatestSweep,
    policy: Annotated[
        Path | None,
        input_file(
            "Replay this policy. --require then takes shown_error and coverage too.",
            is_eager=True,  # Parsed before --require, which depends on it.
        ),
    ],
    html: Annotated[
        Path | None, output_file("Also write the main charts to this self-contained file.")
    ],
    details: Annotated[bool, switch("Print every metric and every note.")],
    requirements: Requirements,
    summary: Summary,
    force: Force,
    db: Db,
    as_json: AsJson,
) -> int:
    """NAME is a sweep or a series. The default is the latest sweep."""
    with _suggest_recorded_sweep(), open_database(db) as database:
        sweep = find_sweep(database, name)
        replay = PolicyReplay(database, sweep, load_policy(policy, db)) if policy else None
        if html:
            from evaluator.reporting.html_report import write_html_report  # Loads plotly.

            inputs = [database.path, policy, summary]
            check_replaceable(html, is_html_report, "a report", force=force, inputs=inputs)
            write_html_report(database, sweep, html, replay)
        return show_report(
            database,
            sweep,
            as_json,
            requirements=requirements,
            replay=replay,
            summary=summary,
            details=details,
        )


@contextmanager
def _suggest_recorded_sweep() -> Iterator[None]:
    try:
        yield
    except NoSweepError as error:
        from evaluator.exchange.recorded import import_command

        hint = f"To read a real model's recorded sweep: {import_command()}"
        raise NoSweepError(f"{error}. {hint}") from None
