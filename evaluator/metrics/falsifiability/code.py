"""Reads a step that is Python, JavaScript or Java, from its syntax tree."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evaluator.answers.syntax import descendants, text_of
from evaluator.metrics.falsifiability import levels
from evaluator.metrics.falsifiability.levels import StepScore
from evaluator.metrics.falsifiability.names import is_distinctive, is_own, names_in_text
from evaluator.metrics.falsifiability.tautology import cannot_fail
from evaluator.metrics.falsifiability.vocabulary import words

if TYPE_CHECKING:
    from tree_sitter import Node

_CALLS = words("call call_expression method_invocation")
_NAMES = words("identifier property_identifier type_identifier shorthand_property_identifier")
_STRINGS = words("string_content string_fragment")
_BINDINGS = words("""
    assignment assignment_expression variable_declarator for_statement for_in_statement
    enhanced_for_statement
""")
_PATTERNS = words("pattern_list tuple_pattern list_pattern array_pattern object_pattern")
_VARIABLES = words("identifier shorthand_property_identifier_pattern")
_CALLBACKS = words("arrow_function lambda_expression function_expression")
_METHOD_REFERENCES = words("attribute member_expression method_reference")
_LOOKUPS = _CALLS | words("subscript subscript_expression comparison_operator")

_ASSERTING_CALL = re.compile(
    r"(?:^|\.)(?:assert|expect\b|should\b|raises$|requireNonNull$|check(?:NotNull|State|Argument)$)"
    r"|^verify$|^Assert\."
)
_PRINTING_CALL = re.compile(
    r"(?i)(?:^|\.)(?:p?print(?:ln|f)?|pp|ic|dbg|alert|var_dump|writeline|std(?:out|err)\.write)$"
    r"|(?:^|\.)_?(?:console|log|logger|logging)(?:\.\w+)?$"
)
_PRINTER = re.compile(r"console\.\w+|System\.\w+::print\w*|(?i:log|logger)::\w+")
_QUESTION = re.compile(
    r"(?:typeof |(?:type|len|dir|vars|repr|isinstance|hasattr|callable|Array\.isArray"
    r"|Object\.keys|inspect\.\w+|os\.path\.(?:exists|is\w+))\()"
    r"|[\w.]+\.(?:keys|keySet|size|isEmpty|contains\w*|hasOwnProperty)\([^()]*\)$"
)
_AWAITED = re.compile(r"await |\.(?:then|catch)$|\(")
_CONVERSION = re.compile(r"(?:type|len|repr|str|String|JSON\.stringify)\(")
_COMPARISONS = words("== != === !== < > <= >= in instanceof")


def score_code(root: "Node", identifiers: frozenset[str]) -> StepScore:
    return max(_Reader(identifiers).findings(root), default=levels.UNOBSERVED)


class _Reader:
    def __init__(self, identifiers: frozenset[str]) -> None:
        self._identifiers = identifiers
        self._bound: dict[str, list[str]] = {}
        """The step's own variables, each with the crash's names that its value came from."""

    def findings(self, root: "Node") -> Iterator[StepScore]:
        for node in descendants(root):
            if node.type in _BINDINGS:
                self._bind(node)
            elif node.type == "assert_statement":
                yield self._assertion(node.named_children[:1], node)
            elif node.type in _CALLS:
                yield from self._call(node)
            elif node.type == "if_statement":
                yield self._branch(node)
            elif node.type == "expression_statement" and any(map(_is_question, node.children)):
                yield levels.observes(self._names([node]))

    def _bind(self, node: "Node") -> None:
        target = node.child_by_field_name("left") or node.child_by_field_name("name")
        value = node.child_by_field_name("right") or node.child_by_field_name("value")
        if target and value:
            bound = _variables(target) if target.type in _PATTERNS else [text_of(target)]
            self._bound |= dict.fromkeys(bound, self._names([value]))

    def _bind_callback(self, callback: "Node", call: "Node") -> None:
        """In `items.forEach(item => ...)`, the parameter's values come from `items`."""
        field = callback.child_by_field_name
        parameters = field("parameter") or field("parameters")
        if parameters and (source := self._names(call.children[:-1])):
            self._bound |= dict.fromkeys(_variables(parameters), source)

    def _call(self, node: "Node") -> Iterator[StepScore]:
        callee, arguments = _parts(node)
        for argument in arguments:
            if argument.type in _CALLBACKS:
                self._bind_callback(argument, node)
        if _ASSERTING_CALL.search(callee):
            yield self._asserting_call(node, callee, arguments)
        elif _PRINTING_CALL.search(callee):
            yield levels.observes(self._names(arguments))
        elif any(map(_is_printer, arguments)):
            yield levels.observes(self._names(node.children[:-1]))
        elif arguments and _stands_alone(node) and self._is_made_up(arguments):
            function = callee.rpartition(".")[2]
            if is_distinctive(function, self._identifiers) and not function.startswith("set"):
                yield levels.observes([function])

    def _asserting_call(self, node: "Node", callee: str, arguments: list["Node"]) -> StepScore:
        if callee.endswith(("raises", "Raises")) and len(arguments) == 1:
            # What must raise is the body of the `with` statement.
            return levels.asserts(self._names(_enclosing(node, "with_statement")))
        if callee.endswith(("assert", "assertTrue", ".ok")) and arguments[1:]:
            arguments = [argument for argument in arguments if "string" not in argument.type]
        return self._assertion(arguments, node)

    def _assertion(self, operands: list["Node"], node: "Node") -> StepScore:
        if cannot_fail(operands, node):
            return levels.CANNOT_FAIL
        return levels.asserts(self._names(operands))

    def _branch(self, node: "Node") -> StepScore:
        """A branch that throws is an assertion, one that prints observes, any other is a guard."""
        condition, *branches = node.named_children
        inside = [part for branch in branches for part in descendants(branch)]
        if any(part.type in ("raise_statement", "throw_statement") for part in inside):
            return self._assertion([condition], node)
        if any(part.type in ("return_statement", "continue_statement") for part in inside):
            return levels.FIX
        if any(part.type in _CALLS and _PRINTING_CALL.search(_parts(part)[0]) for part in inside):
            return levels.observes(self._names([condition]))
        return levels.FIX

    def _is_made_up(self, arguments: list["Node"]) -> bool:
        """Arguments that the step supplies make a call an experiment, not a quoted source line."""
        return all(
            text_of(part) in self._bound or text_of(part) == "undefined"
            for argument in arguments
            for part in descendants(argument)
            if part.type == "identifier" and not _is_keyword(part)
        )

    def _names(self, nodes: list["Node"]) -> list[str]:
        return [
            name for node in nodes for part in descendants(node) for name in self._tie(part, node)
        ]

    def _tie(self, node: "Node", top: "Node") -> list[str]:
        if node.type in _STRINGS:
            return names_in_text(text_of(node), self._identifiers) if _is_key(node, top) else []
        if node.type not in _NAMES or _is_keyword(node):
            return []
        name = text_of(node)
        if _is_member(node):
            return [name] if is_distinctive(name, self._identifiers) else []
        return self._bound.get(name, [name] if is_own(name, self._identifiers) else [])


