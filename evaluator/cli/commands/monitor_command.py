"""`driftgate monitor`."""

from pathlib import Path
from typing import Annotated

from evaluator.calibration.monitoring import watch_policy
from evaluator.cli.declaring import from_signature
from evaluator.cli.options import AsJson, Db, Since, Summary, input_file
from evaluator.cli.output import append_summary, print_result
from evaluator.common.errors import InputError
from evaluator.gate.policy import load_policy
from evaluator.reporting.monitor_text import monitor_json, monitor_text
from evaluator.store.database import open_database


@from_signature
def command(
    policy: Annotated[Path, input_file("The policy that is live.", required=True)],
    since: Since,
    summary: Summary,
    db: Db,
    as_json: AsJson,
) -> int:
    """The command reads the policy's stored decisions, and may be run as often as you like.

    The status is 1 for an alarm, and 2 when the policy could not be checked.
    """
    live_policy = load_policy(policy, db)
    with open_database(db) as database:
        watch = watch_policy(database, live_policy, since)
    if not watch.decisions:
        raise InputError(
            f"the policy could not be checked: {database.path} holds no decision of this policy"
            f"{since and ' since that time'}. Take a gate's log in with `driftgate import`; an "
            "edited policy counts as another"
        )
    print_result(as_json, monitor_json(watch), monitor_text(watch))
    append_summary(summary, "monitor", monitor_text(watch), failed=watch.status != "ok")
    return {"ok": 0, "alarm": 1, "unchecked": 2}[watch.status]
