"""`driftgate sweep`."""

import logging
from pathlib import Path
from typing import Annotated

import click

from evaluator.cli import sweeping
from evaluator.cli.declaring import Option, from_signature, switch
from evaluator.cli.options import (
    COUNT,
    AsJson,
    Db,
    Include,
    NoRedact,
    Repo,
    SamplePaths,
    SweepSetups,
    Testing,
)
from evaluator.cli.output import print_result
from evaluator.cli.show_report import Requirements, show_report
from evaluator.common.scratch import scratch_folder
from evaluator.crashes.sample import Sample
from evaluator.loading.samples import load_samples
from evaluator.reporting.sweep_text import estimate_json, estimate_text
from evaluator.sampler.estimate import estimate_sweep
from evaluator.sampler.options import SweepOptions, fresh_name, series_name, spread
from evaluator.sampler.setup_choice import MOST_REPEATS
from evaluator.sampler.uncollected import Uncollected, uncollected_sweep
from evaluator.setups.setup import Example, Setup
from evaluator.store.database import database_path, open_database

log = logging.getLogger(__name__)


@from_signature
def command(
    paths: SamplePaths,
    repo: Repo,
    include: Include,
    no_redact: NoRedact,
    setup_choice: SweepSetups,
    repeats: Annotated[
        int,
        Option(
            None,
            "Answers for each crash and setup. Default: 10.",
            click.IntRange(1, MOST_REPEATS),
            flag="-n --repeats",
            default=10,
        ),
    ],
    series: Annotated[str | None, Option("NAME", "Name the sweep NAME-DATE, by today's date.")],
    limit: Annotated[int | None, Option("K", "Ask about an even spread of K samples.", COUNT)],
    examples: Annotated[
        bool, switch("Put confirmed diagnoses in the prompt as examples, in a new setup.")
    ],
    testing: Testing,
    run_checks: Annotated[bool, switch("Run each verification step in a sandbox.")],
    dry_run: Annotated[bool, switch("Estimate requests, tokens and cost; ask nothing.")],
    batch: Annotated[
        bool,
        switch(
            "Ask through OpenAI's or Anthropic's batch API, at half the price, within 24 hours. "
            "The same command collects the results."
        ),
    ],
    no_wait: Annotated[bool, switch("With --batch: exit with status 3 if a batch is pending.")],
    cluster: Annotated[
        str | None, Option("ADDRESS", "Ask on the Dask cluster with this scheduler.")
    ],
    name: sweeping.Name,
    run_settings: sweeping.RunSettings,
    requirements: Requirements,
    db: Db,
    as_json: AsJson,
) -> int:
    """With no SAMPLES, the bundled crashes are used. The same --name resumes or extends a sweep."""
    if series is not None and (name is not None or not series.strip()):
        raise click.UsageError("give either --name, or --series with a name")
    if no_wait and not batch:
        raise click.UsageError("--no-wait needs --batch")
    if batch and cluster:
        raise click.UsageError("give either --batch or --cluster")
    setups = setup_choice.resolve()
    loaded = load_samples(paths, repo=repo, include=include, redact=not no_redact)
    samples = spread(loaded, limit)
    if name is None and batch and (earlier := _uncollected(db, loaded, setups, series, limit)):
        name, samples = earlier.name, earlier.samples
    options = SweepOptions(
        wait=not no_wait,
        name=(series_name(series) if series else fresh_name("sweep")) if name is None else name,
        cutoffs=setup_choice.cutoffs(),
        examples=_confirmed_examples(db) if examples else (),
        repo=repo,
        redact=not no_redact,
        repeats=repeats,
        series=series,
        run_checks=run_checks,
        batch=batch,
        cluster=cluster,
        **testing,
        **run_settings,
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
    samples: list[Sample],
    setups: list[Setup],
    series: str | None,
    limit: int | None,
) -> Uncollected | None:
    if not database_path(db).exists():
        return None
    with open_database(db) as database:
        found = uncollected_sweep(database, samples, setups, series, limit)
    if found:
        log.info(
            "Resuming %s, with its crashes as it first read them. A new --name starts afresh.",
            found.name,
        )
    return found


def _confirmed_examples(db: Path | None) -> tuple[Example, ...]:
    from evaluator.calibration.feedback import confirmed_examples  # Loads scipy.

    with open_database(db) as database:
        return confirmed_examples(database)


def _print_estimate(
    db: Path | None,
    samples: list[Sample],
    setups: list[Setup],
    options: SweepOptions,
    as_json: bool,
) -> None:
    with scratch_folder() as folder:
        path = database_path(db) if database_path(db).exists() else folder / "empty.db"
        with open_database(path, create=True) as database:
            estimates = estimate_sweep(database, samples, setups, options)
    print_result(as_json, estimate_json(options.name, estimates), estimate_text(estimates))
