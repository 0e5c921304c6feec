"""How each setup's cells or answers divide among a few kinds."""

from collections.abc import Mapping

from plotly.graph_objects import Figure

from evaluator.reporting.charts.frame import figure, setup_rows
from evaluator.reporting.charts.text import hover
from evaluator.reporting.words import percent


def mix_chart(counts: Mapping[str, Mapping[str, int]], colours: Mapping[str, str]) -> Figure:
    """A bar of shares for each setup. A kind without a colour counts, and is not drawn."""
    axis, height = setup_rows(list(counts))
    traces = []
    for kind, colour in colours.items():
        parts = [(name, own.get(kind, 0), sum(own.values())) for name, own in counts.items()]
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "y": list(range(len(parts))),
                "x": [count / whole if whole else 0 for _, count, whole in parts],
                "marker": {"color": colour, "line": {"width": 0}},
                "text": [f"{count:,}" if count else "" for _, count, _ in parts],
                "textposition": "inside",
                "insidetextanchor": "middle",
                "textangle": 0,
                "textfont": {"color": "#14181F", "size": 12},
                "hovertext": [
                    hover(name, f"{kind}: {count:,} of {whole:,}, {percent(count / (whole or 1))}")
                    for name, count, whole in parts
                ],
            }
        )
    return figure(
        traces,
        height + 40,
        barmode="stack",
        bargap=0.35,
        uniformtext={"minsize": 11, "mode": "hide"},
        yaxis=axis,
        xaxis={"tickformat": "~%", "rangemode": "tozero", "nticks": 6},
        margin={"r": 24},
    )
