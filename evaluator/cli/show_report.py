"""Prints a sweep's report, for every command that ends with one."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import click

from evaluator.calibration.verdicts import VerdictTotals, cell_verdicts, reasons_not_certified
from evaluator.cli.declaring import repeatable
from evaluator.cli.output import append_summary, print_json, print_text
from evaluator.gate.policy import Policy
from evaluator.reporting.decision_text import replay_text, replay_warning
from evaluator.reporting.notes import remarks_json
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
    policy: Policy | None = None,
    summary: Path | None = None,
    details: bool = False,
) -> int:
    """Return 1 if a requirement fails. `extra` is added to the JSON, and `policy` is replayed."""
    report = build_report(database, sweep)
    remarks = remarks_json(report)
    warnings = remarks["warnings"]
    replayed = cell_verdicts(database, sweep, policy) if policy else None
    cells = [*(replayed or {}).values()]
    totals = VerdictTotals.of(cells)
    failed = failures(report, requirements, totals)
    verdict = "\n".join(wrapped(f"FAILED {failure}") for failure in failed)
    if requirements and not failed:
        verdict = wrapped(f"Passed: {', '.join(map(str, requirements))}")
    differences = reasons_not_certified(database, sweep, policy) if policy else []
    replay = replay_text(policy, cells, differences) if policy else None
    text = "\n\n".join(filter(None, (report_text(report, details=details), replay, verdict)))
    append_summary(summary, "report", text, warnings, failed=bool(failed))
    if policy and (broken := replay_warning(policy, totals)):
        warnings.append(broken)
    if as_json:
        warnings += [f"The certificate does not hold: {why}." for why in differences]
        document = report_json(database, report, replayed)
        if policy:
            rung = policy.summary(holds=not differences)
            rates = {"coverage": totals.coverage, "shown_error": totals.shown_error}
            document |= {"policy": rung.model_dump(), "replay": asdict(totals) | rates}
        document |= remarks | {"warnings": warnings, "failed_requirements": failed}
        print_json(document | dict(extra or {}))
    else:
        print_text(text)
    for warning in warnings:
        log.warning("%s", warning)
    return 1 if failed else 0
