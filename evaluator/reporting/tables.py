"""The tables and lists that the dashboard and the HTML report share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evaluator.metrics.declaring import Metric
from evaluator.metrics.summary import CATEGORY_KAPPA, METRICS
from evaluator.reporting.charts.frame import Palette, SetupStyle
from evaluator.reporting.report import SetupReport
from evaluator.reporting.words import (
    UNKNOWN,
    counted,
    dollars,
    hits,
    interval,
    number,
    percent,
    tally,
)
from evaluator.results.setup import Estimate, SetupSummary, correctness_keys

_NUMBER = r"-?\$?\d+(?:,\d{3})*(?:\.\d+)?%?"
_FIGURE = re.compile(rf"(?<![^\s(])({_NUMBER}(?: of {_NUMBER})?)(?![\w-])")


@dataclass(frozen=True, slots=True)
class Entry:
    text: str
    detail: str = ""
    """A smaller second line."""
    style: SetupStyle | None = None


@dataclass(frozen=True)
class Table:
    headings: Sequence[str | Entry]
    rows: Sequence[Sequence[str | Entry]]
    words: int = 1
    """How many of the first columns hold words. The rest hold figures."""


def setup_entry(name: str, palette: Palette, detail: str = "") -> Entry:
    return Entry(name, detail, palette.setups[name])


@dataclass(frozen=True)
class SharedNotes:
    setups: list[Entry]
    notes: list[list[Sequence[str]]]
    """Each note is a list of pieces. A piece is one text, or a figure for each setup."""


def merge_shared_notes(
    by_setup: Mapping[str, Sequence[str]], palette: Palette
) -> list[SharedNotes]:
    """Merges notes that differ only in their figures. The most widely shared come first."""
    alike: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for name, texts in by_setup.items():
        for text in texts:
            pieces = _FIGURE.split(text)
            words = tuple(pieces[::2])
            alike.setdefault((text,) if name in alike.get(words, ()) else words, {})[name] = pieces
    groups: dict[tuple[str, ...], list[list[Sequence[str]]]] = {}
    for by_name in sorted(alike.values(), key=len, reverse=True):
        columns = zip(*by_name.values(), strict=True)
        note: list[Sequence[str]] = [col if len(set(col)) > 1 else col[:1] for col in columns]
        groups.setdefault(tuple(by_name), []).append(note)
    return [
        SharedNotes([setup_entry(name, palette) for name in names], notes)
        for names, notes in groups.items()
    ]


def outcomes_table(reports: Sequence[SetupReport], palette: Palette) -> Table:
    keys = correctness_keys([report.summary for report in reports])
    with_fixes = any(report.summary.metrics["fix_share"].samples for report in reports)
    fixes = [METRICS["fix_share"].title, "Cost of a fix"] if with_fixes else []
    titles = (METRICS[key].title for key in keys)
    return Table(
        ["Setup", *titles, *fixes, "Valid answers", "Cost", "Latency"],
        [_outcomes_row(report, keys, palette, with_fixes) for report in reports],
    )


def _outcomes_row(
    report: SetupReport, keys: list[str], palette: Palette, with_fixes: bool
) -> list[str | Entry]:
    summary, cost = report.summary, report.cost
    size = f"{counted(summary.cells, 'sample')}, {counted(summary.answers, 'answer')}"
    each = f"{dollars(cost / summary.answers)} an answer" if cost and summary.answers else ""
    return [
        setup_entry(summary.setup, palette, size),
        *(_share_right(summary.metrics[key]) for key in keys),
        *(_fix_entries(report) if with_fixes else ()),
        Entry(percent(summary.valid_rate), tally(summary.invalid).replace("_", " ")),
        Entry(dollars(cost), each),
        UNKNOWN if summary.latency_s is None else Entry(f"{summary.latency_s:.1f} s", "an answer"),
    ]


def _fix_entries(report: SetupReport) -> list[Entry]:
    share, patches = report.summary.metrics["fix_share"], report.summary.patches
    cost = UNKNOWN if report.cost_per_fix is None else dollars(report.cost_per_fix)
    return [
        Entry(percent(share.mean), interval(share.low, share.high, percent)),
        Entry(cost, tally(patches)),
    ]


def _share_right(marks: Estimate) -> Entry:
    if marks.mean is None:
        return Entry(UNKNOWN, "nothing labelled to judge by")
    details = (hits(marks.mean, marks.samples), interval(marks.low, marks.high, percent))
    return Entry(percent(marks.mean), ", ".join(filter(None, details)))


def metrics_table(summaries: Sequence[SetupSummary], palette: Palette) -> Table:
    """Every metric that some setup's answers support."""
    has_kappa = any(summary.category_kappa or summary.habit for summary in summaries)
    rows = []
    for key, metric in METRICS.items():
        if any(summary.metrics[key].samples for summary in summaries):
            rows.append(_metric_row(metric, summaries))
        if key == "cause_certainty" and has_kappa:
            rows.append(_metric_row(CATEGORY_KAPPA, summaries))
    return Table(["Metric", *(setup_entry(summary.setup, palette) for summary in summaries)], rows)


def _metric_row(metric: Metric, summaries: Sequence[SetupSummary]) -> list[Entry]:
    row = [Entry(metric.title, metric.explanation)]
    for summary in summaries:
        estimate = summary.estimate(metric.key)
        details = [interval(estimate.low, estimate.high)]
        if estimate.mean is not None and estimate.null_cells:
            details.append(f"{estimate.null_cells:,} {UNKNOWN}")
        if metric is CATEGORY_KAPPA and summary.habit:
            details.append("mostly habit")
        row.append(Entry(number(estimate.mean), ", ".join(filter(None, details))))
    return row
