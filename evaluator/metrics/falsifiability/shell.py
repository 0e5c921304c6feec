"""Reads a step that is a shell command, from its syntax tree."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from evaluator.answers.syntax import descendants, text_of
from evaluator.metrics.falsifiability import levels
from evaluator.metrics.falsifiability.levels import StepScore
from evaluator.metrics.falsifiability.names import is_own, names_in_text
from evaluator.metrics.falsifiability.vocabulary import words

if TYPE_CHECKING:
    from tree_sitter import Node

_INSPECTORS = words("""
    cat head tail less grep egrep rg ls stat file find wc diff jq yq awk sed xxd hexdump du df
    free ps top lsof ss netstat printenv env which ldd nm strace ltrace gdb lldb valgrind
    jstack jmap jcmd javap jar unzip curl wget nc dig nslookup ping psql mysql sqlite3
    redis-cli openssl ulimit echo printf test git docker kubectl aws pip pip3 npm yarn pnpm mvn
    gradle gem bundle composer pytest jest mocha npx go cargo dotnet py-spy
""")
_INTERPRETERS = words("python python3 node java ruby php bash sh")
_CHANGERS = words("rm mv cp mkdir touch chmod chown kill export unset cd make sudo systemctl apt")
_PROGRAMS = _INSPECTORS | _INTERPRETERS | _CHANGERS
_CHANGING_WORDS = words("install uninstall update upgrade add ci restart clean rebuild checkout")
_SCRIPT_FLAGS = words("-c -e -p --eval")
_FIRST_WORD = re.compile(r"(?:\w+=\S*\s+)*(?:(\[\[? |\./|if \[)|([\w-]+)(?:\s+(?![=(])|$))")
_EQUALS_ITSELF = re.compile(r" (\S+) (?:==?|-eq) \1(?: |$)")
_OPTION_OR_PIPE = re.compile(r"[a-z][\w-]* (?:--?[a-z]|.* \| [a-z])")
_ENGLISH = re.compile(r"\S+ (?:\S+ )?(?:the|that|whether|if|is|are|with|your|should|may|might) ")


def looks_like_shell(text: str) -> bool:
    """Almost any sentence is valid shell, so it takes a known program, an option or a pipe."""
    match = _FIRST_WORD.match(text)
    if not match or _ENGLISH.match(text):
        return False
    return bool(match[1] or match[2] in _PROGRAMS or _OPTION_OR_PIPE.match(text))


def score_shell(
    root: "Node", identifiers: frozenset[str], score_script: Callable[[str], StepScore]
) -> StepScore:
    return max(_findings(root, identifiers, score_script), default=levels.FIX)


def _findings(
    root: "Node", identifiers: frozenset[str], score_script: Callable[[str], StepScore]
) -> Iterator[StepScore]:
    for node in descendants(root):
        if node.type == "test_command":
            yield _test(text_of(node), identifiers)
        elif node.type == "command":
            yield _command(node, identifiers, score_script)


def _command(
    node: "Node", identifiers: frozenset[str], score_script: Callable[[str], StepScore]
) -> StepScore:
    program = "".join(map(text_of, node.children_by_field_name("name")))
    arguments = [text_of(argument) for argument in node.children_by_field_name("argument")]
    if program in _CHANGERS or _CHANGING_WORDS.intersection(arguments):
        return levels.FIX
    if program in _INTERPRETERS and arguments[1:] and arguments[0] in _SCRIPT_FLAGS:
        return score_script(arguments[1][1:-1].replace('\\"', '"'))
    if program in _INTERPRETERS and len(node.named_children) == 2:
        return levels.UNOBSERVED
    if program in ("echo", "printf"):
        variables = [text_of(part) for part in descendants(node) if part.type == "variable_name"]
        return levels.observes([name for name in variables if is_own(name, identifiers)])
    rest = text_of(node).replace(program, "", 1)
    if program == "test" or (program == "grep" and "-q" in arguments):
        return _test(rest, identifiers)
    return levels.observes(names_in_text(rest, identifiers))


def _test(condition: str, identifiers: frozenset[str]) -> StepScore:
    if _EQUALS_ITSELF.search(condition):
        return levels.CANNOT_FAIL
    return levels.asserts(names_in_text(condition, identifiers))
