"""Parsing a source file with the tree-sitter grammar that its name calls for."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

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


def grammar_of(file: str) -> str | None:
    _, dot, extension = file.rpartition(".")
    return _GRAMMARS.get(extension.lower()) if dot else None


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


@cache
def _language(grammar: str) -> "Language":
    from tree_sitter import Language

    package, entry_point = _ENTRY_POINTS.get(grammar, (grammar, "language"))
    return Language(getattr(import_module(f"tree_sitter_{package}"), entry_point)())
