"""What a decision says: a diagnosis, or why there is none, what was seen and what to check."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from evaluator.answers.answer import Answer, Citation
from evaluator.answers.stories import SAME_WORDS
from evaluator.common.clock import now
from evaluator.crashes.parse import parse_trace
from evaluator.gate.collector import AnswerCollector
from evaluator.gate.decision import (
    Agreement,
    Anomaly,
    Check,
    CrashRecord,
    CutShort,
    Decision,
    Diagnosis,
    PolicySummary,
    Quote,
    SignalValue,
    Verdict,
)
from evaluator.gate.policy import Policy
from evaluator.gate.rule import DefaultRule, Rule, StoryCheck, ThresholdRule
from evaluator.gate.score import SIGNALS, Claim, Score, rounded
from evaluator.metrics.agreement import Cutoffs, agrees_on_place
from evaluator.metrics.region import group_nearby
from evaluator.metrics.summary import CellSummary
from evaluator.results.cell import count_cached, is_invalid_prose

_MOST_ANOMALIES = 8
_CUTOFFS = Cutoffs()
_COVERED = {
    Claim.REGION: "the place",
    Claim.CATEGORY: "the category",
    Claim.BOTH: "the category and the place",
}

_DEFAULT_SUMMARY = PolicySummary(
    status="uncalibrated", repeats=DefaultRule.repeats, claim="category"
)


class Interruption(NamedTuple):
    """What ended the asking before there was a verdict."""

    kind: CutShort
    reason: str


def build_decision(
    collector: AnswerCollector, outcome: Verdict | Interruption, policy: Policy | None
) -> Decision:
    context, rule, sample = collector.context, collector.rule, collector.context.sample
    interruption = outcome if isinstance(outcome, Interruption) else None
    summary = collector.summary_of_all_received() if interruption else collector.summary
    answers, replies = summary.given, collector.replies
    provenances = filter(None, (raw.reply.provenance for raw in replies.values()))
    versions = tuple(sorted({one.model_version for one in provenances if one.model_version}))
    warnings = _reply_warnings(collector, answers)
    calibrated = policy.observed.model_versions if policy else ()
    if calibrated and (new := {*versions} - {*calibrated}):
        warnings.append(
            f"The policy was not calibrated on {min(new)}, which answered. Calibrate again."
        )
    warnings += _story_warnings(summary, rule)
    decision = Decision(
        # The prefix keeps a spreadsheet from reading it as a number.
        id=f"d-{secrets.token_hex(8)}",
        verdict=outcome if isinstance(outcome, Verdict) else Verdict.UNCERTAIN,
        answers_used=len(answers),
        score=policy.rule.score.of(summary, rule.claim) if policy and answers else None,
        signals=_signals_of(summary, policy.rule.score) if policy and answers else (),
        model_versions=versions,
        agreement=Agreement.model_validate(summary, from_attributes=True),
        policy=policy.summary if policy else _DEFAULT_SUMMARY,
        setup=context.setup.name,
        decided_at=now(),
        crash=CrashRecord(
            id=sample.id,
            key=sample.crash_key,
            trace=sample.trace,
            question=sample.question,
            commit=sample.commit,
            files=tuple(sample.sources),
        ),
    )
    if outcome is Verdict.SHOW:
        diagnosis = _diagnosis_of(answers, summary, rule.claim, policy)
        warnings += _diagnosis_warnings(diagnosis, summary, answers)
        return decision.model_copy(update={"diagnosis": diagnosis, "warnings": tuple(warnings)})
    reason = interruption.reason if interruption else _why_uncertain(answers, summary, rule)
    return decision.model_copy(
        update={
            "reason": reason,
            "cut_short": interruption.kind if interruption else None,
            "where_to_look": _where_to_look(summary, rule.claim),
            "anomalies": _anomalies_of(sample.trace, answers),
            "checks": _checks_of(answers, summary),
            "warnings": tuple(warnings),
        }
    )


def _reply_warnings(collector: AnswerCollector, answers: Sequence[Answer]) -> list[str]:
    """What makes these answers worth less than their agreement suggests."""
    warnings, prompt = [], collector.context.prompt
    if prompt and prompt.trimmed:
        warnings.append(f"The crash was trimmed to fit the model: {prompt.trimmed}")
    if count_cached(answers):
        warnings.append("Some replies are copies from a cache, so their agreement is no evidence.")
    prose = sum(is_invalid_prose(collector.replies[one.repeat], one) for one in answers)
    if 2 * prose > len(answers):
        warnings.append(
            "Most replies are prose, not JSON. To read prose, use a setup whose arm is "
            "free-text (--arm free-text)."
        )
    return warnings


def _signals_of(summary: CellSummary, score: Score) -> tuple[SignalValue, ...]:
    signals = []
    for name, times in score.weights.items():
        value, weight = summary[name], times / sum(score.weights.values())
        lost = None if value is None else rounded(weight * (1 - value))
        title = SIGNALS[name].title
        signals.append(SignalValue(name=name, title=title, value=value, weight=weight, lost=lost))
    return tuple(sorted(signals, key=lambda one: -1 if one.lost is None else -one.lost))


def _story_warnings(summary: CellSummary, rule: Rule) -> list[str]:
    if rule.stories is None:
        return []
    if reason := summary.stories_uncompared:
        return [f"The stories were not compared, so the answers may name rival causes: {reason}."]
    calibrated, used = rule.stories.reader, summary.story_reader
    if calibrated and used and used not in (calibrated, SAME_WORDS):
        return [f"The stories were compared by {used}, but in calibration by {calibrated}."]
    return []


def _why_uncertain(answers: Sequence[Answer], summary: CellSummary, rule: Rule) -> str:
    if rule.threshold is None:
        return "The policy certified no threshold, so it shows nothing."
    invalid = [answer.invalid_reason for answer in answers if answer.invalid_reason]
    unusable = (
        f"{len(invalid)} of {len(answers)} could not be used ({', '.join(sorted(set(invalid)))})"
    )
    if summary.valid < 2 and invalid:
        return f"Too few answers were valid: {unusable}."
    if missing := [
        SIGNALS[name].measured_on
        for name in rule.signals
        if summary[name] is None and summary.valid >= SIGNALS[name].fewest_answers
    ]:
        return f"The answers give no {' or '.join(missing)}, which the rule needs."
    if rule.stories and (about_stories := _why_stories_fail(summary, rule, rule.stories)):
        return about_stories
    if invalid:
        return f"Too few answers agree, as {unusable}."
    among_others = summary.region_named == 1 and summary.region_consensus != 1
    if among_others and {"region_consensus", "place_votes"} & {*rule.signals}:
        return (
            "Every answer names the leading place, but others are named beside it, which leaves "
            f"it {summary.region_consensus:.0%} of the votes. The score falls short."
        )
    if summary.cause_certainty == 1 and rule.claim.on_category:
        what = "the evidence" if among_others else "the evidence or the place"
        return f"The answers name the same kind of cause, but differ on {what}."
    if isinstance(rule, ThresholdRule) and summary.region_consensus == 1 and rule.claim.on_region:
        return "The answers agree on the place, but the other signals leave the score short."
    return "The answers do not agree enough."


def _why_stories_fail(summary: CellSummary, rule: Rule, stories: StoryCheck) -> str | None:
    if stories.finds_rivals(summary):
        return f"The answers tell {summary.story_count} rival stories of what caused the crash."
    why = summary.stories_uncompared
    if why and not rule.may_show(summary) and rule.scores_enough(summary):
        return f"Only answers that tell one story are shown, and these were not compared: {why}."
    return None


def _diagnosis_of(
    answers: Sequence[Answer], summary: CellSummary, claim: Claim, policy: Policy | None
) -> Diagnosis:
    """In the words of the most representative of the answers that make the claim."""
    placed = _with_regions(answers)
    representative = _representative(placed, summary, claim)
    shown, regions = next(pair for pair in placed if pair[0].repeat == representative)
    in_place = summary.region in regions
    region = summary.region if in_place or claim.on_region else next(iter(regions), None)
    story = next((one for one in summary.stories or () if shown.repeat in one), None)
    agreeing = [
        answer
        for answer, named in placed
        if answer.category == shown.category
        and (region in named or region is None)
        and (story is None or answer.repeat in story)
    ]
    return Diagnosis(
        hypothesis=shown.hypothesis,
        category=shown.category,
        region=region,
        location=shown.location if regions[:1] == (region,) else region,
        evidence=tuple(quote for quote in _quotes(shown.evidence) if quote.span),
        counter_evidence=_quotes(shown.counter_evidence),
        verification=_strongest([shown, *agreeing]).verification,
        confidence=shown.confidence,
        not_covered=_not_covered(policy) if policy and shown.hypothesis else None,
    )


def _representative(
    placed: Sequence[tuple[Answer, tuple[str, ...]]], summary: CellSummary, claim: Claim
) -> int | None:
    """Of those that make the claim, one that tells the commonest story."""
    if claim is Claim.HYPOTHESIS or not (summary.stories or claim is Claim.REGION):
        return summary.representative
    claiming = [
        answer
        for answer, regions in placed
        if (answer.category == summary.category or not claim.on_category)
        and (summary.region in regions or not claim.on_region)
    ]
    stories = summary.stories or ()
    telling = ([one for one in claiming if one.repeat in story] for story in stories)
    chosen = next(filter(None, telling), claiming)
    # Likenesses are to all the answers, so the stories of a part cannot be grouped again.
    chosen = [replace(one, likeness=None, stated_category=one.category) for one in chosen]
    return CellSummary(chosen).representative if chosen else summary.representative


def _not_covered(policy: Policy) -> str | None:
    if policy.claim not in _COVERED:
        return None
    by = "certificate" if policy.certified else "policy"
    return (
        f"The wording of this hypothesis is not covered: the {by} is about "
        f"{_COVERED[policy.claim]} only, and the explanation may still be wrong."
    )


def _diagnosis_warnings(
    diagnosis: Diagnosis, summary: CellSummary, answers: Sequence[Answer]
) -> list[str]:
    warnings = []
    if summary.jaccard is not None and summary.jaccard <= _CUTOFFS.jaccard:
        warnings.append(
            "The agreement is only on the surface: the answers rest on different evidence."
        )
    if summary.stories and (others := sum(map(len, summary.stories[1:]))):
        warnings.append(
            f"Another story seems to be told by {others} of the {summary.answers} answers."
        )
    same_words = (one for one in answers if one.hypothesis == diagnosis.hypothesis)
    checked = any(quote.checked for one in same_words for quote in one.evidence or ())
    if summary.jaccard is not None and checked and not diagnosis.evidence:
        warnings.append("None of the evidence quoted for this diagnosis is in the crash.")
    return warnings


def _anomalies_of(trace: str, answers: Sequence[Answer]) -> tuple[Anomaly, ...]:
    """The spans that most answers cite, after the error and its origin if none cites those."""
    spans: dict[tuple[str, ...], str] = {}
    cited: Counter[tuple[str, ...]] = Counter()
    for answer in answers:
        found = {one.units: one.span for one in answer.evidence or () if one.span}
        spans = found | spans
        cited.update(found.keys())
    commonest = [
        Anomaly(span=spans[units].strip(), cited_by=count)
        for units, count in cited.most_common(_MOST_ANOMALIES)
    ]
    uncited = [
        Anomaly(span=line, cited_by=0)
        for line in _error_and_origin(trace)
        if not any(line in one.span or one.span in line for one in commonest)
    ]
    return (*uncited, *commonest)


def _checks_of(answers: Sequence[Answer], summary: CellSummary) -> tuple[Check, ...]:
    """One for each rival story. Answers that tell none differ by their category or place.

    The most falsifiable step comes first.
    """
    stories = enumerate(summary.stories or ())
    story_of = {repeat: number for number, repeats in stories for repeat in repeats}
    rivals: dict[object, list[Answer]] = defaultdict(list)
    first_region = {}
    for answer, regions in _with_regions(answers):
        first_region[answer.repeat] = region = next(iter(regions), None)
        story = story_of.get(answer.repeat)
        if story is not None and summary.rival_stories:
            rivals[story].append(answer)
        elif answer.hypothesis or regions:
            rivals[story, answer.category, region].append(answer)
    checks = []
    for group in rivals.values():
        strongest = _strongest(group)
        checks.append(
            Check(
                hypothesis=strongest.hypothesis,
                category=strongest.category,
                region=first_region[strongest.repeat],
                answers=len(group),
                verification=strongest.verification,
                falsifiability=strongest.falsifiability,
            )
        )
    return tuple(sorted(checks, key=lambda check: (-(check.falsifiability or 0), -check.answers)))


def _where_to_look(summary: CellSummary, claim: Claim) -> str | None:
    """The place, if the answers agree on it, unless that is the very claim being withheld."""
    agreed = summary.valid >= 2 and agrees_on_place(summary, _CUTOFFS)
    return summary.region if agreed and claim is not Claim.REGION else None


def _with_regions(answers: Sequence[Answer]) -> list[tuple[Answer, tuple[str, ...]]]:
    valid = [answer for answer in answers if answer.valid]
    return list(zip(valid, group_nearby([answer.regions or () for answer in valid]), strict=True))


def _strongest(answers: Sequence[Answer]) -> Answer:
    return max(answers, key=lambda answer: (bool(answer.verification), answer.falsifiability or 0))


def _quotes(citations: Sequence[Citation] | None) -> tuple[Quote, ...]:
    distinct = {citation.units or citation.quote: citation for citation in citations or ()}
    return tuple(Quote(quote=citation.quote, span=citation.span) for citation in distinct.values())


def _error_and_origin(trace: str) -> list[str]:
    """The line that states the error, and the innermost frame of the application."""
    parsed = parse_trace(trace)
    lines = [line.strip() for line in trace.split("\n")]
    said = [part for part in (parsed.error_type, (parsed.message or "").split("\n")[0]) if part]
    stating = [line for line in lines if said and all(part in line for part in said)]
    origin = parsed.origin
    placing = (
        [lines[row] for row in origin.rows if str(origin.line) in lines[row]] if origin else []
    )
    return list(dict.fromkeys([*stating[-1:], *placing[:1]]))
