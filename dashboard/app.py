"""The frame around every page: the data to show, the navigation and the choice of sweep."""

import importlib
from contextlib import suppress
from functools import partial
from pathlib import Path

import streamlit as st
from streamlit.navigation.page import Page

from dashboard import address, parts
from dashboard.context import PageContext
from dashboard.launch import LaunchOptions
from dashboard.views import diagnose, models, monitor, sample, samples, sweeps, threshold
from evaluator.common.errors import DriftgateError
from evaluator.exchange.recorded import recorded_database
from evaluator.reporting.markup import TEMPLATES
from evaluator.store.database import Database, database_path, open_database
from evaluator.store.sweeps import StoredSweep, list_sweeps, sweep_setups

VIEWS = {
    "models": models.show,
    "samples": samples.show,
    "sample": sample.show,
    "threshold": threshold.show,
    "diagnose": diagnose.show,
    "monitor": lambda context: monitor.show(context.launch),
    "sweeps": sweeps.show,
}
_SWEEP_PARAMETERS = ("page", "a", "b")
_POLL_S = 2
# Each page run has its own thread, which could find a module half imported by another thread.
_IMPORTED_FIRST = ("pandas", "pyarrow", "PIL.Image", "scipy.stats", "scipy.cluster.hierarchy")
_RECORDED = (
    "This is the recorded experiment: real answers from a 1.7B model, which drifts, and a 360M "
    "one, which has a habit. Both are poor debuggers. There is no sweep in {database} yet: run "
    "`driftgate sweep` to see your own."
)


def main(launch: LaunchOptions) -> None:
    st.set_page_config(page_icon=str(parts.ASSETS / "icon.svg"), layout="wide")
    st.html(TEMPLATES / "parts.css")
    st.html(parts.ASSETS / "dashboard.css")
    script = "".join(path.read_text(encoding="utf-8") for path in sorted(parts.ASSETS.glob("*.js")))
    st.container(key="script").html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    pages: dict[str, Page] = {}
    for name in VIEWS:
        run = partial(_open, name, launch, pages)
        pages[name] = st.Page(run, title=name.title(), url_path=name, default=not pages)
    # Streamlit's own menu drops the query, and with it every choice.
    st.navigation(list(pages.values()), position="hidden").run()


def prepare_process() -> None:
    from huggingface_hub import constants

    # Opening a page must not download the embedding model.
    constants.HF_HUB_OFFLINE = True
    for name in _IMPORTED_FIRST:
        importlib.import_module(name)


def _open(name: str, launch: LaunchOptions, pages: dict[str, Page]) -> None:
    st.set_page_config(page_title=f"{name.title()} · driftgate")
    try:
        path = None if name == "monitor" else _database_to_show(launch)
        if path is None:
            _without_sweeps(name, launch, pages)
            return
        with open_database(path) as database:
            _with_sweeps(name, launch, pages, database)
    except DriftgateError as error:
        parts.problem(error)


def _has_sweep(path: Path) -> bool:
    if not path.exists():
        return False
    with open_database(path) as database:
        return bool(list_sweeps(database))


@st.fragment(run_every=_POLL_S)
def _await_first_sweep(launch: LaunchOptions) -> None:
    # A database that is being made may not open yet.
    with suppress(DriftgateError):
        if _has_sweep(launch.database):
            st.query_params.clear()
            st.rerun()


def _database_to_show(launch: LaunchOptions) -> Path | None:
    if _has_sweep(launch.database):
        return launch.database
    with st.spinner("Reading the recorded experiment, once"):
        return recorded_database()


def _without_sweeps(name: str, launch: LaunchOptions, pages: dict[str, Page]) -> None:
    _links(st.container(horizontal=True, vertical_alignment="center", key="bar"), name, pages)
    if name == "diagnose":
        diagnose.show_for(launch, swept=[])
    elif name == "monitor":
        monitor.show(launch)
    else:
        parts.show("welcome", launch.database)
        _await_first_sweep(launch)


def _with_sweeps(
    name: str, launch: LaunchOptions, pages: dict[str, Page], database: Database
) -> None:
    bar = st.container(horizontal=True, vertical_alignment="center", key="bar")
    links = bar.container().empty()
    notices = st.container(key="notices")
    sweep = _chosen_sweep(bar, notices, list_sweeps(database))
    context = PageContext(launch, pages, database, sweep, sweep_setups(database, sweep))
    if context.is_recorded:
        with notices:
            parts.notice(_RECORDED.format(database=launch.database))
            if name == "sweeps":
                _await_first_sweep(launch)
    # Draw the links now, to show while the page loads, and again with the page's URL choices.
    _links(links, name, pages)
    if context.setups or name in ("diagnose", "sweeps"):
        VIEWS[name](context)
    else:
        parts.title("Nothing to show", f"The sweep {sweep.name} has no setup yet.")
    _links(links, name, pages)


def _chosen_sweep(bar: parts.Area, notices: parts.Area, stored: list[StoredSweep]) -> StoredSweep:
    by_name = {sweep.name: sweep for sweep in stored}
    with notices:
        name = address.valid_value("sweep", by_name) or stored[0].name
    with bar:
        st.html(parts.markup("aside", "Sweep"), width="content")
        address.picker(
            "Sweep",
            "sweep",
            list(by_name),
            name,
            _SWEEP_PARAMETERS,
            width=300,
            label_visibility="collapsed",
        )
    return by_name[name]


def _links(slot: parts.Area, current: str, pages: dict[str, Page]) -> None:
    area = slot.container(horizontal=True, vertical_alignment="center", gap="xxsmall")
    area.html(parts.markup("brand"), width="content")
    for name, page in pages.items():
        area.page_link(
            page,
            label=f"**{page.title}**" if name == current else page.title,
            query_params=address.link_query(),
        )


if __name__ == "__main__":
    prepare_process()
    main(LaunchOptions(database_path()))
