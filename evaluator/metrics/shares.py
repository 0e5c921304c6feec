"""Shares of a cell's answers. Each is None when no answer has what it needs."""

from collections.abc import Sequence

from evaluator.answers.answer import Answer, Citation
from evaluator.metrics.intervals import mean

WEAK_BELOW = 0.5


def grounded_share(answers: Sequence[Answer]) -> float | None:
    quotes = (cited for answer in answers for cited in answer.evidence or ())
    return mean(cited.span is not None for cited in quotes if cited.checked)


def weak_share(answers: Sequence[Answer]) -> float | None:
    scores = (answer.falsifiability for answer in answers)
    return mean(score < WEAK_BELOW for score in scores if score is not None)


def counter_empty_share(answers: Sequence[Answer]) -> float | None:
    given = (answer.counter_evidence for answer in answers)
    return mean(not counter for counter in given if counter is not None)


def _lines(citations: Sequence[Citation]) -> set[str]:
    return {line for citation in citations for line in citation.units or (citation.quote,)}


def counter_repeats_share(answers: Sequence[Answer]) -> float | None:
    return mean(
        bool(answer.counter_evidence) and _lines(answer.counter_evidence) <= _lines(answer.evidence)
        for answer in answers
        if answer.counter_evidence is not None and answer.evidence is not None
    )


def label_disagreement(answers: Sequence[Answer]) -> float | None:
    return mean(
        answer.stated_category != answer.text_category
        for answer in answers
        if answer.stated_category and answer.text_category
    )


def discriminating_share(answers: Sequence[Answer]) -> float | None:
    return mean(answer.run_outcome == "discriminates" for answer in answers if answer.run_outcome)


def run_agreement(answers: Sequence[Answer]) -> float | None:
    return mean(
        (answer.falsifiability >= WEAK_BELOW) == (answer.run_outcome == "discriminates")
        for answer in answers
        if answer.run_outcome and answer.falsifiability is not None
    )
