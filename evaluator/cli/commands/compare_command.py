"""`driftgate compare`."""

import logging
from typing import Annotated

from evaluator.cli.declaring import Argument, from_signature, switch
from evaluator.cli.options import AsJson, Db, Summary
from evaluator.cli.output import append_summary, print_result
from evaluator.metrics.summary import METRICS
from evaluator.reporting.comparison_text import comparison_text
from evaluator.results.compare import compare_setups, find_setup
from evaluator.store.database import open_database

log = logging.getLogger(__name__)


@from_signature
def command(
    a: Annotated[str, Argument()],
    b: Annotated[str, Argument()],
    fail_on_regression: Annotated[
        bool,
        switch("Exit with status 1 when B is detectably worse, or collapses into invalid answers."),
    ],
    summary: Summary,
    db: Db,
    as_json: AsJson,
) -> int:
    """A is the baseline. Each is NAME or NAME:SETUP, and nightly~1 is a series' previous sweep."""
    with open_database(db) as database:
        comparison = compare_setups(database, find_setup(database, a), find_setup(database, b))
    for warning in comparison.warnings:
        log.warning("%s", warning)
    text = comparison_text(comparison)
    print_result(as_json, comparison.as_json(), text)
    failed = fail_on_regression and bool(comparison.regressions)
    append_summary(summary, "compare", text, comparison.warnings, failed=failed)
    if failed:
        names = ", ".join(METRICS[key].name for key in comparison.regressions)
        log.info("Failed: a regression in %s.", names)
    return int(failed)
