"""Finds the code in a verification step, which may be prose around it.

That is the whole step, else its fenced blocks, else its inline code, else the printing and
asserting calls in its prose.
"""

import re
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evaluator.code.syntax import descendants, parse_source, text_of
from evaluator.depth.languages import JAVA, JAVASCRIPT, LANGUAGES, Language

if TYPE_CHECKING:
    from tree_sitter import Node

_LONGEST_CALL = 500
_FENCE = re.compile(r"```(?:([\w+#-]*)[ \t]*\r?\n)?(.*?)(?:```|\Z)", re.DOTALL)
_OPENS_WITH_BACKTICK = re.compile(r"\w*:?\s*`")
_BACKTICKS = re.compile(r"`([^`\n]+)`")
_CHECKING_CALL = r"(?:print|console\.\w+|System\.(?:out|err)\.\w+|assert(?:\.\w+)?)\("
_CHECKS = re.compile(rf"\b(?:{_CHECKING_CALL}|assert |raise |throw )")
_OPENS_AS_CODE = re.compile(
    rf"{_CHECKING_CALL}|assert (?!that\b|the\b|whether\b|if\b)|(?:const|let|var) \w+ *=|if *\("
)
_REMARK = re.compile(
    r"[,.]? (?:—|-- |(?:should|would|will|must|shows|prints|fails|before|after|above|at|on|to"
    r"|which|then|just|right|inside|and see|and check) )"
)
_SHELL_COMMAND = re.compile(
    r"(?:\$|python[\d.]*|node|npm|npx|java|pip3?|pytest|ls|cat|echo|env|printenv|grep|curl|ulimit)"
    r" +[\w$\"'./-]"
)
_MERE_MENTION = re.compile(r"[\w./-]+\.(?:py|[cm]?js|java|json|txt|csv|ini)(?::\w+)?|\w+(?:\(\))?")
_MISSING_SEMICOLON = re.compile(r"(?<![;{}\s])[ \t]*$", re.MULTILINE)
_DELIBERATE_FAILURES = ("raise_statement", "throw_statement")
_NOT_VALUES = ("assignment", "augmented_assignment", "assignment_expression", "update_expression")
_MEANINGLESS = ("comment", "line_comment", "block_comment", "string", "labeled_statement")


@dataclass(frozen=True, slots=True)
class StepCode:
    text: str
    well_formed: bool = True
    awaits: bool = False


def find_code(step: str, language: Language) -> StepCode | None:
    """The code to run, or None for prose and shell commands, which have no place in a program."""
    step = textwrap.dedent(step).strip()
    # To JavaScript, a fence or a backticked step is a template string.
    if not _OPENS_WITH_BACKTICK.match(step) and _is_code(step, language):
        return _prepared(step, language)
    if "```" in step:
        return _fenced_code(step, language)
    if _OPENS_AS_CODE.match(step):
        return _prepared(_without_remark(step, language), language)
    embedded = _backticked_code(step, language) or _calls_in_prose(step, language)
    return _prepared(embedded, language) if embedded else None


def _fenced_code(step: str, language: Language) -> StepCode | None:
    tags = {"", *(tag for known in LANGUAGES for tag in known.fence_tags)}
    blocks = [(tag.lower(), textwrap.dedent(body).strip()) for tag, body in _FENCE.findall(step)]
    bodies = [body for tag, body in blocks if tag in tags and not _SHELL_COMMAND.match(body)]
    code = "\n".join(bodies).strip()
    return _prepared(code, language) if code else find_code(_FENCE.sub(" ", step), language)


def _without_remark(step: str, language: Language) -> str:
    """`assert rows before the loop` is code followed by prose."""
    heads = (step[: remark.start()] for remark in _REMARK.finditer(step, 0, _LONGEST_CALL))
    return next((head for head in heads if _parse(head, language)), step)


def _backticked_code(step: str, language: Language) -> str:
    """Prose also quotes the program, so what prints or asserts comes before anything else."""
    spans: list[str] = [span.strip() for span in _BACKTICKS.findall(step)]
    checks = [span for span in spans if _CHECKS.search(span) and not _SHELL_COMMAND.match(span)]
    if checks:
        return "\n".join(checks)
    for span in spans:
        root = _parse(span, language)
        if root and _is_code(span, language) and _final_value(root):
            return span
    return ""


def _calls_in_prose(step: str, language: Language) -> str:
    """`Add print(total) above line 9` holds a call that ends where it first parses."""
    if _SHELL_COMMAND.match(step):
        return ""
    calls = []
    for opening in re.finditer(rf"(?<![\w.]){_CHECKING_CALL}", step):
        rest = step[opening.start() : opening.start() + _LONGEST_CALL]
        candidates = (rest[: closing.end()] for closing in re.finditer(r"\)", rest))
        calls.append(next((call for call in candidates if _parse(call, language)), ""))
    return "\n".join(calls).strip()


def _is_code(text: str, language: Language) -> bool:
    if _SHELL_COMMAND.match(text) or _MERE_MENTION.fullmatch(text):
        return False
    root = _parse(text, language)
    # Two words of prose are a declaration in Java, and `total is wrong` is valid Python.
    if root is None or not (re.search(r"[(\[=<>]|\w\.\w", text) or _has_keyword(text)):
        return False
    return any(node.type not in _MEANINGLESS for node in root.named_children)


def _has_keyword(text: str) -> bool:
    return bool(re.search(r"^(?:assert|typeof) | instanceof | is (?:not )?None$", text))


def _parse(text: str, language: Language) -> "Node | None":
    root = parse_source(language.name, text)
    if root.has_error and language is JAVA:
        root = parse_source(language.name, _MISSING_SEMICOLON.sub(";", text))
    return None if root.has_error else root


def _final_value(root: "Node") -> "Node | None":
    """The last statement, if it is an expression whose value a REPL would print."""
    statements = [node for node in root.named_children if node.type not in _MEANINGLESS]
    if not statements or statements[-1].type != "expression_statement":
        return None
    last = statements[-1]
    if last.named_children[0].type in _NOT_VALUES or _CHECKS.search(text_of(last)):
        return None
    return last


def _prepared(code: str, language: Language) -> StepCode:
    """Make a deliberate `raise` or `throw` fail as an assertion, and print a final value."""
    root = _parse(code, language)
    if root is None:
        return StepCode(code, well_formed=False)
    nodes = list(descendants(root))
    edits = [(node, language.failure) for node in nodes if node.type in _DELIBERATE_FAILURES]
    if language is JAVASCRIPT:
        # An import is illegal inside a function, and the probe provides the usual modules.
        edits += [(node, "") for node in nodes if node.type == "import_statement"]
    if value := _final_value(root):
        edits.append((value, language.show.format(text_of(value).rstrip(";"))))
    text = root.text or b""
    for node, replacement in sorted(edits, key=lambda edit: -edit[0].start_byte):
        start, end = node.start_byte - root.start_byte, node.end_byte - root.start_byte
        text = text[:start] + replacement.encode() + text[end:]
    awaits = any(_is_outermost_await(node, language) for node in nodes)
    return StepCode(text.decode(errors="replace"), awaits=awaits)


def _is_outermost_await(node: "Node", language: Language) -> bool:
    if node.type not in ("await", "await_expression"):
        return False
    parent = node.parent
    while parent and parent.type not in language.functions:
        parent = parent.parent
    return parent is None
