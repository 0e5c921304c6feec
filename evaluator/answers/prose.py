"""Finds the parts of an answer in prose or Markdown: its cause, its check and its hedges.

Headings, labels and lists say what a passage is for. Wording decides only what they leave open.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.answers.markdown import CODE, LONGEST_SENTENCE
from evaluator.answers.outline import Form, Outline, Passage, with_role, without_role
from evaluator.answers.wording import (
    ANNOUNCES_CAUSE,
    EXPLAINING,
    FAULT,
    NO_STATEMENT,
    Role,
    weigh,
    words_of,
)

_CAUSE_WORDS = 60
"""A cause ends within the 128 tokens that the embedding model reads."""
_WORDS_TO_A_FAULT = 90
"""A cause that first explains how the code works may be this long, to reach the fault."""
_SECTION_WEIGHTS = {Role.SUMMARY: 1.5, Role.EVIDENCE: -2.5}
_STATES_A_CAUSE = 1.5
"""The least score of a sentence that states a cause: its weight plus its section's."""

_CODE_SPAN = re.compile(r"`[^`]*`")
NOT_ABOUT_THE_FAULT = (Role.CHECK, Role.RULED_OUT, Role.NARRATION)
_HEDGE = re.compile(
    r"\b(?:might|may|could|possibl[ey]|potential(?:ly)?|perhaps|maybe|probabl[ey]|(?:un)?likely"
    r"|seem(?:s|ed)?|appears?|suggests?|presumably|suspect\w*|unclear|not sure"
    # These leave the work to the reader.
    r"|further|investigat(?:e|ion)|inspect(?:ion)?|review|examin(?:e|ation)|unable to"
    r"|not (?:available|accessible|provided)|without (?:access|seeing))\b"
)


@dataclass(frozen=True, slots=True)
class Prose:
    passages: Sequence[Passage]
    causes: Sequence[Passage]

    @property
    def cause(self) -> str | None:
        return " ".join(passage.text for passage in self.causes) or None

    @property
    def check(self) -> str | None:
        steps = [p for p in with_role(self.passages, Role.CHECK) if p.form is not Form.HEADING]
        return "\n".join(f"```\n{s.text}\n```" if s.is_block else s.text for s in steps) or None

    @property
    def hedges(self) -> int:
        """How many English words of doubt the diagnosis has. Fixes and checks do not count.

        >>> read_prose("Perhaps `may_retry` seems off; inspect it.").hedges
        3
        """
        diagnosis = without_role(self.passages, Role.FIX, *NOT_ABOUT_THE_FAULT)
        text = " ".join(p.text for p in diagnosis if p.form in (Form.SENTENCE, Form.QUOTE))
        return len(_HEDGE.findall(_CODE_SPAN.sub(" ", text).lower()))


# Words that a language or its runtime defines say what went wrong, and name nothing of a project.
_LANGUAGE_WORD = re.compile(
    r"None(?:Type)?|null|nil|undefined|NaN|[Tt]rue|[Ff]alse|await|async|str|int|float|bytes|dict"
    r"|\w*(?:Error|Exception)"
)
_LINES = r"(?:lines? |L)\d+(?:(?:[-–,]| and | to ) ?L?\d+)*"
_KIND = r"(?:method|function|constructor|class|module|file)\b"
_NAMED = rf"(?:[Tt]he )?(?:{_KIND} )?X\b(?: {_KIND})?"
_ONE_PLACE = re.compile(
    rf"\b(?:{_LINES} (?:of|in) )?(?:{_NAMED}|[Tt]he \w+ {_KIND} of (?:X\b|[A-Z]\w+))"
    rf"(?:,? (?:(?:in|of|at|on) )?(?:{_NAMED}|{_LINES})| \((?:X|{_LINES})\))*"
)

_LEAD_IN = re.compile(
    r"(?:^|(?<=[.:] ))(?:[\w ]{1,40}, )?(?:(?:[Tt]he|This) )?(?:\w+ ){0,3}?"
    rf"(?:{FAULT}|test|failure|error)"
    r"(?: \w+){0,6}?,? (?:because(?: of)?|due to|(?:is|be) that|caused by) "
)


def read_prose(text: str) -> Prose:
    """Find the parts of an answer.

    >>> prose = read_prose("The test adds one. It fails because `items` is empty. Print `items`.")
    >>> prose.cause, prose.check
    ('It fails because `items` is empty.', 'Print `items`.')
    """
    passages = Outline(text).passages
    return Prose(passages, _causes(passages))


def gist(cause: str) -> str:
    """What the embedding model reads of a cause: no names, and no words that only lead up to it.

    >>> gist("The test `test_total` fails because the cart is empty.")
    'the cart is empty.'
    """
    return _LEAD_IN.sub("", without_names(cause))


def without_names(text: str) -> str:
    """The text with `X` in place of each path and code name.

    >>> without_names("`lock()` in src/pool.py:14 returns `None`, and so does getLock.")
    'X returns None, and so does X.'
    """

    def placeholder(code: re.Match[str]) -> str:
        name = code["span"] or code["bare"]
        return name if _LANGUAGE_WORD.fullmatch(name) else "X"

    return _ONE_PLACE.sub("X", CODE.sub(placeholder, text[:LONGEST_SENTENCE]))


