"""The charts that the dashboard and the HTML report share, each with the words that explain it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

from plotly.graph_objects import Figure

from evaluator.answers.answer import InvalidReason
from evaluator.metrics.agreement import PATTERNS, Cutoffs
from evaluator.metrics.declaring import Metric
from evaluator.metrics.summary import CATEGORY_KAPPA, HEADLINE_METRICS, METRICS
from evaluator.reporting.charts.cells import mix_chart, pattern_map
from evaluator.reporting.charts.estimates import estimate_chart
from evaluator.reporting.charts.frame import LIGHT_COLOURS, PATTERN_COLOURS, RUN_COLOURS, Palette
from evaluator.results.browsing import Measure, Spot
from evaluator.results.setup import FIX_METRICS, SetupSummary, correctness_keys

MAIN_METRICS = ("story_agreement", *HEADLINE_METRICS, "cause_certainty")
MAPPED_MEASURES: tuple[Measure, ...] = ("region_consensus", "jaccard")
_HOW_TO_READ_ESTIMATES = (
    "The dot is the mean over samples, and the bar its 95% interval. Behind them, the pale box "
    "holds the middle half of the samples and the thin line all of them."
)
STABILITY = Metric(
    "stability",
    "Agreement",
    "The mean of cause certainty, evidence overlap, place consensus and story agreement, "
    "where they are known.",
    "higher",
)
MARKS = (
    "✓ is right and ✗ is wrong: on the cause where it has a verdict, and otherwise on the labelled "
    "place and category. Hover to see which."
)
RUN_OUTCOMES = {
    "discriminates": "tells the crash from its fix",
    "same": "the same on both",
    "error": "did not run",
}
PATTERN_KEY = {PATTERNS[name]: colour for name, colour in PATTERN_COLOURS.items()}

_DEPTH_METRICS = ("discriminating_share", "run_agreement", "rubric_score", "rubric_level")
_NO_LABELS = "No labelled sample can judge these answers yet."
_UNSUPPORTED = "Unknown: no finished cell has the answers that it takes."


@dataclass(frozen=True)
class Panel:
    title: str
    explanation: str
    figure: Figure | None
    absence: str = _UNSUPPORTED
    """The text to show when there is no figure."""
    hint: str = ""
    key: Mapping[str, str] = field(default_factory=dict)
    """The colour of each name."""


def direction(metric: Metric) -> str:
    return f"{metric.better} is better" if metric.better else ""


def defined(metric: Metric) -> str:
    return f"{metric.title}: {metric.explanation[0].lower()}{metric.explanation[1:]}"


def metric_panel(key: str, summaries: Sequence[SetupSummary], palette: Palette) -> Panel:
    metric = CATEGORY_KAPPA if key == CATEGORY_KAPPA.key else METRICS[key]
    estimates = {summary.setup: summary.estimate(key) for summary in summaries}
    known = any(estimate.samples for estimate in estimates.values())
    return Panel(
        metric.title,
        metric.explanation,
        estimate_chart(metric, estimates, palette) if known else None,
        _NO_LABELS if metric.yes_or_no else _UNSUPPORTED,
        direction(metric),
    )


def main_panels(summaries: Sequence[SetupSummary], palette: Palette) -> tuple[list[Panel], str]:
    """The panels, and a text on how to read them, which names the metrics that are unknown."""
    panels = [metric_panel(key, summaries, palette) for key in (*MAIN_METRICS, CATEGORY_KAPPA.key)]
    unknown = [panel.title.lower() for panel in panels if panel.figure is None]
    drawn = [panel for panel in panels if panel.figure is not None]
    drawn += [metric_panel(key, summaries, palette) for key in correctness_keys(summaries)]
    if any(summary.metrics["fix_share"].samples for summary in summaries):
        drawn += [metric_panel(key, summaries, palette) for key in FIX_METRICS]
    words = _HOW_TO_READ_ESTIMATES
    if unknown:
        words += f" Unknown for these answers: {', '.join(unknown)}."
    return drawn, words


def mix_panels(summaries: Sequence[SetupSummary]) -> list[Panel]:
    reasons = {str(reason): reason.replace("_", " ") for reason in InvalidReason}
    return [
        _mix_panel(
            "Patterns",
            "How the answers to each sample agree or drift, counted in samples.",
            {summary.setup: _renamed(summary.patterns, PATTERNS) for summary in summaries},
            PATTERN_KEY,
        ),
        _mix_panel(
            "Invalid answers, by reason",
            "An invalid answer is never asked again, and counts against certainty and consensus.",
            {
                summary.setup: {"valid": summary.valid} | _renamed(summary.invalid, reasons)
                for summary in summaries
            },
            dict(zip(reasons.values(), cycle(LIGHT_COLOURS))),
            absence="Every answer so far is valid.",
        ),
    ]


def depth_panels(summaries: Sequence[SetupSummary], palette: Palette) -> list[Panel]:
    """Empty unless steps were run or a sample has a rubric."""
    runs = _mix_panel(
        "Verification steps, when run",
        "Each step's code was run against the crash and against its fix.",
        {summary.setup: _renamed(summary.runs, RUN_OUTCOMES) for summary in summaries},
        _renamed(RUN_COLOURS, RUN_OUTCOMES),
    )
    panels = [runs, *(metric_panel(key, summaries, palette) for key in _DEPTH_METRICS)]
    return [panel for panel in panels if panel.figure is not None]


def _renamed(values: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names[key]: value for key, value in values.items()}


def _mix_panel(
    title: str,
    explanation: str,
    counts: Mapping[str, Mapping[str, int]],
    colours: Mapping[str, str],
    absence: str = _UNSUPPORTED,
) -> Panel:
    seen = {kind for by_kind in counts.values() for kind, count in by_kind.items() if count}
    key = {kind: colour for kind, colour in colours.items() if kind in seen}
    return Panel(title, explanation, mix_chart(counts, key) if key else None, absence, key=key)


def map_panel(
    measure: Measure, spots: Sequence[Spot], cutoffs: Cutoffs, setup_names: Mapping[int, str]
) -> Panel:
    metric = METRICS[measure]
    return Panel(
        "The evidence against the cause" if measure == "jaccard" else "The place against the cause",
        defined(metric),
        pattern_map(spots, measure, cutoffs, setup_names) if spots else None,
        f"No finished cell here has both a cause certainty and {metric.title.lower()}.",
    )
