"""Threshold: when should it say "uncertain"?"""

import re
from collections.abc import Sequence

import streamlit as st

from dashboard import address, calibrating, parts, reads
from dashboard.calibrating import CLAIMS, CONFIDENCES, ERRORS, THRESHOLDS, Choice
from dashboard.context import PageContext
from evaluator.calibration.calibrate import Calibration
from evaluator.common.errors import InputError
from evaluator.gate.score import Claim
from evaluator.reporting import trade_offs
from evaluator.reporting.calibration_text import result_lines, terms
from evaluator.reporting.charts.risk import coverage_chart, risk_chart
from evaluator.reporting.panels import Panel
from evaluator.reporting.words import counted, tally
from evaluator.results.browsing import next_to_label
from evaluator.results.cache import setup_summary
from evaluator.results.setup import SetupSummary
from evaluator.store.sweeps import StoredSetup

_MAX_FLIPS = 500
_FIRST_MANUAL_THRESHOLD = 0.8
_BASELINE = "base_"


def show(context: PageContext) -> None:
    parts.title(
        "When should it say “uncertain”?",
        "The gate shows a diagnosis only when the answers agree enough. Say how many of those "
        "may be wrong, and it finds the lowest threshold that the labels can certify.",
    )
    database = context.database
    left, right = st.columns([2, 7], gap="medium")
    with right.container(key="freshness"):
        stored = context.chosen_setup()
        allowed = reads.may_read_all(database, [stored], "Calibrate")
    with left.container(border=True, key="controls"):
        address.picker("Setup", "setup", list(context.by_name), stored.name)
        if not allowed:
            return
        summary = setup_summary(database, stored)
        try:
            choice = _controls(context, stored, summary)
            with right, st.spinner("Scoring the crashes"):
                calibration = calibrating.calibration(database, stored, choice)
        except InputError as error:
            with right:
                parts.problem(error)
            return
        _download(calibration)
    with right:
        _results(context, stored, choice, calibration)


def _controls(context: PageContext, stored: StoredSetup, summary: SetupSummary) -> Choice:
    choice, default = Choice.from_address(), Choice()
    by_hand = choice.threshold is not None
    st.slider(
        "Target error",
        ERRORS[0],
        ERRORS[-1],
        format="%d%%",
        disabled=by_hand,
        help="The share of the diagnoses shown that may be wrong.",
        **address.binding("error", choice.error, default.error),
    )
    st.select_slider(
        "Confidence",
        CONFIDENCES,
        format_func="{}%".format,
        help="How sure the guarantee is, given that the labelled crashes are only a sample.",
        **address.binding("confidence", choice.confidence, default.confidence),
    )
    repeats = address.select(
        "Answers a crash",
        "repeats",
        range(2, max(summary.cell_sizes, default=0) + 1),
        None,
        placeholder="As in the sweep",
        help="A threshold holds only for the number of answers that it was certified with.",
    )
    claims = calibrating.data(context.database, stored, repeats, None).bugs.claims
    claim = address.select(
        "What must be right",
        "claim",
        [claim for claim in CLAIMS if claim in claims],
        None,
        format_func=CLAIMS.get,
        placeholder="All that the labels judge",
    )
    st.session_state["by hand"] = by_hand
    st.toggle(
        "Set the threshold by hand",
        key="by hand",
        on_change=lambda: address.put("threshold", None if by_hand else _FIRST_MANUAL_THRESHOLD),
    )
    if by_hand:
        bound = address.binding("threshold", choice.threshold)
        st.select_slider("Threshold, not certified", THRESHOLDS, **bound)
    return choice._replace(repeats=repeats, claim=claim)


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
    context: PageContext, stored: StoredSetup, choice: Choice, calibration: Calibration
) -> None:
    rung, look = calibration.lead, context.palette.setups[stored.name]
    data, words = rung.data, " ".join(result_lines(calibration))
    parts.notice(words, "info" if calibration.policy.certified else "warning")
    parts.show("figures", trade_offs.key_figures(rung))
    if wanted := data.unlabelled_ids:
        blind = data.claim is not Claim.HYPOTHESIS
        first = next_to_label(context.database, context.sweep, author="", wanted=wanted)
        st.page_link(
            context.pages["sample"],
            label=f"Label the {counted(len(wanted), 'unlabelled crash')}{', blind' * blind}",
            icon=":material/arrow_forward:",
            query_params=address.link_query(sample=first, blind="1" if blind else None),
        )
    with st.container(border=True, key="curve"):
        if rung.tally.labelled:
            explanation = (
                "Each point is a threshold: lowering it shows more diagnoses, and more wrong ones. "
                "The bound holds for one threshold at a time, so picking from it certifies nothing."
            )
            parts.panel(Panel("Risk against coverage", explanation, risk_chart(rung, look)))
        else:
            explanation = (
                "Without labels, it is known how much is shown, but not how much is wrong."
            )
            drawn = coverage_chart(trade_offs.coverage_steps(data), rung.tally.threshold, look)
            parts.panel(Panel("Coverage by threshold", explanation, drawn))
    _flips(context, stored, choice, calibration)
    if rung.tally.labelled:
        parts.section(
            "Beside the alternatives",
            "On the same labelled crashes. AUROC is the chance that a right diagnosis outscores a "
            "wrong one: 0.5 is a coin toss.",
        )
        parts.table(trade_offs.alternatives_table(rung))
        parts.section("With fewer or more answers", "Each number of answers has its own threshold.")
        parts.table(trade_offs.repeats_table(rung))
    _terms(calibration)


def _flips(
    context: PageContext, stored: StoredSetup, choice: Choice, calibration: Calibration
) -> None:
    baseline = Choice.from_address(_BASELINE)
    heading, against = "Samples that flip", f"The baseline is {baseline}."
    if choice == baseline:
        parts.section(heading, f"{against} Move a control to see whose verdict changes.")
        return
    flips: Sequence[dict[str, object]] = []
    try:
        before = calibrating.calibration(context.database, stored, baseline)
        flips = trade_offs.flipped(before.lead, calibration.lead)
        gained = sum(row["Now"] != "uncertain" for row in flips)
        lost = len(flips) - gained
        found = f"Against it, {gained:,} more get a diagnosis and {lost:,} turn uncertain."
    except InputError as error:
        found = f"It does not apply here: {error}."
    parts.section(heading, f"{against} {found}{' Click one to open it.' * bool(flips)}")
    st.button("Make these settings the baseline", on_click=choice.to_address, args=(_BASELINE,))
    if not flips:
        return
    rows = flips[:_MAX_FLIPS]
    height = min(len(rows), 6) * 35 + 38
    event = st.dataframe(
        rows, height=height, row_height=35, on_select="rerun", selection_mode="single-cell"
    )
    for row, _ in event["selection"]["cells"]:
        context.open_sample(str(flips[row]["Sample"]), stored.name)


def _terms(calibration: Calibration) -> None:
    facts = terms(calibration.lead.data.rung) | {
        "Left out": tally(calibration.bugs.left_out),
        "Assumed": calibration.policy.certified and calibration.policy.assumption,
        "Choose first": "The guarantee is for one choice of these settings. Trying many and "
        "keeping the one that looks best weakens it.",
    }
    parts.section("The terms")
    parts.show("facts", {name: text for name, text in facts.items() if text})
