"""Counts the words with which an answer holds back from its own diagnosis. They are English."""

import re

from evaluator.answers.outline import Form
from evaluator.answers.prose import read_prose
from evaluator.answers.wording import Role

_CODE = re.compile(r"`[^`]*`")
_NOT_THE_DIAGNOSIS = (Role.FIX, Role.CHECK, Role.RULED_OUT, Role.NARRATION)
_HEDGE = re.compile(
    r"\b(?:might|may|could|possibl[ey]|potential(?:ly)?|perhaps|maybe|probabl[ey]|(?:un)?likely"
    r"|seem(?:s|ed)?|appears?|suggests?|presumably|suspect\w*|unclear|not sure"
    # These leave the work to the reader.
    r"|further|investigat(?:e|ion)|inspect(?:ion)?|review|examin(?:e|ation)|unable to"
    r"|not (?:available|accessible|provided)|without (?:access|seeing))\b"
)


def count_hedges(hypothesis: str) -> int:
    """Remedies, checks, rejected alternatives and the story of the search do not count.

    >>> count_hedges("Perhaps `may_retry` seems off; inspect it."), count_hedges("It is null.")
    (3, 0)
    """
    passages = read_prose(hypothesis).passages
    told = (one for one in passages if one.role not in _NOT_THE_DIAGNOSIS)
    text = " ".join(one.text for one in told if one.form in (Form.SENTENCE, Form.QUOTE))
    return len(_HEDGE.findall(_CODE.sub(" ", text).lower()))
