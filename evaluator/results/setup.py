"""Everything that is reported of one setup, from its cells."""

import math
import statistics
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from evaluator.metrics.intervals import binomial_interval, t_interval
from evaluator.metrics.kappa import CategoryTable, Habit, Kappa
from evaluator.metrics.summary import METRICS, CellSummary, Metric
from evaluator.results.cell import total


@dataclass(frozen=True)
class Estimate:
    """A metric's mean over complete cells, with its 95% interval."""

    mean: float | None
    low: float | None
    high: float | None
    samples: int
    null_cells: int
    """Complete cells that are left out, because the metric is unknown there."""
    spread: list[float] | None
    """The least value, the three quartiles and the greatest."""


@dataclass
class SetupSummary:
    """Estimates and patterns are of complete cells. Counts and totals are of all."""

    setup: str
    model: str
    metrics: dict[str, Estimate] = field(default_factory=dict)
    cells: int = 0
    incomplete_cells: int = 0
    small_cells: int = 0
    placeless_cells: int = 0
    trimmed_cells: int = 0
    cell_sizes: list[int] = field(default_factory=list)
    planned: int = 0
    answers: int = 0
    valid: int = 0
    repaired: int = 0
    categories_from_text: int = 0
    cached_replies: int = 0
    unread_judgements: int = 0
    unlisted_truths: dict[str, int] = field(default_factory=dict)
    invalid: dict[str, int] = field(default_factory=dict)
    categories: dict[str, int] = field(default_factory=dict)
    patterns: dict[str, int] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    judged_on: dict[str, int] = field(default_factory=dict)
    """Cells, by what their `correct` is about."""
    runs: dict[str, int] = field(default_factory=dict)
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None
    latency_s: float | None = None
    model_versions: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)
    mixed_host_cells: int = 0
    evidence_enumerated: bool = False
    text_unread: bool = False
    rival_cells: int = 0
    story_readers: dict[str, int] = field(default_factory=dict)
    stories_uncompared: dict[str, int] = field(default_factory=dict)
    """Cells, by reason."""
    story_model_missing: bool = False
    read_from_text: int = 0
    without_check: int = 0
    unchecked_quotes: int = 0
    invalid_prose: int = 0
    incomparable_cells: int = 0
    first_incomparable: str | None = None
    """A sample whose label and region could not be compared, and why."""
    category_kappa: Kappa | None = None
    habit: Habit | None = None
    """Set when the agreement on the cause is mostly that."""

    def as_json(self) -> dict[str, Any]:
        document = asdict(self)
        metrics: dict[str, Any] = document.pop("metrics")
        return document | metrics

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "SetupSummary":
        metrics = {key: Estimate(**document.pop(key)) for key in METRICS}
        kappa, habit = document.pop("category_kappa"), document.pop("habit")
        return cls(
            metrics=metrics,
            category_kappa=kappa and Kappa(**kappa),
            habit=habit and Habit(**habit),
            **document,
        )


def correctness_keys(summaries: Sequence[SetupSummary]) -> list[str]:
    """The place and the cause. Where no hypothesis has a verdict, true categories stand in."""

    def is_known(key: str) -> bool:
        return any(one.metrics[key].samples for one in summaries)

    by_category = is_known("category_correct") and not is_known("cause_correct")
    return ["region_correct", "category_correct" if by_category else "cause_correct"]


def estimate(metric: Metric, values: Sequence[float], cells: int) -> Estimate:
    """`values` are the known ones among `cells` complete cells."""
    if not values:
        return Estimate(None, None, None, 0, cells, None)
    interval = binomial_interval(values) if metric.yes_or_no else t_interval(values)
    low = high = None
    if interval:
        low, high = max(interval[0], 0.0), min(interval[1], metric.ceiling or math.inf)
    quartiles = statistics.quantiles(values, method="inclusive") if interval else [values[0]] * 3
    spread = [min(values), *quartiles, max(values)]
    return Estimate(statistics.fmean(values), low, high, len(values), cells - len(values), spread)


