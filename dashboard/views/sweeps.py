"""Sweeps: how far has it got, and what has it cost?"""

import json
import re
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from dashboard import address, parts
from dashboard.context import PageContext
from dashboard.notices import collected_warnings
from evaluator.common.errors import DriftgateError
from evaluator.common.scratch import scratch_folder
from evaluator.exchange.bundles import export_bundle
from evaluator.exchange.exporting import export_answers
from evaluator.exchange.label_sheets import export_labels
from evaluator.reporting.html_report import write_html_report
from evaluator.reporting.notes import remarks_json
from evaluator.reporting.report import build_report, report_json
from evaluator.reporting.sweep_text import state_of, sweep_listing
from evaluator.reporting.tables import Entry, Table, setup_entry
from evaluator.reporting.words import counted, dollars
from evaluator.results.browsing import is_unpriced
from evaluator.store import activity
from evaluator.store.batches import pending_batches
from evaluator.store.database import Database, open_database
from evaluator.store.sweeps import StoredSetup, StoredSweep, sweep_named, sweep_setups

_REFRESH_S = 2
_MAX_SWEEPS = 200

_Writer = Callable[[Database, StoredSweep, Path], object]


def show(context: PageContext) -> None:
    _live(context)
    _downloads(context)
    parts.section(
        "Configuration",
        f"Made by driftgate {context.sweep.product_version}. Keys and headers are never stored.",
    )
    parts.show(
        "configuration",
        [(setup_entry(stored.name, context.palette), _facts(stored)) for stored in context.setups],
        context.sweep.cutoffs,
    )
    opened = address.binding("listing", "listing" in st.query_params, False)
    listing = st.expander("Every sweep in this database", **opened)
    if listing.open:
        with listing:
            parts.table(_listing(context.database))


@st.fragment(run_every=_REFRESH_S)
def _live(context: PageContext) -> None:
    """Opens its own connection, because it reruns after the page's has been closed."""
    try:
        with open_database(context.database.path) as database:
            sweep = sweep_named(database, context.sweep.name)
            setups = sweep_setups(database, sweep) if sweep else []
            if sweep is None or [stored.id for stored in setups] != list(context.names):
                st.rerun()
            _progress(context, database, sweep, setups)
            _batches(database, setups)
            _events(database, sweep)
            _downloads_heading(database, sweep, setups)
    except DriftgateError as error:
        parts.problem(error)


def _progress(
    context: PageContext, database: Database, sweep: StoredSweep, setups: list[StoredSetup]
) -> None:
    counts = [activity.progress(database, stored) for stored in setups]
    answered, planned = sum(done for done, _ in counts), sum(whole for _, whole in counts)
    if running := activity.is_running(database, sweep):
        state = "is running. This page follows it"
    elif any(pending_batches(database, stored) for stored in setups):
        state = "has batches pending. Its command collects them"
    elif answered < planned and running is None:
        state = "has work left"
    elif answered < planned:
        option = f"--name {shlex.quote(sweep.name)}"
        state = f"has stopped with work left. Its command, with {option}, resumes it"
    else:
        state = "is complete" if planned else "has nothing planned"
    parts.title("How far has it got, and at what cost?", f"The sweep {sweep.name} {state}.")
    parts.show(
        "figures",
        {
            "Answers": Entry(f"{answered:,}", f"of {planned:,} planned"),
            **_spending(database, sweep, setups),
            "Started": Entry(sweep.created_at[:10], f"{sweep.created_at[11:16]} UTC"),
        },
    )
    rows = [
        (setup_entry(stored.name, context.palette, _stop_reason(stored)), *count)
        for stored, count in zip(setups, counts, strict=True)
    ]
    parts.show("progress", rows)


def _stop_reason(stored: StoredSetup) -> str:
    return f"Stopped: {reason}" if (reason := stored.state.get("stopped")) else ""


def _spending(
    database: Database, sweep: StoredSweep, setups: list[StoredSetup]
) -> dict[str, Entry]:
    spend = activity.spend(database, sweep)
    if all(stored.setup.imported for stored in setups):
        imported = Entry("none", "the answers were imported")
        return {"Requests": imported, "Spent": imported}
    max_requests, max_cost = sweep.settings.get("max_requests"), sweep.settings.get("max_cost")
    cap = "no cap" if max_cost is None else f"of at most {dollars(max_cost)}"
    spent = Entry(dollars(spend.cost), cap)
    if unpriced := [stored for stored in setups if is_unpriced(database, stored)]:
        known = f"{dollars(spend.cost)}+" if spend.cost else dollars(None)
        spent = Entry(known, f"no price for {counted(len(unpriced), 'setup')}")
    limit = "no cap" if max_requests is None else f"of at most {max_requests:,}"
    figures = {"Requests": Entry(f"{spend.requests:,}", limit), "Spent": spent}
    if spend.reserved:
        figures["Reserved"] = Entry(dollars(spend.reserved), "for requests pending or lost")
    return figures


