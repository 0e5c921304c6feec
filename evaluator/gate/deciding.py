"""Concludes an inquiry. Whatever the answers received do not settle is "uncertain"."""

import secrets
from collections.abc import Sequence
from typing import Literal, NamedTuple

from evaluator.answers.answer import Answer
from evaluator.clock import now
from evaluator.gate import explanation
from evaluator.gate.inquiry import Inquiry
from evaluator.gate.policy import Policy
from evaluator.gate.rule import DefaultRule, Rule, Verdict
from evaluator.metrics.agreement import measure_agreement
from evaluator.metrics.summary import Agreement
from evaluator.store.decision_record import Basis, CrashNote, Decision, Figures

_DEFAULT_BASIS = Basis(status="uncalibrated", repeats=DefaultRule.repeats, claim="category")
_MEASURED_ON = {
    "cause_certainty": "category",
    "jaccard": "evidence",
    "region_consensus": "location",
}


class Shortage(NamedTuple):
    """Why there may be fewer answers than the verdict needs."""

    kind: Literal["deadline", "provider", "missing_answers"]
    reason: str


def conclude(inquiry: Inquiry, policy: Policy | None, shortage: Shortage | None) -> Decision:
    answers, context, rule = inquiry.answers, inquiry.context, inquiry.rule
    sample, agreement, verdict = (
        context.sample,
        measure_agreement(answers),
        inquiry.verdict(answers),
    )
    shortage = None if verdict else shortage
    warnings = inquiry.caveats(policy.observed.model_versions if policy else ())
    decision = Decision(
        # The prefix keeps a spreadsheet from reading it as a number.
        id=f"d-{secrets.token_hex(8)}",
        verdict="show" if verdict is Verdict.SHOW else "uncertain",
        answers_used=len(answers),
        agreement=Figures.model_validate(agreement, from_attributes=True),
        policy=policy.basis if policy else _DEFAULT_BASIS,
        setup=context.setup.name,
        decided_at=now(),
        crash=CrashNote(id=sample.id, key=sample.crash_key, trace=sample.trace),
    )
    if verdict is Verdict.SHOW:
        diagnosis = explanation.diagnosis_of(answers, agreement, rule.claim)
        warnings += explanation.diagnosis_warnings(diagnosis, agreement, answers)
        return decision.model_copy(update={"diagnosis": diagnosis, "warnings": tuple(warnings)})
    return decision.model_copy(
        update={
            "reason": shortage.reason if shortage else _why_uncertain(answers, agreement, rule),
            "cut_short": shortage.kind if shortage else None,
            "where_to_look": explanation.where_to_look(agreement, rule.claim),
            "anomalies": explanation.anomalies_of(sample.trace, answers),
            "checks": explanation.checks_of(answers),
            "warnings": tuple(warnings),
        }
    )


def _why_uncertain(answers: Sequence[Answer], agreement: Agreement, rule: Rule) -> str:
    if not isinstance(rule, DefaultRule) and rule.threshold is None:
        return "The policy certified no threshold, so it shows nothing."
    invalid = [answer.invalid_reason for answer in answers if answer.invalid_reason]
    unusable = (
        f"{len(invalid)} of {len(answers)} could not be used ({', '.join(sorted(set(invalid)))})"
    )
    if agreement.valid < 2 and invalid:
        return f"Too few answers were valid: {unusable}."
    # Overlap is unknown for one answer, whatever it cites.
    measurable = [
        name for name in rule.components if agreement.valid >= (2 if name == "jaccard" else 1)
    ]
    if missing := [_MEASURED_ON[name] for name in measurable if getattr(agreement, name) is None]:
        return f"The answers give no {' or '.join(missing)}, which the rule needs."
    if invalid:
        return f"Too few answers agree, as {unusable}."
    among_others = agreement.region_named == 1 and agreement.region_consensus != 1
    if among_others and "region_consensus" in rule.components:
        return (
            "Every answer names the leading place, but others are named beside it, which leaves "
            f"it {agreement.region_consensus:.0%} of the votes. The score falls short."
        )
    if agreement.cause_certainty == 1 and rule.claim.on_category:
        what = "the evidence" if among_others else "the evidence or the place"
        return f"The answers name the same kind of cause, but differ on {what}."
    return "The answers do not agree enough."
