"""What a judge is asked about an answer."""

from collections.abc import Sequence
from dataclasses import replace

from evaluator.answers.answer import Followup, RawAnswer
from evaluator.answers.categorising import category_prompt
from evaluator.answers.extraction import extraction_prompt
from evaluator.answers.reading import read_answer
from evaluator.answers.story_judge import grouping_prompt
from evaluator.assistants.base import Assistant
from evaluator.assistants.envelopes import final_message
from evaluator.assistants.retry import ask_with_retries
from evaluator.depth.rubric import rubric_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.results.analysis import CellContext, own_words, stored_grouping


def next_question(raw: RawAnswer, context: CellContext) -> tuple[Followup, Prompt] | None:
    """The first question that the setup's judge has not yet answered. The others build on it."""
    setup, sample = context.setup, context.sample
    if setup.judge is None:
        return None
    answer = read_answer(raw, setup, context.index, context.renaming)
    if not answer.valid:
        return None
    if Followup.EXTRACTION not in raw.followups:
        if raw.plain and answer.hypothesis:
            return Followup.EXTRACTION, extraction_prompt(sample, answer.hypothesis)
        if not (raw.plain or setup.prompt_arm.fields):
            return Followup.EXTRACTION, extraction_prompt(sample, raw.message)
    if not answer.hypothesis:
        return None
    if setup.categoriser == "judge" and Followup.CATEGORY not in raw.followups:
        return Followup.CATEGORY, category_prompt(answer.hypothesis, setup.categories)
    if sample.rubric and Followup.RUBRIC not in raw.followups:
        return Followup.RUBRIC, rubric_prompt(sample, own_words(answer))
    return None


def grouping_question(raws: Sequence[RawAnswer], context: CellContext) -> Prompt | None:
    """About a whole cell, unless the judge has answered it or there is nothing to group."""
    if stored_grouping(raws) is not None:
        return None
    answers = (read_answer(raw, context.setup, context.index, context.renaming) for raw in raws)
    return grouping_prompt(context.sample, [answer for answer in answers if answer.hypothesis])


def with_followup(raw: RawAnswer, kind: Followup, text: str) -> RawAnswer:
    """Of a judge that is a coding agent, the final message is kept."""
    return replace(raw, followups={**raw.followups, kind.value: final_message(text)})


async def follow_up(
    raw: RawAnswer, context: CellContext, judge: Assistant, *, patience_s: float | None = None
) -> RawAnswer:
    """The answer with every reply of the judge that its setup calls for."""
    while question := next_question(raw, context):
        kind, prompt = question
        [reply] = await ask_with_retries(judge, prompt, patience_s=patience_s)
        raw = with_followup(raw, kind, reply.text)
    return raw
