"""Means with their intervals: by setup, as paired differences, and over a series."""

from collections.abc import Mapping, Sequence

from plotly.graph_objects import Figure

from evaluator.metrics.declaring import Metric
from evaluator.metrics.significance import Difference
from evaluator.metrics.summary import METRICS
from evaluator.reporting.charts.frame import (
    BAD,
    GOOD,
    GREY,
    Palette,
    SetupStyle,
    Trace,
    faded,
    figure,
    guide,
    hover,
    label,
    row_axis,
    setup_rows,
)
from evaluator.reporting.words import UNKNOWN, counted, interval, number, percent, signed
from evaluator.results.setup import Estimate

_CHANGE_COLOURS = {"better": GOOD, "worse": BAD, "changed": "#9970AB", None: GREY}


def estimate_chart(metric: Metric, estimates: Mapping[str, Estimate], palette: Palette) -> Figure:
    """A row for each setup: its mean and interval, over the spread of its samples."""
    axis, height = setup_rows(list(estimates))
    traces = [
        trace
        for row, (name, estimate) in enumerate(estimates.items())
        for trace in _estimate_row(row, name, estimate, palette.setups[name], metric)
    ]
    top = _top(metric, list(estimates.values()))
    bottom = min([0.0, *(estimate.low or 0 for estimate in estimates.values())])
    written = percent if metric.yes_or_no else number
    means = [
        {"text": UNKNOWN if estimate.mean is None else f"<b>{written(estimate.mean)}</b>", "y": row}
        | {"x": 1, "xref": "paper", "xanchor": "left", "showarrow": False}
        for row, estimate in enumerate(estimates.values())
    ]
    return figure(
        traces,
        height + 40,
        yaxis=axis,
        xaxis={
            "range": [bottom - 0.03 * top, 1.03 * top],
            "tickformat": ".0%" * metric.yes_or_no,
            "showgrid": True,
        },
        annotations=means,
        margin={"r": 46},
    )


def _top(metric: Metric, estimates: Sequence[Estimate]) -> float:
    ends = (
        max(estimate.spread[-1], estimate.high or 0) for estimate in estimates if estimate.spread
    )
    return metric.ceiling or max([1.0, *ends])


def _estimate_row(
    row: int, name: str, estimate: Estimate, style: SetupStyle, metric: Metric
) -> list[Trace]:
    if estimate.mean is None:
        return []
    mean = f"Mean {_with_interval(estimate)}, {counted(estimate.samples, 'sample')}"
    facts = [name, mean if estimate.spread else _with_interval(estimate)]
    traces = []
    if estimate.spread and not metric.yes_or_no:
        least, first, median, third, greatest = estimate.spread
        traces.append(_stroke(row, least, greatest, faded(style.colour, 0.5), 1))
        traces.append(_stroke(row, first, third, faded(style.colour, 0.22), 18))
        facts.append(f"Samples from {number(least)} to {number(greatest)}, median {number(median)}")
    if estimate.low is not None and estimate.high is not None:
        traces.append(_stroke(row, estimate.low, estimate.high, style.colour, 3))
    if estimate.null_cells:
        facts.append(f"Unknown for {counted(estimate.null_cells, 'sample')}")
    return [*traces, _dot(row, estimate.mean, style.colour, hover(*facts), style.symbol)]


def _with_interval(estimate: Estimate) -> str:
    return number(estimate.mean) + (
        "" if estimate.low is None else f" ({interval(estimate.low, estimate.high)})"
    )


def _stroke(row: int, start: float, end: float, colour: str, width: int) -> Trace:
    line = {"color": colour, "width": width}
    return {"x": [start, end], "y": [row, row], "mode": "lines", "line": line}


def _dot(row: int, at: float, colour: str, text: str, symbol: str = "circle") -> Trace:
    marker = {"color": colour, "size": 12, "symbol": symbol}
    return {"x": [at], "y": [row], "mode": "markers", "marker": marker, "hovertext": [text]}


def difference_chart(differences: Mapping[str, Difference]) -> Figure:
    """B minus A for each metric. Rubric points have another scale, and are left to the table."""
    shown = {
        METRICS[key].title: (paired, paired.difference)
        for key, paired in differences.items()
        if paired.difference is not None and (METRICS[key].ceiling or 1) == 1
    }
    traces = []
    for row, (title, (paired, difference)) in enumerate(shown.items()):
        change, colour = paired.change, _CHANGE_COLOURS[paired.change]
        if paired.low is not None and paired.high is not None:
            traces.append(_stroke(row, paired.low, paired.high, colour, 3))
        text = hover(title, f"B − A: {signed(difference)}", change or "no detectable difference")
        traces.append(_dot(row, difference, colour, text, "diamond" if change else "circle"))
    return figure(
        traces,
        len(shown) * 34 + 60,
        yaxis=row_axis(list(shown)),
        xaxis={"title": {"text": "B − A, with its 95% interval"}},
        shapes=[guide("x", 0)],
    )


def trend_chart(metric: Metric, by_sweep: Mapping[str, Estimate], style: SetupStyle) -> Figure:
    """One setup's mean in each sweep, oldest first. An unknown mean leaves a gap."""
    estimates = list(by_sweep.values())
    line = {
        "x": list(range(len(estimates))),
        "y": [estimate.mean for estimate in estimates],
        "mode": "lines+markers",
        "line": {"color": style.colour},
        "marker": {"size": 8, "symbol": style.symbol},
        "error_y": {
            "array": [_gap(estimate.high, estimate.mean) for estimate in estimates],
            "arrayminus": [_gap(estimate.mean, estimate.low) for estimate in estimates],
            "color": faded(style.colour, 0.45),
            "width": 0,
            "thickness": 3,
        },
        "hovertext": [
            hover(name, _with_interval(estimate), counted(estimate.samples, "crash"))
            for name, estimate in by_sweep.items()
        ],
    }
    every = len(estimates) // 6 + 1
    top = _top(metric, estimates)
    return figure(
        [line],
        230,
        xaxis={
            "tickvals": list(range(len(estimates)))[::-every],
            "ticktext": [label(name, 12) for name in by_sweep][::-every],
            "showgrid": False,
        },
        yaxis={"range": [-0.04 * top, 1.04 * top]},
    )


def _gap(high: float | None, low: float | None) -> float | None:
    return None if high is None or low is None else high - low
