"""What came of the causes and places shown. That is a biased sample, and certifies nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

from evaluator.calibration.monitoring import Period, error_readings
from evaluator.common.errors import InputError
from evaluator.exchange.decisions import decided_outcomes
from evaluator.exchange.label_sheets import locations_text
from evaluator.gate.decision import CrashRecord, Diagnosis, PolicySummary, Verdict
from evaluator.setups.setup import Example
from evaluator.store.database import Database
from evaluator.store.decisions import Outcome, decision_counts, live_decisions

DATA_SET_COLUMNS = (
    "decision_id",
    "decided_at",
    "setup",
    "policy",
    "verdict",
    "sample_id",
    "hypothesis",
    "category",
    "region",
    "verification",
    "cause_certainty",
    "jaccard",
    "region_consensus",
    "outcome",
    "minutes",
    "real_cause",
    "author",
    "recorded_at",
    "trace",
)

QUICK_MINUTES = 15
MOST_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class LiveRecord:
    """One setup under one rung. Outcomes count only where a cause or places were shown."""

    setup: str
    policy: PolicySummary
    decisions: int
    shown: int
    confirmed: int
    refuted: int
    ignored: int
    median_minutes: float | None
    """To confirm or refute."""
    too_wrong: Period | None
    """The outcomes that the sequential test finds beyond chance."""

    @property
    def verified(self) -> int:
        return self.confirmed + self.refuted

    @property
    def confirmation_rate(self) -> float | None:
        return self.confirmed / self.verified if self.verified else None

    @property
    def adoption_rate(self) -> float | None:
        reported = self.verified + self.ignored
        return self.verified / reported if reported else None

    @property
    def live_error(self) -> float | None:
        return self.refuted / self.verified if self.verified else None

    @property
    def warning(self) -> str | None:
        certified, error = self.policy.max_error, self.live_error
        if certified is None or error is None:
            return None
        error_of = "live error of the places" if self.policy.claim == "region" else "live error"
        above = f"above the {100 * certified:g}% that was certified"
        if run := self.too_wrong:
            return (
                f"{self.setup}: the {error_of} is {run.value:.0%} ({run.value * run.count:.0f} of "
                f"{run.count} refuted) since {run.first[:10]}, {above}. That is more than chance "
                "explains: label a fresh draw of crashes and calibrate again. "
                "`driftgate monitor` fails on it."
            )
        if error <= certified:
            return None
        return (
            f"{self.setup}: the {error_of} is {error:.0%} ({self.refuted} of {self.verified} "
            f"refuted), {above}. So few outcomes could still be chance."
        )

    def as_json(self) -> dict[str, Any]:
        counts = ("setup", "decisions", "shown", "confirmed", "refuted", "ignored")
        rates = ("confirmation_rate", "adoption_rate", "live_error", "median_minutes", "warning")
        figures = {key: getattr(self, key) for key in (*counts, *rates)}
        return figures | {"policy": self.policy.model_dump()}


def live_records(database: Database) -> list[LiveRecord]:
    outcomes: dict[tuple[str, PolicySummary], list[Outcome]] = defaultdict(list)
    for outcome, decision in decided_outcomes(database):
        if decision.verdict is not Verdict.UNCERTAIN:
            outcomes[decision.setup, decision.policy].append(outcome)
    # One rung's summary may be stored as several texts, which differ in their optional keys.
    decided: Counter[tuple[str, PolicySummary]] = Counter()
    shown: Counter[tuple[str, PolicySummary]] = Counter()
    for setup, summary, decisions, answered in decision_counts(database):
        key = setup, PolicySummary.model_validate_json(summary)
        decided[key] += decisions
        shown[key] += answered
    records = []
    for (setup, rule), decisions in decided.items():
        own = outcomes[setup, rule]
        counts = Counter(one.outcome for one in own)
        ended = counts["confirmed"], counts["refuted"], counts["ignored"]
        timed = [one.minutes for one in own if one.minutes is not None and one.outcome != "ignored"]
        minutes = median(timed) if timed else None
        too_wrong = _too_wrong(database, rule)
        records.append(
            LiveRecord(setup, rule, decisions, shown[setup, rule], *ended, minutes, too_wrong)
        )
    return records


def _too_wrong(database: Database, rule: PolicySummary) -> Period | None:
    if rule.max_error is None:
        return None
    judged = live_decisions(database, rule.id, only_judged=True)
    own = [one for one in judged if PolicySummary.model_validate_json(one.rung) == rule]
    return next(filter(None, (reading.departure for reading in error_readings(own))), None)


def outcome_rows(database: Database) -> Iterator[dict[str, Any]]:
    """The hypothesis-outcome data set, in `DATA_SET_COLUMNS`."""
    for outcome, decision in decided_outcomes(database):
        values = {
            **decision.as_json(),
            **decision.agreement.model_dump(),
            "region": locations_text(decision.places) or None,
            **(decision.diagnosis.model_dump() if decision.diagnosis else {}),
            **vars(outcome),
            "policy": decision.policy.status,
            "sample_id": decision.crash.id,
            "trace": decision.crash.trace,
        }
        yield {column: values.get(column) for column in DATA_SET_COLUMNS}


def confirmed_examples(database: Database) -> tuple[Example, ...]:
    """The diagnoses confirmed most quickly: one for each crash, and each category's first."""
    quick = [
        (outcome.minutes, decision.crash, diagnosis)
        for outcome, decision in decided_outcomes(database)
        if outcome.outcome == "confirmed"
        and outcome.minutes is not None
        and outcome.minutes <= QUICK_MINUTES
        and (diagnosis := decision.diagnosis)
        and diagnosis.hypothesis
        and diagnosis.evidence
    ]
    by_trace: dict[str, Example] = {}
    for _, crash, confirmed in sorted(quick, key=lambda entry: entry[0]):
        by_trace.setdefault(crash.trace, _example(crash, confirmed))
    if not by_trace:
        raise InputError(
            f"no diagnosis has been confirmed within {QUICK_MINUTES} minutes yet (a locate is no "
            "example); record one with `driftgate feedback ID --outcome confirmed --minutes X`"
        )
    examples = list(by_trace.values())
    quickest = {example.answer.get("category"): example for example in reversed(examples)}
    examples.sort(key=lambda example: example not in quickest.values())
    return tuple(examples[:MOST_EXAMPLES])


def _example(crash: CrashRecord, diagnosis: Diagnosis) -> Example:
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
