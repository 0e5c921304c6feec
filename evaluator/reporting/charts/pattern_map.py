"""Cells placed by how far they agree, over the named areas of the patterns."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from plotly.graph_objects import Figure

from evaluator.metrics.catalogue import METRICS
from evaluator.metrics.pattern import PATTERNS
from evaluator.metrics.summary import Cutoffs
from evaluator.reporting.charts.frame import figure
from evaluator.reporting.charts.palette import GREY, PATTERN_COLOURS, faded
from evaluator.reporting.charts.text import hover
from evaluator.reporting.words import counted, number
from evaluator.store.browsing import Measure, Spot

# Beyond 0 and 1 there is room for the areas' names, clear of every point.
_LOW, _HIGH = -0.2, 1.24
_LEFT, _RIGHT = -0.05, 1.07
_SYMBOLS = {"stable": "circle", "surface": "diamond", "region_only": "square", "scattered": "x"}


class _Area(NamedTuple):
    name: str
    colour: str
    certain: bool
    bottom: float
    top: float


def _areas(measure: Measure, cutoffs: Cutoffs) -> list[_Area]:
    def named(pattern: str, certain: bool, bottom: float, top: float) -> _Area:
        return _Area(PATTERNS[pattern], PATTERN_COLOURS[pattern], certain, bottom, top)

    if measure == "jaccard":
        return [
            named("stable", True, cutoffs.jaccard, _HIGH),
            named("surface", True, _LOW, cutoffs.jaccard),
            _Area("different cause", GREY, False, _LOW, _HIGH),
        ]
    return [
        named("region_only", False, cutoffs.consensus, _HIGH),
        # Answers that name the same several places lie here too, so it is no pattern's own.
        _Area(
            "different cause, split votes",
            PATTERN_COLOURS["scattered"],
            False,
            _LOW,
            cutoffs.consensus,
        ),
        _Area("same cause", GREY, True, _LOW, _HIGH),
    ]


def pattern_map(
    spots: Sequence[Spot], measure: Measure, cutoffs: Cutoffs, setup_names: Mapping[int, str]
) -> Figure:
    """Region consensus or evidence overlap against cause certainty. Point i is `spots[i]`."""
    largest = max([4, *(spot.cells for spot in spots)])
    points = {
        "x": [spot.certainty for spot in spots],
        "y": [spot.value for spot in spots],
        "mode": "markers",
        "marker": {
            "size": [9 + 13 * math.sqrt((spot.cells - 1) / largest) for spot in spots],
            "color": [PATTERN_COLOURS.get(spot.pattern or "", GREY) for spot in spots],
            "symbol": [_SYMBOLS.get(spot.pattern or "", "circle-open") for spot in spots],
            "opacity": 0.9,
            "line": {"width": 1, "color": "rgba(20,24,31,0.55)"},
        },
        "hovertext": [_hover(spot, measure, setup_names) for spot in spots],
    }
    areas = _areas(measure, cutoffs)
    axis = {"tickvals": [step / 5 for step in range(6)], "showgrid": False}
    return figure(
        [points],
        400,
        xaxis=axis | {"range": [_LEFT, _RIGHT], "title": {"text": "Cause certainty"}},
        yaxis=axis | {"range": [_LOW, _HIGH], "title": {"text": METRICS[measure].title}},
        shapes=[_shade(area, cutoffs) for area in areas],
        annotations=[_name(area) for area in areas],
    )


def _shade(area: _Area, cutoffs: Cutoffs) -> dict[str, object]:
    return {
        "type": "rect",
        "x0": cutoffs.certainty,
        "x1": _RIGHT if area.certain else _LEFT,
        "y0": area.bottom,
        "y1": area.top,
        "fillcolor": faded(area.colour, 0.08 if area.colour == GREY else 0.15),
        "line": {"width": 0},
        "layer": "below",
    }


def _name(area: _Area) -> dict[str, object]:
    side, at_top = "right" if area.certain else "left", area.top == _HIGH
    return {
        "text": area.name.replace(", ", ",<br>") if area.certain else area.name,
        "x": _RIGHT if area.certain else _LEFT,
        "y": _HIGH if at_top else _LOW,
        "xanchor": side,
        "yanchor": "top" if at_top else "bottom",
        "align": side,
        "borderpad": 3,
        "showarrow": False,
        "font": {"size": 12, "weight": 600},
    }


def _hover(spot: Spot, measure: Measure, setup_names: Mapping[int, str]) -> str:
    whose = [spot.sample_id, setup_names[spot.setup_id]]
    return hover(
        *(whose if spot.cells == 1 else [counted(spot.cells, "cell")]),
        PATTERNS.get(spot.pattern or "", "").capitalize(),
        f"Cause certainty {number(spot.certainty)}",
        f"{METRICS[measure].title} {number(spot.value)}",
    )
