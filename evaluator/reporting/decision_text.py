"""A decision, as an end user reads it."""

import textwrap
from collections.abc import Sequence

from evaluator.reporting.policy_text import basis_text
from evaluator.reporting.words import counted, number, percent, wrapped
from evaluator.store.decision_record import Check, Decision, Diagnosis, Quote


def decision_text(decision: Decision) -> str:
    body = _shown(decision.diagnosis) if decision.diagnosis else _uncertain(decision)
    warnings = "\n".join(wrapped(f"Warning: {warning}") for warning in decision.warnings)
    footer = [_agreement(decision), basis_text(decision.policy), f"Decision id: {decision.id}"]
    return "\n\n".join(filter(None, (*body, warnings, "\n".join(map(wrapped, footer)))))


def _shown(diagnosis: Diagnosis) -> list[str]:
    facts = {"Category": diagnosis.category, "Place": _place(diagnosis)}
    opening = [
        _told(f"Diagnosis: {diagnosis.hypothesis or 'the answers agree on where the fault is.'}"),
        *(f"  {name}: {value}" for name, value in facts.items() if value),
    ]
    return [
        "\n".join(opening),
        _section("Evidence", [_quoted(quote) for quote in diagnosis.evidence]),
        _section("Against it", [_quoted(quote) for quote in diagnosis.counter_evidence]),
        _section("To verify it", [diagnosis.verification] if diagnosis.verification else []),
    ]


def _told(text: str, indent: int = 0, hang: int = 2) -> str:
    """An answer of several lines may hold lists and code, so it keeps its lines."""
    first, _, rest = text.strip().partition("\n")
    lines = (wrapped(first, indent, hang), textwrap.indent(rest, " " * (indent + hang)))
    return "\n".join(filter(None, lines))


def _place(diagnosis: Diagnosis) -> str | None:
    if diagnosis.location in (None, diagnosis.region):
        return diagnosis.region
    return f"{diagnosis.location}, in {diagnosis.region}"


def _quoted(quote: Quote) -> str:
    return quote.span.strip() if quote.span else f"{quote.quote} (not a line of the crash)"


def _uncertain(decision: Decision) -> list[str]:
    opening = ["Uncertain: the evidence is not enough to name a cause.", decision.reason]
    place = decision.where_to_look
    anomalies = [
        anomaly.span + (f"  (cited by {anomaly.cited_by})" if anomaly.cited_by else "")
        for anomaly in decision.anomalies
    ]
    checks = [_check(rank, check) for rank, check in enumerate(decision.checks, start=1)]
    return [
        "\n".join(wrapped(line) for line in opening if line),
        wrapped(f"Where to look: {place}. The answers agree on the place.") if place else "",
        _section("Observed", anomalies),
        "\n".join(["Checks that rule each guess in or out, strongest first", *checks])
        if checks
        else "",
    ]


def _check(rank: int, check: Check) -> str:
    about = ", ".join(
        filter(None, (check.category, check.region, counted(check.answers, "answer")))
    )
    guess = about
    if hypothesis := (check.hypothesis or "").strip():
        guess = f"{hypothesis}\n({about})" if "\n" in hypothesis else f"{hypothesis} ({about})"
    lines = [_told(f"{rank}. {guess}", indent=2, hang=3)]
    if check.verification:
        step = textwrap.indent(check.verification.strip(), " " * len("     Check: ")).lstrip()
        lines.append(f"     Check: {step}")
    return "\n".join(lines)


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
        )
        if value is not None and figures.valid >= 2
    ]
    used = f"Answers: {decision.answers_used} of at most {decision.policy.repeats}"
    return f"{used}; {', '.join(measures)}." if measures else f"{used}."
