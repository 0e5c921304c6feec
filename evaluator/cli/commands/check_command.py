"""`driftgate check`."""

import logging
from pathlib import Path
from typing import Any

import click

from evaluator.cli.options import (
    Inputs,
    db_option,
    input_options,
    json_option,
    priced_setup_options,
    run_options,
)
from evaluator.cli.show_report import show_report
from evaluator.sampler.setup_choice import SetupChoice

logger = logging.getLogger(__name__)


@click.command("check")
@input_options
@priced_setup_options
@run_options
@db_option
@json_option
def command(
    inputs: Inputs,
    setup_choice: SetupChoice,
    name: str | None,
    db: Path | None,
    as_json: bool,
    **settings: Any,
) -> int:
    """A quick check of 5 samples x 5 answers.

    It fails when a setup's answers disagree on the cause of 2 or more samples.
    """
    from dataclasses import asdict

    from evaluator.cli import sweeping
    from evaluator.cli.output import print_text
    from evaluator.reporting.words import wrapped
    from evaluator.sampler.options import SweepOptions, fresh_name, spread
    from evaluator.sampler.quick_check import FAILS_AT, REPEATS, SAMPLES, check_result
    from evaluator.store.database import open_database

    setups = setup_choice.resolve()
    samples = spread(inputs.load(), SAMPLES)
    if len(samples) < FAILS_AT:
        logger.warning("with one sample, disagreement cannot fail the check; give %d", SAMPLES)
    options = SweepOptions(
        name=fresh_name("check") if name is None else name,
        repeats=REPEATS,
        cutoffs=setup_choice.cutoffs(),
        repo=inputs.repo,
        redact=not inputs.no_redact,
        **settings,
    )
    with open_database(db, create=True) as database:
        outcome = sweeping.sweep_with_progress(database, samples, setups, options)
        ids = {sample.id for sample in samples}
        results = [check_result(database, stored, ids) for stored in outcome.setups]
        if sweeping.worth_reporting(database, outcome, as_json):
            verdicts = [asdict(result) | {"passed": result.passed} for result in results]
            extra = {"requests_sent": outcome.requests, "check": verdicts}
            show_report(database, outcome.sweep, as_json, extra=extra)
        sweeping.raise_stops(database, outcome)
    if not as_json:
        print_text("\n" + "\n".join(wrapped(str(result)) for result in results))
    return 0 if all(result.passed for result in results) else 1
