"""`driftgate monitor`."""

from pathlib import Path

import click

from evaluator.cli.options import (
    EXISTING_FILE,
    db_option,
    json_option,
    since_option,
    summary_option,
)
from evaluator.cli.output import append_summary, print_json, print_text


@click.command("monitor")
@click.option("--policy", required=True, type=EXISTING_FILE, help="The policy that is live.")
@since_option
@summary_option
@db_option
@json_option
def command(policy: Path, since: str, summary: Path | None, db: Path | None, as_json: bool) -> int:
    """Say whether a policy's certificate still holds. An alarm gives status 1.

    It reads the policy's stored decisions, and may be run as often as you like.
    """
    from evaluator.calibration.monitoring import watch_policy
    from evaluator.gate.policy import load_policy
    from evaluator.reporting.monitor_text import monitor_json, monitor_text
    from evaluator.store.database import open_database

    live = load_policy(policy)
    with open_database(db) as database:
        watch = watch_policy(database, live, since)
    if as_json:
        print_json(monitor_json(watch))
    else:
        print_text(monitor_text(watch))
    append_summary(summary, "monitor", monitor_text(watch), failed=bool(watch.alarms))
    return 1 if watch.alarms else 0
