"""Scores a verification step: code, prose, or a mixture of the two."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from evaluator.answers.embedding import is_plainly_foreign
from evaluator.answers.index import Line
from evaluator.code.document import evidence_unit
from evaluator.code.syntax import parse_source
from evaluator.metrics.falsifiability import observation as levels
from evaluator.metrics.falsifiability.code import looks_like_shell, score_code, score_shell
from evaluator.metrics.falsifiability.observation import TOKEN, CrashNames, StepScore
from evaluator.metrics.falsifiability.prose import predictions, score_prose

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
    step: str,
    identifiers: frozenset[str],
    units: frozenset[str] = frozenset(),
    lines: Sequence[Line] = (),
    reported: str = "",
) -> StepScore:
    """The level of a step, and the reason for it. The next arguments are a `SampleIndex`'s.

    `reported` is the answer's own account of the fault, if it may have read more than the sample.
    The code that it names then counts as the crash's.

    >>> score_step("assert cart.items", frozenset({"cart"}))
    StepScore(score=1.0, reason='asserts on cart')
    """
    return _score(step[:LONGEST_STEP], CrashNames(identifiers, units, lines, reported))


def is_unread(text: str) -> bool:
    """Whether prose is in a language other than English and Chinese."""
    is_chinese = re.search("[一-鿿]", text) and not re.search("[ぁ-ヿ]", text)
    return not is_chinese and is_plainly_foreign(text)


def _score(step: str, crash: CrashNames) -> StepScore:
    best = _as_code(step, crash) or max(_mixed_readings(step, crash))
    rows = map(evidence_unit, _PROMPT.sub("", _FENCED.sub(r"\1", step)).splitlines())
    if best.score >= levels.OBSERVES and crash.units.issuperset(filter(None, rows)):
        return levels.QUOTED
    unchecked = best is levels.NOT_TIED and crash.lines and not crash.has_sources
    if unchecked and any(map(crash.is_foreign, TOKEN.findall(step))):
        return levels.NOT_IN_TRACE
    if best.score == levels.OBSERVES and any(predictions(step, crash)):
        return StepScore(1.0, f"{best.reason}, and says which result refutes the hypothesis")
    return best


def _mixed_readings(step: str, crash: CrashNames) -> Iterator[StepScore]:
    """Each piece of code is read as code. What is left, with the names that it quotes, is prose."""
    for block in _FENCED.findall(step):
        yield _as_code(block, crash) or max(_mixed_readings(block, crash))
    prose = []
    for line in _FENCED.sub("\n", step).splitlines():
        if reading := _as_code(line, crash):
            yield reading
            continue
        for match in _CODE_IN_PROSE.finditer(line):
            reading = _as_code("".join(match.groups("")), crash)
            # A sentence that mentions `total(cart)` runs nothing by that alone.
            if reading and (reading is not levels.UNOBSERVED or match[0] == line):
                yield reading
                line = line.replace(match[0], " ")
        prose.append(line)
    yield score_prose("\n".join(prose), crash)


def _as_code(text: str, crash: CrashNames) -> StepScore | None:
    """None unless all of the text is valid in one of the languages."""
    text = textwrap.dedent(_PROMPT.sub("", text)).strip()
    if _COMMENT_ONLY.fullmatch(text):
        return levels.NO_ACTION
    if looks_like_shell(text) and not (root := parse_source("bash", text)).has_error:
        return score_shell(root, crash, lambda script: _score(script, crash))
    text = _MACRO.sub("", _DEBUGGER_PRINT.sub(r"print(\1)", text))
    if _SENTENCE.match(text) or not _CODE_MARK.search(text):
        return None
    for language, ending in _LANGUAGES[1:] if _NOT_PYTHON.search(text) else _LANGUAGES:
        if not (root := parse_source(language, text + ending)).has_error:
            return score_code(root, crash)
    return None
