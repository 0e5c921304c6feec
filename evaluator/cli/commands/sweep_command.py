"""`driftgate sweep`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.cli.options import (
    COUNT,
    Inputs,
    db_option,
    input_options,
    json_option,
    priced_setup_options,
    run_options,
)
from evaluator.cli.show_report import require_option, show_report
from evaluator.sampler.setup_choice import MOST_REPEATS, SetupChoice

if TYPE_CHECKING:
    from evaluator.crashes.sample import Sample
    from evaluator.reporting.requirements import Requirement
    from evaluator.sampler.options import SweepOptions
    from evaluator.sampler.uncollected import Uncollected
    from evaluator.setups.setup import Example, Setup

logger = logging.getLogger(__name__)


@click.command("sweep")
@input_options
@priced_setup_options
@click.option(
    "-n",
    "--repeats",
    type=click.IntRange(1, MOST_REPEATS),
    default=10,
    show_default=True,
    help="Answers a cell.",
)
@click.option("--series", metavar="NAME", help="Name the sweep NAME-DATE, by today's date.")
@click.option("--limit", type=COUNT, metavar="K", help="Ask about an even spread of K samples.")
@click.option("--examples", is_flag=True, help="Show confirmed diagnoses first, as a new setup.")
@click.option("--run-checks", is_flag=True, help="Run each verification step in a sandbox.")
@click.option("--dry-run", is_flag=True, help="Estimate requests, tokens and cost; ask nothing.")
@click.option(
    "--batch",
    is_flag=True,
    help="Ask through OpenAI's or Anthropic's batch API, at half the price, within 24 hours. "
    "The same command collects the results.",
)
@click.option(
    "--no-wait", is_flag=True, help="With --batch: end with status 3 while any is pending."
)
@click.option("--cluster", metavar="ADDRESS", help="Ask on the Dask cluster with this scheduler.")
@run_options
@require_option
@db_option
@json_option
def command(
    inputs: Inputs,
    setup_choice: SetupChoice,
    name: str | None,
    limit: int | None,
    examples: bool,
    dry_run: bool,
    no_wait: bool,
    requirements: "list[Requirement]",
    db: Path | None,
    as_json: bool,
    **settings: Any,
) -> int:
    """Ask about each crash N times, and print the report.

    With no SAMPLES, the bundled crashes are used. The same --name resumes or extends a sweep.
    """
    from evaluator.cli import sweeping
    from evaluator.sampler.options import SweepOptions, fresh_name, series_name, spread
    from evaluator.store.database import open_database

    series = settings["series"]
    if series is not None and (name is not None or not series.strip()):
        raise click.UsageError("give either --name, or --series with a name")
    if no_wait and not settings["batch"]:
        raise click.UsageError("--no-wait needs --batch")
    if settings["batch"] and settings["cluster"]:
        raise click.UsageError("give either --batch or --cluster")
    setups = setup_choice.resolve()
    loaded = inputs.load()
    samples = spread(loaded, limit)
    unnamed_batch = name is None and settings["batch"]
    if unnamed_batch and (earlier := _uncollected(db, loaded, setups, series, limit)):
        name, samples = earlier.name, earlier.samples
    options = SweepOptions(
        wait=not no_wait,
        name=(series_name(series) if series else fresh_name("sweep")) if name is None else name,
        cutoffs=setup_choice.cutoffs(),
        examples=_confirmed_examples(db) if examples else (),
        repo=inputs.repo,
        redact=not inputs.no_redact,
        **settings,
    )
    if dry_run:
        _print_estimate(db, samples, setups, options, as_json)
        return 0
    with open_database(db, create=True) as database:
        outcome = sweeping.sweep_with_progress(database, samples, setups, options)
        status = 0
        if sweeping.worth_reporting(database, outcome, as_json):
            extra = {"requests_sent": outcome.requests}
            status = show_report(
                database, outcome.sweep, as_json, requirements=requirements, extra=extra
            )
        sweeping.raise_stops(database, outcome)
    return status


def _uncollected(
    db: Path | None,
    samples: "list[Sample]",
    setups: "list[Setup]",
    series: str | None,
    limit: int | None,
) -> "Uncollected | None":
    from evaluator.sampler.uncollected import uncollected_sweep
    from evaluator.store.database import database_path, open_database

    if not database_path(db).exists():
        return None
    with open_database(db) as database:
        found = uncollected_sweep(database, samples, setups, series, limit)
    if found:
        logger.info(
            "Resuming %s, with its crashes as it first read them. A new --name starts afresh.",
            found.name,
        )
    return found


def _confirmed_examples(db: Path | None) -> "tuple[Example, ...]":
    from evaluator.calibration.feedback import confirmed_examples
    from evaluator.store.database import open_database

    with open_database(db) as database:
        return confirmed_examples(database)


def _print_estimate(
    db: Path | None,
    samples: "list[Sample]",
    setups: "list[Setup]",
    options: "SweepOptions",
    as_json: bool,
) -> None:
    from evaluator.cli.output import print_json, print_text
    from evaluator.common.scratch import scratch_folder
    from evaluator.reporting.sweep_text import estimate_json, estimate_text
    from evaluator.sampler.estimate import estimate_sweep
    from evaluator.store.database import database_path, open_database

    with scratch_folder() as folder:
        path = database_path(db) if database_path(db).exists() else folder / "empty.db"
        with open_database(path, create=True) as database:
            estimates = estimate_sweep(database, samples, setups, options)
    if as_json:
        print_json(estimate_json(options.name, estimates))
    else:
        print_text(estimate_text(estimates))
