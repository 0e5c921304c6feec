"""The gate in words: a rule and its standing, a decision, and what people said of it."""

import math
import textwrap
from collections.abc import Sequence

from evaluator.gate.decision import Check, Decision, Diagnosis, PolicySummary, Quote, Verdict
from evaluator.gate.rule import DefaultRung
from evaluator.reporting.words import (
    counted,
    dollars,
    number,
    percent,
    wrapped,
)

SUBJECTS = {
    "hypothesis": "the cause",
    "both": "the category or the place",
    "category": "the category",
    "region": "the place",
}

_CUT_SHORT = {
    "provider": "asking the model failed, so the crash was not judged.",
    "deadline": "time ran out before the crash was judged.",
    "missing_answers": "too few answers came to judge the crash.",
}

_PATCH_TITLES = {
    True: "Its patch passes the failing tests, which does not prove the cause",
    False: "Its patch fails",
    None: "Its patch, which was not tried",
}
_TRIED = {True: "its patch passes", False: "its patch fails", None: None}
_LONGEST_CAUSE = 200


def exact_percent(share: float) -> str:
    """A target is written as given. An attained bound is rounded up, never down.

    >>> exact_percent(0.07), exact_percent(0.995), exact_percent(0.0738813)
    ('7%', '99.5%', '7.4%')
    """
    is_typed = round(share, 5) == share
    return f"{100 * share if is_typed else math.ceil(1000 * share) / 10:g}%"


def model_labels_text(count: int) -> str:
    return f" It rests on {counted(count, 'model-labelled verdict')}." if count else ""


def policy_text(rule: PolicySummary) -> str:
    if rule.max_error is not None and rule.confidence is not None:
        shown = "lists of places" if rule.claim == "region" else "diagnoses"
        return (
            f"Certified policy: with {exact_percent(rule.confidence)} confidence, at most "
            f"{exact_percent(rule.max_error)} of the {shown} shown are wrong about "
            f"{SUBJECTS[rule.claim]}, on bugs like those it was calibrated on, each counted once."
        ) + model_labels_text(rule.model_labelled)
    if rule.status == "uncalibrated":
        return f"Uncalibrated default rule: {DefaultRung.text}."
    if rule.threshold is None:
        return "Uncertified policy: it has no threshold, and shows nothing."
    return f"Uncertified policy: the threshold {rule.threshold:g} has no guarantee here."


def decision_text(decision: Decision) -> str:
    if decision.diagnosis:
        body = _shown(decision.diagnosis, decision.cause)
    else:
        body = _located(decision) if decision.verdict is Verdict.LOCATE else _uncertain(decision)
    warnings = "\n".join(wrapped(f"Warning: {warning}") for warning in decision.warnings)
    footer = [
        _agreement(decision),
        score_text(decision),
        policy_text(decision.policy),
        f"Decision id: {decision.id}",
    ]
    return "\n\n".join(
        filter(None, (*body, warnings, "\n".join(map(wrapped, filter(None, footer)))))
    )


def _shown(diagnosis: Diagnosis, cause: str | None) -> list[str]:
    facts = {"Category": diagnosis.category, "Place": _place(diagnosis)}
    opening = [
        wrapped(f"Diagnosis: {cause or 'the answers agree on where the fault is.'}"),
        *([wrapped(diagnosis.not_covered, indent=2, hang=0)] if diagnosis.not_covered else []),
        *(f"  {name}: {value}" for name, value in facts.items() if value),
    ]
    return [
        "\n".join(opening),
        _section("Evidence", [_quoted(quote) for quote in diagnosis.evidence]),
        _section("Against it", [_quoted(quote) for quote in diagnosis.counter_evidence]),
        _section("To verify it", [diagnosis.verification] if diagnosis.verification else []),
        _section(_PATCH_TITLES[diagnosis.fix_passed], [diagnosis.patch] if diagnosis.patch else []),
    ]


