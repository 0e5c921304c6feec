"""An answer as it was recorded, and as it is read."""

from dataclasses import dataclass, field
from enum import StrEnum

from evaluator.assistants.base import Reply


class Followup(StrEnum):
    """Work done on an answer after it arrived. Its raw result is part of the record."""

    EXTRACTION = "judge_extraction"
    CATEGORY = "judge_category"
    RUBRIC = "judge_rubric"
    RUN = "run"


@dataclass(frozen=True, slots=True)
class RawAnswer:
    """The record, from which everything else is derived."""

    repeat: int
    """Counted from 1."""
    reply: Reply
    plain: bool = False
    """The text is `{"hypothesis", "locations"}` from an import, and valid as it is."""
    part: int = 0
    """Which of the reply's hypotheses this is, when a request asked for several."""
    followups: dict[str, str] = field(default_factory=dict)
    """Raw results by `Followup` value."""


class InvalidReason(StrEnum):
    TRUNCATED = "truncated"
    REFUSED = "refused"
    UNPARSABLE = "unparsable"
    MISSING_FIELD = "missing_field"
    UNKNOWN_FIELD = "unknown_field"
    BAD_VALUE = "bad_value"
    NO_EVIDENCE = "no_evidence"


@dataclass(frozen=True, slots=True)
class Citation:
    quote: str
    span: str | None = None
    """The sample's own text, or None for a mismatch."""
    units: tuple[str, ...] = ()
    """The evidence units that the quote covers."""
    checked: bool = True
    """False when there was no source to look in. It is then neither grounded nor invented."""


@dataclass(slots=True)
class Answer:
    """What a reply says. A field that the setup does not give is None."""

    repeat: int
    invalid_reason: InvalidReason | None = None
    invalid_detail: str | None = None
    repairs: tuple[str, ...] = ()

    hypothesis: str | None = None
    cause: str | None = None
    """The sentences of the hypothesis that state the cause."""
    from_text: bool = False
    """Its evidence and check were read from prose, not given as fields or by a judge."""
    stated_category: str | None = None
    text_category: str | None = None
    """The category that a categoriser reads from the cause."""
    location: str | None = None
    regions: tuple[str, ...] | None = None
    """Distinct regions, in the order named. Empty is an abstention.

    Each is `file:function`, a file, a symbol, or `file:line` where no function is known.
    """
    evidence: tuple[Citation, ...] | None = None
    counter_evidence: tuple[Citation, ...] | None = None
    verification: str | None = None
    confidence: float | None = None

    falsifiability: float | None = None
    falsifiability_reason: str | None = None
    run_outcome: str | None = None
    """`discriminates`, `same` or `error`, once the step has been run."""
    rubric_score: int | None = None
    rubric_level: int | None = None
    rubric_items: tuple[str, ...] | None = None

    @property
    def valid(self) -> bool:
        return self.invalid_reason is None

    @property
    def offers_no_check(self) -> bool:
        return self.from_text and self.verification is None

    @property
    def category(self) -> str | None:
        return self.stated_category or self.text_category
