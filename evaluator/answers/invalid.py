"""Why a reply is not an answer, and how a reply's ending tells."""

import re
import reprlib

from evaluator.answers.answer import InvalidReason

_TRUNCATED = frozenset(
    """length max_tokens max_output_tokens max_completion_tokens model_length token_limit limit
    error_limit model_context_window_exceeded incomplete""".split()  # noqa: SIM905
)
_REFUSED = frozenset(
    """refusal refused content_filter content_filtered guardrail_intervened safety image_safety
    recitation blocklist prohibited_content spii error_toxic sensitive""".split()  # noqa: SIM905
)
_REFUSAL = re.compile(
    r"\W*(?:(?:i['’]m |i am )?sorry|i apologi[sz]e|unfortunately|as an ai[\w ]*)?[,. ]*(?:but )?"
    r"i(?: can['’]?t| cannot| won['’]t| will not|(?:['’]m| am) (?:unable|not able) to)"
    r" (?:help|assist|comply|fulfill?|do that|answer th|provide (?:help|assistance|that))(?! but)"
    r"|(?:很|非常)?(?:抱歉|对不起)[，,]?\s?我(?:无法|不能)(?:帮助|协助|回答|提供)",
    re.IGNORECASE,
)
_LONGEST_REFUSAL = 400


class InvalidAnswerError(ValueError):
    """A reply breaks a rule. It is a result to count, and never ends a run."""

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
    """Take the provider at its word, even when the text that did arrive looks whole."""
    word = finish_reason and finish_reason.lower()
    if word in _TRUNCATED:
        detail = f"cut off at the token limit (finish reason {finish_reason})"
        raise InvalidAnswerError(InvalidReason.TRUNCATED, detail)
    if word in _REFUSED:
        detail = f"refused or filtered (finish reason {finish_reason})"
        raise InvalidAnswerError(InvalidReason.REFUSED, detail)


def check_not_refusal(prose: str) -> None:
    """A refusal is short, and declines in its first words."""
    if len(prose) <= _LONGEST_REFUSAL and _REFUSAL.match(prose):
        raise InvalidAnswerError(InvalidReason.REFUSED, f"declined to answer: {shown(prose)}")


_SHORT = reprlib.Repr()
_SHORT.maxstring = 60
_SHORT.maxlevel = 2


def shown(value: object) -> str:
    """A value as a message quotes it: short, and on one line."""
    return _SHORT.repr(value)
