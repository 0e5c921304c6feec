"""`driftgate check`."""

import logging
from dataclasses import asdict

from evaluator.cli import sweeping
from evaluator.cli.declaring import from_signature
from evaluator.cli.options import (
    AsJson,
    Db,
    Include,
    NoRedact,
    Repo,
    SamplePaths,
    SweepSetups,
    Testing,
)
from evaluator.cli.output import print_text
from evaluator.cli.show_report import show_report
from evaluator.loading.samples import load_samples
from evaluator.reporting.words import wrapped
from evaluator.sampler.options import SweepOptions, fresh_name, spread
from evaluator.sampler.quick_check import FAILS_AT, REPEATS, SAMPLES, check_result
from evaluator.store.database import open_database

log = logging.getLogger(__name__)


@from_signature
def command(
    paths: SamplePaths,
    repo: Repo,
    include: Include,
    no_redact: NoRedact,
    setup_choice: SweepSetups,
    testing: Testing,
    name: sweeping.Name,
    run_settings: sweeping.RunSettings,
    db: Db,
    as_json: AsJson,
) -> int:
    """The check fails when a setup's answers disagree on the cause of 2 or more samples."""

    setups = setup_choice.resolve()
    samples = spread(load_samples(paths, repo=repo, include=include, redact=not no_redact), SAMPLES)
    if len(samples) < FAILS_AT:
        log.warning("with one sample, disagreement cannot fail the check; give %d", SAMPLES)
    options = SweepOptions(
        name=fresh_name("check") if name is None else name,
        repeats=REPEATS,
        cutoffs=setup_choice.cutoffs(),
        repo=repo,
        redact=not no_redact,
        **testing,
        **run_settings,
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
