"""Models: which is steadiest, and is it right?"""

from functools import partial

import streamlit as st

from dashboard import address, parts, reads
from dashboard.context import PageContext
from dashboard.views import pairing, trend
from evaluator.metrics.shift import Shift
from evaluator.reporting import panels
from evaluator.reporting.notes import named_warnings, notes, standing
from evaluator.reporting.report import SetupReport
from evaluator.reporting.tables import merge_shared_notes, metrics_table, outcomes_table
from evaluator.results.compare import diagnosis_shift, unrenamed_twin
from evaluator.store.activity import spend
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

_QUESTION = "Which setup is steadiest, and is it right?"
_TABS = ("Overview", "Compare two", "Trend")


def show(context: PageContext) -> None:
    database, heading = context.database, st.empty()
    with st.container(key="freshness"):
        by_id = reads.summaries(database, context.setups)
        reports = [
            SetupReport(
                stored, summary, [], _renaming_shifts(database, stored), spend(database, stored)
            )
            for stored in context.setups
            if (summary := by_id.get(stored.id))
        ]
    summaries = [report.summary for report in reports]
    with heading:
        parts.title(_QUESTION, standing(summaries) if summaries else "Nothing is analysed yet.")
    tab = address.chosen("tab", _TABS, _TABS[0])
    overview, paired, over_time = st.tabs(_TABS, **address.binding("tab", tab, _TABS[0]))
    if overview.open and reports:
        with overview:
            _overview(context, reports)
    if paired.open:
        with paired:
            pairing.show(context)
    if over_time.open:
        with over_time:
            trend.show(context)


def _renaming_shifts(database: Database, stored: StoredSetup) -> dict[str, Shift] | None:
    twin = unrenamed_twin(database, stored)
    action = "Measure what renaming changes"
    if twin is None or not reads.may_read_all(database, [twin, stored], action):
        return None
    measure = partial(diagnosis_shift, database, twin, stored)
    return reads.cached(
        database, [twin, stored], "shift", measure, "Measuring what renaming changes"
    )


def _overview(context: PageContext, reports: list[SetupReport]) -> None:
    summaries, palette = [report.summary for report in reports], context.palette
    _warnings(reports)
    if not any(summary.answers for summary in summaries):
        st.page_link(
            context.pages["sweeps"], label="See its progress", query_params=address.link_query()
        )
        return
    estimates, how_to_read = panels.main_panels(summaries, palette)
    parts.aside(how_to_read)
    parts.panels(estimates)

    st.page_link(
        context.pages["samples"],
        label="See where it drifts",
        icon=":material/arrow_forward:",
        query_params=address.link_query(),
    )
    parts.section("Right, valid and at what cost?", "A right place is not yet a right cause.")
    parts.table(outcomes_table(reports, palette))
    parts.panels(panels.mix_panels(summaries))
    if depth := panels.depth_panels(summaries, palette):
        parts.section("Diagnosis or story?", "Answers can agree and still explain nothing.")
        parts.panels(depth)
    if remarks := merge_shared_notes(
        {report.stored.name: notes(report) for report in reports}, palette
    ):
        parts.section("Before you trust these numbers")
        parts.shared("notes", remarks)
    with st.expander("Every metric, with its 95% interval"):
        parts.table(metrics_table(summaries, palette))


def _warnings(reports: list[SetupReport]) -> None:
    summaries = [report.summary for report in reports]
    if unfinished := sum(summary.incomplete_cells for summary in summaries):
        answers = sum(summary.answers for summary in summaries)
        planned = sum(summary.planned for summary in summaries)
        parts.notice(
            f"This sweep is incomplete, with {answers:,} of {planned:,} answers. Unfinished cells "
            f"({unfinished:,}) are left out of the means.",
            "warning",
        )
    for text in named_warnings(reports):
        parts.notice(text, "warning")
