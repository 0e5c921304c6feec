"""An answer as it was recorded and as it is read, and why a reply may be no answer."""

import re
import reprlib
from dataclasses import dataclass, field
from enum import StrEnum

from evaluator.assistants.base import Reply
from evaluator.assistants.envelopes import final_message

# The providers' finish reasons, by what they mean.
_TRUNCATED = """
    length max_tokens max_output_tokens max_completion_tokens model_length token_limit limit
    error_limit model_context_window_exceeded incomplete
"""
_UNFINISHED = """
    error abort aborted cancelled canceled failed timeout network_error in_progress queued
    insufficient_system_resource pause_turn
"""
_MALFORMED = """
    schema_enforcement_failed malformed_function_call malformed_response malformed_model_output
    malformed_tool_use unexpected_tool_call
"""
_REFUSED = """
    refusal refused content_filter content_filtered guardrail_intervened safety image_safety
    recitation blocklist prohibited_content spii error_toxic sensitive
"""
_REFUSAL = re.compile(
    r"\W*(?:(?:i['’]m |i am )?sorry|i apologi[sz]e|unfortunately|as an ai[\w ]*)?[,. ]*(?:but )?"
    r"i(?: can['’]?t| cannot| won['’]t| will not|(?:['’]m| am) (?:unable|not able) to)"
    r" (?:help|assist|comply|fulfill?|do that|answer th|provide (?:help|assistance|that))(?! but)"
    r"|(?:很|非常)?(?:抱歉|对不起)[，,]?\s?我(?:无法|不能)(?:帮助|协助|回答|提供)",
    re.IGNORECASE,
)
_LONGEST_REFUSAL = 400


class Followup(StrEnum):
    """Work done on an answer after it arrived. Its raw result is part of the record."""

    EXTRACTION = "judge_extraction"
    CATEGORY = "judge_category"
    RUBRIC = "judge_rubric"
    STORIES = "judge_stories"
    """Covers a whole cell, and is stored with the last answer that the judge saw."""
    RUN = "run"


@dataclass(frozen=True, slots=True)
class RawAnswer:
    """An answer as it is stored. Everything else is derived from this."""

    repeat: int
    """Counted from 1."""
    reply: Reply
    plain: bool = False
    """The text is `{"hypothesis", "locations"}` from an import, and valid as it is."""
    part: int = 0
    """Which of the reply's hypotheses this is, when a request asked for several."""
    followups: dict[str, str] = field(default_factory=dict)
    """Raw results by `Followup` value."""
    patch: str | None = None
    """A unified diff that came beside the reply."""
    fix_passed: bool | None = None
    """Whether the failing tests passed with the patch. None if it was not tried."""

    @property
    def message(self) -> str:
        """The reply's text or, in a coding agent's envelope, the final message."""
        return final_message(self.reply.text)


class InvalidReason(StrEnum):
    TRUNCATED = "truncated"
    REFUSED = "refused"
    UNPARSABLE = "unparsable"
    MISSING_FIELD = "missing_field"
    UNKNOWN_FIELD = "unknown_field"
    BAD_VALUE = "bad_value"
    NO_EVIDENCE = "no_evidence"
    REPLAYED = "replayed"


@dataclass(frozen=True, slots=True)
class Citation:
    quote: str
    span: str | None = None
    """The sample's own text, or None for a mismatch."""
    units: tuple[str, ...] = ()
    """The evidence units that the quote covers."""
    checked: bool = True
    """False when there was no source to look in. It is then neither grounded nor invented."""


@dataclass(frozen=True, slots=True)
class Likeness:
    """How likely an answer is to state the same cause as each earlier one of its cell."""

    reader: str | None = None
    to: dict[int, float] = field(default_factory=dict)
    """From 0 to 1, by repeat. In a large cell it holds only the first answers."""
    unread: str | None = None
    """Why the answers could not be compared."""
    model_missing: bool = False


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
    likeness: Likeness | None = None
    hedges: int = 0
    """Words of the hypothesis such as "might" and "seems"."""
    from_text: bool = False
    """The evidence and check were read from prose, not given as fields or by a judge."""
    stated_category: str | None = None
    text_category: str | None = None
    """The category that a categoriser reads from the cause."""
    story_category: str | None = None
    """The commonest category among the answers that state the same cause."""
    location: str | None = None
    regions: tuple[str, ...] | None = None
    """Distinct regions, in the order named. Empty is an abstention.

    Each is `file:function`, a file, a symbol, or `file:line` where no function is known.
    """
    evidence: tuple[Citation, ...] | None = None
    counter_evidence: tuple[Citation, ...] | None = None
    verification: str | None = None
    confidence: float | None = None
    patch: str | None = None
    """The recorded diff, or else the one that the reply holds in a code fence."""
    fix_passed: bool | None = None
    """Whether the failing tests passed with the patch. None if it was not tried."""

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
    def refuted(self) -> bool:
        """Its patch failed, or its check was run and did not tell the crash from the fix."""
        return self.fix_passed is False or self.run_outcome == "same"

    @property
    def offers_no_check(self) -> bool:
        return self.from_text and self.verification is None

    @property
    def category(self) -> str | None:
        return self.stated_category or self.story_category or self.text_category


class InvalidAnswerError(ValueError):
    """A reply breaks a rule. This is counted as a result, and never ends a run."""

    def __init__(self, reason: InvalidReason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class CutOffError(InvalidAnswerError):
    """The text ends inside its JSON object or its reasoning block."""

    def __init__(self, inside: str) -> None:
        super().__init__(InvalidReason.UNPARSABLE, f"the reply ends inside its {inside}")


def unparsable(detail: str) -> InvalidAnswerError:
    return InvalidAnswerError(InvalidReason.UNPARSABLE, detail)


def check_finish_reason(finish_reason: str | None) -> None:
    """Raise if the provider reports a bad ending, even when the text looks complete."""
    for words, reason, detail in (
        (_TRUNCATED, InvalidReason.TRUNCATED, "cut off at the token limit"),
        (_UNFINISHED, InvalidReason.TRUNCATED, "stopped before its end"),
        (_MALFORMED, InvalidReason.UNPARSABLE, "not in the form that was asked for"),
        (_REFUSED, InvalidReason.REFUSED, "refused or filtered"),
    ):
        if finish_reason and finish_reason.strip().lower() in words.split():
            raise InvalidAnswerError(reason, f"{detail} (finish reason {finish_reason})")


def check_not_refusal(prose: str) -> None:
    """A refusal is short, and declines in its first words."""
    if len(prose) <= _LONGEST_REFUSAL and _REFUSAL.match(prose):
        raise InvalidAnswerError(InvalidReason.REFUSED, f"declined to answer: {shown(prose)}")


_SHORT = reprlib.Repr()
_SHORT.maxstring = 60
_SHORT.maxlevel = 2


def shown(value: object) -> str:
    """A short, one-line form of a value, for an error message."""
    return _SHORT.repr(value)