def _place(diagnosis: Diagnosis) -> str | None:
    if diagnosis.location in (None, diagnosis.region):
        return diagnosis.region
    return f"{diagnosis.location}, in {diagnosis.region}"


def _quoted(quote: Quote) -> str:
    return quote.span.strip() if quote.span else f"{quote.quote} (not a line of the crash)"


def uncertain_opening(decision: Decision) -> str:
    """Answers that never came say nothing of the evidence."""
    return _CUT_SHORT.get(decision.cut_short or "", "the evidence is not enough to name a cause.")


def _uncertain(decision: Decision) -> list[str]:
    opening = [f"Uncertain: {uncertain_opening(decision)}", decision.reason]
    place = decision.where_to_look
    anomalies = [
        anomaly.span + (f"  (cited by {anomaly.cited_by})" if anomaly.cited_by else "")
        for anomaly in decision.anomalies
    ]
    return [
        "\n".join(wrapped(line) for line in opening if line),
        wrapped(f"Where to look: {place}. The answers agree on the place.") if place else "",
        _section("Observed", anomalies),
        _candidates(decision.checks),
    ]


def _located(decision: Decision) -> list[str]:
    where = "in one of these places" if decision.places[1:] else "here"
    title = f"Located: the fault is {where}. The cause is not established."
    places = [f"{rank}. {place}" for rank, place in enumerate(decision.places, start=1)]
    return [_section(title, places), _candidates(decision.checks)]


def _candidates(checks: Sequence[Check]) -> str:
    """A line for each cause, and its check below it."""
    lines = []
    for check in checks:
        facts = (check.region, counted(check.answers, "answer"), _TRIED[check.fix_passed])
        cause = textwrap.shorten(check.cause or "", _LONGEST_CAUSE, placeholder=" ...")
        about = ", ".join(filter(None, facts))
        lines.append(f"- {cause} ({about})" if cause else f"- {about}")
        if check.verification:
            step = textwrap.indent(check.verification.strip(), " " * len("  Check: ")).lstrip()
            lines.append(f"  Check: {step}")
    explained = any(check.cause for check in checks)
    return _section("Candidate causes, all unproven" if explained else "Places named", lines)


def _section(title: str, items: Sequence[str]) -> str:
    """Code and quoted lines are indented, never wrapped."""
    return "\n".join([title, *(textwrap.indent(item, "  ") for item in items)]) if items else ""


def _agreement(decision: Decision) -> str:
    figures = decision.agreement
    place = "same place" if figures.region_consensus == 1 else "votes for the leading place"
    measures = [
        f"{name} {write(value)}"
        for name, write, value in (
            ("same category", percent, figures.cause_certainty),
            (place, percent, figures.region_consensus),
            ("evidence overlap", number, figures.jaccard),
            ("story agreement", number, figures.story_agreement),
        )
        if value is not None and figures.valid >= 2
    ]
    used = f"Answers: {decision.answers_used} of at most {decision.policy.repeats}"
    if decision.cost is not None:
        used += f", for {dollars(decision.cost)}"
    return f"{used}; {', '.join(measures)}." if measures else f"{used}."


def score_text(decision: Decision) -> str | None:
    """The score, and how much each signal lowered it."""
    threshold = decision.policy.threshold
    if decision.score is None or threshold is None or not decision.signals:
        return None
    opening = f"Score: {number(decision.score)}, against a threshold of {threshold:g}."
    if unknown := [signal.title for signal in decision.signals if signal.value is None]:
        return f"{opening} It is 0 without: {', '.join(unknown)}."
    lost = [
        f"{number(signal.lost)} on {signal.title} ({number(signal.value)})"
        for signal in decision.signals
        if signal.lost
    ]
    full = [signal.title for signal in decision.signals if not signal.lost]
    parts = {"It lost": lost, "Full marks:": full}
    said = (f"{lead} {', '.join(items)}." for lead, items in parts.items() if items)
    return " ".join([opening, *said])
