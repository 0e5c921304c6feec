"""Models: which is steadiest, and is it right?"""

from functools import partial

import streamlit as st

from dashboard import address, parts, reads
from dashboard.context import PageContext
from dashboard.views import pairing, trend
from evaluator.exchange.recorded import EXAMPLE_SAMPLE
from evaluator.metrics.shift import Shift
from evaluator.metrics.stories import find_stories
from evaluator.reporting import panels
from evaluator.reporting.notes import named_warnings, notes
from evaluator.reporting.overview import overview_text
from evaluator.reporting.report import SetupReport
from evaluator.reporting.tables import merge_shared_notes, metrics_table, outcomes_table
from evaluator.reporting.words import counted
from evaluator.results.cache import read_cell
from evaluator.results.compare import diagnosis_shift, unrenamed_twin
from evaluator.store.activity import spend
from evaluator.store.cells import find_cell
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

_QUESTION = "Which setup is steadiest, and is it right?"
_TABS = ("Overview", "Compare two", "Trend")
_UNFILTERED = dict.fromkeys(("search", "only", "label", "page"))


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
        parts.title(
            _QUESTION, overview_text(summaries) if summaries else "Nothing is analysed yet."
        )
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
        _link(context, "sweeps", "See its progress")
        return
    if context.is_recorded:
        _example_stories(context)
    estimates, how_to_read = panels.main_panels(summaries, palette)
    parts.aside(how_to_read)
    parts.panels(estimates)

    with st.container(horizontal=True):
        _link(context, "samples", "See where it drifts")
        if rivals := sum(summary.rival_cells for summary in summaries):
            words = f"See the {counted(rivals, 'cell')} with rival stories"
            _link(context, "samples", words, pattern="rivals", **_UNFILTERED)
        if any(summary.metrics["fix_share"].samples for summary in summaries):
            words = "See where it agrees, and the fix fails"
            _link(context, "samples", words, order="failing_fix", pattern=None, **_UNFILTERED)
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


def _link(context: PageContext, page_name: str, words: str, **choices: str | None) -> None:
    query = address.link_query(**choices)
    st.page_link(
        context.pages[page_name], label=words, icon=":material/arrow_forward:", query_params=query
    )


def _example_stories(context: PageContext) -> None:
    """Shows a newcomer what drift is, before any figure."""
    stored = context.setups[0]
    cell = find_cell(context.database, stored, EXAMPLE_SAMPLE)
    reading = read_cell(context.database, stored, cell) if cell else None
    if reading and (stories := find_stories(reading.answers)):
        with st.container(border=True, gap="xsmall"):
            parts.show("example", reading.summary(), stories, template="answers.html")
            words = f"Read every answer to this crash, {EXAMPLE_SAMPLE}"
            _link(context, "sample", words, sample=EXAMPLE_SAMPLE, setup=stored.name, blind=None)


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
