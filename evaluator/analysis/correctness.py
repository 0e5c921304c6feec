"""Marks what the answers agree on as right or wrong."""

from collections.abc import Sequence
from dataclasses import replace

from evaluator.analysis.context import CellContext
from evaluator.analysis.labels import Knowledge, hypothesis_key
from evaluator.answers.answer import Answer
from evaluator.answers.places import any_true, place_of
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
