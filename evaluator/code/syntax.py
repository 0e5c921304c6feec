"""A source file's syntax tree, and the functions that it defines."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from evaluator.code.symbols import declared_types, name_parts

if TYPE_CHECKING:
    from tree_sitter import Language, Node


_EXTENSIONS = {
    "python": "py pyi pyw",
    "javascript": "js mjs cjs jsx",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "java": "java",
    "kotlin": "kt kts",
    "go": "go",
    "rust": "rs",
    "c_sharp": "cs",
    "ruby": "rb rake",
    "php": "php",
    "c": "c",
    "cpp": "h cc cpp cxx hh hpp hxx",
    "bash": "sh bash",
}
OVERLOADING = ("java", "kotlin", "c_sharp", "cpp")
"""The grammars in which parameter types tell functions of one name apart."""
_GRAMMARS = {ending: name for name, endings in _EXTENSIONS.items() for ending in endings.split()}
_ENTRY_POINTS = {
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
    "php": ("php", "language_php"),
}

ANONYMOUS = "<anonymous>"

FUNCTION_NODES = frozenset(
    """function_definition function_declaration generator_function_declaration function_item
    method_definition method_declaration method singleton_method local_function_statement
    constructor_declaration compact_constructor_declaration secondary_constructor
    destructor_declaration operator_declaration""".split()  # noqa: SIM905
)
_CLOSURE_NODES = frozenset(
    """arrow_function function_expression generator_function lambda lambda_expression func_literal
    closure_expression anonymous_function anonymous_method_expression lambda_literal
    do_block""".split()  # noqa: SIM905
)
CLASS_NODES = frozenset(
    """class class_definition class_declaration abstract_class_declaration class_specifier
    struct_specifier struct_declaration interface_declaration enum_declaration record_declaration
    object_declaration trait_declaration trait_item impl_item mod_item module
    namespace_definition""".split()  # noqa: SIM905
)
_PARAMETER_NODES = ("formal_parameters", "parameter_list", "function_value_parameters")
_BINDING_FIELDS = {
    "variable_declarator": "name",
    "assignment_expression": "left",
    "assignment": "left",
    "pair": "key",
    "field_definition": "property",
    "public_field_definition": "name",
    "let_declaration": "pattern",
}


@dataclass(frozen=True, slots=True)
class Definition:
    parts: tuple[str, ...]
    """The enclosing classes and functions, then its own name."""
    lines: range
    parameters: tuple[str, ...] | None = None
    """Their types, in a language with overloads."""
    alias: str | None = None
    """The variable that the function is assigned to, if that differs from its name."""


def grammar_of(file: str) -> str | None:
    _, dot, extension = file.rpartition(".")
    return _GRAMMARS.get(extension.lower()) if dot else None


@lru_cache(maxsize=16)
def parse_source(grammar: str, text: str) -> "Node":
    """The root of the syntax tree. Broken code gives a tree too, with error nodes in it."""
    from tree_sitter import Parser

    return Parser(_language(grammar)).parse(text.encode(errors="replace")).root_node


def descendants(root: "Node") -> Iterator["Node"]:
    """Named nodes in source order. Generated code nests deeper than Python may recurse."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(node.named_children))


def text_of(node: "Node | None") -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def is_comment(node: "Node") -> bool:
    """A comment, or a string that stands alone, as a docstring does."""
    if node.type == "expression_statement":
        return node.named_child_count == 1 and node.named_children[0].type == "string"
    return node.type.endswith("comment")


def code_tokens(file: str, text: str, lines: range) -> Iterator[tuple[int, str]]:
    """The tokens on some lines, with the line of each. An empty token ends each block."""
    grammar = grammar_of(file)
    pending: list[Node | int] = [parse_source(grammar, text)] if grammar else []
    while pending:
        node = pending.pop()
        if isinstance(node, int):
            yield node, ""
            continue
        first, last = node.start_point[0] + 1, node.end_point[0] + 1
        if first >= lines.stop or last < lines.start or is_comment(node):
            continue
        if node.type == "block" and first in lines:
            pending.append(first)  # Python's indentation is no token, yet it has meaning.
        if node.child_count and node.type != "string_content":
            pending.extend(reversed(node.children))
        elif node.type in ("string_start", "string_end", "'"):
            yield first, text_of(node).replace("'", '"')
        else:
            yield first, text_of(node)


