"""Sample: how does it drift?"""

import streamlit as st

from dashboard import address, parts
from dashboard.context import PageContext
from dashboard.views import labelling
from dashboard.views.answers import Answers
from evaluator.answers.index import SampleIndex
from evaluator.metrics.summary import METRICS
from evaluator.reporting.charts.repeats import citation_chart, overlap_chart, running_entropy_chart
from evaluator.reporting.panels import Panel, defined
from evaluator.reporting.sample import cited_lines, repeat_strips, shaded_documents
from evaluator.reporting.words import counted, number
from evaluator.results.browsing import next_to_label, sample_ids
from evaluator.results.cache import CellReading, read_cell
from evaluator.store.cells import find_cell

_LISTED_SAMPLES = 1_000
_MAX_LINES = 25


def show(context: PageContext) -> None:
    blind = "blind" in st.query_params
    heading, controls = st.empty(), st.container(horizontal=True, vertical_alignment="bottom")
    with st.container(key="freshness"):
        listed = sample_ids(context.database, context.sweep, _LISTED_SAMPLES + 1)
        stored = context.chosen_setup()
        goal = labelling.goal_for(context, stored)
        readings = _readings(context, listed, goal.unlabelled if blind else None)
        if not readings:
            with heading:
                parts.title("How does it drift?", "This sweep has no sample yet.")
            return
        reading = readings.get(stored.name) or next(iter(readings.values()))
        if stored.name not in readings:
            goal = labelling.goal_for(context, reading.stored)
            if "setup" in st.query_params:
                parts.notice(
                    f"{stored.name} was not asked about {reading.cell.sample_id}, so "
                    f"{reading.stored.name} is shown.",
                    "warning",
                )
    hidden = blind and not labelling.has_labelled(context, reading)
    with heading:
        _title(reading, hidden)
    with controls:
        many = len(listed) > _LISTED_SAMPLES
        ids = list(dict.fromkeys([*listed, reading.cell.sample_id]))
        label = "Sample (type an id that is not listed)" if many else "Sample"
        address.picker(label, "sample", ids, reading.cell.sample_id, accept_new_options=many)
        address.picker("Setup", "setup", list(readings), reading.stored.name)
        labelling.controls()
    answers = None if hidden else Answers(context, reading)
    # The form is at the same position for every crash, and stays visible beside the answers.
    left, right = st.columns([5, 3])
    with left:
        with st.container(key="stories"):
            if answers:
                answers.show_stories()
        _crash(reading, hidden)
    with right:
        labelling.Form(context, reading, goal).show(hidden)
    if answers:
        _across_setups(context, readings)
        if reading.answers:
            _evidence(reading)
            answers.show_each()


def _readings(
    context: PageContext, listed: list[str], to_label: list[str] | None
) -> dict[str, CellReading]:
    """Each setup's answers to the URL's sample, else to the next to label, else to the first."""
    database, named = context.database, st.query_params.get("sample")
    if named and not any(find_cell(database, stored, named) for stored in context.setups):
        named = address.valid_value("sample", ())
    if not named and to_label is not None:
        named = next_to_label(database, context.sweep, labelling.author(), wanted=to_label)
    sample_id = named or next(iter(listed), "")
    cells = ((stored, find_cell(database, stored, sample_id)) for stored in context.setups)
    return {stored.name: read_cell(database, stored, cell) for stored, cell in cells if cell}


def _title(reading: CellReading, hidden: bool) -> None:
    sample_id = reading.cell.sample_id
    if hidden:
        parts.title(
            f"What caused {sample_id}?",
            "The answers and other people's labels stay hidden until you have given yours.",
        )
    else:
        parts.title(
            f"How does {sample_id} drift?",
            "Every answer to this one crash: what it blames, where, and on what evidence.",
        )


def _across_setups(context: PageContext, readings: dict[str, CellReading]) -> None:
    if not any(reading.answers for reading in readings.values()):
        parts.notice("No setup has answered this sample yet. It can be labelled all the same.")
        return
    strips = repeat_strips(list(readings.values()), context.palette)
    columns = st.columns([5, 3] if strips.causes else 1, border=True)
    with columns[0]:
        parts.show("strips", strips, template="sample.html")
    if strips.causes:
        by_setup = {name: reading.answers for name, reading in readings.items()}
        drawn = running_entropy_chart(by_setup, context.palette)
        explanation = METRICS["entropy"].explanation
        with columns[1]:
            parts.panel(Panel("Entropy as answers accumulate", explanation, drawn))


def _crash(reading: CellReading, hidden: bool) -> None:
    cited = [] if hidden else [answer for answer in reading.answers if answer.evidence is not None]
    sample, index = reading.context.sample, reading.context.index
    if hidden:
        # Leave out files that only an answer cited, since they would reveal that answer.
        index = SampleIndex(sample)
    with st.container(border=True):
        documents = shaded_documents(index, cited)
        heading = st.container()
        abridged = any(line.left_out_before for lines in documents.values() for line in lines)
        if abridged and address.toggle("Show every line", "whole"):
            documents = shaded_documents(index, cited, whole=True)
        with heading:
            parts.show(
                "crash", sample, documents, len(cited), reading.stored.name, template="sample.html"
            )


def _evidence(reading: CellReading) -> None:
    lines = cited_lines(reading.context.index, reading.answers)
    if not lines:
        return
    summary = reading.summary()
    repeats = [answer.repeat for answer in reading.answers]
    more = f" These are the first {_MAX_LINES} of {len(lines)}." if len(lines) > _MAX_LINES else ""
    parts.section(
        "The evidence", f"What {reading.stored.name} quotes, in {counted(len(repeats), 'answer')}."
    )
    left, right = st.columns([5, 3], border=True)
    with left:
        explanation = (
            "The most cited line is first. A cross is a quote that is not in the sample, and a "
            f"grey dot is a name or code that was not checked against a source.{more}"
        )
        drawn = citation_chart(lines[:_MAX_LINES], repeats)
        parts.panel(Panel("Which answer cited which line", explanation, drawn))
    with right:
        parts.panel(
            Panel(
                "Pairwise overlap",
                defined(METRICS["jaccard"]),
                None if summary.jaccard is None else overlap_chart(reading.answers),
                "It takes two valid answers.",
                f"mean {number(summary.jaccard)}, by chance {number(summary.jaccard_chance)}",
            )
        )