def _causes(passages: Sequence[Passage]) -> list[Passage]:
    """The opening of the section on the cause, or else of the passage that best states one."""
    sentences, quoted, headings = (
        [passage for passage in passages if _may_state_cause(passage, form)]
        for form in (Form.SENTENCE, Form.QUOTE, Form.HEADING)
    )
    if stated := with_role([*sentences, *quoted, *headings], Role.CAUSE):
        return _opening(passages, stated[0])
    # What follows the remedy justifies it, in the same words that state a cause.
    diagnosis = _before_remedy(sentences, passages)
    for candidates in (
        (diagnosis, filter(_announces_cause, sentences)) if diagnosis else (sentences, quoted)
    ):
        best = max(candidates, key=_cause_score, default=None)
        if best and _cause_score(best) >= _STATES_A_CAUSE:
            return _opening(passages, _start_of(best, passages))
    # Sentences under pasted code may only describe that code.
    if diagnosis and not any(p.is_block for p in passages[: passages.index(diagnosis[0])]):
        return _opening(passages, diagnosis[0])
    # Some answers state the cause flatly, and some give it only as the reason for their fix.
    flat = [p for p in sentences or quoted if p.weight >= 0 and not p.text.endswith(":")]
    is_short = _length(sentences) <= _CAUSE_WORDS
    if not (flat and is_short):
        for fix in with_role(passages, Role.FIX):
            if fix.form is Form.SENTENCE and weigh(words_of(fix.text)) >= _STATES_A_CAUSE:
                return [fix]
    if is_short:
        flat = flat or [p for p in sentences if p.weight > -2 and not p.describes_test]
    return _opening(passages, flat[0]) if flat and _length(flat) <= _CAUSE_WORDS else []


def _before_remedy(sentences: Sequence[Passage], passages: Sequence[Passage]) -> list[Passage]:
    """The sentences above the remedy, in an answer that explains the code and then mends it.

    Empty for any other answer, such as one that works its way from the test to the fault.
    """
    later = passages[passages.index(sentences[0]) :] if sentences else ()
    remedy = next((p for p in later if p.role is Role.FIX), None)
    above = [p for p in sentences if remedy and p.paragraph <= remedy.paragraph]
    return [] if any(map(_is_about_testing, above)) else above


def _announces_cause(passage: Passage) -> bool:
    return passage.role is Role.SUMMARY or bool(ANNOUNCES_CAUSE.search(words_of(passage.text)))


def _is_about_testing(passage: Passage) -> bool:
    return passage.describes_test or bool(re.search(r"(?<![a-z])test|Test", passage.text))


def _cause_score(passage: Passage) -> float:
    return passage.weight + _SECTION_WEIGHTS.get(passage.role, 0)


def _may_state_cause(passage: Passage, form: Form) -> bool:
    is_statement = passage.weight > NO_STATEMENT / 2 and bool(passage.text)
    return passage.form is form and passage.role in EXPLAINING and is_statement


def _start_of(best: Passage, passages: Sequence[Passage]) -> Passage:
    """Where the passage that holds the best sentence begins, whatever its paragraphs."""
    anchor = best
    for passage in reversed(passages[: passages.index(best)]):
        if passage.form in (Form.HEADING, Form.CODE):
            break
        if _may_state_cause(passage, best.form) and _cause_score(passage) >= _STATES_A_CAUSE:
            anchor = passage
    start, length = anchor, _length([anchor])
    for passage in reversed(passages[: passages.index(anchor)]):
        if passage.is_block or passage.role is Role.PLACE:
            continue
        length += _length([passage])
        is_aside = passage.describes_test or passage.role is not anchor.role
        if is_aside or length > _WORDS_TO_A_FAULT or not _may_state_cause(passage, anchor.form):
            break
        start = passage
    return start


def _opening(passages: Sequence[Passage], start: Passage) -> list[Passage]:
    """Whole sentences from `start` on, until the subject changes or the cause is long enough."""
    chosen = [start]
    for passage in passages[passages.index(start) + 1 :]:
        is_quoted = passage.is_block or (
            passage.form is Form.QUOTE and start.form is not Form.QUOTE
        )
        if is_quoted or passage.role in (Role.PLACE, Role.RULED_OUT, Role.NARRATION):
            continue
        has_fault = any(each.weight >= _STATES_A_CAUSE for each in chosen)
        is_aside = passage.role is not start.role or (passage.describes_test and has_fault)
        limit = _CAUSE_WORDS if has_fault else _WORDS_TO_A_FAULT
        if is_aside or passage.form is Form.HEADING or _length([*chosen, passage]) > limit:
            break
        if _may_state_cause(passage, start.form):
            chosen.append(passage)
    while chosen[1:] and chosen[-1].text.endswith(":"):
        chosen.pop()
    return chosen


def _length(passages: Sequence[Passage]) -> int:
    """The number of words. A code span counts as one."""
    return sum(len(re.sub("`[^`]+`", "x", passage.text).split()) for passage in passages)
