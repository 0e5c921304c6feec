"""Setting a crash's truth, and moving on to the next crash that the author has not labelled."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import unquote

import streamlit as st

from dashboard import address, calibrating, parts, reads
from dashboard.context import PageContext
from evaluator.answers.answer import Answer
from evaluator.answers.index import SampleIndex
from evaluator.code.history import Repository
from evaluator.common.clock import now
from evaluator.common.errors import DriftgateError, InputError
from evaluator.exchange.label_sheets import locations_text, with_fix
from evaluator.gate.score import Claim
from evaluator.inputs.rows import list_cell
from evaluator.reporting.sample import known_places
from evaluator.results.browsing import next_to_label
from evaluator.results.cache import CellReading
from evaluator.setups.categories import category_named
from evaluator.store.database import Database, open_database
from evaluator.store.labels import (
    SAMPLE_FILE,
    Label,
    add_label,
    crash_labels,
    default_author,
    own_labels,
    own_truth,
    withdraw_labels,
)
from evaluator.store.sweeps import StoredSetup

_NEEDS = {
    Claim.CATEGORY: "a category",
    Claim.REGION: "a location",
    Claim.BOTH: "a category and a location",
    Claim.HYPOTHESIS: "a verdict on the typical answer",
}

_show = partial(parts.show, template="labelling.html")


@dataclass(frozen=True)
class Goal:
    """The labels that one setup's certificate still needs."""

    need: str
    unlabelled: list[str]
    count: str


def goal_for(context: PageContext, stored: StoredSetup) -> Goal:
    choice = calibrating.Choice.from_address()
    count = "The Threshold page says how many more labels a certificate takes."
    if reads.is_quick(context.database, [stored]):
        # A setup that cannot be calibrated yet can be labelled all the same.
        with suppress(InputError):
            data = calibrating.data(context.database, stored, None, choice.claim).rungs[0]
            count = f"Left to label: {len(data.unlabelled_ids):,} of {len(data.cells):,} bugs."
            if data.selection:
                count = "The labels so far look chosen by their verdict. Label the rest."
            return Goal(_NEEDS[data.claim], data.unlabelled_ids, count)
    return Goal(_NEEDS[choice.claim or Claim.BOTH], [], count)


def author() -> str:
    if "author" not in st.session_state:
        remembered = st.context.cookies.to_dict().get("driftgate_author")
        st.session_state["author"] = unquote(remembered) if remembered else default_author()
    # The text field has the newest value, but Streamlit drops it on pages without the field.
    name: str = st.session_state.get("author-field", st.session_state["author"])
    st.session_state["author"] = name
    return name.strip()


def has_labelled(context: PageContext, reading: CellReading) -> bool:
    return bool(own_labels(context.database, reading.cell.crash_key, author()))


def _write(context: PageContext, change: Callable[[Database], object], toast: str = "") -> bool:
    """Returns whether it saved. Opens a connection, as callbacks run after the page's is closed."""
    try:
        if author() in ("", SAMPLE_FILE):
            raise InputError("nothing was saved: give your name as the author")
        with open_database(context.database.path) as database:
            change(database)
    except DriftgateError as error:
        st.session_state["label problem"] = error
        return False
    if toast:
        st.toast(toast, duration=1)
    return True


def _label(reading: CellReading, **fields: Any) -> Label:
    return Label(reading.cell.crash_key, reading.cell.sample_id, author(), now(), **fields)


def judge(
    context: PageContext, reading: CellReading, answers: Sequence[Answer], confirmed: bool | None
) -> None:
    """Gives all these answers the verdict, in one transaction. None withdraws the verdict."""

    def add(database: Database) -> None:
        with database.transaction():
            for answer in answers:
                label = _label(reading, hypothesis=answer.hypothesis, confirmed=confirmed)
                add_label(database, label)

    if not _write(context, add):
        st.toast("The verdict was not saved. The label's form says why.")


def controls() -> None:
    st.session_state.setdefault("author-field", author())
    st.text_input(
        "Author",
        key="author-field",
        help="Your labels and verdicts are signed with this name. This browser remembers it.",
        width=150,
    )
    address.toggle(
        "Label blind",
        "blind",
        help="Hide the answers to each crash until you have labelled it, so they cannot sway you.",
    )


