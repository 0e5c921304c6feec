"""Threshold: when should it say "uncertain"?"""

import re
from collections import Counter
from typing import NamedTuple

import streamlit as st

from dashboard import address, calibrating, parts, reads
from dashboard.calibrating import CLAIMS, CONFIDENCES, ERRORS, NO_DRAW, THRESHOLDS, Choice
from dashboard.context import PageContext
from dashboard.views import labelling
from evaluator.calibration.bugs import load_bugs
from evaluator.calibration.calibrate import Calibration, RungCalibration
from evaluator.calibration.draws import DrawnBugs, calibrate_draw, new_draw, store_draw, stored_draw
from evaluator.common.errors import InputError
from evaluator.gate.decision import Verdict
from evaluator.reporting import trade_offs
from evaluator.reporting.calibration_text import draw_lines, result_lines, terms
from evaluator.reporting.charts.frame import SetupStyle
from evaluator.reporting.charts.risk import coverage_chart, risk_chart
from evaluator.reporting.decision_text import SUBJECTS, exact_percent
from evaluator.reporting.panels import Panel
from evaluator.reporting.words import counted, percent, tally
from evaluator.results.browsing import next_to_label
from evaluator.results.cache import setup_summary
from evaluator.results.setup import SetupSummary
from evaluator.store.activity import is_running
from evaluator.store.sweeps import StoredSetup

_MAX_FLIPS = 500
_FIRST_MANUAL_THRESHOLD = 0.8
_BASELINE = "base_"
_DRAW_COUNT = 30
_DRAW_COVERAGE = 30


class _BugVerdict(NamedTuple):
    """The score is that of the answers on which the gate stops, as is the verdict."""

    verdict: Verdict = Verdict.UNCERTAIN
    score: float | None = None
    threshold: float | None = None
    answers: int = 0
    mark: str = "unknown"


def show(context: PageContext) -> None:
    parts.title(
        "When should it say “uncertain”?",
        "The gate shows a cause, or else a few places, only when the answers agree enough. "
        "Labels certify how often that is wrong.",
    )
    database = context.database
    with st.container(key="freshness"):
        stored = context.chosen_setup()
        allowed = reads.may_read_all(database, [stored], "Calibrate")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        address.picker("Setup", "setup", list(context.by_name), stored.name)
        if has_draw := stored_draw(stored) is not None:
            address.toggle("Use all the labels, and not the draw", NO_DRAW)
    if not allowed:
        return
    # Diagnose offers the policy that this page shows, and never an earlier one.
    st.session_state.pop("policy", None)
    try:
        drawn = calibrating.drawn_bugs(database, stored, record_look=True)
    except InputError as error:
        parts.problem(error)
        _offer_draw(context, stored)
        return
    if drawn:
        _from_draw(context, stored, drawn)
        return
    if not has_draw:
        _offer_draw(context, stored)
    _from_all_labels(context, stored)


def _offer_draw(context: PageContext, stored: StoredSetup) -> None:
    claims = calibrating.data(context.database, stored, None, None).bugs.claims
    with st.form("draw"):
        parts.show("draw_steps", _DRAW_COUNT, template="threshold.html")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            count = st.number_input("Bugs to label", 1, value=_DRAW_COUNT, width=130)
            coverage = st.number_input("Share to show, %", 1, 100, _DRAW_COVERAGE, width=130)
            claim = st.selectbox(
                "What to certify",
                claims,
                None,
                format_func=CLAIMS.__getitem__,
                placeholder="What the answers suit",
                width=220,
            )
            if not st.form_submit_button("Draw", type="primary"):
                return
        try:
            bugs = load_bugs(context.database, stored)
            store_draw(context.database, stored, new_draw(bugs, count, coverage / 100, 0, claim))
        except InputError as error:
            parts.problem(error)
            return
    address.put(NO_DRAW, None)
    st.rerun()


def _from_draw(context: PageContext, stored: StoredSetup, drawn: DrawnBugs) -> None:
    """It shows no error until the last label, so that nobody can stop at a lucky count."""
    draw, total = drawn.draw, len(drawn.cells)
    parts.section(
        f"A draw of {counted(total, 'bug')}",
        f"The rule of {stored.name} was fixed from its answers alone. It shows {draw.shown:,} of "
        f"{counted(draw.bugs, 'bug')} ({percent(draw.shown / draw.bugs)}), and these were drawn "
        "from them at random.",
    )
    if left := [cell.cell.sample_id for cell in drawn.unlabelled]:
        need = labelling.NEEDS[drawn.claim]
        parts.show("draw_progress", len(left), total, need, template="threshold.html")
        _link_to_label(context, left, f"Label the {counted(len(left), 'drawn bug')}, blind")
        if len(left) == total:
            _offer_another_draw(context, stored)
        return
    confidence = Choice.from_address().confidence
    calibration, bound = calibrate_draw(drawn, confidence / 100)
    _summary(calibration, draw_lines(drawn, calibration, bound))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        _download(calibration)
        with st.container(width=260):
            _confidence_slider(confidence)
    _terms(calibration, calibration.lead)
    _offer_another_draw(context, stored)


