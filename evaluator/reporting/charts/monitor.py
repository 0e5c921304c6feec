"""One measure of the live decisions, over time."""

from plotly.graph_objects import Figure

from evaluator.calibration.monitoring import Reading
from evaluator.reporting.charts.frame import BAD, GOOD, faded, figure, guide, hover
from evaluator.reporting.monitor_text import figure_text, time_text
from evaluator.reporting.words import counted


def reading_chart(reading: Reading) -> Figure:
    measure, periods = reading.measure, reading.periods()
    line = {
        "x": [period.last for period in periods],
        "y": [period.value for period in periods],
        "mode": "lines+markers",
        "line": {"color": GOOD},
        "hovertext": [
            hover(
                f"{figure_text(measure, period.value)} in {counted(period.count, measure.unit)}",
                f"from {time_text(period.first)}",
                f"to {time_text(period.last)}",
            )
            for period in periods
        ],
    }
    # An invisible line over the whole time watched, so that a single dot has an axis of days.
    span = {
        "x": [periods[0].first, periods[-1].last],
        "y": [0, 0],
        "opacity": 0,
        "hoverinfo": "skip",
    }
    shapes = [] if reading.calibrated is None else [guide("y", reading.calibrated)]
    if alarm := reading.departure:
        across = {"x0": alarm.first, "x1": alarm.last, "yref": "paper", "y0": 0, "y1": 1}
        shapes.append({"type": "rect", "fillcolor": faded(BAD, 0.2), "line_width": 0} | across)
    return figure(
        [line, span],
        230,
        shapes=shapes,
        xaxis={"type": "date", "showgrid": False, "nticks": 5},
        yaxis={"range": [-0.04, 1.04], "tickformat": ".0%" if measure.is_share else ".1f"},
    )
