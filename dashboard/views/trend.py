"""One setup's means over the sweeps of a series."""

from functools import partial

from dashboard import address, parts, reads
from dashboard.context import PageContext
from evaluator.metrics.summary import METRICS
from evaluator.reporting.charts.estimates import trend_chart
from evaluator.reporting.panels import MAIN_METRICS, Panel, direction
from evaluator.reporting.words import counted
from evaluator.results.cache import refresh
from evaluator.results.trend import Trend, series_trend
from evaluator.store.sweeps import series_sweeps, sweep_setups

_MAX_SWEEPS = 60


def show(context: PageContext) -> None:
    series, database = context.sweep.series, context.database
    if series is None:
        parts.notice(
            "This sweep belongs to no series. Run `driftgate sweep --series nightly` on a "
            "schedule, and each setup's trend appears here."
        )
        return
    chosen = context.chosen_setup()
    address.picker("Setup", "setup", list(context.by_name), chosen.name, width=480)
    members = [
        stored
        for sweep in reversed(series_sweeps(database, series)[:_MAX_SWEEPS])
        for stored in sweep_setups(database, sweep)
        if stored.name == chosen.name
    ]
    if not reads.may_read_all(database, members, "Draw the trend"):
        return
    for stored in members:
        refresh(database, stored)
    compute = partial(series_trend, database, members, MAIN_METRICS)
    trend = reads.cached(database, members, "trend", compute, "Finding the shared crashes")
    _describe(trend, series)
    if any(stored.setup.identity() != chosen.setup.identity() for stored in members):
        parts.notice("The setup's model or parameters changed within the series.", "warning")
    if not trend.shared:
        return
    panels = []
    for key, by_sweep in trend.estimates.items():
        metric, crashes = METRICS[key], max(mean.samples for mean in by_sweep.values())
        estimates = {name.removeprefix(f"{series}-"): mean for name, mean in by_sweep.items()}
        drawn = (
            trend_chart(metric, estimates, context.palette.setups[chosen.name]) if crashes else None
        )
        hint = f"{direction(metric)}; {counted(crashes, 'crash')}"
        panels.append(Panel(metric.title, metric.explanation, drawn, hint=hint))
    parts.panels(panels)


def _describe(trend: Trend, series: str) -> None:
    if trend.shared:
        sizes = trend.crashes.values()
        totals = " to ".join(f"{n:,}" for n in sorted({min(sizes), max(sizes)}))
        parts.aside(
            f"Means with 95% intervals on the {counted(trend.shared, 'crash')} shared by "
            f"{counted(len(trend.crashes), 'sweep')} of the series {series}, which have {totals} "
            "each. To tell a change from noise, compare two of them."
        )
    if trend.unfinished:
        parts.notice(f"Left out until finished: {', '.join(trend.unfinished)}.", "warning")
    if trend.unrelated:
        names = ", ".join(trend.unrelated)
        parts.notice(f"Left out, having none of the later sweeps' crashes: {names}.", "warning")
    if len(trend.cell_sizes) > 1:
        parts.notice(
            f"Cells have {trend.cell_sizes[0]} to {trend.cell_sizes[-1]} answers, and fewer read "
            "as steadier. A comparison cuts both sides to one number.",
            "warning",
        )
