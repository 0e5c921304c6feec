"""Prints a sweep's report, for every command that ends with one."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from evaluator.cli.output import print_json, print_text

if TYPE_CHECKING:
    from evaluator.gate.policy import Policy
    from evaluator.reporting.requirements import Requirement
    from evaluator.store.database import Database
    from evaluator.store.sweeps import StoredSweep

log = logging.getLogger(__name__)


def _parse(_context: object, _option: object, texts: Sequence[str]) -> "list[Requirement]":
    if not texts:
        return []
    from evaluator.reporting.requirements import parse_requirement

    return [parse_requirement(text) for text in texts]


require_option = click.option(
    "--require",
    "requirements",
    multiple=True,
    metavar="CHECK",
    callback=_parse,
    help="Fail unless every setup's mean meets this, such as 'entropy<=1.0'. May be repeated.",
)


def show_report(
    database: "Database",
    sweep: "StoredSweep",
    as_json: bool,
    *,
    requirements: "Sequence[Requirement]" = (),
    extra: Mapping[str, Any] | None = None,
    policy: "Policy | None" = None,
) -> int:
    """Return 1 if a requirement fails. `extra` joins the JSON, and `policy` is replayed."""
    from evaluator.calibration.replay import replay
    from evaluator.reporting.decision_text import replay_text
    from evaluator.reporting.notes import notes, warnings
    from evaluator.reporting.report import build_report, report_json
    from evaluator.reporting.report_text import report_text
    from evaluator.reporting.requirements import failures
    from evaluator.reporting.words import wrapped

    report = build_report(database, sweep)
    alarms = [f"{one.stored.name}: {text}" for one in report.setups for text in warnings(one)]
    failed = failures(report, requirements)
    replayed = replay(database, sweep, policy) if policy else None
    if as_json:
        remarks = [f"{one.stored.name}: {text}" for one in report.setups for text in notes(one)]
        document = report_json(database, report, replayed)
        document |= {"policy": policy.basis.model_dump()} if policy else {}
        document |= {"notes": remarks, "warnings": alarms, "failed_requirements": failed}
        print_json(document | dict(extra or {}))
    else:
        verdict = "\n".join(wrapped(f"FAILED {failure}") for failure in failed)
        if requirements and not failed:
            verdict = wrapped(f"Passed: {', '.join(map(str, requirements))}")
        gated = replay_text(policy, replayed.values()) if policy and replayed is not None else None
        print_text("\n\n".join(filter(None, (report_text(report), gated, verdict))))
    for alarm in alarms:
        log.warning("%s", alarm)
    return 1 if failed else 0
