"""The tables and lists that the dashboard and the HTML report share."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from evaluator.metrics.summary import CATEGORY_KAPPA, METRICS
from evaluator.reporting.charts.frame import Look, Palette
from evaluator.reporting.report import SetupReport
from evaluator.reporting.words import UNKNOWN, counted, dollars, number, percent, tally
from evaluator.results.setup import Estimate, SetupSummary, correctness_keys

_NUMBER = r"-?\$?\d+(?:,\d{3})*(?:\.\d+)?%?"
_FIGURE = re.compile(rf"(?<![^\s(])({_NUMBER}(?: of {_NUMBER})?)(?![\w-])")


@dataclass(frozen=True, slots=True)
class Entry:
    text: str
    detail: str = ""
    """A smaller second line."""
    look: Look | None = None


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
    """Each in pieces. A piece has one text, or one for each setup where their figures differ."""


def said_once(by_setup: Mapping[str, Sequence[str]], palette: Palette) -> list[SharedNotes]:
    """Notes that differ in their figures alone are one note. The widest shared come first."""
    alike: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for name, texts in by_setup.items():
        for text in texts:
            pieces = _FIGURE.split(text)
            words = tuple(pieces[::2])
            alike.setdefault((text,) if name in alike.get(words, ()) else words, {})[name] = pieces
    groups: dict[tuple[str, ...], list[list[Sequence[str]]]] = {}
    for own in sorted(alike.values(), key=len, reverse=True):
        columns = zip(*own.values(), strict=True)
        note: list[Sequence[str]] = [one if len(set(one)) > 1 else one[:1] for one in columns]
        groups.setdefault(tuple(own), []).append(note)
    return [
        SharedNotes([setup_entry(name, palette) for name in names], notes)
        for names, notes in groups.items()
    ]


def outcomes_table(reports: Sequence[SetupReport], palette: Palette) -> Table:
    summaries = [report.summary for report in reports]
    keys = correctness_keys(summaries)
    return Table(
        ["Setup", *(METRICS[key].title for key in keys), "Valid answers", "Cost", "Latency"],
        [
            [
                setup_entry(one.setup, palette, _size(one)),
                *(_share_right(one.metrics[key]) for key in keys),
                Entry(percent(one.valid / one.answers if one.answers else None), _faults(one)),
                _cost(report),
                UNKNOWN if one.latency_s is None else Entry(f"{one.latency_s:.1f} s", "an answer"),
            ]
            for one, report in zip(summaries, reports, strict=True)
        ],
    )


def _size(summary: SetupSummary) -> str:
    return f"{counted(summary.cells, 'sample')}, {counted(summary.answers, 'answer')}"


def _share_right(marks: Estimate) -> Entry:
    if marks.mean is None:
        return Entry(UNKNOWN, "nothing labelled to judge by")
    right = f"{round(marks.mean * marks.samples):,} of {marks.samples:,}"
    return Entry(percent(marks.mean), ", ".join(filter(None, (right, _interval(marks, percent)))))


def _faults(summary: SetupSummary) -> str:
    return tally(summary.invalid).replace("_", " ")


def _cost(report: SetupReport) -> Entry:
    """Failed requests and the judge count too."""
    cost = report.spend.cost if report.cost_beyond_answers else report.summary.cost
    if not cost or not report.summary.answers:
        return Entry(dollars(cost))
    return Entry(dollars(cost), f"{dollars(cost / report.summary.answers)} an answer")


def _interval(estimate: Estimate, written: Callable[[float | None], str] = number) -> str:
    return "" if estimate.low is None else f"{written(estimate.low)} to {written(estimate.high)}"


def metrics_table(summaries: Sequence[SetupSummary], palette: Palette) -> Table:
    """Every metric that some setup's answers support."""
    rows = []
    for key, metric in METRICS.items():
        if any(one.metrics[key].samples for one in summaries):
            estimates = (_estimate(one.metrics[key]) for one in summaries)
            rows.append([Entry(metric.title, metric.explanation), *estimates])
        if key == "cause_certainty" and any(one.category_kappa or one.habit for one in summaries):
            title = Entry(CATEGORY_KAPPA.title, CATEGORY_KAPPA.explanation)
            rows.append([title, *map(_kappa, summaries)])
    return Table(["Metric", *(setup_entry(one.setup, palette) for one in summaries)], rows)


def _kappa(summary: SetupSummary) -> Entry:
    kappa = summary.category_kappa
    details = [f"{number(kappa.low)} to {number(kappa.high)}"] if kappa else []
    details += ["mostly habit"] if summary.habit else []
    return Entry(number(kappa.mean if kappa else None), ", ".join(details))


def _estimate(estimate: Estimate) -> Entry:
    left_out = estimate.mean is not None and estimate.null_cells
    details = (_interval(estimate), f"{estimate.null_cells:,} {UNKNOWN}" if left_out else "")
    return Entry(number(estimate.mean), ", ".join(filter(None, details)))
