"""What is done with an answer after it arrives: a judge's questions, and the patch to try."""

from collections.abc import Sequence
from dataclasses import replace

from evaluator.answers.answer import Followup, RawAnswer
from evaluator.answers.categorising import category_prompt
from evaluator.answers.extraction import extraction_prompt
from evaluator.answers.reading import read_answer
from evaluator.answers.story_judge import grouping_prompt
from evaluator.assistants.envelopes import final_message
from evaluator.crashes.sample import Sample
from evaluator.depth.rubric import rubric_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.prompts.renaming import swap_names
from evaluator.results.analysis import CellContext, own_words, stored_grouping
from evaluator.setups.setup import Setup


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
    """The question about a whole cell, unless it is answered or there is nothing to group."""
    if stored_grouping(raws) is not None:
        return None
    answers = (read_answer(raw, context.setup, context.index, context.renaming) for raw in raws)
    return grouping_prompt(context.sample, [answer for answer in answers if answer.hypothesis])


def with_followup(raw: RawAnswer, kind: Followup, text: str) -> RawAnswer:
    """If the judge is a coding agent, only its final message is kept."""
    return replace(raw, followups={**raw.followups, kind.value: final_message(text)})


def questions_for(setup: Setup, sample: Sample, answers: int) -> int:
    """How many questions the setup's judge is asked about a cell whose answers are all valid."""
    each = sum((not setup.prompt_arm.fields, setup.categoriser == "judge", bool(sample.rubric)))
    grouping = answers > 1
    return each * answers + grouping if setup.judge else 0


def patch_of(raw: RawAnswer, context: CellContext) -> str | None:
    """What the assistant changed in its checkout, or else its reply's diff, in the real names."""
    if raw.patch:
        return raw.patch
    written = read_answer(raw, context.setup, context.index, context.renaming).patch
    return written and swap_names(written, context.renaming)
