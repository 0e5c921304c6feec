"""From one cell's replies to its answers and its summary: the path that every reader shares."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evaluator.answers.answer import Answer, CutOffError, Followup, InvalidReason, RawAnswer
from evaluator.answers.repair import repair_prose
from evaluator.code.places import any_true, place_of
from evaluator.metrics import shares
from evaluator.metrics.agreement import Agreement, Cutoffs, measure_agreement, pattern
from evaluator.metrics.entropy import corrected_entropy, entropy
from evaluator.metrics.intervals import mean
from evaluator.metrics.jaccard import chance_jaccard, cited_evidence
from evaluator.results.analysis import CellContext, hypothesis_entropy, text_is_unread
from evaluator.results.labels import Knowledge, LabelStatus
from evaluator.setups.categories import category_named
from evaluator.store.labels import hypothesis_key

TRUSTED_CELL_SIZE = 5

_JSON_OBJECT = re.compile(r"""\{\s*(?:\\?["'“]|fault_hypothesis)""")


def marked_agreement(
    answers: Sequence[Answer], context: CellContext, knowledge: Knowledge
) -> Agreement:
    agreement = measure_agreement(answers)
    if not agreement.valid and not context.gives_regions:
        agreement = replace(agreement, region_consensus=None)
    if knowledge.status != "labelled":
        return agreement
    region_correct, incomparable = _mark_region(agreement, context, knowledge)
    return replace(
        agreement,
        category_correct=_category_correct(agreement, context, knowledge),
        region_correct=region_correct,
        region_incomparable=incomparable,
        verdict_correct=_verdict(answers, agreement, knowledge),
    )


def _category_correct(
    agreement: Agreement, context: CellContext, knowledge: Knowledge
) -> bool | None:
    truth = true_category(context, knowledge)
    if truth is None or agreement.cause_certainty is None:
        return None
    return agreement.category == truth


def true_category(context: CellContext, knowledge: Knowledge) -> str | None:
    """A truth from another category list says nothing about this one."""
    return category_named(knowledge.category or "", context.setup.categories)


def _mark_region(
    agreement: Agreement, context: CellContext, knowledge: Knowledge
) -> tuple[bool | None, str | None]:
    """Whether the region is right or, where it and its label cannot be compared, why not."""
    if not knowledge.locations or agreement.region_consensus is None:
        return None, None
    index, region = context.index, agreement.region
    truths = [truth for truth in knowledge.locations if index.regions(truth)]
    if not truths:
        return None, f"The label “{knowledge.locations[0]}” names no file, line or function."
    if region is None:
        return False, None
    marks = {truth: index.compare(region, truth) for truth in truths}
    if (mark := any_true(marks.values())) is not None:
        return mark, None
    truth = next(truth for truth, mark in marks.items() if mark is None)
    if any(place_of(each).ambiguous for each in index.regions(truth)):
        return None, f"The label “{truth}” fits several functions: give its file or class too."
    return None, (
        f"The label “{truth}” and the answers' “{region}” cannot be compared without the source: "
        "add it to the sample, or label the function with its class."
    )


def _verdict(answers: Sequence[Answer], agreement: Agreement, knowledge: Knowledge) -> bool | None:
    for answer in answers:
        if answer.repeat == agreement.representative and answer.hypothesis:
            return knowledge.verdicts.get(hypothesis_key(answer.hypothesis))
    return None


@dataclass
class CellSummary:
    """Its fields are the keys of a cell in the report's JSON. The catalogue explains them."""

    sample_id: str
    setup: str
    model: str
    planned: int
    answers: int
    valid: int
    complete: bool
    too_small: bool
    invalid: dict[str, int]
    repaired: int
    categories: dict[str, int]
    category: str | None
    categories_from_text: int
    region: str | None
    pattern: str | None
    label: LabelStatus
    representative: int | None

    entropy: float | None
    entropy_corrected: float | None
    meaning_entropy: float | None
    cause_certainty: float | None
    jaccard: float | None
    jaccard_chance: float | None
    grounded_share: float | None
    falsifiability: float | None
    weak_share: float | None
    region_consensus: float | None
    region_named: float | None
    valid_share: float | None
    confidence: float | None
    counter_empty_share: float | None
    counter_repeats_share: float | None
    label_disagreement: float | None
    discriminating_share: float | None
    run_agreement: float | None
    rubric_score: float | None
    rubric_level: float | None
    category_correct: bool | None
    region_correct: bool | None
    correct: bool | None

    runs: dict[str, int]
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None
    latency_s: float | None
    model_versions: list[str]
    cached_replies: int
    trimmed: str | None
    evidence_enumerated: bool
    text_unread: bool
    unlisted_truth: str | None
    unread_judgements: int
    read_from_text: int
    without_check: int
    unchecked_quotes: int
    invalid_prose: int
    region_incomparable: str | None

    @property
    def stability(self) -> float | None:
        """Ranks cells from drifting to steady. It is not the gate's score."""
        return mean((self.cause_certainty, self.jaccard, self.region_consensus))

    def as_json(self) -> dict[str, Any]:
        return dict(vars(self))


def summarise_cell(
    raws: Sequence[RawAnswer],
    answers: Sequence[Answer],
    context: CellContext,
    knowledge: Knowledge,
    *,
    planned: int,
    cutoffs: Cutoffs,
) -> tuple[CellSummary, Agreement]:
    """Summarise the answers that `analyse_answers` read from `raws`."""
    setup, prompt = context.setup, context.prompt
    agreement = marked_agreement(answers, context, knowledge)
    valid = [answer for answer in answers if answer.valid]
    categories = [answer.category for answer in valid if answer.category is not None]
    evidence = cited_evidence(valid)
    replies = [raw.reply for raw in raws]
    versions = {reply.provenance.model_version for reply in replies if reply.provenance}
    summary = CellSummary(
        sample_id=context.sample.id,
        setup=setup.name,
        model=setup.model,
        planned=planned,
        answers=len(answers),
        valid=len(valid),
        complete=len(answers) >= planned,
        too_small=len(answers) < TRUSTED_CELL_SIZE,
        invalid=_count(answer.invalid_reason for answer in answers),
        repaired=sum(bool(answer.repairs) for answer in valid),
        categories=_count(categories),
        category=agreement.category,
        categories_from_text=len(categories) - sum(bool(one.stated_category) for one in valid),
        region=agreement.region,
        pattern=pattern(agreement, cutoffs),
        label=knowledge.status,
        representative=agreement.representative,
        entropy=entropy(categories),
        entropy_corrected=corrected_entropy(categories, len(setup.categories)),
        meaning_entropy=hypothesis_entropy(valid, setup),
        cause_certainty=agreement.cause_certainty,
        jaccard=agreement.jaccard,
        jaccard_chance=chance_jaccard(evidence, context.citable_lines) if evidence else None,
        grounded_share=shares.grounded_share(valid),
        falsifiability=mean(answer.falsifiability for answer in valid),
        weak_share=shares.weak_share(valid),
        region_consensus=agreement.region_consensus,
        region_named=agreement.region_named,
        valid_share=mean(answer.valid for answer in answers),
        confidence=agreement.confidence,
        counter_empty_share=shares.counter_empty_share(valid),
        counter_repeats_share=shares.counter_repeats_share(valid),
        label_disagreement=shares.label_disagreement(valid),
        discriminating_share=shares.discriminating_share(valid),
        run_agreement=shares.run_agreement(valid),
        rubric_score=mean(answer.rubric_score for answer in valid),
        rubric_level=mean(answer.rubric_level for answer in valid),
        category_correct=agreement.category_correct,
        region_correct=agreement.region_correct,
        correct=agreement.correct,
        runs=_count(answer.run_outcome for answer in valid),
        input_tokens=total([reply.input_tokens for reply in replies]),
        output_tokens=total([reply.output_tokens for reply in replies]),
        cost=total([reply.cost for reply in replies]),
        latency_s=mean(reply.latency_s for reply in replies),
        model_versions=sorted(version for version in versions if version),
        cached_replies=count_cached(raws),
        trimmed=prompt.trimmed if prompt else None,
        evidence_enumerated=bool(prompt and prompt.evidence_enumerated),
        text_unread=text_is_unread(valid, setup),
        unlisted_truth=None if true_category(context, knowledge) else knowledge.category,
        unread_judgements=sum(map(_judgement_is_unread, raws, answers)),
        read_from_text=sum(answer.from_text for answer in valid),
        without_check=sum(answer.offers_no_check for answer in valid),
        unchecked_quotes=sum(not one.checked for each in valid for one in each.evidence or ()),
        invalid_prose=sum(map(is_invalid_prose, raws, answers)),
        region_incomparable=agreement.region_incomparable,
    )
    return summary, agreement


def total(amounts: Sequence[float | None]) -> float | None:
    """A sum with an unknown part is unknown."""
    known = [amount for amount in amounts if amount is not None]
    return math.fsum(known) if known and len(known) == len(amounts) else None


def _count(names: Iterable[str | None]) -> dict[str, int]:
    return dict(Counter(str(name) for name in names if name is not None).most_common())


def count_cached(raws: Sequence[RawAnswer]) -> int:
    """Replies that repeat an earlier one's text and response id, as a caching proxy's do."""
    marks = [
        (raw.reply.response_id, raw.reply.text, raw.part) for raw in raws if raw.reply.response_id
    ]
    return len(marks) - len(set(marks))


def is_invalid_prose(raw: RawAnswer, answer: Answer) -> bool:
    """Whether the reply would do as free text. Prose may quote JSON, but does not lead with it."""
    cut_by_provider = answer.invalid_reason is InvalidReason.TRUNCATED and raw.reply.finish_reason
    if answer.valid or answer.invalid_reason is InvalidReason.REFUSED or cut_by_provider:
        return False
    try:
        text = repair_prose(raw.reply.text).value.strip()
    except CutOffError:
        return False
    if "fault_hypothesis" in text or (len(text.split(maxsplit=1)) < 2 and text.isascii()):
        return False
    found = _JSON_OBJECT.search(text)
    return found is None or 2 * found.start() > len(text)


def _judgement_is_unread(raw: RawAnswer, answer: Answer) -> bool:
    """Whether a judge replied about this answer with something that could not be used."""
    read = {
        Followup.EXTRACTION: None if answer.from_text else answer.evidence,
        Followup.CATEGORY: answer.text_category,
        Followup.RUBRIC: answer.rubric_score,
    }
    return answer.valid and any(kind in raw.followups and read[kind] is None for kind in read)
