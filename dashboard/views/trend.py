"""One setup's means over the sweeps of a series."""

from dashboard import address, effort, parts
from dashboard.visit import Visit
from evaluator.metrics.summary import METRICS
from evaluator.reporting.charts.estimates import trend_chart
from evaluator.reporting.panels import MAIN_METRICS, Panel, direction
from evaluator.reporting.words import counted
from evaluator.store.sweeps import series_sweeps, sweep_setups

_MOST_SWEEPS = 60


def show(visit: Visit) -> None:
    series, database = visit.sweep.series, visit.database
    if series is None:
        parts.notice(
            "This sweep belongs to no series. Run `driftgate sweep --series nightly` on a "
            "schedule, and each setup's trend appears here."
        )
        return
    chosen = visit.chosen_setup()
    address.picker("Setup", "setup", list(visit.by_name), chosen.name, width=480)
    members = [
        stored
        for sweep in reversed(series_sweeps(database, series)[:_MOST_SWEEPS])
        for stored in sweep_setups(database, sweep)
        if stored.name == chosen.name
    ]
    held = effort.summaries(database, members, action="Bring the series up to date")
    by_sweep = {one.sweep.name: held[one.id] for one in members if one.id in held}
    parts.aside(
        f"Means with 95% intervals in {counted(len(by_sweep), 'sweep')} of the series {series}. "
        "To tell a change from noise, compare two of them."
    )
    if any(one.setup.identity() != chosen.setup.identity() for one in members):
        parts.notice("The setup's model or parameters changed within the series.", "warning")
    if partial := [name for name, summary in by_sweep.items() if summary.incomplete_cells]:
        parts.notice(f"Incomplete, and so of fewer samples: {', '.join(partial)}.", "warning")
    panels = []
    for metric in (METRICS[key] for key in MAIN_METRICS):
        estimates = {
            name.removeprefix(f"{series}-"): summary.metrics[metric.key]
            for name, summary in by_sweep.items()
        }
        known = any(estimate.samples for estimate in estimates.values())
        drawn = trend_chart(metric, estimates, visit.palette.setups[chosen.name]) if known else None
        panels.append(Panel(metric.title, metric.explanation, drawn, hint=direction(metric)))
    parts.panels(panels)