class Form:
    """The label form. Widget keys name the crash and its label, so no input carries over."""

    def __init__(self, context: PageContext, reading: CellReading, goal: Goal) -> None:
        self.context, self.reading, self.goal = context, reading, goal
        self.crash_key, self.categories = reading.cell.crash_key, reading.stored.setup.categories
        self.own = own_truth(context.database, self.crash_key, author()) or replace(
            _label(reading), labelled_at=""
        )
        self.own_category = category_named(self.own.category or "", self.categories)
        self.key = f"{self.crash_key}-{self.own.labelled_at}"

    def show(self, hidden: bool) -> None:
        context, reading = self.context, self.reading
        with st.container(border=True, key="label-form"):
            status = None if hidden else reading.resolved.status
            _show("truth_heading", status, reading.stored.name, self.goal.need)
            # Whatever changes in height lies below the buttons, so that they never move.
            with st.form(f"label-{self.key}", border=False):
                self._fields()
                self._buttons()
            if problem := st.session_state.pop("label problem", None):
                parts.problem(problem)
            labels = crash_labels(context.database, self.crash_key)
            if status == "labelled" and reading.cell.sample_id in self.goal.unlabelled:
                parts.notice(f"It does not count yet: it needs {self.goal.need}.", "warning")
            _show("labels", [] if hidden else labels, status, self.goal.count, context.is_recorded)
            # A fix from the samples file is evidence, not an opinion, so blind mode shows it.
            fixes = (label for label in labels if not hidden or label.author == SAMPLE_FILE)
            for fix in {label.fix_commit: label for label in fixes if label.fix_diff}.values():
                _show("fix", fix.fix_commit, fix.fix_diff)
            with st.expander("What the categories mean", type="compact"):
                _show("definitions", self.categories, context.palette.categories)
            places = known_places(SampleIndex(reading.context.sample))
            _show("suggestions", places, st.session_state.get("presses", 0))

    def _fields(self) -> None:
        st.pills(
            "True category",
            list(self.categories),
            default=self.own_category,
            # A pill renders Markdown, so keep only the words of the name.
            format_func=lambda name: re.sub(r"[\W_]+", " ", name).strip() or "unnamed",
            key=f"category-{self.key}",
        )
        st.text_input(
            "True location",
            locations_text(self.own.locations),
            placeholder="file:line or a function; another",
            autocomplete="off",
            key=f"places-{self.key}",
        )
        st.text_input(
            "Fix commit",
            self.own.fix_commit or "",
            placeholder="Or the fix, whose functions are the location",
            autocomplete="off",
            key=f"fix-{self.key}",
        )

    def _buttons(self) -> None:
        def button(label: str, name: str, action: Callable[[], bool], go_on: bool) -> None:
            st.form_submit_button(
                label,
                key=f"{name}-{self.key}",
                type="primary" if name == "next" else "secondary",
                on_click=self._pressed,
                args=(action, go_on),
            )

        with st.container(horizontal=True, gap="xsmall"):
            button("Save and next", "next", self._save, go_on=True)
            button("Save", "save", self._save, go_on=False)
            button("Cannot tell", "unsure", self._cannot_tell, go_on=True)
            button("Skip", "skip", lambda: True, go_on=True)
            if has_labelled(self.context, self.reading):
                button("Withdraw", "withdraw", self._withdraw, go_on=False)

    def _pressed(self, action: Callable[[], bool], go_on: bool) -> None:
        st.session_state["presses"] = st.session_state.get("presses", 0) + 1
        if not (action() and go_on):
            return
        with open_database(self.context.database.path) as database:
            sweep, wanted = self.context.sweep, self.goal.unlabelled
            following = next_to_label(database, sweep, author(), self.crash_key, wanted)
        if following:
            address.put("sample", following)
            address.put("answers", None)
        else:
            st.toast("You have labelled every other sample of this sweep.")

    def _save(self) -> bool:
        category = st.session_state[f"category-{self.key}"]
        if not category and not self.own_category:
            # Keep a category from another setup's list: it has no pill, so it was not cleared.
            category = self.own.category

        def add(database: Database) -> None:
            label = _label(
                self.reading,
                category=category,
                locations=tuple(list_cell(st.session_state[f"places-{self.key}"])),
                fix_commit=st.session_state[f"fix-{self.key}"].strip() or None,
            )
            label = with_fix(database, Repository(self.context.launch.repo), label)
            if not label.says_something:
                raise InputError("choose a category, or give a location or a fix commit first")
            add_label(database, label)

        return _write(self.context, add, "Label saved.")

    def _cannot_tell(self) -> bool:
        label = _label(self.reading, cannot_tell=True)
        return _write(self.context, lambda database: add_label(database, label), "Label saved.")

    def _withdraw(self) -> bool:
        withdrawal = (self.crash_key, author(), now())
        return _write(self.context, lambda db: withdraw_labels(db, *withdrawal), "Label withdrawn.")
