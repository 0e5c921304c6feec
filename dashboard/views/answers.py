"""One setup's answers to one sample, side by side, each open to a verdict."""

import math

import streamlit as st

from dashboard import parts
from dashboard.views import labelling
from dashboard.visit import Visit
from evaluator.answers.answer import Answer, RawAnswer
from evaluator.metrics.summary import METRICS
from evaluator.reporting.panels import RUN_OUTCOMES, defined
from evaluator.results.cache import CellReading
from evaluator.store.labels import crash_labels, hypothesis_key

_PAGE_SIZE = 12
_VERDICTS = {"Confirmed": True, "Refuted": False}


def show(visit: Visit, reading: CellReading) -> None:
    typical = reading.summary().representative
    parts.section(
        "The answers",
        f"Those of {reading.stored.name}. The typical one comes first: a verdict on it decides "
        f"the cell's accuracy. {defined(METRICS['falsifiability'])}",
    )
    pairs = list(zip(reading.raws, reading.answers, strict=True))
    pairs.sort(key=lambda pair: pair[1].repeat != typical)
    page = 1
    if len(pairs) > _PAGE_SIZE:
        page = st.pagination(math.ceil(len(pairs) / _PAGE_SIZE), key=f"answers-{reading.cell.id}")
    own = {
        hypothesis_key(label.hypothesis): label.confirmed
        for label in crash_labels(visit.database, reading.cell.crash_key)
        if label.hypothesis and label.author == labelling.author()
    }
    grid = st.grid(4, min_column_width=360)
    for raw, answer in pairs[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]:
        with grid.container(border=True, height="stretch", vertical_alignment="distribute"):
            _card(visit, reading, raw, answer, answer.repeat == typical)
            if answer.valid and answer.hypothesis:
                given = own.get(hypothesis_key(answer.hypothesis))
                _verdict(visit, reading, answer, given)


def _card(
    visit: Visit, reading: CellReading, raw: RawAnswer, answer: Answer, typical: bool
) -> None:
    colour = visit.palette.categories.get(answer.category or "")
    run = RUN_OUTCOMES.get(answer.run_outcome or "")
    parts.show("answer", answer, raw.reply.text, typical, colour, run, template="sample.html")


def _verdict(visit: Visit, reading: CellReading, answer: Answer, given: bool | None) -> None:
    key = f"verdict-{reading.cell.id}-{answer.repeat}"

    def judged() -> None:
        confirmed = _VERDICTS.get(st.session_state[key])
        if not labelling.save(visit, reading, hypothesis=answer.hypothesis, confirmed=confirmed):
            st.toast("The verdict was not saved. The label's form says why.")

    st.session_state[key] = next(
        (word for word, means in _VERDICTS.items() if means is given), None
    )
    st.segmented_control(
        f"Your verdict on answer {answer.repeat}",
        list(_VERDICTS),
        key=key,
        on_change=judged,
        label_visibility="collapsed",
    )
