"""Keeps pages fast: caches queries, and starts a long read only when the visitor asks for it."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

import streamlit as st

from dashboard import parts
from evaluator.results.cache import (
    backlog,
    cached_setup_summary,
    count_cells,
    refresh,
    revisions,
    setup_summary,
)
from evaluator.results.setup import SetupSummary
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

QUICK_CELLS = 2_000
QUICK_ANSWERS = 3_000


_Result = TypeVar("_Result")


def cached(
    database: Database,
    setups: Sequence[StoredSetup],
    name: object,
    compute: Callable[[], _Result],
    spinner: str = "",
) -> _Result:
    """`compute()`, kept under `name` until a cell summary of these setups changes."""
    key = repr((name, revisions(database, setups)))
    with st.spinner(spinner) if spinner else nullcontext():
        result: _Result = _cached(key, compute)
    return result


@st.cache_resource(max_entries=256, show_spinner=False)
def _cached(key: str, _compute: Callable[[], Any]) -> Any:
    return _compute()


def _has_little_backlog(database: Database, setups: Sequence[StoredSetup]) -> bool:
    return sum(backlog(database, stored, QUICK_ANSWERS) for stored in setups) <= QUICK_ANSWERS


def is_quick(database: Database, setups: Sequence[StoredSetup]) -> bool:
    cells = sum(count_cells(database, stored) for stored in setups)
    return cells <= QUICK_CELLS and _has_little_backlog(database, setups)


def _visitor_agrees(reason: str, action: str, key: str | None = None) -> bool:
    offer = st.empty()
    with offer.container(horizontal=True, vertical_alignment="center"):
        parts.notice(reason)
        if not st.button(action, key=key):
            return False
    offer.empty()
    return True


def refresh_cells(database: Database, setups: Sequence[StoredSetup]) -> None:
    reason = "Many answers have not been analysed yet, and this page leaves them out."
    if _has_little_backlog(database, setups) or _visitor_agrees(reason, "Analyse them"):
        with st.spinner("Analysing new answers"):
            for stored in setups:
                refresh(database, stored)


def summaries(
    database: Database, setups: Sequence[StoredSetup], action: str = "Bring them up to date"
) -> dict[int, SetupSummary]:
    """By setup id. A large setup gives its last stored summary, if any, until a click."""
    last = {stored.id: cached_setup_summary(database, stored) for stored in setups}
    stale = [stored for stored in setups if not last[stored.id][1]]
    reason = "Answers or labels have come in since these figures were worked out."
    if is_quick(database, stale) or _visitor_agrees(reason, action):
        with st.spinner("Analysing new answers"):
            return {stored.id: setup_summary(database, stored) for stored in setups}
    return {key: summary for key, (summary, _) in last.items() if summary}


def may_read_all(database: Database, setups: Sequence[StoredSetup], action: str) -> bool:
    """Whether to read every cell of these setups. A visitor is asked only once."""
    agreed = st.session_state.setdefault("long reads", set())
    read = (action, *(stored.id for stored in setups))
    if read in agreed or is_quick(database, setups):
        return True
    if _visitor_agrees(
        "This reads every cell of a large sweep, which takes a while.", action, repr(read)
    ):
        agreed.add(read)
    return read in agreed
