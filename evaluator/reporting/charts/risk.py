"""What a threshold shows, and how much of that is wrong."""

from collections.abc import Sequence

from plotly.graph_objects import Figure

from evaluator.calibration.calibrate import RungCalibration, Tally
from evaluator.calibration.certify import Step
from evaluator.reporting.charts.frame import GREY, SetupStyle, Trace, faded, figure, guide, hover
from evaluator.reporting.decision_text import exact_percent
from evaluator.reporting.words import percent

_SHARE_AXIS = {"tickformat": ".0%", "range": [-0.01, 1.03]}
_RIVALS = {
    "no_gate": ("No gate", "square"),
    "self_reported_confidence_same_coverage": ("Self-reported confidence", "triangle-up"),
    "default_rule": ("Default rule", "diamond"),
}


def risk_chart(calibration: RungCalibration, style: SetupStyle) -> Figure:
    """The risk-coverage curve and its bound, with the policy and its rivals marked on it."""
    curve, target = calibration.curve, calibration.target
    coverage = [point.coverage for point in curve]
    texts = [
        hover(
            f"Threshold {point.threshold:.2f}",
            f"{point.shown:,} shown, {point.wrong:,} wrong ({percent(point.error)})",
            f"Bound {percent(point.bound)}",
        )
        for point in curve
    ]
    observed = {
        "name": "Observed error",
        "x": coverage,
        "y": [point.error for point in curve],
        "mode": "lines+markers",
        "line": {"color": style.colour, "width": 2.5},
        "marker": {"size": 5},
        "hovertext": texts,
    }
    bound = {
        "name": f"{exact_percent(target.confidence)} upper bound",
        "x": coverage,
        "y": [point.bound for point in curve],
        "mode": "lines",
        "line": {"color": faded(style.colour, 0.6), "width": 1.5, "dash": "dot"},
        "fill": "tonexty",
        "fillcolor": faded(style.colour, 0.12),
    }
    name = "This policy" if calibration.certified else "This policy (uncertified)"
    ring = {"symbol": "circle-open", "size": 18, "color": style.colour, "line": {"width": 3}}
    marks = [_mark(name, calibration.tally, ring)] + [
        _mark(
            title, calibration.alternatives.get(key), {"symbol": symbol, "size": 11, "color": GREY}
        )
        for key, (title, symbol) in _RIVALS.items()
    ]
    drawn = [mark for mark in marks if mark]
    top = max([target.max_error, *(point.bound for point in curve), *(m["y"][0] for m in drawn)])
    aim = {"text": f"target {exact_percent(target.max_error)}", "showarrow": False}
    aim |= {"x": 0, "xanchor": "left", "y": target.max_error, "yanchor": "bottom"}
    return figure(
        [observed, bound, *drawn],
        400,
        showlegend=True,
        legend={"traceorder": "normal"},
        xaxis=_SHARE_AXIS | {"title": {"text": "Coverage: labelled bugs that get the verdict"}},
        yaxis={
            "tickformat": ".0%",
            "range": [-0.03 * top, 1.06 * top],
            "title": {"text": "Wrong, of those shown"},
        },
        shapes=[] if calibration.by_hand else [guide("y", target.max_error)],
        annotations=[] if calibration.by_hand else [aim],
    )


def _mark(name: str, tally: Tally | None, marker: dict[str, object]) -> Trace | None:
    if tally is None or not tally.shown:
        return None
    text = hover(name, f"{percent(tally.coverage)} shown, {percent(tally.error)} of them wrong")
    place = {"x": [tally.coverage], "y": [tally.error]}
    return place | {"name": name, "mode": "markers", "marker": marker, "hovertext": [text]}


def coverage_chart(steps: Sequence[Step], threshold: float | None, style: SetupStyle) -> Figure:
    """The share of crashes that each threshold shows. It takes no label."""
    total = steps[-1].shown
    line = {
        "x": [1, *(step.threshold for step in steps), 0],
        "y": [0, *(step.shown / total for step in steps), 1],
        "mode": "lines",
        "line": {"color": style.colour, "width": 2.5, "shape": "hv"},
        "fill": "tozeroy",
        "fillcolor": faded(style.colour, 0.12),
        "hovertext": ["", *(f"At {s.threshold:.2f}: {s.shown:,} of {total:,}" for s in steps), ""],
    }
    return figure(
        [line],
        340,
        xaxis={"range": [0, 1.01], "title": {"text": "Threshold on the agreement score"}},
        yaxis=_SHARE_AXIS | {"title": {"text": "Bugs that get the verdict"}},
        shapes=[] if threshold is None else [guide("x", threshold)],
    )
