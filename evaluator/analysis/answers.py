"""Reads and scores each raw answer."""

from collections.abc import Sequence

from evaluator.analysis.context import CellContext
from evaluator.analysis.text import read_text_categories
from evaluator.answers.answer import Answer, Followup, RawAnswer
from evaluator.answers.reading import read_answer
from evaluator.depth.rubric import grade
from evaluator.depth.running import run_outcome
from evaluator.metrics.falsifiability.score import score_step


def analyse_answers(raws: Sequence[RawAnswer], context: CellContext) -> list[Answer]:
    """Each answer is judged alone, so the first K results are those of the first K replies."""
    answers = [read_answer(raw, context.setup, context.index, context.renaming) for raw in raws]
    valid = [(raw, answer) for raw, answer in zip(raws, answers, strict=True) if answer.valid]
    for raw, answer in valid:
        _score(answer, raw, context)
    read_text_categories(valid, context)
    return answers


def own_words(answer: Answer) -> str:
    """What a rubric grades. Quoted evidence is left out, since it only repeats the prompt."""
    if answer.from_text:
        return answer.hypothesis or ""
    return "\n".join(text for text in (answer.hypothesis, answer.verification) if text)


def _score(answer: Answer, raw: RawAnswer, context: CellContext) -> None:
    if answer.verification is not None:
        index = context.index
        step = score_step(answer.verification, index.identifiers, index.units, index.lines)
        answer.falsifiability, answer.falsifiability_reason = step.score, step.reason
    elif answer.offers_no_check:
        answer.falsifiability, answer.falsifiability_reason = 0.0, "no check was offered"
    if Followup.RUN in raw.followups:
        answer.run_outcome = run_outcome(raw.followups[Followup.RUN])
    if context.sample.rubric and answer.hypothesis is not None:
        result = grade(context.sample, own_words(answer), raw.followups.get(Followup.RUBRIC))
        if result is not None:
            answer.rubric_score, answer.rubric_level = result.score, result.level
            answer.rubric_items = tuple(result.items)