@cache
def _language(grammar: str) -> "Language":
    from tree_sitter import Language

    package, entry_point = _ENTRY_POINTS.get(grammar, (grammar, "language"))
    return Language(getattr(import_module(f"tree_sitter_{package}"), entry_point)())


@lru_cache(maxsize=256)
def outline(file: str, text: str) -> tuple[Definition, ...]:
    """A file's functions, outer ones first. An unnamed closure is part of its function."""
    if not (grammar := grammar_of(file)):
        return ()
    definitions = []
    pending: list[tuple[Node, tuple[str, ...], bool]] = [(parse_source(grammar, text), (), False)]
    while pending:
        node, scopes, enclosed = pending.pop()
        if name := _function_name(node, enclosed):
            scopes = name_parts(".".join((*scopes, name))) or (*scopes, name)
            bound = _bound_name(node).rpartition(".")[2]
            alias = bound if bound not in ("", scopes[-1]) else None
            definitions.append(Definition(scopes, _lines(node), _parameters(grammar, node), alias))
            enclosed = True
        else:
            scopes += name_parts(_scope_name(node))
        children = reversed(node.named_children)
        pending.extend((child, scopes, enclosed) for child in children if child.child_count)
    return tuple(definitions)


def _parameters(grammar: str, node: "Node") -> tuple[str, ...] | None:
    if grammar not in OVERLOADING:
        return None
    holder = node
    while declarator := holder.child_by_field_name("declarator"):
        if holder.type == "function_declarator":
            break
        holder = declarator
    lists = (each for each in holder.named_children if each.type in _PARAMETER_NODES)
    listed = text_of(next(lists, None))
    return declared_types(listed[1:-1]) if listed else None


def _function_name(node: "Node", enclosed: bool) -> str | None:
    if node.type in FUNCTION_NODES or _is_computed_property(node):
        return _declared_name(node)
    if node.type not in _CLOSURE_NODES:
        return None
    if enclosed and len(_lines(node)) == 1:
        return None
    name = text_of(node.child_by_field_name("name")) or _bound_name(node)
    return name or (None if enclosed else ANONYMOUS)


def _is_computed_property(node: "Node") -> bool:
    """A C# property. The Kotlin and PHP nodes of this name have no `name` field."""
    return node.type == "property_declaration" and node.child_by_field_name("name") is not None


def _declared_name(node: "Node") -> str:
    if node.type == "secondary_constructor":
        return "<init>"
    if node.type == "destructor_declaration":
        return "Finalize"
    if operator := node.child_by_field_name("operator"):
        return f"operator{text_of(operator)}"
    name = text_of(node.child_by_field_name("name") or _declarator(node)) or ANONYMOUS
    receiver = node.child_by_field_name("receiver")
    if receiver and receiver.named_children:
        owner = text_of(receiver.named_children[0].child_by_field_name("type"))
        return f"{owner.lstrip('*')}.{name}"
    return name


def _declarator(node: "Node") -> "Node | None":
    """C and C++ wrap a function's name in pointer, reference and parameter declarators."""
    inner = node.child_by_field_name("declarator")
    while inner and inner.type.endswith("_declarator") and inner.named_children:
        inner = inner.child_by_field_name("declarator") or inner.named_children[0]
    return inner


def _bound_name(node: "Node") -> str:
    """The variable or key that a value is assigned to."""
    parent = node.parent
    if parent is None or parent.type not in _BINDING_FIELDS:
        return ""
    target = text_of(parent.child_by_field_name(_BINDING_FIELDS[parent.type]))
    return ".".join(name_parts(target.strip("'\"$")))


def _scope_name(node: "Node") -> str:
    if node.type in CLASS_NODES:
        return text_of(node.child_by_field_name("name") or node.child_by_field_name("type"))
    return _bound_name(node) if node.type == "object" else ""


def _lines(node: "Node") -> range:
    parent = node.parent
    first = parent if parent and parent.type == "decorated_definition" else node
    return range(first.start_point[0] + 1, node.end_point[0] + 2)
