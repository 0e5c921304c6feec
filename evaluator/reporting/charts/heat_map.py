"""One measure for each sample and setup."""

import math
from collections.abc import Sequence
from itertools import product

from plotly.graph_objects import Figure

from evaluator.metrics.pattern import PATTERNS
from evaluator.reporting.charts.frame import CLEAR, Trace, figure, row_axis
from evaluator.reporting.charts.palette import BAD, GOOD, Palette, faded
from evaluator.reporting.charts.text import hover, label, setup_labels
from evaluator.reporting.words import number
from evaluator.store.browsing import CellValue, Measure
from evaluator.store.sweeps import StoredSetup

_ROW = 28
_SCALE = [
    (0, faded(BAD, 0.75)),
    (0.6, faded(BAD, 0.07)),
    (0.6, faded(GOOD, 0.07)),
    (1, faded(GOOD, 0.6)),
]
_MARKS = {True: " ✓", False: " ✗", None: ""}
_JUDGED = {True: "The diagnosis is right", False: "The diagnosis is wrong", None: ""}
_ROOM_FOR_WORDS = 3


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
    # A heat map cannot be selected, so unseen markers take the clicks.
    targets = {
        "x": [columns[cell.setup_id] for cell in cells],
        "y": [rows[cell.sample_id] for cell in cells],
        "mode": "markers+text",
        "marker": {"color": CLEAR, "size": _ROW, "symbol": "square"},
        "text": [_text(cell, len(setups) <= _ROOM_FOR_WORDS) for cell in cells],
        "textfont": {"size": 12},
        "hovertext": [_hover(cell, setups[columns[cell.setup_id]].name) for cell in cells],
    }
    asked = {(columns[cell.setup_id], rows[cell.sample_id]) for cell in cells}
    gaps = [place for place in product(columns.values(), rows.values()) if place not in asked]
    unasked: Trace = {"x": [x for x, _ in gaps], "y": [y for _, y in gaps], "mode": "text"}
    unasked |= {"text": ["not asked"] * len(gaps), "opacity": 0.55}
    headings = _headings([stored.name for stored in setups], palette)
    heading_height = 16 * (1 + max(heading.count("<br>") for heading in headings)) + 14
    return figure(
        [colours, targets, unasked],
        len(sample_ids) * _ROW + heading_height + 4,
        margin={"t": heading_height},
        hoverdistance=-1,
        yaxis=row_axis([label(sample_id, 34) for sample_id in sample_ids]),
        xaxis=row_axis(headings)
        | {
            "range": [-0.5, len(setups) - 0.5],
            "side": "top",
            "tickangle": 0,
            "ticklabelstandoff": 2,
        },
    )


def _headings(names: Sequence[str], palette: Palette) -> list[str]:
    labels = setup_labels(names, max(130 // len(names), 6), lines=4)
    looks = (palette.setups[name] for name in names)
    return [
        f'{text}<br><span style="color:{look.colour}">{look.glyph}</span>'
        for text, look in zip(labels, looks, strict=True)
    ]


def _text(cell: CellValue, with_pattern: bool) -> str:
    if not cell.complete:
        return "unfinished"
    words = f"  ·  {PATTERNS[cell.pattern]}" if with_pattern and cell.pattern else ""
    return number(cell.value) + _MARKS[cell.correct] + words


def _hover(cell: CellValue, setup: str) -> str:
    if not cell.complete:
        return hover(cell.sample_id, setup, "Answers are still to come")
    pattern = PATTERNS.get(cell.pattern or "", "").capitalize()
    return hover(cell.sample_id, setup, pattern, _JUDGED[cell.correct])
