"""Takes an answer in prose or Markdown apart: what states the cause, checks it, or fixes it.

Headings, labels and lists say what a passage is for. Wording decides only what they leave open.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from evaluator.answers.markdown import CODE, LONGEST_SENTENCE
from evaluator.answers.outline import Form, Outline, Passage
from evaluator.answers.wording import EXPLAINING, FAULT, NO_STATEMENT, Role, weigh, words_of

_CAUSE_WORDS = 60
"""A cause ends within the 128 tokens that the embedding model reads."""
_WORDS_TO_A_FAULT = 90
"""One that opens with how the code works may run on, to reach what is wrong with it."""


@dataclass(frozen=True, slots=True)
class Prose:
    passages: Sequence[Passage]
    causes: Sequence[Passage]

    @property
    def cause(self) -> str | None:
        return " ".join(one.text for one in self.causes) or None

    @property
    def check(self) -> str | None:
        steps = [p for p in self.passages if p.role is Role.CHECK and p.form is not Form.HEADING]
        return "\n".join(f"```\n{s.text}\n```" if s.is_block else s.text for s in steps) or None


# Words that a language or its runtime defines say what went wrong, and name nothing of a project.
_OF_THE_LANGUAGE = re.compile(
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
_SECTION_WEIGHTS = {Role.SUMMARY: 1.5, Role.EVIDENCE: -2}
_STATES_A_CAUSE = 1.5


@lru_cache(maxsize=4)  # The cause and the hedges of an answer are read one after the other.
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
    """The text with one stand-in for each path and name in code, however it is spelled.

    >>> without_names("`lock()` in src/pool.py:14 returns `None`, and so does getLock.")
    'X returns None, and so does X.'
    """

    def stand_in(code: re.Match[str]) -> str:
        name = code["span"] or code["bare"]
        return name if _OF_THE_LANGUAGE.fullmatch(name) else "X"

    return _ONE_PLACE.sub("X", CODE.sub(stand_in, text[:LONGEST_SENTENCE]))


def _causes(passages: Sequence[Passage]) -> list[Passage]:
    """The opening of the section on the cause, or else of the passage that best states one."""
    for form in (Form.SENTENCE, Form.QUOTE, Form.HEADING):
        stated = [one for one in passages if one.role is Role.CAUSE and _may_state(one, form)]
        if stated:
            return _opening(passages, stated[0])
    told = [one for one in passages if _may_state(one, Form.SENTENCE)]
    quoted = [one for one in passages if _may_state(one, Form.QUOTE)]
    for candidates in (told, quoted):
        best = max(candidates, key=_clarity, default=None)
        if best and _clarity(best) >= _STATES_A_CAUSE:
            return _opening(passages, _start_of(best, passages))
    # Some answers state the cause flatly, and some give it only as the reason for their fix.
    flat = [one for one in told or quoted if one.weight >= 0 and not one.text.endswith(":")]
    is_short = _length(told) <= _CAUSE_WORDS
    if not (flat and is_short):
        fixes = (one for one in passages if one.role is Role.FIX and one.form is Form.SENTENCE)
        reasons = (one for one in fixes if weigh(words_of(one.text)) >= _STATES_A_CAUSE)
        if reason := next(reasons, None):
            return [reason]
    if is_short:
        flat = flat or [one for one in told if one.weight > -2 and not one.tells_of_test]
    return _opening(passages, flat[0]) if flat and _length(flat) <= _CAUSE_WORDS else []


def _clarity(passage: Passage) -> float:
    return passage.weight + _SECTION_WEIGHTS.get(passage.role, 0)


def _may_state(passage: Passage, form: Form) -> bool:
    is_statement = passage.weight > NO_STATEMENT / 2 and bool(passage.text)
    return passage.form is form and passage.role in EXPLAINING and is_statement


def _start_of(best: Passage, passages: Sequence[Passage]) -> Passage:
    """Where the passage that holds the best sentence begins, whatever its paragraphs."""
    anchor = best
    for one in reversed(passages[: passages.index(best)]):
        if one.form in (Form.HEADING, Form.CODE):
            break
        if _may_state(one, best.form) and _clarity(one) >= _STATES_A_CAUSE:
            anchor = one
    start, length = anchor, _length([anchor])
    for one in reversed(passages[: passages.index(anchor)]):
        if one.is_block or one.role is Role.PLACE:
            continue
        length += _length([one])
        is_aside = one.tells_of_test or one.role is not anchor.role
        if is_aside or length > _WORDS_TO_A_FAULT or not _may_state(one, anchor.form):
            break
        start = one
    return start


def _opening(passages: Sequence[Passage], start: Passage) -> list[Passage]:
    """Whole sentences from `start` on, until the subject changes or the cause is long enough."""
    chosen = [start]
    for one in passages[passages.index(start) + 1 :]:
        is_quoted = one.is_block or (one.form is Form.QUOTE and start.form is not Form.QUOTE)
        if is_quoted or one.role in (Role.PLACE, Role.RULED_OUT, Role.NARRATION):
            continue
        has_fault = any(each.weight >= _STATES_A_CAUSE for each in chosen)
        is_aside = one.role is not start.role or (one.tells_of_test and has_fault)
        limit = _CAUSE_WORDS if has_fault else _WORDS_TO_A_FAULT
        if is_aside or one.form is Form.HEADING or _length([*chosen, one]) > limit:
            break
        if _may_state(one, start.form):
            chosen.append(one)
    while chosen[1:] and chosen[-1].text.endswith(":"):
        chosen.pop()
    return chosen


def _length(passages: Sequence[Passage]) -> int:
    """In words. A span of code is one."""
    return sum(len(re.sub("`[^`]+`", "x", one.text).split()) for one in passages)
