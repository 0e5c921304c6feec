"""Setting a crash's truth, and moving on to the next crash that the author has not labelled."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import unquote

import streamlit as st

from dashboard import address, calibrating, parts, reads
from dashboard.context import PageContext
from dashboard.location_checks import DoubtfulLocation, check_locations
from evaluator.answers.answer import Answer
from evaluator.answers.index import SampleIndex
from evaluator.code.history import Repository
from evaluator.common.clock import now
from evaluator.common.errors import DriftgateError, InputError
from evaluator.exchange.label_import import with_fix
from evaluator.exchange.label_sheets import locations_text
from evaluator.gate.score import Claim
from evaluator.inputs.rows import list_cell
from evaluator.reporting.marked_text import is_prose, marked_hypothesis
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
    hypothesis_key,
    normalised,
    own_labels,
    own_truth,
    withdraw_labels,
)
from evaluator.store.sweeps import StoredSetup

NEEDS = {
    Claim.CATEGORY: "a category",
    Claim.REGION: "a location",
    Claim.BOTH: "a category and a location",
    Claim.HYPOTHESIS: "a verdict on the typical answer",
}
_EMPTY = {
    Claim.BOTH: "choose a category, or give a location or a fix commit first",
    Claim.HYPOTHESIS: "confirm or refute the typical answer first",
}
_VERDICTS = {"Confirmed": True, "Refuted": False}

_show = partial(parts.show, template="labelling.html")


@dataclass(frozen=True)
class Goal:
    """The labels that one setup's certificate still needs."""

    claim: Claim
    unlabelled: list[str]
    count: str
    is_draw: bool = False


def goal_for(context: PageContext, stored: StoredSetup) -> Goal:
    """It counts labels and tests none: a test after each label would certify by luck."""
    database, choice = context.database, calibrating.Choice.from_address()
    # A setup that cannot be calibrated yet can be labelled all the same.
    with suppress(InputError):
        if drawn := calibrating.drawn_bugs(database, stored):
            left = [cell.cell.sample_id for cell in drawn.unlabelled]
            count = f"Left to label: {len(left):,} of {len(drawn.cells):,} drawn bugs."
            return Goal(drawn.claim, left, count, is_draw=True)
        if reads.is_quick(database, [stored]):
            rungs = calibrating.data(database, stored, None, choice.claim).rungs
            data = next((rung for rung in rungs if rung.unlabelled_ids), rungs[0])
            count = f"Left to label: {len(data.unlabelled_ids):,} of {len(data.cells):,} bugs."
            return Goal(data.claim, data.unlabelled_ids, count)
    return Goal(choice.claim or Claim.BOTH, [], "The Threshold page draws the bugs to label.")


def author() -> str:
    if "author" not in st.session_state:
        remembered = st.context.cookies.to_dict().get("driftgate_author")
        st.session_state["author"] = unquote(remembered) if remembered else default_author()
    # The text field has the newest value, but Streamlit drops it on pages without the field.
    name: str = st.session_state.get("author-field", st.session_state["author"])
    st.session_state["author"] = name
    return normalised(name)


def has_labelled(context: PageContext, reading: CellReading) -> bool:
    return bool(own_labels(context.database, reading.cell.crash_key, author()))


def _write(context: PageContext, change: Callable[[Database], object], toast: str = "") -> bool:
    """Returns whether it saved. Opens a connection, as callbacks run after the page's is closed."""
    try:
        if not author() or not Label("", "", author(), "").by_person:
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


