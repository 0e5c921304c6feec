"""Draws text and charts. Streamlit reads Markdown in its labels and messages, so whatever comes
from a crash, a model or a name goes through these templates instead."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import streamlit as st
from plotly.graph_objects import Figure
from streamlit.delta_generator import DeltaGenerator

from evaluator.common.errors import DriftgateError
from evaluator.reporting.charts.frame import CONFIG
from evaluator.reporting.markup import TEMPLATES, render
from evaluator.reporting.panels import Panel
from evaluator.reporting.tables import Table

ASSETS = Path(__file__).with_name("assets")

Area = DeltaGenerator


def markup(macro: str, *values: object, template: str = "frame.html") -> str:
    return render(ASSETS / template, macro, *values)


def show(macro: str, *values: object, template: str = "frame.html") -> None:
    st.html(markup(macro, *values, template=template))


def shared(macro: str, *values: object) -> None:
    """Draws a macro that the HTML report uses too."""
    st.html(render(TEMPLATES / "parts.html", macro, *values))


def title(question: str, sentence: str) -> None:
    show("title", question, sentence)


def section(heading: str, explanation: str = "") -> None:
    shared("section", heading, explanation)


def aside(text: str) -> None:
    show("aside", text)


def notice(text: str, kind: Literal["info", "warning"] = "info") -> None:
    shared("notice", text, kind)


def problem(error: DriftgateError) -> None:
    message = str(error)
    notice(f"{message[:1].upper()}{message[1:]}.", "warning")


def table(content: Table) -> None:
    shared("table", content)


def panel(content: Panel, *, clickable: bool = False) -> dict[str, int] | None:
    """Returns the point that has just been clicked."""
    shared("panel_heading", content)
    if content.figure is None:
        return None
    return chart(content.figure, content.title, clickable=clickable)


def panels(contents: Sequence[Panel]) -> None:
    grid = st.grid(min(len(contents), 3), min_column_width=500)
    for content in contents:
        with grid.container(border=True, height="stretch", gap="xsmall"):
            panel(content)


def chart(figure: Figure, name: str, *, clickable: bool = False) -> dict[str, int] | None:
    """`name` must be unique on the page. Screen readers read it out."""
    area = _beside_row_names(figure, name) if figure.layout.meta else st
    if not clickable:
        area.plotly_chart(figure, key=name, config=CONFIG, alt=name)
        return None
    # A new key after each click forgets the selection, so that the same point can be hit again.
    clicks = st.session_state.setdefault("clicks", 0)
    event = area.plotly_chart(
        figure,
        key=f"{name}-{clicks}",
        config=CONFIG,
        alt=name,
        on_select="rerun",
        selection_mode="points",
    )
    if not (points := event["selection"]["points"]):
        return None
    st.session_state["clicks"] += 1
    return points[0]


def _beside_row_names(figure: Figure, name: str) -> Area:
    slug, width = name.lower().replace(" ", "-"), figure.layout.meta["least_width"]
    st.html(f"<style>.st-key-scroll-{slug} > * {{ min-width: {width}px }}</style>")
    with st.container(key=f"wide-{slug}"):
        shared("row_names", figure.layout)
        return st.container(key=f"scroll-{slug}")