def summarise_setup(name: str, model: str, cells: Iterable[CellSummary]) -> SetupSummary:
    """Reads the cells once and keeps only their numbers, so that any sweep fits in memory."""
    summary = SetupSummary(name, model)
    values = {key: array("d") for key in METRICS}
    categories = CategoryTable()
    latency_total = timed_answers = 0.0
    for cell in cells:
        _add_counts(summary, cell)
        if cell.latency_s is not None:
            latency_total += cell.latency_s * cell.answers
            timed_answers += cell.answers
        if cell.complete:
            categories.add(cell.categories)
            for key, known in values.items():
                if (value := cell.measured(key)) is not None:
                    known.append(value)
    complete = summary.cells - summary.incomplete_cells
    summary.metrics = {key: estimate(METRICS[key], values[key], complete) for key in METRICS}
    summary.category_kappa = categories.kappa()
    summary.habit = categories.habit(summary.category_kappa)
    summary.latency_s = latency_total / timed_answers if timed_answers else None
    summary.invalid = dict(Counter(summary.invalid).most_common())
    summary.cell_sizes.sort()
    return summary


def _add_counts(summary: SetupSummary, cell: CellSummary) -> None:
    if cell.answers:
        _add_usage(summary, cell)
    summary.cells += 1
    summary.incomplete_cells += not cell.complete
    summary.trimmed_cells += cell.trimmed is not None
    summary.planned += cell.planned
    summary.answers += cell.answers
    summary.valid += cell.valid
    summary.repaired += cell.repaired
    summary.categories_from_text += cell.categories_from_text
    summary.cached_replies += cell.cached_replies
    summary.unread_judgements += cell.unread_judgements
    summary.read_from_text += cell.read_from_text
    summary.without_check += cell.without_check
    summary.unchecked_quotes += cell.unchecked_quotes
    summary.invalid_prose += cell.invalid_prose
    if reason := cell.region_incomparable:
        summary.incomparable_cells += 1
        summary.first_incomparable = summary.first_incomparable or f"{cell.sample_id}: {reason}"
    summary.evidence_enumerated |= cell.evidence_enumerated
    summary.text_unread |= cell.text_unread
    summary.model_versions = sorted({*summary.model_versions, *cell.model_versions})
    summary.hosts = sorted({*summary.hosts, *cell.hosts})
    summary.mixed_host_cells += len(cell.hosts) > 1
    _merge(summary.invalid, cell.invalid)
    _merge(summary.categories, cell.categories)
    _merge(summary.runs, cell.runs)
    _merge(summary.unlisted_truths, {cell.unlisted_truth: 1} if cell.unlisted_truth else {})
    _merge(summary.labels, {cell.label: 1})
    _add_stories(summary, cell)
    if cell.complete:
        summary.small_cells += cell.too_small
        summary.placeless_cells += cell.names_no_place
        summary.cell_sizes = list({*summary.cell_sizes, cell.answers})
        _merge(summary.patterns, {cell.pattern: 1} if cell.pattern else {})
        if cell.correct is not None and cell.judged_on:
            _merge(summary.judged_on, {cell.judged_on: 1})


def _add_stories(summary: SetupSummary, cell: CellSummary) -> None:
    summary.rival_cells += cell.complete and cell.rival_stories
    summary.story_model_missing |= cell.story_model_missing
    if reader := cell.story_reader:
        _merge(summary.story_readers, {reader: 1})
    if reason := cell.stories_uncompared:
        _merge(summary.stories_uncompared, {reason: 1})


def _add_usage(summary: SetupSummary, cell: CellSummary) -> None:
    for key in ("input_tokens", "output_tokens", "cost"):
        so_far = getattr(summary, key) if summary.answers else 0.0
        setattr(summary, key, total([so_far, getattr(cell, key)]))


def _merge(counts: dict[str, int], more: dict[str, int]) -> None:
    for name, count in more.items():
        counts[name] = counts.get(name, 0) + count
