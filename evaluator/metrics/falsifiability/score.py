"""Scores a verification step: code, prose, or a mixture of the two."""

import re
import textwrap
from collections.abc import Iterator

from evaluator.metrics.falsifiability import levels, phrases
from evaluator.metrics.falsifiability.code import score_code
from evaluator.metrics.falsifiability.levels import StepScore
from evaluator.metrics.falsifiability.prose import score_prose
from evaluator.metrics.falsifiability.shell import looks_like_shell, score_shell
from evaluator.metrics.falsifiability.syntax import parse

_LONGEST_STEP = 4_000
_FENCED = re.compile(r"```(?:[\w+-]*\n)?(.*?)(?:```|\Z)", re.DOTALL)
_INLINE = re.compile(r"`([^`\n]+)`")
_PROMPT = re.compile(r"^ *(?:\$|>>>|\(Pdb\)) ", re.MULTILINE)
_CODE_MARK = re.compile(r"[(=;\[]|^(?:assert|typeof|import|return|raise|throw) | (?:in|is) \S+$")


def score_step(step: str, identifiers: frozenset[str]) -> StepScore:
    """The level of a step, and the reason for it. `identifiers` are the names in the sample.

    >>> score_step("assert cart.items", frozenset({"cart"}))
    StepScore(score=1.0, reason='asserts on cart')
    """
    step = step[:_LONGEST_STEP]
    best = max(_readings(step, identifiers))
    if best.score == levels.OBSERVES and phrases.OUTCOME.search(step):
        return levels.with_outcome(best)
    return best


def _readings(step: str, identifiers: frozenset[str]) -> Iterator[StepScore]:
    if whole := _as_code(step, identifiers):
        yield whole
        return
    yield score_prose(step, identifiers)
    for piece in _FENCED.findall(step) + _INLINE.findall(step):
        if reading := _as_code(piece, identifiers):
            yield reading


def _as_code(text: str, identifiers: frozenset[str]) -> StepScore | None:
    text = textwrap.dedent(_PROMPT.sub("", text)).strip()
    if looks_like_shell(text) and (root := parse(text, "bash")):
        return score_shell(root, identifiers, lambda script: score_step(script, identifiers))
    if _CODE_MARK.search(text) and not text.startswith("`"):
        for language, ending in (("python", ""), ("javascript", ""), ("java", "\n;")):
            if root := parse(text + ending, language):
                return score_code(root, identifiers)
    return None
