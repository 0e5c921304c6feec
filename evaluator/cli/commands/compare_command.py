"""`driftgate compare`."""

import logging
from pathlib import Path

import click

from evaluator.cli.options import db_option, json_option, summary_option

log = logging.getLogger(__name__)


@click.command("compare")
@click.argument("a")
@click.argument("b")
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit with status 1 when B is detectably worse, or collapses into invalid answers.",
)
@summary_option
@db_option
@json_option
def command(
    a: str, b: str, fail_on_regression: bool, summary: Path | None, db: Path | None, as_json: bool
) -> int:
    """Tell a real difference between two setups from noise.

    A is the baseline. Each is NAME or NAME:SETUP, and nightly~1 is a series' previous sweep.
    """
    from evaluator.cli.output import append_summary, print_json, print_text
    from evaluator.metrics.summary import METRICS
    from evaluator.reporting.comparison_text import comparison_text
    from evaluator.reporting.words import wrapped
    from evaluator.results.compare import compare_setups, find_setup
    from evaluator.store.database import open_database

    with open_database(db) as database:
        comparison = compare_setups(database, find_setup(database, a), find_setup(database, b))
    for warning in comparison.warnings:
        log.warning("%s", warning)
    if as_json:
        print_json(comparison.as_json())
    else:
        print_text(comparison_text(comparison))
    failed = fail_on_regression and bool(comparison.regressions)
    cautions = (wrapped(f"Warning: {warning}") for warning in comparison.warnings)
    text = "\n\n".join([comparison_text(comparison), *cautions])
    append_summary(summary, "compare", text, failed=failed)
    if failed:
        names = ", ".join(METRICS[key].name for key in comparison.regressions)
        log.info("Failed: a regression in %s.", names)
        return 1
    return 0
