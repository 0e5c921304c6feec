"""Models: which is steadiest, and is it right?"""

import streamlit as st

from dashboard import address, effort, parts
from dashboard.views import pairing, trend
from dashboard.visit import Visit
from evaluator.reporting import panels
from evaluator.reporting.notes import notes, standing, warnings
from evaluator.reporting.report import SetupReport
from evaluator.reporting.tables import metrics_table, outcomes_table, setup_entry
from evaluator.store.activity import spend

_QUESTION = "Which setup is steadiest, and is it right?"


def show(visit: Visit) -> None:
    heading = st.empty()
    with st.container(key="freshness"):
        held = effort.summaries(visit.database, visit.setups)
    reports = [
        SetupReport(one, held[one.id], [], None, spend(visit.database, one))
        for one in visit.setups
        if one.id in held
    ]
    summaries = [one.summary for one in reports]
    with heading:
        parts.title(_QUESTION, standing(summaries) if summaries else "Nothing is analysed yet.")
    overview, paired, over_time = st.tabs(
        ["Overview", "Compare two", "Trend"], key="view", on_change="rerun"
    )
    if overview.open and reports:
        with overview:
            _overview(visit, reports)
    if paired.open:
        with paired:
            pairing.show(visit)
    if over_time.open:
        with over_time:
            trend.show(visit)


def _overview(visit: Visit, reports: list[SetupReport]) -> None:
    summaries, palette = [one.summary for one in reports], visit.palette
    _cautions(reports)
    if not any(one.answers for one in summaries):
        st.page_link(visit.pages["sweeps"], label="See its progress", query_params=address.place())
        return
    estimates, how_to_read = panels.main_panels(summaries, palette)
    parts.aside(how_to_read)
    parts.panels(estimates)

    st.page_link(
        visit.pages["samples"],
        label="See where it drifts",
        icon=":material/arrow_forward:",
        query_params=address.place(setup=None),
    )
    parts.section("Accuracy, validity and cost", "Accuracy comes with its 95% interval.")
    parts.table(outcomes_table(summaries, palette))
    parts.panels(panels.mix_panels(summaries))
    if depth := panels.depth_panels(summaries, palette):
        parts.section("Diagnosis or story?", "Answers can agree and still explain nothing.")
        parts.panels(depth)
    remarks = [(setup_entry(one.stored.name, palette), notes(one)) for one in reports]
    if any(texts for _, texts in remarks):
        parts.section("Before you trust these numbers")
        parts.shared("notes", remarks)
    with st.expander("Every metric, with its 95% interval"):
        parts.table(metrics_table(summaries, palette))


def _cautions(reports: list[SetupReport]) -> None:
    summaries = [one.summary for one in reports]
    if unfinished := sum(one.incomplete_cells for one in summaries):
        answers, planned = (
            sum(one.answers for one in summaries),
            sum(one.planned for one in summaries),
        )
        parts.notice(
            f"This sweep is incomplete, with {answers:,} of {planned:,} answers. Unfinished cells "
            f"({unfinished:,}) are left out of the means.",
            "warning",
        )
    for one in reports:
        for text in warnings(one):
            parts.notice(f"{one.stored.name}: {text}", "warning")
