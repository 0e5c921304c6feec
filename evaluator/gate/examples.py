"""Few-shot examples from diagnoses that were confirmed, and quickly."""

from evaluator.errors import InputError
from evaluator.setups.setup import Example
from evaluator.store.database import Database
from evaluator.store.decision_record import CrashNote, Diagnosis
from evaluator.store.decisions import all_outcomes

QUICK_MINUTES = 15
MOST_EXAMPLES = 3


def confirmed_examples(database: Database) -> tuple[Example, ...]:
    """The most quickly verified, one a crash, and of different categories where there are any."""
    quick = [
        (outcome.minutes, decision.crash, diagnosis)
        for outcome, decision in all_outcomes(database)
        if outcome.outcome == "confirmed"
        and outcome.minutes is not None
        and outcome.minutes <= QUICK_MINUTES
        and decision
        and (diagnosis := decision.diagnosis)
        and diagnosis.hypothesis
        and diagnosis.evidence
    ]
    by_trace: dict[str, Example] = {}
    for _, crash, confirmed in sorted(quick, key=lambda entry: entry[0]):
        by_trace.setdefault(crash.trace, _example(crash, confirmed))
    if not by_trace:
        raise InputError(
            f"no diagnosis has been confirmed within {QUICK_MINUTES} minutes yet; record one with "
            "`driftgate feedback ID --outcome confirmed --minutes X`"
        )
    examples = list(by_trace.values())
    categories = [example.answer.get("category") for example in examples]
    places = sorted(range(len(examples)), key=lambda at: categories.index(categories[at]) < at)
    return tuple(examples[at] for at in places[:MOST_EXAMPLES])


def _example(crash: CrashNote, diagnosis: Diagnosis) -> Example:
    answer = {
        "fault_hypothesis": diagnosis.hypothesis,
        "category": diagnosis.category,
        "fault_location": diagnosis.location,
        "evidence_from_stack": [quote.span.strip() for quote in diagnosis.evidence if quote.span],
        "counter_evidence": [one.span.strip() for one in diagnosis.counter_evidence if one.span],
        "verification_code": diagnosis.verification,
        "confidence": diagnosis.confidence,
    }
    given = {field: value for field, value in answer.items() if value is not None}
    return Example(crash_key=crash.key, trace=crash.trace, answer=given)