def _offer_another_draw(context: PageContext, stored: StoredSetup) -> None:
    """Not halfway: a draw that is dropped after some wrong ones would escape being counted."""
    with st.expander("Draw again", type="compact"):
        parts.aside("Once a draw's result has been seen, the next is tested more strictly.")
        _offer_draw(context, stored)


def _link_to_label(context: PageContext, wanted: list[str], label: str) -> None:
    first = next_to_label(context.database, context.sweep, author="", wanted=wanted)
    st.page_link(
        context.pages["sample"],
        label=label,
        icon=":material/arrow_forward:",
        query_params=address.link_query(sample=first, blind="1"),
    )


def _from_all_labels(context: PageContext, stored: StoredSetup) -> None:
    parts.section(
        "Certify from labels on every bug",
        f"Say how much may be wrong, and it finds the lowest threshold that the labels certify "
        f"for {stored.name}. Nothing is tested until every bug that could be shown has a label.",
    )
    # Each test of a sweep that has grown spends half of the risk that is left.
    if is_running(context.database, context.sweep):
        parts.notice("This sweep is running. Its labels are tested once it has stopped.")
        return
    left, right = st.columns([2, 7], gap="medium")
    with left.container(border=True, key="controls"):
        summary = setup_summary(context.database, stored)
        try:
            choice = _controls(context, stored, summary)
            with right, st.spinner("Scoring the crashes"):
                calibration = calibrating.calibration(context.database, stored, choice)
        except InputError as error:
            with right:
                parts.problem(error)
            return
        _download(calibration)
    with right:
        _summary(calibration, result_lines(calibration))
        _next_step(context, calibration)
        titles = [
            f"{rung.data.claim.verdict}: {SUBJECTS[rung.data.claim]}" for rung in calibration.rungs
        ]
        areas = st.tabs(titles) if titles[1:] else [st.container()]
        for area, rung in zip(areas, calibration.rungs, strict=True):
            with area:
                _rung_details(rung, context.palette.setups[stored.name])
                _terms(calibration, rung)
        _flips(context, stored, choice, calibration)


def _confidence_slider(confidence: int) -> None:
    st.select_slider(
        "Confidence",
        CONFIDENCES,
        format_func="{}%".format,
        help="How sure the guarantee is, given that the labelled bugs are only a sample.",
        **address.binding("confidence", confidence, Choice().confidence),
    )


def _controls(context: PageContext, stored: StoredSetup, summary: SetupSummary) -> Choice:
    choice, default = Choice.from_address(), Choice()
    by_hand = choice.threshold is not None
    st.slider(
        "Target error",
        ERRORS[0],
        ERRORS[-1],
        format="%d%%",
        disabled=by_hand,
        help="The share of what is shown that may be wrong.",
        **address.binding("error", choice.error, default.error),
    )
    _confidence_slider(choice.confidence)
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
    )


def _bug_verdicts(calibration: Calibration) -> dict[str, _BugVerdict]:
    """By sample id. A later rung holds only the bugs that the one before it withholds."""
    found = {cell.cell.sample_id: _BugVerdict() for cell in calibration.bugs.cells}
    for rung in calibration.rungs:
        data, threshold = rung.data, rung.threshold
        if threshold is None:
            continue
        stops = zip(
            data.cells,
            data.is_labelled,
            data.replay.shown(threshold),
            data.replay.at_stop("wrong", threshold),
            data.replay.at_stop("score", threshold).round(3).tolist(),
            data.replay.at_stop("answers", threshold).astype(int).tolist(),
            strict=True,
        )
        for cell, labelled, shown, wrong, score, answers in stops:
            verdict = data.claim.verdict if shown else Verdict.UNCERTAIN
            mark = ("wrong" if wrong else "right") if labelled else "unknown"
            found[cell.cell.sample_id] = _BugVerdict(verdict, score, threshold, answers, mark)
    return found


