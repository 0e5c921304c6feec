"""What a decision says: a diagnosis, or why there is none, what was seen and what to check."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evaluator.answers.answer import Answer, Citation
from evaluator.answers.stories import SAME_WORDS
from evaluator.common.clock import now
from evaluator.crashes.parse import parse_trace
from evaluator.gate.binding import Conditions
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
from evaluator.gate.rule import DEFAULT_RULE, DefaultRung, Rule, Ruling, ThresholdRung
from evaluator.gate.score import SIGNALS, Claim, rounded, signal_value
from evaluator.metrics.agreement import Cutoffs, agrees_on_place, most_typical
from evaluator.metrics.region import group_nearby
from evaluator.metrics.summary import CellSummary
from evaluator.results.cell import count_cached, is_invalid_prose, total

_MOST_ANOMALIES = 8
_CUTOFFS = Cutoffs()
_COVERED = {Claim.CATEGORY: "the category", Claim.BOTH: "the category and the place"}
_DEFAULT_SUMMARY = PolicySummary(
    status="uncalibrated", repeats=DEFAULT_RULE.repeats, claim="category"
)

_Rung = ThresholdRung | DefaultRung


class Interruption(NamedTuple):
    """What ended the asking before there was a verdict."""

    kind: CutShort
    reason: str


def build_decision(
    collector: AnswerCollector,
    outcome: Ruling | Interruption,
    policy: Policy | None,
    *,
    tests: bool,
) -> Decision:
    """`tests` says that the gate tries patches, even if these answers hold none."""
    context, sample = collector.context, collector.context.sample
    if isinstance(outcome, Ruling):
        ruling = outcome
        summary = collector.first_answers.get(ruling.answers_used, CellSummary([]))
    else:
        summary = collector.summary_of_all_received()
        answers = summary if summary.answers else None
        ruling = Ruling(Verdict.UNCERTAIN, summary.answers, collector.rule.lead, answers)
    replies = [raw.reply for raw in collector.replies.values()]
    versions = {reply.provenance.model_version for reply in replies if reply.provenance}
    conditions = Conditions(
        code=collector.has_code,
        tried_patches=tests or summary.fix_share is not None,
        model_versions=tuple(sorted(filter(None, versions))),
    )
    differences = _reading_differences(summary, ruling.rung)
    if policy:
        differences += policy.conditions.differences(conditions)
        if others := [name for name in collector.named_models if not policy.is_for_model(name)]:
            differences.append(f"it was not calibrated on {min(others)}, which answered")
    warnings = _reply_warnings(collector, summary.given) + _story_warnings(summary, ruling.rung)
    if policy and policy.certified and policy.rule.asks:
        warnings += [f"The certificate does not hold: {difference}." for difference in differences]
    decision = Decision(
        # The prefix keeps a spreadsheet from reading it as a number.
        id=f"d-{secrets.token_hex(8)}",
        verdict=ruling.verdict,
        places=ruling.places,
        cost=total([reply.cost for reply in replies]),
        answers_used=ruling.answers_used,
        score=ruling.score,
        signals=_signals_of(ruling),
        model_versions=conditions.model_versions,
        warnings=tuple(warnings),
        agreement=Agreement.model_validate(summary, from_attributes=True),
        policy=(
            policy.summary(ruling.rung.claim, holds=not differences) if policy else _DEFAULT_SUMMARY
        ),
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
    if ruling.verdict is Verdict.SHOW:
        return _with_diagnosis(decision, summary, ruling.rung.claim)
    claims_places = any(rung.claim is Claim.REGION for rung in collector.rule.rungs)
    agreed = summary.valid >= 2 and agrees_on_place(summary, _CUTOFFS)
    return decision.model_copy(
        update={
            "reason": _why_no_cause(outcome, summary, collector.rule),
            "cut_short": outcome.kind if isinstance(outcome, Interruption) else None,
            # A rule that has a rung for places gives them only through that rung.
            "where_to_look": summary.region if agreed and not claims_places else None,
            "anomalies": _anomalies_of(sample.trace, summary.given),
            "checks": _checks_of(summary),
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


def _signals_of(ruling: Ruling) -> tuple[SignalValue, ...]:
    rung, answers = ruling.rung, ruling.answers
    if answers is None or isinstance(rung, DefaultRung):
        return ()
    signals, size = [], ruling.size or len(rung.scores(answers))
    for name, times in rung.score.weights.items():
        value, weight = signal_value(answers, name, size), times / sum(rung.score.weights.values())
        lost = None if value is None else rounded(weight * (1 - value))
        title = SIGNALS[name].title
        signals.append(SignalValue(name=name, title=title, value=value, weight=weight, lost=lost))
    return tuple(sorted(signals, key=lambda one: -1 if one.lost is None else -one.lost))


def _story_warnings(summary: CellSummary, rung: _Rung) -> list[str]:
    if rung.stories and rung.claim is not Claim.REGION and (why := summary.stories_uncompared):
        return [f"The stories were not compared, so the answers may name rival causes: {why}."]
    return []


def _reading_differences(summary: CellSummary, rung: _Rung) -> list[str]:
    """How these answers were obtained or read otherwise than those of calibration."""
    found = ["the answers are not independent"] if count_cached(summary.given) else []
    calibrated, used = rung.stories and rung.stories.reader, summary.story_reader
    if calibrated and used and used not in (calibrated, SAME_WORDS):
        found.append(f"the stories were compared by {used}, but in calibration by {calibrated}")
    return found


def _why_no_cause(outcome: Ruling | Interruption, summary: CellSummary, rule: Rule) -> str:
    if isinstance(outcome, Interruption):
        return outcome.reason
    if not rule.asks:
        return "The policy certified no threshold, so it shows nothing."
    if rule.lead is outcome.rung and outcome.verdict is Verdict.LOCATE:
        return "The policy vouches for places, and not for causes."
    return _why_withheld(summary, rule.lead)


def _why_withheld(summary: CellSummary, rung: _Rung) -> str:
    invalid = summary.answers - summary.valid
    unusable = (
        f"{invalid} of {summary.answers} could not be used ({', '.join(sorted(summary.invalid))})"
    )
    if summary.valid < 2 and invalid:
        return f"Too few answers were valid: {unusable}."
    if rung.claim is Claim.HYPOTHESIS and not summary.representative_has_hypothesis:
        return "The typical answer states no cause."
    if rung.claim.is_refuted(summary):
        return "The answers were tried, and failed: their patch or their check does not hold."
    if missing := [
        SIGNALS[name].measured_on
        for name in rung.signals
        if summary[name] is None and summary.valid >= SIGNALS[name].fewest_answers
    ]:
        return f"The answers give no {' or '.join(missing)}, which the rule needs."
    if rung.stories and rung.stories.finds_rivals(summary):
        return f"The answers tell {summary.story_count} rival stories of what caused the crash."
    if (
        (why := summary.stories_uncompared)
        and rung.scores_enough(summary)
        and not rung.may_show(summary)
    ):
        return f"Only answers that tell one story are shown, and these were not compared: {why}."
    return f"Too few answers agree, as {unusable}." if invalid else _what_differs(summary, rung)


def _what_differs(summary: CellSummary, rung: _Rung) -> str:
    if "fix_share" in rung.signals and summary.fix_share != 1:
        return f"Only {summary.fix_share:.0%} of the answers' patches pass the tests."
    among_others = summary.region_named == 1 and summary.region_consensus != 1
    if among_others and {"region_consensus", "place_votes"} & {*rung.signals}:
        return (
            "Every answer names the leading place, but others are named beside it, which leaves "
            f"it {summary.region_consensus:.0%} of the votes. The score falls short."
        )
    if summary.cause_certainty == 1 and rung.claim.on_category:
        what = "the evidence" if among_others else "the evidence or the place"
        return f"The answers name the same kind of cause, but differ on {what}."
    if summary.region_consensus == 1 and rung.claim.on_region:
        return "The answers agree on the place, but the other signals leave the score short."
    return "The answers do not agree enough."


def _with_diagnosis(decision: Decision, summary: CellSummary, claim: Claim) -> Decision:
    placed, story_of = _with_regions(summary), _story_numbers(summary)
    repeat = summary.representative if claim is Claim.HYPOTHESIS else _best_claimant(summary, claim)
    shown, regions = next(pair for pair in placed if pair[0].repeat == repeat)
    in_place = summary.region in regions
    region = summary.region if in_place or claim.on_region else next(iter(regions), None)
    agreeing = [
        answer
        for answer, named in placed
        if answer.category == shown.category and not answer.refuted
        if region in named or region is None
        if story_of.get(answer.repeat) == story_of.get(shown.repeat)
    ]
    diagnosis = Diagnosis(
        hypothesis=shown.hypothesis,
        category=shown.category,
        region=region,
        location=shown.location if regions[:1] == (region,) else region,
        evidence=tuple(quote for quote in _quotes(shown.evidence) if quote.span),
        counter_evidence=_quotes(shown.counter_evidence),
        verification=_strongest([shown, *agreeing]).verification,
        confidence=shown.confidence,
        patch=shown.patch,
        fix_passed=shown.fix_passed,
        not_covered=_not_covered(decision.policy, claim) if shown.hypothesis else None,
    )
    warnings = (*decision.warnings, *_diagnosis_warnings(diagnosis, summary, shown))
    in_short = {"cause": _one_line(shown), "places": (region,) if region else ()}
    return decision.model_copy(update=in_short | {"diagnosis": diagnosis, "warnings": warnings})


def _best_claimant(summary: CellSummary, claim: Claim) -> int | None:
    """The typical answer, of those in the commonest category with the best test result."""
    placed, story_of = _with_regions(summary), _story_numbers(summary)

    def rank(candidate: tuple[Answer, tuple[str, ...]]) -> tuple[int, ...]:
        answer, regions = candidate
        return (
            answer.category == summary.category,
            not answer.refuted,
            bool(answer.fix_passed),
            summary.region in regions or not claim.on_region,
            -story_of.get(answer.repeat, len(placed)),
        )

    best = max(map(rank, placed))
    answers, ballots = zip(*(pair for pair in placed if rank(pair) == best), strict=True)
    return most_typical(answers, ballots, summary.category, summary.region)


def _not_covered(policy: PolicySummary, claim: Claim) -> str | None:
    if claim not in _COVERED or policy.status == "uncalibrated":
        return None
    by = "certificate" if policy.status == "certified" else "policy"
    return (
        f"The wording of this hypothesis is not covered: the {by} is about "
        f"{_COVERED[claim]} only, and the explanation may still be wrong."
    )


def _diagnosis_warnings(diagnosis: Diagnosis, summary: CellSummary, shown: Answer) -> list[str]:
    warnings = []
    if summary.jaccard is not None and summary.jaccard <= _CUTOFFS.jaccard:
        warnings.append(
            "The agreement is only on the surface: the answers rest on different evidence."
        )
    if summary.stories and (others := sum(map(len, summary.stories[1:]))):
        warnings.append(
            f"Another story seems to be told by {others} of the {summary.answers} answers."
        )
    checked = any(quote.checked for quote in shown.evidence or ())
    if summary.jaccard is not None and checked and not diagnosis.evidence:
        warnings.append("None of the evidence quoted for this diagnosis is in the crash.")
    return warnings


def _anomalies_of(trace: str, answers: Sequence[Answer]) -> tuple[Anomaly, ...]:
    """The spans that most answers cite. The error and its origin come first if none cites them."""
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


def _checks_of(summary: CellSummary) -> tuple[Check, ...]:
    """One for each rival story. With no rivals, one for each story, category and place.

    A passing fix comes first, and then the most falsifiable step.
    """
    story_of = _story_numbers(summary)
    rivals: dict[object, list[Answer]] = defaultdict(list)
    first_region = {}
    for answer, regions in _with_regions(summary):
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
                cause=_one_line(strongest),
                hypothesis=strongest.hypothesis,
                category=strongest.category,
                region=first_region[strongest.repeat],
                answers=len(group),
                verification=strongest.verification,
                falsifiability=strongest.falsifiability,
                fix_passed=strongest.fix_passed,
            )
        )
    checks.sort(key=lambda one: (not one.fix_passed, -(one.falsifiability or 0), -one.answers))
    return tuple(checks)


def _one_line(answer: Answer) -> str | None:
    return " ".join((answer.cause or answer.hypothesis or "").split()) or None


def _story_numbers(summary: CellSummary) -> dict[int, int]:
    """By repeat. The commonest story is 0."""
    stories = enumerate(summary.stories or ())
    return {repeat: number for number, repeats in stories for repeat in repeats}


def _with_regions(summary: CellSummary) -> list[tuple[Answer, tuple[str, ...]]]:
    ballots = group_nearby([answer.regions or () for answer in summary.usable])
    return list(zip(summary.usable, ballots, strict=True))


def _strongest(answers: Sequence[Answer]) -> Answer:
    return max(
        answers,
        key=lambda one: (bool(one.fix_passed), bool(one.verification), one.falsifiability or 0),
    )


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
