"""What is read from the hypotheses' text. Without the embedding model, all of it is unknown."""

import logging
from collections.abc import Sequence
from functools import cache

from evaluator.analysis.context import CellContext
from evaluator.answers.answer import Answer, Followup, RawAnswer
from evaluator.answers.categorising import categorise, judged_category
from evaluator.answers.embedding import EmbeddingUnavailableError, embed
from evaluator.answers.references import with_classes_marked
from evaluator.metrics.meaning import meaning_entropy
from evaluator.setups.setup import Setup

log = logging.getLogger(__name__)


@cache
def can_embed() -> bool:
    try:
        embed(["ready"])
    except EmbeddingUnavailableError as error:
        log.warning("%s. Until then, what is read from a hypothesis' text is unknown.", error)
        return False
    return True


def text_is_unread(answers: Sequence[Answer], setup: Setup) -> bool:
    """Whether the analysis lacked the embedding model, and should be redone once it is there."""
    wanted = setup.categoriser == "embedding" and any(answer.hypothesis for answer in answers)
    return wanted and not can_embed()


def read_text_categories(valid: Sequence[tuple[RawAnswer, Answer]], context: CellContext) -> None:
    setup = context.setup
    if setup.categoriser == "judge":
        for raw, answer in valid:
            if reply := raw.followups.get(Followup.CATEGORY):
                answer.text_category = judged_category(reply, setup.categories)
        return
    readable = [(answer, answer.cause) for _, answer in valid if answer.cause]
    if setup.categoriser == "embedding" and readable and can_embed():
        causes = [with_classes_marked(cause, context.index) for _, cause in readable]
        categories = categorise(causes, setup.categories)
        for (answer, _), category in zip(readable, categories, strict=True):
            answer.text_category = category


def hypothesis_entropy(answers: Sequence[Answer], setup: Setup) -> float | None:
    """Unknown if an answer states no cause: without it, the cell would look steadier."""
    explained = [answer for answer in answers if answer.hypothesis]
    causes = [answer.cause for answer in explained if answer.cause]
    if setup.categoriser != "embedding" or len(causes) < max(2, len(explained)) or not can_embed():
        return None
    excerpted = any(answer.from_text and answer.cause != answer.hypothesis for answer in explained)
    return meaning_entropy(causes, by_gist=excerpted)
