"""Reads how likely each two of a cell's answers are to state the same cause."""

import math
from collections.abc import Sequence

from evaluator.answers.answer import Answer, Likeness
from evaluator.answers.embedding import EmbeddingUnavailableError, embed, is_legible

LOCAL_READER = "all-MiniLM-L6-v2"


def compare_stories(answers: Sequence[Answer]) -> None:
    """Give each answer with a hypothesis its likeness to those before it."""
    told = [answer for answer in answers if answer.hypothesis]
    causes = [answer.cause or answer.hypothesis or "" for answer in told]
    for place, answer in enumerate(told):
        try:
            if not is_legible(causes[place]):
                answer.likeness = Likeness(unread="the local models read only English")
                continue
            vectors = embed(causes[: place + 1])
        except EmbeddingUnavailableError as error:
            answer.likeness = Likeness(unread=str(error))
            continue
        cosines = (vectors[:-1] @ vectors[-1]).tolist()
        chances = (1 / (1 + math.exp(10 * (0.55 - cosine))) for cosine in cosines)
        answer.likeness = Likeness(
            LOCAL_READER, {one.repeat: chance for one, chance in zip(told, chances, strict=False)}
        )
