"""Keeps what the text models read from a cell, for a machine that does not have them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from evaluator.answers.answer import Answer, Likeness
from evaluator.common.digest import digest
from evaluator.metrics.summary import CellSummary


@dataclass(frozen=True)
class TextReading:
    source: str
    """A digest of what was read. The reading holds for no other answers."""
    categories: list[str | None]
    likenesses: list[Likeness | None]
    meaning_entropy: float | None

    @classmethod
    def of(cls, summary: CellSummary, grouping: str | None) -> "TextReading | None":
        """None when a model was missing, or there is no hypothesis."""
        answers = summary.given
        likenesses = [answer.likeness for answer in answers]
        if summary.text_unread or summary.story_model_missing or not any(likenesses):
            return None
        categories = [answer.text_category for answer in answers]
        return cls(_source(answers, grouping), categories, likenesses, summary.meaning_entropy)

    def as_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "TextReading":
        fields = json.loads(text)
        likenesses = [
            found and Likeness(**found | {"to": {int(n): p for n, p in found["to"].items()}})
            for found in fields["likenesses"]
        ]
        return cls(**fields | {"likenesses": likenesses})

    def is_of(self, answers: Sequence[Answer], grouping: str | None) -> bool:
        return self.source == _source(answers, grouping)

    def applied_to(self, answers: Sequence[Answer]) -> list[Answer]:
        """A judge's category is part of the record, so it is read without the models."""
        read = zip(answers, self.categories, self.likenesses, strict=True)
        return [
            replace(answer, text_category=answer.text_category or category, likeness=likeness)
            for answer, category, likeness in read
        ]


def _source(answers: Sequence[Answer], grouping: str | None) -> str:
    return digest([(answer.repeat, answer.hypothesis) for answer in answers], grouping)[:16]
