"""The numbers that describe a cell. None always means unknown."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Cutoffs:
    """Where one pattern ends and the next begins."""

    certainty: float = 0.8
    jaccard: float = 0.6
    consensus: float = 0.8


@dataclass(frozen=True, slots=True)
class Agreement:
    """How far some answers agree, on what, and whether that is right. The gate works on this."""

    answers: int
    valid: int
    category: str | None
    cause_certainty: float | None
    jaccard: float | None
    region: str | None
    region_consensus: float | None
    confidence: float | None
    """The mean of what the model reports of itself."""
    representative: int | None
    """The repeat whose hypothesis best stands for the others."""
    category_correct: bool | None = None
    region_correct: bool | None = None
    verdict_correct: bool | None = None
    """A person's verdict on the representative hypothesis."""
    region_incomparable: str | None = None
    """Why the region could not be compared with its label, which leaves it unmarked."""
    region_named: float | None = None
    """The share of all answers that name the region, alone or among others."""

    @property
    def correct(self) -> bool | None:
        if self.verdict_correct is not None:
            return self.verdict_correct
        if self.region_incomparable and self.category_correct:
            return None
        known = [mark for mark in (self.category_correct, self.region_correct) if mark is not None]
        return all(known) if known else None
