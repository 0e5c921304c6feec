"""Scores a verification step: code, prose, or a mixture of the two."""

import re
import textwrap
from collections.abc import Iterator

from evaluator.answers.normalise import evidence_unit
from evaluator.answers.syntax import parse_source
from evaluator.metrics.falsifiability import levels
from evaluator.metrics.falsifiability.code import score_code
from evaluator.metrics.falsifiability.levels import StepScore
from evaluator.metrics.falsifiability.prose import score_prose, states_outcome
from evaluator.metrics.falsifiability.shell import looks_like_shell, score_shell

LONGEST_STEP = 2_000

_FENCED = re.compile(r"```(?:[\w+-]*\n)?(.*?)(?:```|\Z)", re.DOTALL)
_PROMPT = re.compile(r"^ *(?:\$|>>>|\(Pdb\)|\d+\|) ", re.MULTILINE)
_DEBUGGER_PRINT = re.compile(r"^pp? (\S+)$", re.MULTILINE)
_MACRO = re.compile(r"(?<=\w)!(?=\()")
_COMMENT_ONLY = re.compile(r"(?:(?:#|//).*+\s*+)++|/\*[^*]*\*/")
_CODE_MARK = re.compile(
    r"[(=;\[]|: raise |^(?:assert|typeof|import|return|raise|throw) |['\"] in \S+$"
)
# Some sentences are valid code: Run `x` in JavaScript, Log total() in Java, Check: x in Python.
_SENTENCE = re.compile(r"\w* ?`|[A-Z][a-z]*(?:: | [a-z]+ (?!=)| \w+\(\)$)|[^\x00-\x7f]")
_CODE_IN_PROSE = re.compile(
    r"`([^`\n]+)`"
    r"|((?:console\.\w+|System\.\w+\.print\w*|print|assert[\w.]*|expect)\(.*\))"
    r"|\b(assert [\w'\"].*?)(?: before | after | at | to |[,.] |$)"
)
# Python's grammar would read a template's values as plain text, and `const [a] = b` as a subscript.
_NOT_PYTHON = re.compile(r"`|\b(?:const|let|var) \[")
_LANGUAGES = (("python", ""), ("javascript", ""), ("java", "\n;"), ("typescript", ""))


def score_step(
    step: str, identifiers: frozenset[str], units: frozenset[str] = frozenset()
) -> StepScore:
    """The level of a step, and the reason for it.

    `identifiers` are the names in the sample, and `units` its lines as evidence units.

    >>> score_step("assert cart.items", frozenset({"cart"}))
    StepScore(score=1.0, reason='asserts on cart')
    """
    step = step[:LONGEST_STEP]
    best = _as_code(step, identifiers) or max(_mixed_readings(step, identifiers))
    if best.score >= levels.OBSERVES and _only_quotes(step, units):
        return levels.QUOTED
    if best.score == levels.OBSERVES and states_outcome(step):
        return levels.with_outcome(best)
    return best


def _only_quotes(step: str, units: frozenset[str]) -> bool:
    lines = _PROMPT.sub("", _FENCED.sub(r"\1", step)).splitlines()
    return units.issuperset(filter(None, map(evidence_unit, lines)))


def _mixed_readings(step: str, identifiers: frozenset[str]) -> Iterator[StepScore]:
    """Each piece of code is read as code. What is left, with the names that it quotes, is prose."""
    for block in _FENCED.findall(step):
        yield _as_code(block, identifiers) or max(_mixed_readings(block, identifiers))
    prose = []
    for line in _FENCED.sub("\n", step).splitlines():
        if reading := _as_code(line, identifiers):
            yield reading
            continue
        for match in _CODE_IN_PROSE.finditer(line):
            if reading := _as_code("".join(match.groups("")), identifiers):
                yield reading
                if reading is not levels.UNOBSERVED:
                    line = line.replace(match[0], " ")
        prose.append(line)
    yield score_prose("\n".join(prose), identifiers)


def _as_code(text: str, identifiers: frozenset[str]) -> StepScore | None:
    """None unless all of the text is valid in one of the languages."""
    text = textwrap.dedent(_PROMPT.sub("", text)).strip()
    if _COMMENT_ONLY.fullmatch(text):
        return levels.NO_ACTION
    if looks_like_shell(text) and not (root := parse_source("bash", text)).has_error:
        return score_shell(root, identifiers, lambda script: score_step(script, identifiers))
    text = _MACRO.sub("", _DEBUGGER_PRINT.sub(r"print(\1)", text))
    if _SENTENCE.match(text) or not _CODE_MARK.search(text):
        return None
    for language, ending in _LANGUAGES[1:] if _NOT_PYTHON.search(text) else _LANGUAGES:
        if not (root := parse_source(language, text + ending)).has_error:
            return score_code(root, identifiers)
    return None