def _batches(database: Database, setups: list[StoredSetup]) -> None:
    rows = [
        (
            Entry(batch.provider_id or "not confirmed yet", stored.name),
            f"{batch.done:,} of {batch.size:,}",
            Entry(batch.sent_at[11:19], batch.sent_at[:10]) if batch.sent_at else "not yet",
        )
        for stored in setups
        for batch in pending_batches(database, stored)
    ]
    if rows:
        parts.section("Pending batches", "As the provider had them when the sweep last asked.")
        parts.table(Table(["Batch", "Requests done", "Submitted, UTC"], rows))


def _events(database: Database, sweep: StoredSweep) -> None:
    events = activity.events(database, sweep, limit=20)
    parts.section(
        "Errors and events", "The newest is first." if events else "There have been none."
    )
    if events:
        rows = [
            (
                Entry(event.kind.replace("_", " "), event.setup),
                event.message,
                f"{event.count:,}",
                Entry(event.last_at[11:19], event.last_at[:10]),
            )
            for event in events
        ]
        parts.table(Table(["Kind", "Message", "Times", "Last, UTC"], rows, words=2))


def _write_report(database: Database, sweep: StoredSweep, path: Path) -> None:
    report = build_report(database, sweep)
    document = report_json(database, report) | remarks_json(report)
    path.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")


_DOWNLOADS: dict[str, tuple[str, _Writer]] = {
    "Bundle, ZIP": ("bundle.zip", export_bundle),
    "Report, HTML": ("report.html", write_html_report),
    "Report, JSON": ("report.json", _write_report),
    "Answers, JSON Lines": ("answers.jsonl", export_answers),
    "Answers, CSV": ("answers.csv", export_answers),
    "Answers, Parquet": ("answers.parquet", export_answers),
    "All labels, CSV": ("labels.csv", lambda database, _, path: export_labels(database, path)),
}


def _download_warnings(sweep: StoredSweep) -> list[str]:
    """A download is made after the page's run. It adds to this list, which the next run shows."""
    warnings: list[str] = st.session_state.setdefault(f"download warnings of {sweep.name}", [])
    return warnings


def _downloads_heading(database: Database, sweep: StoredSweep, setups: list[StoredSetup]) -> None:
    parts.section(
        "Downloads",
        "Each file is made when you click, which takes a while for a large sweep. The bundle "
        "holds the whole sweep, with its crashes, their code and their labels.",
    )
    counts = (activity.progress(database, stored) for stored in setups)
    if any(answered < planned for answered, planned in counts):
        parts.notice(
            "This sweep is unfinished, so take the bundle. A file of answers leaves out the "
            "crashes that have none yet, and may import as a complete sweep.",
            "warning",
        )
    for warning in _download_warnings(sweep):
        parts.notice(warning, "warning")


def _downloads(context: PageContext) -> None:
    stem = re.sub(r"[^\w.-]+", "-", context.sweep.name).strip("-.")[:60]
    with st.container(horizontal=True):
        for title, (name, write) in _DOWNLOADS.items():
            st.download_button(
                title,
                partial(_contents, context, name, write, _download_warnings(context.sweep)),
                f"{stem}-{name}",
                "application/octet-stream",
                icon=":material/download:",
                on_click="ignore",
            )


def _contents(context: PageContext, name: str, write: _Writer, shown: list[str]) -> bytes:
    with scratch_folder() as folder, open_database(context.database.path) as database:
        path = folder / name
        with collected_warnings() as warnings:
            write(database, context.sweep, path)
        shown[:] = warnings
        return path.read_bytes()


def _facts(stored: StoredSetup) -> dict[str, str]:
    setup = stored.setup
    settings = setup.model_dump(mode="json", exclude_defaults=True, exclude={"name", "examples"})
    settings |= {"examples": len(setup.examples)} if setup.examples else {}
    mode = stored.state.get("assistant", {}).get("schema_mode")
    detected = {"schema_mode": mode} if mode else {}
    return {
        key.replace("_", " "): value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
        for key, value in ({"model": setup.model, "arm": setup.arm} | settings | detected).items()
    }


def _listing(database: Database) -> Table:
    rows = [
        (
            Entry(sweep["name"], ", ".join(sweep["setups"])),
            state_of(sweep),
            f"{sweep['answers']:,} of {sweep['planned']:,}",
            sweep["created_at"][:16].replace("T", " "),
        )
        for sweep in sweep_listing(database)[:_MAX_SWEEPS]
    ]
    return Table(["Sweep", "State", "Answers", "Started, UTC"], rows, words=2)