def _parts(call: "Node") -> tuple[str, list["Node"]]:
    """What is called, as text, and its arguments."""
    arguments = call.children[-1]
    return text_of(call).removesuffix(text_of(arguments)), arguments.named_children


def _variables(pattern: "Node") -> list[str]:
    return [text_of(part) for part in descendants(pattern) if part.type in _VARIABLES]


def _is_printer(argument: "Node") -> bool:
    """A printing function that is passed on, as in `.then(console.log)`."""
    return argument.type in _METHOD_REFERENCES and bool(_PRINTER.fullmatch(text_of(argument)))


def _is_question(node: "Node") -> bool:
    """An expression that is worth typing only for its value, as at a debugger's prompt."""
    operator = node.child_by_field_name("operator")
    return (
        node.type in ("comparison_operator", "instanceof_expression")
        or (operator is not None and operator.type in _COMPARISONS)
        or _QUESTION.match(text_of(node)) is not None
    )


def _stands_alone(node: "Node") -> bool:
    while node.parent and _AWAITED.match(text_of(node.parent).removeprefix(text_of(node))):
        node = node.parent
    return node.parent is not None and node.parent.type == "expression_statement"


def _enclosing(node: "Node", kind: str) -> list["Node"]:
    while node.parent and node.type != kind:
        node = node.parent
    return [node]


def _is_member(node: "Node") -> bool:
    parent = node.parent
    if parent is None or not (owner := parent.child_by_field_name("object")):
        return False
    return owner != node and text_of(owner) not in ("self", "this")


def _is_keyword(node: "Node") -> bool:
    parent = node.parent
    return parent is not None and parent.type == "keyword_argument" and parent.children[0] == node


def _is_key(content: "Node", top: "Node") -> bool:
    """A string that looks something up, as in `os.environ["HOME"]`, and is not just a label."""
    node = content
    while node != top and node.parent:
        node = node.parent
        if node.type in _LOOKUPS:
            return " " not in text_of(content) and not _CONVERSION.match(text_of(node))
    return False
