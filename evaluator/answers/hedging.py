"""Counts the words with which an answer holds back from its own diagnosis. They are English."""

import re

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_HEDGE = re.compile(
    r"\b(?:might|may|could|possibl[ey]|potential(?:ly)?|perhaps|maybe|probabl[ey]|(?:un)?likely"
    r"|seem(?:s|ed)?|appears?|suggests?|presumably|suspect\w*|unclear|not sure"
    # These leave the work to the reader.
    r"|further|investigat\w+|inspect\w*|review\w*|examin\w+|unable to"
    r"|not (?:available|accessible|provided)|without (?:access|seeing))\b"
)


def count_hedges(hypothesis: str) -> int:
    """
    >>> count_hedges("Perhaps `may_retry` seems off; inspect it."), count_hedges("It is null.")
    (3, 0)
    """
    return len(_HEDGE.findall(_CODE.sub(" ", hypothesis).lower()))
