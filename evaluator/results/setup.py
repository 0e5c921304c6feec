"""Aggregates a setup's cells into means, intervals and counts."""

# The helpers that declare fields below return `dataclasses.field`, which ruff cannot see.
# ruff: noqa: RUF009

import math
import operator
import statistics
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from evaluator.metrics.declaring import Metric
from evaluator.metrics.intervals import binomial_interval, t_interval
from evaluator.metrics.kappa import Habit, Kappa, category_kappa, find_habit
from evaluator.metrics.summary import CATEGORY_KAPPA, METRICS, CellSummary
from evaluator.results.cell import total

USAGE = ("input_tokens", "output_tokens", "cost")
FIX_METRICS = ("fix_share", "fix_always", "fix_ever")


@dataclass(frozen=True)
class Estimate:
    """A metric's mean over complete cells, with its 95% interval."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None
    samples: int = 0
    null_cells: int = 0
    """Complete cells that are left out, because the metric is unknown there."""
    spread: list[float] | None = None
    """The least value, the three quartiles and the greatest."""


_Reader = Callable[[CellSummary], Any] | None


def _aggregate(empty: Callable[[], Any], add: Callable[[Any, Any], Any], read: _Reader) -> Any:
    """A field that accumulates over cells. By default it reads the cell's value of its own name."""
    return field(default_factory=empty, metadata={"add": add, "read": read})


def _sum(read: _Reader = None) -> Any:
    return _aggregate(int, operator.add, read)


def _any() -> Any:
    return _aggregate(bool, operator.or_, None)


def _distinct(read: _Reader = None) -> Any:
    return _aggregate(list, lambda seen, more: sorted({*seen, *more}), read)


def _tally(read: _Reader = None) -> Any:
    """Counts by name. A cell gives its own counts, or a single name."""

    def add(counts: dict[str, int], more: dict[str, int] | str) -> dict[str, int]:
        for name, count in [(more, 1)] if isinstance(more, str) else more.items():
            counts[name] = counts.get(name, 0) + count
        return counts

    return _aggregate(dict, add, read)


@dataclass
class SetupSummary:
    """Estimates and patterns cover complete cells. Most counts and totals cover all cells."""

    setup: str
    model: str
    metrics: dict[str, Estimate] = field(default_factory=dict)
    cells: int = _sum(lambda _: 1)
    incomplete_cells: int = _sum(lambda cell: not cell.complete)
    small_cells: int = _sum(lambda cell: cell.complete and cell.too_small)
    placeless_cells: int = _sum(lambda cell: cell.complete and cell.names_no_place)
    trimmed_cells: int = _sum(lambda cell: cell.trimmed is not None)
    cell_sizes: list[int] = _distinct(lambda cell: cell.complete and [cell.answers])
    planned: int = _sum()
    answers: int = _sum()
    valid: int = _sum()
    repaired: int = _sum()
    categories_from_text: int = _sum()
    cached_replies: int = _sum()
    unread_judgements: int = _sum()
    unlisted_truths: dict[str, int] = _tally(lambda cell: cell.unlisted_truth)
    invalid: dict[str, int] = _tally()
    categories: dict[str, int] = _tally()
    patterns: dict[str, int] = _tally(lambda cell: cell.complete and cell.pattern)
    labels: dict[str, int] = _tally(lambda cell: cell.label)
    judged_on: dict[str, int] = _tally(
        lambda cell: cell.complete and cell.correct is not None and cell.judged_on
    )
    runs: dict[str, int] = _tally()
    patches: dict[str, int] = _tally()
    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None
    latency_s: float | None = None
    model_versions: list[str] = _distinct()
    hosts: list[str] = _distinct()
    mixed_host_cells: int = _sum(lambda cell: len(cell.hosts) > 1)
    evidence_enumerated: bool = _any()
    text_unread: bool = _any()
    rival_cells: int = _sum(lambda cell: cell.complete and cell.rival_stories)
    story_readers: dict[str, int] = _tally(lambda cell: cell.story_reader)
    stories_uncompared: dict[str, int] = _tally()
    story_model_missing: bool = _any()
    read_from_text: int = _sum()
    without_check: int = _sum()
    unchecked_quotes: int = _sum()
    invalid_prose: int = _sum()
    incomparable_cells: int = _sum(lambda cell: bool(cell.region_incomparable))
    first_incomparable: str | None = None
    """The first sample whose label and region could not be compared, and why."""
    category_kappa: Kappa | None = None
    habit: Habit | None = None
    """Set when the setup agrees mostly by naming one category, whatever the crash."""

    @property
    def valid_rate(self) -> float | None:
        """The valid share of all answers, whereas `valid_share` is a mean over cells."""
        return self.valid / self.answers if self.answers else None

    def estimate(self, key: str) -> Estimate:
        """The estimate of a metric, or of kappa, which has no spread over samples."""
        if key != CATEGORY_KAPPA.key:
            return self.metrics[key]
        if kappa := self.category_kappa:
            return Estimate(kappa.mean, kappa.low, kappa.high, self.metrics["entropy"].samples)
        return Estimate()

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
    """Right place and right cause, or right category if no hypothesis has a verdict."""

    def is_known(key: str) -> bool:
        return any(summary.metrics[key].samples for summary in summaries)

    by_category = is_known("category_correct") and not is_known("cause_correct")
    return ["region_correct", "category_correct" if by_category else "cause_correct"]


def estimate(metric: Metric, values: Sequence[float], cells: int) -> Estimate:
    """`values` are the known ones among `cells` complete cells."""
    if not values:
        return Estimate(null_cells=cells)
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
    categories = []
    latency_total = timed_answers = 0.0
    for cell in cells:
        _add_cell(summary, cell)
        if cell.latency_s is not None:
            latency_total += cell.latency_s * cell.answers
            timed_answers += cell.answers
        if cell.complete:
            categories.append(cell.categories)
            for key, known in values.items():
                if (value := cell.measured(key)) is not None:
                    known.append(value)
    complete = summary.cells - summary.incomplete_cells
    summary.metrics = {key: estimate(METRICS[key], values[key], complete) for key in METRICS}
    summary.category_kappa = category_kappa(categories)
    summary.habit = find_habit(categories, summary.category_kappa)
    summary.latency_s = latency_total / timed_answers if timed_answers else None
    summary.invalid = dict(Counter(summary.invalid).most_common())
    return summary


_AGGREGATES = [
    (each.name, each.metadata["add"], each.metadata["read"] or operator.attrgetter(each.name))
    for each in fields(SetupSummary)
    if each.metadata
]


def _add_cell(summary: SetupSummary, cell: CellSummary) -> None:
    totals = vars(summary)
    if cell.answers:
        for key in USAGE:
            totals[key] = total([totals[key] if summary.answers else 0.0, cell[key]])
    if cell.region_incomparable and not summary.first_incomparable:
        summary.first_incomparable = f"{cell.sample_id}: {cell.region_incomparable}"
    for key, add, read in _AGGREGATES:
        if contribution := read(cell):
            totals[key] = add(totals[key], contribution)
