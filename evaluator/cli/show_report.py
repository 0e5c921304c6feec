"""Prints a sweep's report, for every command that ends with one."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import click

from evaluator.cli.declaring import repeatable
from evaluator.cli.output import append_summary, print_json, print_text
from evaluator.reporting.notes import remarks_json
from evaluator.reporting.policy_replay import PolicyReplay
from evaluator.reporting.report import build_report, report_json
from evaluator.reporting.report_text import report_text
from evaluator.reporting.requirements import Requirement, failures, parse_requirement
from evaluator.reporting.words import wrapped
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSweep

log = logging.getLogger(__name__)


def _parse_requirements(
    context: click.Context, _option: object, texts: Sequence[str]
) -> list[Requirement]:
    with_policy = bool(context.params.get("policy"))
    return [parse_requirement(text, with_policy=with_policy) for text in texts]


Requirements = Annotated[
    list[Requirement],
    repeatable(
        "CHECK",
        "Fail unless every setup's mean meets this, such as 'entropy<=1.0'.",
        flag="--require",
        callback=_parse_requirements,
    ),
]


def show_report(
    database: Database,
    sweep: StoredSweep,
    as_json: bool,
    *,
    requirements: Sequence[Requirement] = (),
    extra: Mapping[str, Any] | None = None,
    replay: PolicyReplay | None = None,
    summary: Path | None = None,
    details: bool = False,
) -> int:
    """Return 1 if a requirement fails. `extra` is added to the JSON."""
    report = build_report(database, sweep)
    remarks = remarks_json(report)
    warnings = remarks["warnings"]
    failed = failures(report, requirements, replay.totals if replay else None)
    verdict = "\n".join(wrapped(f"FAILED {failure}") for failure in failed)
    if requirements and not failed:
        verdict = wrapped(f"Passed: {', '.join(map(str, requirements))}")
    sections = (report_text(report, details=details), replay.text() if replay else "", verdict)
    text = "\n\n".join(filter(None, sections))
    append_summary(summary, "report", text, warnings, failed=bool(failed))
    warnings += replay.warnings if replay else []
    if as_json:
        document = report_json(database, report, replay)
        document |= remarks | {"warnings": warnings, "failed_requirements": failed}
        print_json(document | dict(extra or {}))
    else:
        print_text(text)
    for warning in warnings:
        log.warning("%s", warning)
    return 1 if failed else 0
