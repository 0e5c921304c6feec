"""Builds a cell's summary from its answers, labels, prompt and usage."""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache, partial

from evaluator.answers.answer import Answer, CutOffError, Followup, InvalidReason, RawAnswer
from evaluator.answers.index import SampleIndex
from evaluator.answers.repair import repair_prose
from evaluator.code.places import any_true, place_of
from evaluator.crashes.logs import identify
from evaluator.crashes.sample import Sample
from evaluator.metrics.agreement import Cutoffs
from evaluator.metrics.intervals import mean
from evaluator.metrics.summary import CellSummary, MetricInputs
from evaluator.results.analysis import CellContext
from evaluator.results.labels import ResolvedLabels
from evaluator.setups.categories import category_named
from evaluator.store.labels import hypothesis_key

_JSON_OBJECT = re.compile(r"""\{\s*(?:\\?["'“]|fault_hypothesis)""")


def summarise_cell(
    raws: Sequence[RawAnswer],
    answers: Sequence[Answer],
    context: CellContext,
    resolved: ResolvedLabels,
    *,
    planned: int,
    cutoffs: Cutoffs,
) -> CellSummary:
    """Summarise the answers that `analyse_answers` read from `raws`."""
    setup, prompt = context.setup, context.prompt
    valid = [answer for answer in answers if answer.valid]
    replies = [raw.reply for raw in raws]
    versions = {reply.provenance.model_version for reply in replies if reply.provenance}
    hosts = {reply.provenance.host for reply in replies if reply.provenance}
    reads_text = setup.categoriser == "embedding" and any(answer.hypothesis for answer in valid)
    inputs = MetricInputs(
        category_count=len(setup.categories),
        citable_lines=context.citable_lines if any(a.evidence is not None for a in valid) else None,
        gives_regions=context.gives_regions,
        embeds=reads_text and context.embeds,
        cutoffs=cutoffs,
        true_category=true_category(context, resolved),
        mark_region=cache(partial(_mark_region, context.index, resolved)),
        verdict_on=lambda hypothesis: resolved.verdicts.get(hypothesis_key(hypothesis)),
    )
    summary = CellSummary(
        answers,
        inputs,
        sample_id=context.sample.id,
        setup=setup.name,
        model=setup.model,
        planned=planned,
        label=resolved.status,
        labelled_on=list(resolved.labelled_on),
        bug_keys=bug_keys(context.sample, resolved),
        has_code=bool(context.sample.sources or context.cited_files),
        input_tokens=total([reply.input_tokens for reply in replies]),
        output_tokens=total([reply.output_tokens for reply in replies]),
        cost=total([reply.cost for reply in replies]),
        latency_s=mean(reply.latency_s for reply in replies),
        model_versions=sorted(version for version in versions if version),
        hosts=sorted(host for host in hosts if host),
        cached_replies=count_cached(answers),
        trimmed=prompt.trimmed if prompt else None,
        evidence_enumerated=bool(prompt and prompt.evidence_enumerated),
        text_unread=reads_text and not inputs.embeds,
        unlisted_truth=None if inputs.true_category else resolved.category,
        unread_judgements=sum(map(_judgement_is_unread, raws, answers)),
        read_from_text=sum(answer.from_text for answer in valid),
        without_check=sum(answer.offers_no_check for answer in valid),
        unchecked_quotes=sum(not quote.checked for a in valid for quote in a.evidence or ()),
        invalid_prose=sum(map(is_invalid_prose, raws, answers)),
    )
    typical = (answer for answer in valid if answer.repeat == summary.representative)
    key = next((hypothesis_key(answer.hypothesis) for answer in typical), None)
    summary = summary.changed(verdict_by_model=key in resolved.by_model)
    if key in resolved.disputed:
        return summary.changed(label="disputed", correct=None, judged_on=None)
    return summary


def bug_keys(sample: Sample, resolved: ResolvedLabels) -> list[str]:
    """Samples that share any of these are one bug. A commit may be abbreviated."""
    fixes = [f"fix {commit.lower()}" for commit in resolved.fix_commits]
    group = [f"group {sample.group}"] if sample.group else []
    return [_fingerprint(sample.trace), *fixes, *group]


@lru_cache(maxsize=16)
def _fingerprint(trace: str) -> str:
    return identify(trace).fingerprint


def true_category(context: CellContext, resolved: ResolvedLabels) -> str | None:
    """A truth from another category list says nothing about this one."""
    return category_named(resolved.category or "", context.setup.categories)


def _mark_region(
    index: SampleIndex, resolved: ResolvedLabels, region: str | None
) -> tuple[bool | None, str | None]:
    if not resolved.locations:
        return None, None
    truths = [truth for truth in resolved.locations if index.regions(truth)]
    if not truths:
        return None, f"The label “{resolved.locations[0]}” names no file, line or function."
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


def total(amounts: Sequence[float | None]) -> float | None:
    """A sum with an unknown part is unknown."""
    known = [amount for amount in amounts if amount is not None]
    return math.fsum(known) if known and len(known) == len(amounts) else None


def count_cached(answers: Sequence[Answer]) -> int:
    return sum(answer.invalid_reason is InvalidReason.REPLAYED for answer in answers)


def is_invalid_prose(raw: RawAnswer, answer: Answer) -> bool:
    """Whether an invalid reply is valid as free text. Prose may quote JSON, but not first."""
    cut_by_provider = answer.invalid_reason is InvalidReason.TRUNCATED and raw.reply.finish_reason
    unread = answer.invalid_reason in (InvalidReason.REFUSED, InvalidReason.REPLAYED)
    if answer.valid or raw.plain or unread or cut_by_provider:
        return False
    try:
        text = repair_prose(raw.message).value.strip()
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
