"""Parses a step with tree-sitter."""

import importlib
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node


@cache
def _language(name: str) -> "Language":
    from tree_sitter import Language

    return Language(importlib.import_module(f"tree_sitter_{name}").language())


def parse(text: str, language: str) -> "Node | None":
    """The syntax tree, or None unless all of the text is valid in that language."""
    from tree_sitter import Parser

    root = Parser(_language(language)).parse(text.encode(errors="replace")).root_node
    return None if root.has_error else root


def descendants(node: "Node") -> Iterator["Node"]:
    """The node and every named node below it, in source order."""
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(reversed(current.named_children))


def text_of(node: "Node") -> str:
    return (node.text or b"").decode()
