"""Diagnose: what would the gate show an end user?"""

import time
from collections.abc import Sequence

import streamlit as st

from dashboard import address, parts
from dashboard.asking import ask, with_warnings
from dashboard.context import PageContext
from dashboard.launch import LaunchOptions
from dashboard.notices import collected_warnings
from evaluator.assistants.embedded.model_files import BUILT_IN
from evaluator.assistants.kinds import kind_of
from evaluator.common.errors import DriftgateError, InputError
from evaluator.gate.decision import Decision
from evaluator.gate.inputs import checked_setup
from evaluator.gate.policy import Policy
from evaluator.loading.samples import read_crashes
from evaluator.reporting.decision_text import policy_text, score_text, uncertain_opening
from evaluator.reporting.words import dollars
from evaluator.setups.keys import without_login
from evaluator.setups.setup import Setup
from evaluator.store.sweeps import list_sweeps, sweep_setups

_DEFAULT_RULE = "The default rule (uncalibrated)"


def show(context: PageContext) -> None:
    database = context.database
    sweeps = [context.sweep, *list_sweeps(database)]
    known = (stored for sweep in sweeps for stored in sweep_setups(database, sweep))
    # A bundle could otherwise name an endpoint of its own for one of this machine's keys.
    swept = [stored.setup for stored in known if not stored.state.get("foreign")]
    show_for(context.launch, swept)


def show_for(launch: LaunchOptions, swept: Sequence[Setup]) -> None:
    parts.title(
        "What would an end user see?",
        "The gate asks about your crash until its verdict is settled. It then shows a cause, "
        "or a few places, or says “uncertain” and what to check.",
    )
    setups, policies = offered_setups(launch, swept), _policies(launch)
    left, right = st.columns(2, gap="large")
    with left:
        text = st.text_area(
            "Crash",
            height=260,
            placeholder="Paste a stack trace or a log",
            key="crash",
            persist_state="session",
        )
        upload = st.file_uploader(
            "Or upload a file, which then takes the text's place", key="upload"
        )
        first, second = st.columns(2)
        with first:
            setup = _chosen_setup(setups, {each.name for each in swept if each.imported})
        with second:
            titles = {name: title for name, (title, _) in policies.items()}
            name = address.select(
                "Policy", "policy", titles, next(iter(titles)), format_func=titles.get
            )
        policy = policies[name][1]
        parts.aside(_destination(setup) if setup else "Choose whom to ask.")
        asked = st.button("Diagnose", type="primary", disabled=setup is None, key="diagnose")
        with st.container(key="upload-pending"):
            parts.notice(
                "Nothing is sent while the upload is refused or still arriving. Wait for it, or "
                "remove the file that is marked.",
                "warning",
            )
    # The setups that the page showed when the button was pressed.
    seen, st.session_state["offered"] = st.session_state.get("offered", setups), setups
    with right:
        # Keep the cancellation notice until the next question: a change can redraw several times.
        if asked:
            st.session_state.pop("asking", None)
        if cancelled := st.session_state.get("asking"):
            parts.notice(
                f"Asking {cancelled} was cancelled, since a control was changed or the page was "
                "left. What had been sent by then may be charged.",
                "warning",
            )
        crash = upload.getvalue() if upload else text
        question = (setup, policy, crash)
        try:
            if setup and asked:
                st.session_state.pop("decision", None)
                if seen.get(setup.name) != setup:
                    raise InputError(
                        f"nothing was sent: {setup.name} has changed since this page was drawn. "
                        "See where the crash now goes, and press Diagnose again"
                    )
                st.session_state["decision"] = question, _decide(setup, policy, crash)
        except DriftgateError as error:
            parts.problem(error)
            return
        answered, decision = st.session_state.get("decision", (None, None))
        if answered == question:
            words = {
                "opening": uncertain_opening(decision),
                "cost": None if decision.cost is None else dollars(decision.cost),
                "score": score_text(decision),
                "policy": policy_text(decision.policy),
            }
            parts.show("decision", decision, words, template="decision.html")
        else:
            parts.show("awaited", template="decision.html")


def _chosen_setup(setups: dict[str, Setup], imported: set[str]) -> Setup | None:
    """Never falls back to another setup, since the crash would then be sent somewhere else."""
    browsed = st.query_params.get("setup")
    if browsed in imported - setups.keys():
        browsed = None
    name = st.query_params.get("ask") or browsed or next(iter(setups))
    setup = setups.get(name)
    if setup is None:
        parts.notice(f"“{name}” cannot be asked from here.", "warning")
    else:
        address.put("ask", name)
    st.selectbox(
        "Setup to ask", list(setups), 0 if setup else None, **address.binding("ask", setup and name)
    )
    return setup


def offered_setups(launch: LaunchOptions, swept: Sequence[Setup]) -> dict[str, Setup]:
    """A visitor picks among these by name, and can give no model, command or endpoint.

    A database may have come from someone else, so no program that it names is run.
    """
    trusted = [
        setup
        for setup in swept
        if not setup.imported
        and not any(kind_of(one.model).must_be_named for one in setup.with_judge)
    ]
    embedded = [Setup(name=f"local/{name}", model=f"local/{name}") for name in BUILT_IN]
    offered: dict[str, Setup] = {}
    for setup in (*launch.setups, *trusted, *embedded):
        if setup.prompt_arm.answers_per_request == 1:
            offered.setdefault(setup.name, setup)
    return offered


def _policies(launch: LaunchOptions) -> dict[str, tuple[str, Policy | None]]:
    """The title and policy of each choice, by its name in the URL."""

    def titled(origin: str, policy: Policy) -> tuple[str, Policy]:
        return f"{origin} ({'certified' if policy.certified else 'uncertified'})", policy

    tried = st.session_state.get("policy")
    return {
        **({"given": titled("From --policy", launch.policy)} if launch.policy else {}),
        "default": (_DEFAULT_RULE, None),
        **({"threshold": titled("From the Threshold page", tried)} if tried else {}),
    }


def _destination(setup: Setup) -> str:
    if kind_of(setup.model).loads_model:
        return (
            "This model runs on this machine, and is downloaded from Hugging Face the first time. "
            "Expect a minute or so."
        )
    where = f" at {without_login(setup.api_base)}" if setup.api_base else ""
    return f"The crash is sent to {setup.model}{where}, with keys and e-mail addresses masked."


def _decide(setup: Setup, policy: Policy | None, crash: str | bytes) -> Decision:
    if not crash.strip():
        uploaded = isinstance(crash, bytes)
        raise InputError(
            "the uploaded file is empty" if uploaded else "paste a crash first, or upload one"
        )
    with collected_warnings() as warnings:
        crashes = read_crashes(crash)
    if len(crashes) > 1:
        warnings.append(f"There are {len(crashes)} crashes in the input. This is about the last.")
    checked_setup(setup, policy)
    progress, started = st.empty(), time.monotonic()

    def waiting() -> None:
        # Drawing is also when Streamlit stops a script whose visitor has left.
        with progress:
            parts.notice(f"Asking {setup.name}: {time.monotonic() - started:.0f} s so far.")

    # If Streamlit stops the script, this key remains, and the next run reports the cancellation.
    st.session_state["asking"] = setup.name
    try:
        decision = ask(setup, policy, crashes[-1], waiting)
    except DriftgateError:
        st.session_state.pop("asking", None)
        progress.empty()
        raise
    st.session_state.pop("asking", None)
    progress.empty()
    return with_warnings(decision, warnings)
