"""Whether a live rule's decisions still look as they did at calibration."""

import streamlit as st

from dashboard import address, parts
from dashboard.launch import LaunchOptions
from evaluator.calibration.monitoring import Reading, Watch, watch_all
from evaluator.common.errors import DriftgateError
from evaluator.inputs.cells import read_time
from evaluator.reporting import monitor_text as words
from evaluator.reporting.charts.monitor import reading_chart
from evaluator.reporting.panels import Panel
from evaluator.store.database import open_database
from evaluator.store.decisions import decisions_revision

_POLL_S = 5
_NOTHING_YET = (
    "No decision is stored yet. They come from `driftgate diagnose` and `driftgate serve`, or from "
    "a gate's log through `driftgate import`."
)


def show(launch: LaunchOptions) -> None:
    parts.title(
        "Does the certificate still hold?",
        "Each dot is a stretch of live decisions. The dashed line is the figure at calibration, "
        "and a shaded stretch raised an alarm.",
    )
    _rerun_on_change(launch, _revision(launch))
    if not launch.database.exists():
        parts.notice(_NOTHING_YET)
        return
    controls = st.container(horizontal=True)
    typed = st.query_params.get("since", "")
    controls.text_input(
        "Since (UTC)",
        placeholder="The first decision",
        width=240,
        **address.binding("since", typed, ""),
    )
    since = read_time("since", typed).isoformat(timespec="microseconds") if typed.strip() else ""
    with open_database(launch.database) as database:
        watches = watch_all(database, launch.policy, since)
    if not watches:
        parts.notice(_NOTHING_YET)
        return
    # The default stays out of the URL, so that a page left open turns to a new alarm.
    with controls:
        name = address.select("Rule", "rule", watches, next(iter(watches)), width=420)
    elsewhere = [other for other, watch in watches.items() if watch.alarms and other != name]
    if elsewhere:
        parts.notice(f"ALARM under another rule: {'; '.join(elsewhere)}.", "warning")
    watch = watches[name]
    parts.notice(
        f"{name}. {words.verdict_text(watch)}", "info" if watch.status == "ok" else "warning"
    )
    if watch.decisions:
        _show_readings(watch)
        if watch.rungs[0].id and not (launch.policy and launch.policy.id == watch.rungs[0].id):
            parts.aside("To check the rest, start the dashboard with this rule's --policy.")


def _revision(launch: LaunchOptions) -> object:
    if not launch.database.exists():
        return None
    with open_database(launch.database) as database:
        return decisions_revision(database)


@st.fragment(run_every=_POLL_S)
def _rerun_on_change(launch: LaunchOptions, drawn_at: object) -> None:
    try:
        if _revision(launch) != drawn_at:
            st.rerun()
    except DriftgateError as error:
        parts.notice(f"This page is out of date: {error}.", "warning")


def _show_readings(watch: Watch) -> None:
    for alarm in words.alarm_texts(watch):
        parts.notice(alarm, "warning")
    parts.aside(" ".join([*words.rung_texts(watch), words.span_text(watch)]))
    parts.panels([_panel(reading) for reading in watch.readings])
    for note in words.note_texts(watch):
        parts.aside(note)
    if watch.alarms:
        parts.aside(words.ADVICE.format(since="the Since field"))


def _panel(reading: Reading) -> Panel:
    measure = reading.measure
    hint = f"{words.figure_text(measure, reading.live)} overall"
    if reading.calibrated is not None:
        hint += f"; calibrated: {words.calibrated_text(reading)}"
    figure = reading_chart(reading) if reading.decisions else None
    absence = f"No {measure.unit} counts towards this yet."
    return Panel(measure.name, measure.meaning, figure, absence, hint if figure else "")
