"""Models: which is steadiest, and is it right?"""

import streamlit as st

from dashboard import address, effort, parts
from dashboard.views import pairing, trend
from dashboard.visit import Visit
from evaluator.metrics.shift import Shift
from evaluator.reporting import panels
from evaluator.reporting.notes import named_warnings, notes, standing
from evaluator.reporting.report import SetupReport
from evaluator.reporting.tables import metrics_table, outcomes_table, said_once
from evaluator.results.cache import revisions
from evaluator.results.compare import diagnosis_shift, unrenamed_twin
from evaluator.store.activity import spend
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

_QUESTION = "Which setup is steadiest, and is it right?"
_TABS = ("Overview", "Compare two", "Trend")


def show(visit: Visit) -> None:
    database, heading = visit.database, st.empty()
    with st.container(key="freshness"):
        held = effort.summaries(database, visit.setups)
        reports = [
            SetupReport(
                one, held[one.id], [], _renaming_shifts(database, one), spend(database, one)
            )
            for one in visit.setups
            if one.id in held
        ]
    summaries = [one.summary for one in reports]
    with heading:
        parts.title(_QUESTION, standing(summaries) if summaries else "Nothing is analysed yet.")
    tab = address.chosen("tab", _TABS, _TABS[0])
    overview, paired, over_time = st.tabs(_TABS, **address.binding("tab", tab, _TABS[0]))
    if overview.open and reports:
        with overview:
            _overview(visit, reports)
    if paired.open:
        with paired:
            pairing.show(visit)
    if over_time.open:
        with over_time:
            trend.show(visit)


def _renaming_shifts(database: Database, stored: StoredSetup) -> dict[str, Shift] | None:
    twin = unrenamed_twin(database, stored)
    action = "Measure what renaming changes"
    if twin is None or not effort.may_read_all(database, [twin, stored], action):
        return None
    return _shifts(revisions(database, [twin, stored]), database, twin, stored)


@st.cache_resource(max_entries=32, show_spinner="Measuring what renaming changes")
def _shifts(
    version: object, _database: Database, _a: StoredSetup, _b: StoredSetup
) -> dict[str, Shift]:
    return diagnosis_shift(_database, _a, _b)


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
        query_params=address.place(),
    )
    parts.section("Right, valid and at what cost?", "A right place is not yet a right cause.")
    parts.table(outcomes_table(reports, palette))
    parts.panels(panels.mix_panels(summaries))
    if depth := panels.depth_panels(summaries, palette):
        parts.section("Diagnosis or story?", "Answers can agree and still explain nothing.")
        parts.panels(depth)
    if remarks := said_once({one.stored.name: notes(one) for one in reports}, palette):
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
    for text in named_warnings(reports):
        parts.notice(text, "warning")
