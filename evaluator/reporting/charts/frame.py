"""What every figure shares. Text takes its colour from the page, and nothing is opaque."""

from collections.abc import Sequence
from typing import Any

from plotly.graph_objects import Figure

from evaluator.reporting.charts.palette import GREY, faded
from evaluator.reporting.charts.text import setup_labels

GRID = faded(GREY, 0.2)
CLEAR = "rgba(0,0,0,0)"
CONFIG = {"displayModeBar": False, "responsive": True, "typesetMath": False}

Trace = dict[str, Any]

_AXIS = {
    "gridcolor": GRID,
    "zeroline": False,
    "ticks": "",
    "fixedrange": True,
    "automargin": True,
    "tickfont": {"size": 12},
    "title": {"font": {"size": 12}, "standoff": 16},
}


def figure(traces: Sequence[Trace], height: int, **layout: Any) -> Figure:
    """Traces are scatters unless they say otherwise, and show their `hovertext` alone."""
    drawn = Figure(
        [{"hoverinfo": "text" if "hovertext" in trace else "skip"} | trace for trace in traces],
        {
            "template": {},
            "height": height,
            "margin": {"l": 4, "r": 12, "t": 8, "b": 4},
            "paper_bgcolor": CLEAR,
            "plot_bgcolor": CLEAR,
            "showlegend": False,
            "legend": {"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"},
            "hovermode": "closest",
            "hoverlabel": {"align": "left", "bgcolor": "#232833", "font": {"color": "#F4F5F7"}},
            "xaxis": _AXIS,
            "yaxis": _AXIS,
        },
    )
    return drawn.update_layout(**layout)


def row_axis(labels: Sequence[str]) -> dict[str, Any]:
    """Rows by position, from the top, so that two names cut short alike stay two rows."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": list(labels),
        "range": [len(labels) - 0.5, -0.5],
        "showgrid": False,
        "ticklabelstandoff": 8,
    }


def setup_rows(names: Sequence[str]) -> tuple[dict[str, Any], int]:
    """An axis with a row for each setup, and the height that the rows need."""
    return row_axis(setup_labels(names, 28, lines=2)), len(names) * (46 if len(names) < 5 else 36)


def guide(axis: str, at: float, colour: str = GREY) -> dict[str, Any]:
    """A dashed line across the plot, at a value of the `x` or `y` axis."""
    across = "y" if axis == "x" else "x"
    return {
        "type": "line",
        f"{axis}0": at,
        f"{axis}1": at,
        f"{across}ref": "paper",
        f"{across}0": 0,
        f"{across}1": 1,
        "line": {"color": colour, "width": 1.5, "dash": "dash"},
    }