def _summary(calibration: Calibration, lines: list[str]) -> None:
    parts.show("result", lines, calibration.policy.certified, template="threshold.html")
    counts = Counter(bug.verdict for bug in _bug_verdicts(calibration).values())
    standing = {
        Verdict.SHOW: "No cause is certified.",
        Verdict.LOCATE: "No list of places is certified.",
        Verdict.UNCERTAIN: "It claims nothing, and says what to check.",
    }
    for rung in calibration.rungs:
        if rung.threshold is not None:
            standing[rung.data.claim.verdict] = _certificate(rung)
    parts.show("verdicts", standing, counts, counts.total(), template="threshold.html")


def _certificate(rung: RungCalibration) -> str:
    if not rung.certified:
        return f"Not certified: the threshold {rung.threshold:g} was set by hand."
    return (
        f"At most {exact_percent(rung.target.max_error)} wrong about {SUBJECTS[rung.data.claim]}, "
        f"with {exact_percent(rung.target.confidence)} confidence."
    )


def _next_step(context: PageContext, calibration: Calibration) -> None:
    if wanted := calibration.lead.data.unlabelled_ids:
        label = f"Label the {counted(len(wanted), 'unlabelled crash')}, blind"
        _link_to_label(context, wanted, label)
    if calibration.policy.rule.asks:
        return
    bests = filter(None, (rung.best_certifiable for rung in calibration.rungs))
    lowest = min((round(100 * best.target.max_error) for best in bests), default=0)
    if lowest in ERRORS:
        st.button(f"Aim for {lowest}%", on_click=address.put, args=("error", lowest))


def _rung_details(rung: RungCalibration, style: SetupStyle) -> None:
    claim = rung.data.claim
    parts.show("figures", trade_offs.key_figures(rung))
    if not rung.tally.labelled:
        if rung.data.cells:
            why = "Without labels, it is known how much is shown, but not how much is wrong."
            steps = trade_offs.coverage_steps(rung.data)
            drawn = coverage_chart(steps, rung.tally.threshold, style)
            parts.panel(Panel(f"Coverage by threshold, for {SUBJECTS[claim]}", why, drawn))
        return
    explanation = (
        "Each point is a threshold: lowering it shows more, and more that is wrong. The bound "
        "holds for one threshold at a time, so picking from it certifies nothing."
    )
    title = f"Risk against coverage, for {SUBJECTS[claim]}"
    with st.container(border=True):
        parts.panel(Panel(title, explanation, risk_chart(rung, style)))
    parts.section(
        "Beside the alternatives",
        "On the same labelled bugs. AUROC is the chance that a right verdict outscores a wrong "
        "one: 0.5 is a coin toss.",
    )
    parts.table(trade_offs.alternatives_table(rung))
    parts.section("With fewer or more answers", "Each number of answers has its own threshold.")
    parts.table(trade_offs.repeats_table(rung))


def _flipped(before: Calibration, after: Calibration) -> list[dict[str, object]]:
    """The bugs of both whose verdict differs, the highest score first."""
    earlier = _bug_verdicts(before)
    rows: list[dict[str, object]] = []
    for name, now in sorted(_bug_verdicts(after).items(), key=lambda bug: -(bug[1].score or 0)):
        if (was := earlier.get(name)) is None or was.verdict is now.verdict:
            continue
        withheld = now.verdict is Verdict.UNCERTAIN
        vetoed = withheld and (now.score or 0) >= (now.threshold or 1)
        rows.append(
            {
                "Sample": name,
                "Before": was.verdict.value,
                "Now": "uncertain, by a veto" if vetoed else now.verdict.value,
                "Its claim is": was.mark if withheld else now.mark,
                "Score": now.score,
                "Threshold": now.threshold,
                "Answers": now.answers,
            }
        )
    return rows


def _flips(
    context: PageContext, stored: StoredSetup, choice: Choice, calibration: Calibration
) -> None:
    baseline = Choice.from_address(_BASELINE)
    heading, against = "Samples that flip", f"The baseline is {baseline}."
    if choice == baseline:
        parts.section(heading, f"{against} Move a control to see whose verdict changes.")
        return
    try:
        flips = _flipped(calibrating.calibration(context.database, stored, baseline), calibration)
        found = f"Verdicts that differ from it: {len(flips):,}."
    except InputError as error:
        flips, found = [], f"It does not apply here: {error}."
    if flips:
        found += " A score is of the answers on which the gate stops. Click a sample to open it."
    parts.section(heading, f"{against} {found}")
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


def _terms(calibration: Calibration, rung: RungCalibration) -> None:
    facts = terms(rung.data.rung) | {
        "Left out": tally(calibration.bugs.left_out),
        "Assumed": rung.certified and calibration.policy.assumption,
        "Choose first": "The guarantee is for one choice of these settings. Trying many and "
        "keeping the one that looks best weakens it.",
    }
    parts.section("The terms")
    parts.show("facts", {name: text for name, text in facts.items() if text})
