"""Setting a crash's truth, and moving on to the next crash that has none."""

import re
from typing import Any

import streamlit as st

from dashboard import address, parts
from dashboard.visit import Visit
from evaluator.answers.index import SampleIndex
from evaluator.clock import now
from evaluator.errors import DriftgateError, InputError
from evaluator.reporting.markup import printable
from evaluator.reporting.sample import known_places
from evaluator.results.browsing import next_unlabelled
from evaluator.results.cache import CellReading
from evaluator.store.database import open_database
from evaluator.store.labels import SAMPLE_FILE, Label, add_label, crash_labels, default_author


def author() -> str:
    name: str = st.session_state.setdefault("author", default_author())
    return name.strip()


def own_index(reading: CellReading) -> SampleIndex:
    return SampleIndex(reading.context.sample)


def own_label(visit: Visit, reading: CellReading) -> Label | None:
    labels = crash_labels(visit.database, reading.cell.crash_key)
    return next((one for one in labels if one.author == author() and not one.hypothesis), None)


def save(visit: Visit, reading: CellReading, **says: Any) -> bool:
    """For a widget's callback, which runs when the page's own connection has been closed."""
    cell = reading.cell
    try:
        if author() in ("", SAMPLE_FILE):
            raise InputError("nothing was saved: give your name as the author")
        with open_database(visit.database.path) as database:
            add_label(database, Label(cell.crash_key, cell.sample_id, author(), now(), **says))
    except DriftgateError as error:
        st.session_state["label problem"] = error
        return False
    return True


def _go_on(visit: Visit, reading: CellReading) -> None:
    with open_database(visit.database.path) as database:
        following = next_unlabelled(database, visit.sweep, reading.cell.crash_key)
    if following:
        address.put("sample", following)
    else:
        st.toast("Every other sample of this sweep is labelled.")


def controls(visit: Visit, reading: CellReading, blind: bool) -> None:
    # Apart from the widget's own state, which is dropped on a page that lacks the widget.
    st.session_state["author field"] = author()
    st.text_input(
        "Author",
        key="author field",
        on_change=lambda: st.session_state.update(author=st.session_state["author field"]),
        help="Your labels and verdicts are signed with this name.",
        width=150,
    )
    st.session_state["blind"] = blind
    st.toggle(
        "Label blind",
        key="blind",
        on_change=lambda: address.put("blind", "1" if st.session_state["blind"] else None),
        help="Hide the answers to each crash until you have labelled it, so they cannot sway you.",
    )
    st.button(
        "Next unlabelled",
        icon=":material/arrow_forward:",
        on_click=_go_on,
        args=(visit, reading),
        help="In a shuffled order that owes nothing to the answers, as certifying requires.",
    )


def form(visit: Visit, reading: CellReading, hidden: bool) -> None:
    own, categories = own_label(visit, reading), reading.stored.setup.categories
    # New keys for each crash and each saved label, or the last choice would linger.
    key = f"{reading.cell.id}-{own.labelled_at if own else ''}"
    held = own.locations if own else ()

    def submit(go_on: bool, **instead: Any) -> None:
        category = st.session_state[f"category-{key}"]
        places = tuple(filter(None, map(str.strip, st.session_state[f"places-{key}"])))
        if not (instead or category or places):
            st.session_state["label problem"] = InputError("choose a category or a location first")
        elif save(visit, reading, **(instead or {"category": category, "locations": places})):
            st.toast("Label withdrawn." if instead == {"category": None} else "Label saved.")
            if go_on:
                _go_on(visit, reading)

    with st.form("label", enter_to_submit=False, height="stretch"):
        labels = [] if hidden else crash_labels(visit.database, reading.cell.crash_key)
        status = None if hidden else reading.knowledge.status
        parts.show("labels", labels, status, visit.is_recorded, template="sample.html")
        st.pills(
            "True category",
            list(categories),
            default=own.category if own and own.category in categories else None,
            # A pill reads Markdown, which words alone cannot be.
            format_func=lambda name: re.sub(r"[\W_]+", " ", name).strip() or "unnamed",
            key=f"category-{key}",
        )
        st.multiselect(
            "True location",
            list(dict.fromkeys([*held, *map(printable, known_places(own_index(reading)))])),
            default=list(held),
            accept_new_options=True,
            select_all=False,
            placeholder="Choose, or type file:line",
            key=f"places-{key}",
        )

        if problem := st.session_state.pop("label problem", None):
            parts.problem(problem)
        with st.container(horizontal=True, gap="xsmall"):
            st.form_submit_button("Save and next", type="primary", on_click=submit, args=(True,))
            st.form_submit_button("Save", on_click=submit, args=(False,))
            st.form_submit_button("Cannot tell", on_click=lambda: submit(True, cannot_tell=True))
            if own:
                st.form_submit_button("Withdraw", on_click=lambda: submit(False, category=None))
        with st.expander("What the categories mean", type="compact"):
            parts.show("definitions", categories, visit.palette.categories, template="sample.html")
