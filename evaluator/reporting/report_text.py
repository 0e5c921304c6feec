"""The report as it is printed, within 100 columns."""

import shlex
import textwrap
from collections.abc import Iterator

from evaluator.metrics.summary import CATEGORY_KAPPA, HEADLINE_METRICS, METRICS
from evaluator.reporting.drift import describe_drift
from evaluator.reporting.notes import notes
from evaluator.reporting.overview import comparability_caveat
from evaluator.reporting.report import LEAST_STABLE_SHOWN, Report, SetupReport
from evaluator.reporting.words import (
    WIDTH,
    counted,
    dollars,
    hits,
    interval,
    number,
    percent,
    plain_table,
    tally,
    wrapped,
)
from evaluator.results.setup import FIX_METRICS, Estimate, SetupSummary, correctness_keys

_COLUMN_WIDTH = 11
_MOST_COLUMNS = 6
"""Of metrics. More would leave a setup's name too little room."""
_NOTES_SHOWN = 3
_KEY = "Means over samples, with 95% intervals. Low entropy is steady; elsewhere high is good."
_GAPS_KEY = "n/a counts the samples for which a metric is unknown."
_LONG_KEY = (
    "Entropy is in bits. Place consensus is the leading place's share of the votes: an answer "
    "that names k places gives each 1/k. Agreement is not correctness."
)


def report_text(report: Report, *, details: bool = False) -> str:
    columns = _columns(report.summaries)
    has_gaps = any(each.metrics[key].null_cells for each in report.summaries for key in columns)
    key = (_KEY, _GAPS_KEY * has_gaps, _LONG_KEY * details, comparability_caveat(report.summaries))
    sections = [
        _headline(report),
        _table(report, columns) + "\n" + wrapped(" ".join(filter(None, key)), hang=0),
        *(_setup_text(setup, columns, details) for setup in report.setups),
        _least_stable(report),
        "" if details else _pointer_to_details(report),
    ]
    return "\n\n".join(section for section in sections if section)


def _headline(report: Report) -> str:
    answers = sum(summary.answers for summary in report.summaries)
    planned = sum(summary.planned for summary in report.summaries)
    size = counted(answers, "answer")
    if not report.complete:
        size = f"{answers:,} of {counted(planned, 'answer')} (incomplete)"
    return wrapped(f"Sweep {report.sweep.name}: {counted(len(report.setups), 'setup')}, {size}")


def _columns(summaries: list[SetupSummary]) -> list[str]:
    """The metrics that some setup has. The last two about fixes come only if there is room."""
    wanted = (*HEADLINE_METRICS, *correctness_keys(summaries), *FIX_METRICS)
    known = [key for key in wanted if any(each.metrics[key].samples for each in summaries)]
    return known if len(known) <= _MOST_COLUMNS else [k for k in known if k not in FIX_METRICS[1:]]


def _table(report: Report, keys: list[str]) -> str:
    # textwrap breaks a long name at a hyphen, and rich would not.
    name_width = WIDTH - _COLUMN_WIDTH * len(keys) - len("answers") - 2
    names = (METRICS[key].name for key in (*keys, "valid_share"))
    headings = (name.replace(" ", "\n").replace("falsifi", "falsifi-\n") for name in names)
    rows = (
        [
            textwrap.fill(summary.setup, name_width),
            *(_estimate(summary.metrics[key]) for key in keys),
            percent(summary.valid_rate),
        ]
        for summary in report.summaries
    )
    return plain_table(["setup", *headings], rows)


def _estimate(estimate: Estimate) -> str:
    lines = [number(estimate.mean)]
    if estimate.low is not None:
        lines.append(f"{number(estimate.low)}-{number(estimate.high)}")
    if estimate.mean is not None and estimate.null_cells:
        lines.append(f"{estimate.null_cells} n/a")
    return "\n".join(lines)


def _setup_text(report: SetupReport, columns: list[str], details: bool) -> str:
    summary = report.summary
    lines = [wrapped(f"{summary.setup}: {'; '.join(_key_facts(report, columns))}", hang=4)]
    if details:
        lines += ["", _every_metric(summary), ""]
        lines += (wrapped(f"{topic}: {text}", indent=2) for topic, text in _counts(summary) if text)
    shown = notes(report) if details else notes(report)[:_NOTES_SHOWN]
    return "\n".join([*lines, *(wrapped(f"* {note}", indent=2) for note in shown)])


def _key_facts(report: SetupReport, columns: list[str]) -> Iterator[str]:
    summary = report.summary
    yield counted(summary.cells, "sample")
    if report.cost is not None or summary.latency_s is not None:
        yield f"cost {dollars(report.cost)}"
    if report.spend.reserved:
        yield f"up to {dollars(report.spend.reserved)} more"
    if report.cost_per_fix is not None:
        yield f"{dollars(report.cost_per_fix)} for each passing fix"
    for key in FIX_METRICS[1:]:
        fixed = summary.metrics[key]
        if key not in columns and fixed.mean is not None:
            yield f"{METRICS[key].name} in {hits(fixed.mean, fixed.samples)}"
    vote, alone = summary.metrics["correct"], summary.metrics["single_correct"]
    # The two are side by side only when they are of the same samples.
    if alone.samples == vote.samples > 0 and summary.cell_sizes != [1]:
        yield (
            f"on {' or '.join(summary.judged_on)}, the vote is right in {percent(vote.mean)} and "
            f"one answer alone in {percent(alone.mean)}"
        )


def _every_metric(summary: SetupSummary) -> str:
    rows = (
        [metric.name, number(known.mean), interval(known.low, known.high), f"{known.samples:,}"]
        for metric in (*METRICS.values(), CATEGORY_KAPPA)
        if (known := summary.estimate(metric.key)).samples
    )
    return textwrap.indent(plain_table(("metric", "mean", "95% interval", "samples"), rows), "  ")


def _counts(summary: SetupSummary) -> Iterator[tuple[str, str]]:
    yield "Patterns", tally(summary.patterns)
    yield "Checks that were run", tally(summary.runs)
    if summary.input_tokens is not None and summary.output_tokens is not None:
        yield "Tokens", f"{summary.input_tokens:,.0f} in, {summary.output_tokens:,.0f} out"
    if summary.latency_s is not None:
        yield "Latency", f"{summary.latency_s:.1f} s an answer"
    if summary.repaired:
        yield "Repaired", counted(summary.repaired, "answer")


def _pointer_to_details(report: Report) -> str:
    hidden = sum(len(notes(setup)[_NOTES_SHOWN:]) for setup in report.setups)
    more = f" and {counted(hidden, 'more note')}" if hidden else ""
    command = shlex.join(["driftgate", "report", report.sweep.name, "--details"])
    return wrapped(f"For every metric{more}: {command}")


def _least_stable(report: Report) -> str:
    cutoffs = report.sweep.cutoffs
    lines = []
    for cell in report.drifting[:LEAST_STABLE_SHOWN]:
        setup = f" ({cell.setup})" if len(report.setups) > 1 else ""
        text = f"{cell.sample_id}{setup} {describe_drift(cell, cutoffs)}"
        lines.append(wrapped(text, indent=2, hang=4))
    return "\n".join(["Least stable samples", *lines]) if lines else ""
