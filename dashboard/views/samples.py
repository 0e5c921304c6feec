"""Samples: where does it drift?"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import streamlit as st

from dashboard import address, parts, reads
from dashboard.context import PageContext
from evaluator.metrics.agreement import PATTERNS
from evaluator.metrics.summary import METRICS
from evaluator.reporting import panels
from evaluator.reporting.charts.cells import CAUSE_AXIS, RIVALS_KEY, heat_map
from evaluator.reporting.tables import setup_entry
from evaluator.reporting.words import counted
from evaluator.results import browsing
from evaluator.results.browsing import CellFilter, Measure, Order, Spot

PAGE_SIZE = 25
_LISTED = 12
_PAGE = ("page",)
_MEASURES = METRICS | {"stability": panels.STABILITY}
_ORDERS: dict[Order, str] = {
    "worst": "Worst first",
    "best": "Best first",
    "rivals": "Rival stories first",
    "failing_fix": "“Agrees, and the fix fails” first",
    "name": "By name",
}
_FINDINGS = {"rivals": "rival stories", "failing_fix": "agrees, and the fix fails"}
_PATTERNS = _FINDINGS | PATTERNS
_LABELS: dict[str, dict[str, Any]] = {
    "Unlabelled": {"label": "unlabelled"},
    "Labelled": {"label": "labelled"},
    "Diagnosed wrongly": {"correct": False},
    "Diagnosed rightly": {"correct": True},
    "Disputed": {"label": "disputed"},
    "Cannot be told": {"label": "cannot_tell"},
}

_Result = TypeVar("_Result")


def show(context: PageContext) -> None:
    parts.title(
        "Where does it drift?",
        "Each mark is one setup's answers to one sample, placed by how far they agree. "
        "Click one to open the sample.",
    )
    with st.container(key="freshness"):
        reads.refresh_cells(context.database, context.setups)
    filters = _filters(context)
    total = _query(context, browsing.count_samples, filters)
    if not total:
        narrowed = filters != CellFilter(filters.setup_ids)
        parts.notice("No sample matches." if narrowed else "No sample has been answered yet.")
        return
    _maps(context, filters)
    _heat_map(context, filters, total)


def _query(context: PageContext, query: Callable[..., _Result], *arguments: object) -> _Result:
    run = partial(query, context.database, *arguments)
    return reads.cached(context.database, context.setups, (query.__name__, arguments), run)


def _filters(context: PageContext) -> CellFilter:
    columns = st.columns([3, 3, 3, 2])
    search = st.query_params.get("search", "")
    columns[0].text_input(
        "Search",
        placeholder="Part of a sample's id",
        type="search",
        **address.binding("search", search, "", _PAGE),
    )
    with columns[1]:
        # The URL parameter is not `setup`, because opening a sample sets that.
        name = address.select(
            "Setup", "only", context.by_name, None, _PAGE, placeholder="All setups"
        )
    with columns[2]:
        pattern = address.select(
            "Pattern",
            "pattern",
            _PATTERNS,
            None,
            _PAGE,
            format_func=_PATTERNS.get,
            placeholder="Any pattern",
        )
    with columns[3]:
        label = address.select("Label", "label", _LABELS, None, _PAGE, placeholder="Any")
    setup_ids = (context.by_name[name].id,) if name else tuple(context.names)
    shape: dict[str, Any] = {pattern: True} if pattern in _FINDINGS else {"pattern": pattern}
    return CellFilter(setup_ids, search, **shape, **_LABELS.get(label or "", {}))


def _maps(context: PageContext, filters: CellFilter) -> None:
    found = {key: _query(context, browsing.spots, filters, key) for key in panels.MAPPED_MEASURES}
    if not any(found.values()):
        parts.notice(
            "The map of patterns needs finished cells whose answers give a category, and there "
            "are none here."
        )
        return
    for column, (measure, spots) in zip(st.columns(2, border=True), found.items(), strict=True):
        with column:
            panel = panels.map_panel(measure, spots, context.sweep.cutoffs, context.names)
            point = parts.panel(panel, clickable=True)
        if point and point["point_index"] < len(spots):
            _open_spot(context, filters, measure, spots[point["point_index"]])
    parts.shared("key", panels.PATTERN_KEY)
    parts.aside(f"{CAUSE_AXIS} A larger mark stands for several cells.")


def _open_spot(context: PageContext, filters: CellFilter, measure: Measure, spot: Spot) -> None:
    if spot.cells == 1:
        context.open_sample(spot.sample_id, context.names[spot.setup_id])
    _choose_cell(
        context, browsing.cells_at(context.database, filters, measure, spot, _LISTED), spot.cells
    )


@st.dialog("Cells at this spot", width="medium", on_dismiss="rerun")
def _choose_cell(context: PageContext, cells: list[tuple[str, int]], total: int) -> None:
    for number, (sample_id, setup_id) in enumerate(cells):
        with st.container(horizontal=True, vertical_alignment="center"):
            parts.show(
                "cell_name", sample_id, setup_entry(context.names[setup_id], context.palette)
            )
            if st.button("Open", key=f"open-{number}"):
                context.open_sample(sample_id, context.names[setup_id])
    if total > len(cells):
        parts.aside(f"And {total - len(cells):,} more. Filter the page to narrow them down.")


def _heat_map(context: PageContext, filters: CellFilter, total: int) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        heading = st.container(key="heat-heading")
        measure = address.select(
            "Measure",
            "measure",
            browsing.MEASURES,
            browsing.MEASURES[0],
            _PAGE,
            format_func=lambda key: _MEASURES[key].title,
            width=220,
        )
        order = address.select(
            "Order", "order", _ORDERS, "worst", _PAGE, format_func=_ORDERS.get, width=260
        )
    with heading:
        parts.section(
            f"{counted(total, 'sample')}, by setup",
            f"{panels.defined(_MEASURES[measure])} Orange is worse and blue is better. "
            f"{panels.MARKS} {RIVALS_KEY}",
        )
    pages = math.ceil(total / PAGE_SIZE)
    page = address.chosen("page", range(1, pages + 1), 1)
    drawing = st.container(key="heat-map")
    if pages > 1:
        st.pagination(pages, **address.binding("page", page, 1))
    offset = (page - 1) * PAGE_SIZE
    shown = _query(context, browsing.sample_page, filters, measure, order, PAGE_SIZE, offset)
    cells = browsing.cell_values(context.database, context.setups, shown, measure)
    with drawing:
        figure = heat_map(shown, context.setups, cells, measure, context.palette)
        point = parts.chart(figure, "Heat map", clickable=True)
    if point:
        context.open_sample(shown[point["y"]], context.setups[point["x"]].name)
