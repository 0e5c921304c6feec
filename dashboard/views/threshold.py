"""Threshold: when should it say "uncertain"?"""

import re
from typing import NamedTuple

import streamlit as st

from dashboard import address, effort, parts
from dashboard.visit import Visit
from evaluator.calibration.calibrate import Calibration, calibrate
from evaluator.calibration.certify import Target
from evaluator.calibration.labelled import CalibrationData, load_calibration_data
from evaluator.errors import InputError
from evaluator.gate.score import Claim
from evaluator.reporting import trade_offs
from evaluator.reporting.calibration_text import headline, obstacle
from evaluator.reporting.charts.risk import coverage_chart, risk_chart
from evaluator.reporting.panels import Panel
from evaluator.reporting.words import counted, tally
from evaluator.results.cache import revisions, setup_summary
from evaluator.results.setup import SetupSummary
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

_CONFIDENCES = (50, 80, 85, 90, 95, 99)
_CLAIMS = {
    Claim.CATEGORY: "The category",
    Claim.REGION: "The place",
    Claim.BOTH: "Category and place",
    Claim.HYPOTHESIS: "The hypothesis",
}
_MARKS = {True: "wrong", False: "right", None: "unknown"}
_MOST_FLIPS = 500


class _Choice(NamedTuple):
    target: Target
    repeats: int | None
    claim: Claim | None
    threshold: float | None


def show(visit: Visit) -> None:
    parts.title(
        "When should it say “uncertain”?",
        "The gate shows a diagnosis only when the answers agree enough. Say how many of those "
        "may be wrong, and it finds the lowest threshold that the labels can certify.",
    )
    database = visit.database
    left, right = st.columns([2, 7], gap="medium")
    with right.container(key="freshness"):
        stored = visit.chosen_setup()
        allowed = effort.may_read_all(database, [stored], "Calibrate")
    with left.container(border=True, key="controls"):
        address.picker("Setup", "setup", list(visit.by_name), stored.name)
        if not allowed:
            return
        summary = setup_summary(database, stored)
        choice = _controls(stored, summary)
        with right:
            try:
                calibration = _calibrated(
                    repr((revisions(database, [stored]), choice)), database, stored, choice
                )
            except InputError as error:
                parts.problem(error)
                return
        _download(calibration)
    with right:
        _results(visit, stored, calibration, summary)


def _controls(stored: StoredSetup, summary: SetupSummary) -> _Choice:
    by_hand = st.session_state.get("by hand", False)
    error = st.slider(
        "Target error",
        1,
        50,
        10,
        format="%d%%",
        disabled=by_hand,
        key="error",
        persist_state="session",
        help="The share of the diagnoses shown that may be wrong.",
    )
    confidence = st.select_slider(
        "Confidence",
        _CONFIDENCES,
        90,
        format_func="{}%".format,
        key="confidence",
        persist_state="session",
        help="How sure the guarantee is, given that the labelled crashes are only a sample.",
    )
    repeats = st.selectbox(
        "Answers a crash",
        range(2, max(summary.cell_sizes, default=0) + 1),
        index=None,
        placeholder="As in the sweep",
        key=f"repeats-{stored.id}",
        persist_state="session",
        help="A threshold holds only for the number of answers that it was certified with.",
    )
    claim = st.selectbox(
        "What must be right",
        list(_CLAIMS),
        None,
        _CLAIMS.__getitem__,
        placeholder="All that the labels judge",
        key=f"claim-{stored.id}",
        persist_state="session",
    )
    threshold = None
    if st.toggle("Set the threshold by hand", key="by hand", persist_state="session"):
        threshold = round(
            st.slider(
                "Threshold, not certified",
                0.01,
                1.0,
                0.8,
                0.01,
                key="threshold",
                persist_state="session",
            ),
            2,
        )
    return _Choice(Target(error / 100, confidence / 100), repeats, claim, threshold)


@st.cache_resource(max_entries=64, show_spinner=False)
def _calibrated(
    key: str, _database: Database, _stored: StoredSetup, _choice: _Choice
) -> Calibration:
    version = revisions(_database, [_stored])
    data = _data(version, _choice.repeats, _choice.claim, _database, _stored)
    return calibrate(data, _choice.target, _choice.threshold)


@st.cache_resource(max_entries=8, show_spinner="Scoring the crashes")
def _data(
    version: object,
    repeats: int | None,
    claim: Claim | None,
    _database: Database,
    _stored: StoredSetup,
) -> CalibrationData:
    return load_calibration_data(_database, _stored, repeats, claim)


