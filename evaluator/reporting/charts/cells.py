"""Charts of a sweep's cells: the heat map, the pattern map and the mixes."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from plotly.graph_objects import Figure

from evaluator.metrics.agreement import PATTERNS, Cutoffs
from evaluator.metrics.summary import METRICS
from evaluator.reporting.charts.frame import (
    BAD,
    CLEAR,
    GOOD,
    GREY,
    PATTERN_COLOURS,
    ROW_HEIGHT,
    Palette,
    distinct_labels,
    faded,
    figure,
    hover,
    row_axis,
    setup_labels,
    setup_rows,
    wide_figure,
)
from evaluator.reporting.words import counted, number, percent
from evaluator.results.browsing import CellValue, Measure, Spot
from evaluator.store.sweeps import StoredSetup

_LETTER = 6.4
_SCALE = [
    (0, faded(BAD, 0.75)),
    (0.6, faded(BAD, 0.07)),
    (0.6, faded(GOOD, 0.07)),
    (1, faded(GOOD, 0.6)),
]
_MARKS = {True: " ✓", False: " ✗", None: ""}
_ROOM_FOR_WORDS = 3
RIVALS_KEY = "≠ marks rival stories, and ! answers that agree while most of their fixes fail."
CAUSE_AXIS = (
    "Agreement on the cause is the share of the answers that name the commonest category. A ringed "
    "mark has rival stories, and is placed by its story agreement if that is lower."
)

# Beyond 0 and 1 there is room for the areas' names, clear of every point.
_LOW, _HIGH = -0.2, 1.24
_LEFT, _RIGHT = -0.05, 1.07
_OUTLINE, _RIVALS_RING = "rgba(20,24,31,0.55)", "#A040C0"
_SYMBOLS = {"stable": "circle", "surface": "diamond", "region_only": "square", "scattered": "x"}


def heat_map(
    sample_ids: Sequence[str],
    setups: Sequence[StoredSetup],
    cells: Sequence[CellValue],
    measure: Measure,
    palette: Palette,
) -> Figure:
    """A click on a cell gives its row in `sample_ids` as y, and its column in `setups` as x."""
    rows = {sample_id: row for row, sample_id in enumerate(sample_ids)}
    columns = {stored.id: column for column, stored in enumerate(setups)}
    grid: list[list[float | None]] = [[None] * len(setups) for _ in sample_ids]
    for cell in cells:
        grid[rows[cell.sample_id]][columns[cell.setup_id]] = cell.value if cell.complete else None
    most_bits = math.log2(max(len(stored.setup.categories) for stored in setups))
    colours = {
        "type": "heatmap",
        "z": grid,
        "zmin": 0,
        "zmax": most_bits if measure == "entropy" else 1,
        "reversescale": measure == "entropy",
        "colorscale": _SCALE,
        "xgap": 3,
        "ygap": 3,
        "showscale": False,
    }
    found = {(columns[cell.setup_id], rows[cell.sample_id]): cell for cell in cells}
    places = list(product(columns.values(), rows.values()))
    texts = [_text(found.get(place), measure, len(setups) <= _ROOM_FOR_WORDS) for place in places]
    # A heat map cannot be selected, so invisible markers take the clicks.
    targets = {
        "x": [x for x, _ in places],
        "y": [y for _, y in places],
        "mode": "markers+text",
        "marker": {"color": CLEAR, "size": ROW_HEIGHT, "symbol": "square"},
        "text": texts,
        "textfont": {"size": 12},
        "hovertext": [
            hover(sample_ids[y], setups[x].name, *_facts(found.get((x, y)))) for x, y in places
        ],
    }
    headings = _headings([stored.name for stored in setups], palette)
    heading_height = 16 * (1 + max(heading.count("<br>") for heading in headings)) + 14
    return wide_figure(
        [colours, targets],
        distinct_labels(sample_ids, 38),
        len(setups) * _width([*texts, *headings]),
        (heading_height, 4),
        hoverdistance=-1,
        xaxis=row_axis(headings)
        | {
            "range": [-0.5, len(setups) - 0.5],
            "side": "top",
            "tickangle": 0,
            "ticklabelstandoff": 2,
        },
    )


def _width(texts: Sequence[str]) -> int:
    """The pixels that the longest line needs, with its gap."""
    lines = (line for text in texts for line in re.split("<[^>]*>", text))
    return round(_LETTER * max(map(len, lines), default=0)) + 14


def _headings(names: Sequence[str], palette: Palette) -> list[str]:
    labels = setup_labels(names, min(max(130 // len(names), 6), 32), lines=4)
    styles = (palette.setups[name] for name in names)
    return [
        f'{text}<br><span style="color:{style.colour}">{style.glyph}</span>'
        for text, style in zip(labels, styles, strict=True)
    ]


def _text(cell: CellValue | None, measure: Measure, with_pattern: bool) -> str:
    if cell is None or not cell.complete:
        return "unfinished" if cell else "not asked"
    no_place = (
        measure == "region_consensus" and cell.value is None and cell.pattern != "insufficient"
    )
    value = "no place" if no_place else number(cell.value)
    marks = _MARKS[cell.correct] + " ≠" * cell.rivals + " !" * bool(cell.failing_fix)
    words = _pattern_words(cell) if with_pattern else ""
    return value + marks + (f"  ·  {words}" if words else "")


def _pattern_words(cell: CellValue) -> str:
    """A pattern goes by the category, so the stories or the tests may have more to say."""
    if cell.failing_fix:
        return "agrees, and the fix fails"
    if cell.rivals:
        return f"{cell.story_count} rival stories"
    if cell.story_count == 1 and cell.pattern in ("region_only", "scattered"):
        return "one story, no agreed category"
    return PATTERNS.get(cell.pattern or "", "")


def _facts(cell: CellValue | None) -> list[str]:
    if cell is None or not cell.complete:
        return ["Answers are still to come" if cell else "It was not asked"]
    judged = f"{'Right' if cell.correct else 'Wrong'}, judged on the {cell.judged_on}"
    return [
        _pattern_words(cell).capitalize(),
        "" if cell.fix_share is None else f"{percent(cell.fix_share)} of the tried patches pass",
        "" if cell.correct is None else judged,
    ]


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
        # Answers that name the same several places lie here too, so it matches no single pattern.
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
    """Place consensus or evidence overlap against the cause. Point i is `spots[i]`."""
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
            "line": {
                "width": [2.5 if spot.rivals else 1 for spot in spots],
                "color": [_RIVALS_RING if spot.rivals else _OUTLINE for spot in spots],
            },
        },
        "hovertext": [_spot_hover(spot, measure, setup_names) for spot in spots],
    }
    areas = _areas(measure, cutoffs)
    axis = {"tickvals": [step / 5 for step in range(6)], "showgrid": False}
    return figure(
        [points],
        400,
        xaxis=axis | {"range": [_LEFT, _RIGHT], "title": {"text": "Agreement on the cause"}},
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


def _spot_hover(spot: Spot, measure: Measure, setup_names: Mapping[int, str]) -> str:
    names = [spot.sample_id, setup_names[spot.setup_id]]
    return hover(
        *(names if spot.cells == 1 else [counted(spot.cells, "cell")]),
        PATTERNS.get(spot.pattern or "", "").capitalize(),
        "Rival stories" if spot.rivals else "",
        f"Agreement on the cause {number(spot.certainty)}",
        f"{METRICS[measure].title} {number(spot.value)}",
    )


def mix_chart(counts: Mapping[str, Mapping[str, int]], colours: Mapping[str, str]) -> Figure:
    """A bar of shares for each setup. A kind without a colour counts, and is not drawn."""
    axis, height = setup_rows(list(counts))
    traces = []
    for kind, colour in colours.items():
        parts = [(name, row.get(kind, 0), sum(row.values())) for name, row in counts.items()]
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
