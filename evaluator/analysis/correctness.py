"""Marks what the answers agree on as right or wrong."""

from collections.abc import Sequence
from dataclasses import replace

from evaluator.analysis.context import CellContext
from evaluator.analysis.labels import Knowledge, hypothesis_key
from evaluator.answers.answer import Answer
from evaluator.metrics.agreement import measure_agreement
from evaluator.metrics.summary import Agreement
from evaluator.setups.categories import category_named


def marked_agreement(
    answers: Sequence[Answer], context: CellContext, knowledge: Knowledge
) -> Agreement:
    agreement = measure_agreement(answers)
    if not agreement.valid and not context.gives_regions:
        agreement = replace(agreement, region_consensus=None)
    if knowledge.status != "labelled":
        return agreement
    return replace(
        agreement,
        category_correct=_category_correct(agreement, context, knowledge),
        region_correct=_region_correct(agreement, context, knowledge),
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


def _region_correct(
    agreement: Agreement, context: CellContext, knowledge: Knowledge
) -> bool | None:
    if not knowledge.locations or agreement.region_consensus is None:
        return None
    region = agreement.region
    return region is not None and any(
        context.index.lies_within(region, truth) for truth in knowledge.locations
    )


def _verdict(answers: Sequence[Answer], agreement: Agreement, knowledge: Knowledge) -> bool | None:
    for answer in answers:
        if answer.repeat == agreement.representative and answer.hypothesis:
            return knowledge.verdicts.get(hypothesis_key(answer.hypothesis))
    return None