def _download(calibration: Calibration) -> None:
    policy = calibration.policy
    st.session_state["policy"] = policy
    name = re.sub(r"[^\w.-]+", "-", policy.setup.name).strip("-.")[:60]
    st.download_button(
        "Download the policy" if policy.certified else "Download, uncertified",
        policy.to_json(),
        f"policy-{name}{'' if policy.certified else '-uncertified'}.json",
        "application/json",
        type="primary" if policy.certified else "secondary",
        icon=":material/download:",
        on_click="ignore",
        width="stretch",
    )


def _results(
    visit: Visit, stored: StoredSetup, calibration: Calibration, summary: SetupSummary
) -> None:
    data, look = calibration.data, visit.palette.setups[stored.name]
    words = " ".join(filter(None, (headline(calibration), obstacle(calibration))))
    parts.notice(words, "info" if calibration.policy.certified else "warning")
    parts.show("figures", trade_offs.key_figures(calibration, summary))
    if data.left_out.get("unlabelled"):
        st.page_link(
            visit.pages["sample"],
            label=f"Label the {counted(data.left_out['unlabelled'], 'unlabelled crash')}, blind",
            icon=":material/arrow_forward:",
            query_params=address.place(sample=None, blind="1"),
        )
    with st.container(border=True, key="curve"):
        if calibration.tally.labelled:
            explanation = (
                "Each point is a threshold: lowering it shows more diagnoses, and more wrong ones. "
                "The bound holds for one threshold at a time, so picking from it certifies nothing."
            )
            parts.panel(Panel("Risk against coverage", explanation, risk_chart(calibration, look)))
        else:
            explanation = (
                "Without labels, it is known how much is shown, but not how much is wrong."
            )
            drawn = coverage_chart(
                trade_offs.coverage_steps(data), calibration.tally.threshold, look
            )
            parts.panel(Panel("Coverage by threshold", explanation, drawn))
    _flips(visit, stored, calibration)
    if calibration.tally.labelled:
        parts.section(
            "Beside the alternatives",
            "On the same labelled crashes. AUROC is the chance that a right diagnosis outscores a "
            "wrong one: 0.5 is a coin toss.",
        )
        parts.table(trade_offs.alternatives_table(calibration, summary))
        parts.section("With fewer or more answers", "Each number of answers has its own threshold.")
        parts.table(trade_offs.repeats_table(calibration, summary))
    _terms(calibration)


def _flips(visit: Visit, stored: StoredSetup, calibration: Calibration) -> None:
    before, latest = st.session_state.get(f"calibrations-{stored.id}", (None, None))
    if latest and (latest.target, latest.policy) != (calibration.target, calibration.policy):
        before = latest
    st.session_state[f"calibrations-{stored.id}"] = before, calibration
    flips = trade_offs.flipped(before, calibration) if before else []
    if not flips:
        unmoved = "No sample changed its verdict with your last change."
        parts.section(
            "Samples that flip", unmoved if before else "Move a control to see them here."
        )
        return
    gained = sum(map(calibration.shows, flips))
    parts.section(
        "Samples that flip",
        f"With your last change, {gained:,} more get a diagnosis and {len(flips) - gained:,} turn "
        "uncertain. Click one to open it.",
    )
    rows = [
        {
            "Sample": crash.sample_id,
            "Now": "shown" if calibration.shows(crash) else "uncertain",
            "Its diagnosis is": _MARKS[crash.wrong],
            "Score": round(crash.score, 3),
        }
        for crash in flips[:_MOST_FLIPS]
    ]
    height = min(len(rows), 6) * 35 + 38
    event = st.dataframe(
        rows, height=height, row_height=35, on_select="rerun", selection_mode="single-cell"
    )
    for row, _ in event["selection"]["cells"]:
        visit.open_sample(flips[row].sample_id, stored.name)


def _terms(calibration: Calibration) -> None:
    data = calibration.data
    left_out = {reason.replace("_", " "): count for reason, count in data.left_out.items()}
    terms = {
        "Score": data.score.text,
        "Wrong means": data.claim.wrong_means,
        "Left out": tally(left_out),
        "Copies": data.identical
        and f"{counted(data.identical, 'labelled sample')} with another's content. If they are "
        "copies, the guarantee is weaker than stated.",
        "Assumed": calibration.policy.certified and calibration.policy.assumption,
        "Choose first": "The guarantee is for one choice of these settings. Trying many and "
        "keeping the one that looks best weakens it.",
    }
    parts.section("The terms")
    parts.show("facts", {name: text for name, text in terms.items() if text})
