"""Tells when the answers still to come can change neither the verdict nor what is claimed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb, fsum

from evaluator.answers.answer import Answer, Citation, InvalidReason
from evaluator.gate.rule import Rule, Verdict, verdict_of
from evaluator.gate.score import Claim, Component
from evaluator.metrics.agreement import measure_agreement
from evaluator.metrics.jaccard import cited_evidence, overlap
from evaluator.metrics.region import vote_bounds


@dataclass(frozen=True, slots=True)
class _Outlook:
    """Where a measure can end. `low` is None when it may end unknown."""

    low: float | None
    high: float | None
    winner_is_fixed: bool = False


_OPEN = _Outlook(None, 1.0)


def settled_verdict(
    answers: Sequence[Answer], rule: Rule, *, sources_may_grow: bool = False
) -> Verdict | None:
    """The verdict that all the rule's answers will give, or None while the rest could change it.

    When later replies can bring in more sources, the quotes and places of these answers may yet
    be read differently, and only their categories are relied on.
    """
    remaining = rule.repeats - len(answers)
    if not remaining:
        return verdict_of(measure_agreement(answers), rule)
    valid = [answer for answer in answers if answer.valid]
    outlooks: dict[Component, _Outlook] = {
        "cause_certainty": _category_outlook(valid, remaining, rule.repeats),
        "jaccard": _OPEN,
        "region_consensus": _OPEN,
    }
    if not sources_may_grow:
        outlooks["jaccard"] = _overlap_outlook(valid, remaining)
        outlooks["region_consensus"] = _region_outlook(valid, remaining, rule.repeats)
    if not rule.passes({name: outlook.high for name, outlook in outlooks.items()}):
        return Verdict.UNCERTAIN
    claim_is_fixed = (
        rule.claim is not Claim.HYPOTHESIS
        and (outlooks["cause_certainty"].winner_is_fixed or not rule.claim.on_category)
        and (outlooks["region_consensus"].winner_is_fixed or not rule.claim.on_region)
    )
    if claim_is_fixed and rule.passes({name: outlook.low for name, outlook in outlooks.items()}):
        return Verdict.SHOW
    return None


def stop_early(
    answers: Sequence[Answer], rule: Rule, *, sources_may_grow: bool = False
) -> tuple[Verdict, int]:
    """The verdict on recorded answers, and how many it takes. Too few of them give "uncertain"."""
    for used in range(len(answers) + 1):
        if verdict := settled_verdict(answers[:used], rule, sources_may_grow=sources_may_grow):
            return verdict, used
    return Verdict.UNCERTAIN, len(answers)


def answers_to_ask(answers: Sequence[Answer], rule: Rule, *, sources_may_grow: bool = False) -> int:
    """How many answers can be requested together, since fewer would hardly settle the verdict.

    It tries the extremes: answers that are invalid, that agree, and that agree with nothing.
    """
    remaining = rule.repeats - len(answers)
    representative = measure_agreement(answers).representative
    typical = next((one for one in answers if one.repeat == representative), _unlike_any(0))
    futures = [
        [Answer(0, InvalidReason.UNPARSABLE)] * remaining,
        [typical] * remaining,
        [replace(_unlike_any(place), regions=()) for place in range(remaining)],
    ]
    for count in range(1, remaining):
        for future in futures:
            if settled_verdict(
                [*answers, *future[:count]], rule, sources_may_grow=sources_may_grow
            ):
                return count
    return remaining


def _unlike_any(place: int) -> Answer:
    name = f"\0{place}"
    return Answer(
        0, stated_category=name, regions=(name,), evidence=(Citation(name, name, (name,)),)
    )


def _category_outlook(valid: Sequence[Answer], remaining: int, total: int) -> _Outlook:
    counts = Counter(answer.category for answer in valid if answer.category is not None)
    first, second, *_ = [*sorted(counts.values(), reverse=True), 0, 0]
    # A possible tie is left open: a request that timed out may have been the one to break it.
    return _Outlook(first / total or None, (first + remaining) / total, first > second + remaining)


def _overlap_outlook(valid: Sequence[Answer], remaining: int) -> _Outlook:
    evidence = cited_evidence(valid)
    count = len(evidence)
    if count < 2:
        return _Outlook(None, 1.0 if count + remaining >= 2 else None)
    shared = fsum(overlap(*pair) for pair in combinations(evidence, 2))
    # Jaccard distance obeys the triangle inequality: no answer is close to several that are apart.
    best_newcomer = count - (comb(count, 2) - shared) / (count - 1)
    high = (shared + remaining * best_newcomer + comb(remaining, 2)) / comb(count + remaining, 2)
    return _Outlook(shared / comb(count + remaining, 2), high)


def _region_outlook(valid: Sequence[Answer], remaining: int, total: int) -> _Outlook:
    """Spellings and bare lines are regrouped as answers arrive, so votes have bounds."""
    votes = vote_bounds([answer.regions or () for answer in valid])
    if votes is None:
        return _Outlook(None, remaining / total)
    return _Outlook(
        float(votes.leader / total),
        float((votes.most + remaining) / total),
        votes.leader > votes.rival + remaining,
    )