def verdict_buttons(
    context: PageContext, reading: CellReading, subject: str, answers: Sequence[Answer]
) -> None:
    """The key names the answers, so a click never lands on a story that was regrouped."""
    repeats = "-".join(str(answer.repeat) for answer in answers)
    key = f"verdict-{subject}-{reading.cell.id}-{repeats}"
    own = {
        hypothesis_key(label.hypothesis): label.confirmed
        for label in own_labels(context.database, reading.cell.crash_key, author())
        if label.hypothesis
    }
    given = {own.get(hypothesis_key(answer.hypothesis)) for answer in answers if answer.hypothesis}
    # Use buttons: a slow page could send back a toggle's old value, and withdraw a verdict.
    with st.container(horizontal=True, gap="xsmall", key=key):
        for word, confirmed in _VERDICTS.items():
            selected = given == {confirmed}
            st.button(
                word,
                key=f"{word}-{key}",
                type="primary" if selected else "secondary",
                on_click=judge,
                args=(context, reading, answers, None if selected else confirmed),
            )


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
            need, is_wanted = NEEDS[self.goal.claim], reading.cell.sample_id in self.goal.unlabelled
            _show("truth_heading", status, reading.stored.name, need)
            if self.goal.claim is Claim.HYPOTHESIS:
                self._typical_answer()
            # Whatever changes in height lies below the buttons, so that they never move.
            with st.form(f"label-{self.key}", border=False):
                self._fields()
                self._buttons()
                self._problem()
            labels = crash_labels(context.database, self.crash_key)
            if status == "labelled" and is_wanted:
                parts.notice(f"It does not count yet: it needs {need}.", "warning")
            elif status == "labelled" and (why := reading.summary().region_incomparable):
                parts.notice(why, "warning")
            if self.goal.is_draw and not self.goal.unlabelled:
                st.page_link(
                    context.pages["threshold"],
                    label="The draw is labelled: see its certificate",
                    icon=":material/arrow_forward:",
                    query_params=address.link_query(blind=None),
                )
            _show("labels", [] if hidden else labels, status, self.goal.count, context.is_recorded)
            # A fix from the samples file is evidence, not an opinion, so blind mode shows it.
            fixes = (label for label in labels if not hidden or label.author == SAMPLE_FILE)
            for fix in {label.fix_commit: label for label in fixes if label.fix_diff}.values():
                _show("fix", fix.fix_commit, fix.fix_diff)
            with st.expander("What the categories mean", type="compact"):
                _show("definitions", self.categories, context.palette.categories)
            places = known_places(SampleIndex(reading.context.sample))
            _show("suggestions", places, st.session_state.get("presses", 0))

    def _typical_answer(self) -> None:
        """Blind or not: a verdict needs its text, but not how many other answers agree."""
        typical = self.reading.summary().representative
        answer = next((each for each in self.reading.answers if each.repeat == typical), None)
        if answer and answer.hypothesis:
            _show("typical", answer.hypothesis, is_prose(answer) and marked_hypothesis(answer))
            verdict_buttons(self.context, self.reading, "typical", [answer])

    def _problem(self) -> None:
        problem = st.session_state.pop("label problem", None)
        if problem:
            parts.problem(problem)
        if isinstance(problem, DoubtfulLocation):
            accepted = partial(self._save, accepted=problem.locations)
            self._button(
                "Save it anyway", "anyway", accepted, go_on=st.session_state["was going on"]
            )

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

    def _button(self, label: str, name: str, action: Callable[[], bool], go_on: bool) -> None:
        st.form_submit_button(
            label,
            key=f"{name}-{self.key}",
            type="primary" if name == "next" else "secondary",
            on_click=self._pressed,
            args=(action, go_on),
        )

    def _buttons(self) -> None:
        with st.container(horizontal=True, gap="xsmall"):
            self._button("Save and next", "next", self._save, go_on=True)
            self._button("Save", "save", self._save, go_on=False)
            self._button("Cannot tell", "unsure", self._cannot_tell, go_on=True)
            self._button("Skip", "skip", lambda: True, go_on=True)
            if has_labelled(self.context, self.reading):
                self._button("Withdraw", "withdraw", self._withdraw, go_on=False)

    def _pressed(self, action: Callable[[], bool], go_on: bool) -> None:
        st.session_state["presses"] = st.session_state.get("presses", 0) + 1
        st.session_state["was going on"] = go_on
        if not (action() and go_on):
            return
        wanted = [name for name in self.goal.unlabelled if name != self.reading.cell.sample_id]
        with open_database(self.context.database.path) as database:
            following = next_to_label(
                database, self.context.sweep, author(), self.crash_key, wanted
            )
        if self.goal.is_draw and following not in wanted:
            # Stay within the draw. Those left have this author's label, but of another kind.
            following = next(iter(wanted), None)
        if following:
            address.put("sample", following)
        elif not self.goal.is_draw:
            st.toast("You have labelled every other sample of this sweep.")

    def _changes(self) -> dict[str, Any]:
        """Only the fields that were edited, since another tab may have saved the others."""
        state, own = st.session_state, self.own
        fields = {
            "category": (self.own_category, state[f"category-{self.key}"]),
            "locations": (own.locations, tuple(list_cell(state[f"places-{self.key}"]))),
            "fix_commit": (own.fix_commit, state[f"fix-{self.key}"].strip() or None),
        }
        return {name: given for name, (drawn, given) in fields.items() if given != drawn}

    def _save(self, accepted: Collection[str] = ()) -> bool:
        def add(database: Database) -> None:
            changes, own = self._changes(), own_labels(database, self.crash_key, author())
            typed = [one for one in changes.get("locations", ()) if one not in self.own.locations]
            check_locations(typed, self.reading, accepted)
            current = own_truth(database, self.crash_key, author()) or _label(self.reading)
            label = replace(current, labelled_at=now(), cannot_tell=False, fix_diff=None, **changes)
            label = with_fix(database, Repository(self.context.launch.repo), label)
            if label.says_something:
                add_label(database, label)
            elif changes or not any(each.hypothesis for each in own):
                raise InputError(_EMPTY.get(self.goal.claim, _EMPTY[Claim.BOTH]))

        return _write(self.context, add, "Label saved.")

    def _cannot_tell(self) -> bool:
        label = _label(self.reading, cannot_tell=True)
        return _write(self.context, lambda database: add_label(database, label), "Label saved.")

    def _withdraw(self) -> bool:
        withdrawal = (self.crash_key, author(), now())
        return _write(self.context, lambda db: withdraw_labels(db, *withdrawal), "Label withdrawn.")
