"""A page never starts a long read by itself. It shows what is stored, and offers the read."""

from collections.abc import Sequence

import streamlit as st

from dashboard import parts
from evaluator.results.cache import backlog, count_cells, held_summary, refresh, setup_summary
from evaluator.results.setup import SetupSummary
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

QUICK_CELLS = 2_000
QUICK_ANSWERS = 3_000


def _is_small(database: Database, setups: Sequence[StoredSetup]) -> bool:
    return sum(count_cells(database, stored) for stored in setups) <= QUICK_CELLS


def _has_little_backlog(database: Database, setups: Sequence[StoredSetup]) -> bool:
    return sum(backlog(database, stored, QUICK_ANSWERS) for stored in setups) <= QUICK_ANSWERS


def is_quick(database: Database, setups: Sequence[StoredSetup]) -> bool:
    return _is_small(database, setups) and _has_little_backlog(database, setups)


def _asked(reason: str, action: str, key: str | None = None) -> bool:
    offer = st.empty()
    with offer.container(horizontal=True, vertical_alignment="center"):
        parts.notice(reason)
        if not st.button(action, key=key):
            return False
    offer.empty()
    return True


def refresh_cells(database: Database, setups: Sequence[StoredSetup]) -> None:
    reason = "Many answers have not been analysed yet, and this page leaves them out."
    if _has_little_backlog(database, setups) or _asked(reason, "Analyse them"):
        with st.spinner("Analysing new answers"):
            for stored in setups:
                refresh(database, stored)


def summaries(
    database: Database, setups: Sequence[StoredSetup], action: str = "Bring them up to date"
) -> dict[int, SetupSummary]:
    """By setup id. A large setup gives its last stored summary, if any, until asked for more."""
    held = {stored.id: held_summary(database, stored) for stored in setups}
    behind = [stored for stored in setups if not held[stored.id][1]]
    reason = "Answers or labels have come in since these figures were worked out."
    if is_quick(database, behind) or _asked(reason, action):
        with st.spinner("Analysing new answers"):
            return {stored.id: setup_summary(database, stored) for stored in setups}
    return {key: summary for key, (summary, _) in held.items() if summary}


def may_read_all(database: Database, setups: Sequence[StoredSetup], action: str) -> bool:
    """Whether to read every cell of these setups. Once asked for, it holds for the visitor."""
    agreed = st.session_state.setdefault("long reads", set())
    read = (action, *(stored.id for stored in setups))
    if read in agreed or is_quick(database, setups):
        return True
    if _asked("This reads every cell of a large sweep, which takes a while.", action, repr(read)):
        agreed.add(read)
    return read in agreed
