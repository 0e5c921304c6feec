"""Which names in a source are the program's own. When in doubt, a name is not."""

import builtins
import keyword
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evaluator.code.syntax import CLASS_NODES, FUNCTION_NODES, descendants, parse_source, text_of

if TYPE_CHECKING:
    from tree_sitter import Node


_STANDARD_TYPES = (str, bytes, list, dict, set, int, float, BaseException)

_RUNTIME_WORDS = """
File line anonymous module exports require main index init self cls this super constructor
prototype Object Runtime Module Function lambda closure func block async await new from native
arguments undefined null nil true false console process global window document args kwargs argv
"""
_COMMON_API = """
length size name message stack code cause errno status statusCode headers method url path query
params data error end close open start stop run call apply bind then catch finally resolve reject
next done value values keys entries key has get set add put delete push pop shift unshift slice
splice concat map filter reduce find forEach some every includes indexOf sort join split trim
replace match test exec parse stringify toString toJSON valueOf toFixed read write send emit once
pipe flush json text type target current env timeout signal encoding port host result submit
acquire release lock unlock wait notify cancel execute commit rollback cursor connect listen
equals hashCode compareTo compare iterator hasNext accept stream collect contains isEmpty append
render props state setUp tearDown initialize each inspect to_s drop fmt clone default unwrap
String Error ToString Equals GetHashCode Dispose Main Length Count Value Close Read Write
"""

RESERVED = frozenset(
    (
        *keyword.kwlist,
        *keyword.softkwlist,
        *dir(builtins),
        *(name for kind in _STANDARD_TYPES for name in dir(kind)),
        *_RUNTIME_WORDS.split(),
        *_COMMON_API.split(),
    )
)

_LIBRARY_NAMES = """
req res request response ctx context err error e ex exc socket conn connection client stream
server app db pool child proc el element node
"""
_LIBRARY_OBJECTS = frozenset(_LIBRARY_NAMES.split())
"""Variables that by convention hold a library's object, whose members are the library's."""

NAME = re.compile(r"(?<!\w)[^\W\d]\w*", re.ASCII)

_NAME_NODES = ("identifier", "identifier_pattern", "name", "constant", "_variable")
_DECLARING_FIELDS = ("name", "left", "declarator", "pattern", "parameter")
_DECLARING_NODES = (
    *FUNCTION_NODES,
    *CLASS_NODES,
    *("_declaration", "_declarator", "parameter", "assignment", "assignment_expression", "_item"),
    *("_spec", "for_statement", "for_in_statement", "for_in_clause", "arrow_function"),
)
_DECLARING_LISTS = (
    *("parameters", "pattern_list", "_pattern", "as_pattern_target", "variable_declaration"),
    *("typed_parameter", "class_parameter"),
)
_MEMBER_FIELDS = ("property", "attribute", "field", "method", "name")
_RECEIVER_FIELDS = (
    "object",
    "operand",
    "receiver",
    "expression",
    "argument",
    "value",
    "scope",
    "path",
)
_ACCESS_NODES = (
    *("member_expression", "attribute", "field_access", "method_invocation", "call"),
    *("selector_expression", "field_expression", "access_expression", "call_expression"),
    *("scoped_identifier", "qualified_identifier", "navigation_expression"),
)
_IMPORT_NODES = ("import", "use_declaration", "using_directive", "preproc_include", "package_")
_BASE_NODES = (
    *("argument_list", "class_heritage", "superclass", "super_interfaces", "base_list"),
    *("base_clause", "class_interface_clause", "base_class_clause", "delegation_specifiers"),
)
_SELF = ("self", "this", "cls")
_DATA_CALLS = ("stringify", "log", "push", "resolve", "json", "dict")


@dataclass(slots=True)
class NameUses:
    """How the sources use each name. Call `own` only after all the sources are read."""

    declared: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=set)
    """Functions, classes, fields and keys: whatever may follow a dot."""
    foreign: set[str] = field(default_factory=set)
    """Keywords, and names that are imported from a library."""
    in_strings: set[str] = field(default_factory=set)
    accesses: set[tuple[str, str]] = field(default_factory=set)
    """Each member, with the name that its chain of receivers starts from."""
    imposed: set[tuple[str, str]] = field(default_factory=set)
    """Keyword arguments with their callee, and methods with their base class."""

    def own(self, modules: Collection[str]) -> set[str]:
        known = self.declared | self.members
        roots = {*known, *modules, *_SELF, ""} - self.foreign.difference(_SELF, modules)
        foreign = {
            *self.foreign,
            *(
                name
                for name, root in self.accesses
                if root not in roots or name not in self.members
            ),
            *(name for name, owner in self.imposed if owner not in known),
        }
        return known - foreign

    def read(self, grammar: str, text: str, modules: Collection[str]) -> None:
        for node in descendants(parse_source(grammar, text)):
            if _is_import(node):
                self._read_import(node, modules)
            elif node.type.endswith(("_content", "_fragment", "simple_symbol")):
                self.in_strings.update(NAME.findall(text_of(node)))
            elif node.type.endswith(_NAME_NODES) and not node.named_children:
                self._read_name(node, grammar)
            self.foreign.update(child.type for child in node.children if not child.is_named)

    def _read_import(self, node: "Node", modules: Collection[str]) -> None:
        text = text_of(node)
        words = set(NAME.findall(text))
        if not ("./" in text or text.startswith("from .") or words & set(modules)):
            self.foreign.update(words)

    def _read_name(self, node: "Node", grammar: str) -> None:
        name = text_of(node).lstrip("$@")
        if node.parent and node.parent.type == "variable_name":
            node = node.parent
        parent = node.parent or node
        if receiver := _receiver(node, parent):
            self._read_access(name, parent, receiver, grammar)
        elif _is_key(node, parent):
            self._read_key(name, parent)
        elif _is_declared(node, parent):
            self.declared.add(name)
            if _may_be_member(parent):
                self.members.add(name)
            if parent.type in FUNCTION_NODES:
                self.imposed.update((name, base) for base in _bases(parent))

    def _read_access(self, name: str, access: "Node", receiver: "Node", grammar: str) -> None:
        root = next(iter(NAME.findall(text_of(receiver).removeprefix("new ")[:80])), "")
        if root == "exports" or text_of(receiver) == "module.exports":
            root = "this"
        self.accesses.add((name, root))
        holder = access.parent or access
        called = _has(holder, access, ("function",)) or "invocation" in access.type
        # JavaScript's data has no declarations: a property that is only read is the program's.
        is_data = grammar in ("javascript", "typescript", "tsx") and root not in _LIBRARY_OBJECTS
        if not called and (is_data or text_of(receiver) in _SELF):
            self.members.add(name)

    def _read_key(self, name: str, entry: "Node") -> None:
        holder = entry
        while holder.parent and holder.type in ("pair", "object", "keyword_argument"):
            holder = holder.parent
        if holder.parent and holder.type.startswith("argument"):
            callee = NAME.findall(text_of(holder.prev_named_sibling))[-1:]
            self.imposed.update((name, each) for each in callee if each not in _DATA_CALLS)
        if entry.type != "keyword_argument":
            self.members.add(name)


def _has(parent: "Node", child: "Node", fields: tuple[str, ...]) -> bool:
    return any(child in parent.children_by_field_name(name) for name in fields)


def _is_import(node: "Node") -> bool:
    if node.type == "variable_declarator":
        return text_of(node.child_by_field_name("value")).startswith("require(")
    is_nested = node.parent is not None and node.parent.type.startswith(_IMPORT_NODES)
    return node.type.startswith(_IMPORT_NODES) and not is_nested


def _receiver(node: "Node", parent: "Node") -> "Node | None":
    if not parent.type.endswith(_ACCESS_NODES):
        return None
    if parent.type == "navigation_expression":
        return node.prev_named_sibling
    receivers = filter(None, map(parent.child_by_field_name, _RECEIVER_FIELDS))
    return next(receivers, None) if _has(parent, node, _MEMBER_FIELDS) else None


def _is_key(node: "Node", parent: "Node") -> bool:
    in_entry = parent.type in ("pair", "keyword_argument") and _has(parent, node, ("key", "name"))
    return node.type == "shorthand_property_identifier" or (
        in_entry and (parent.type != "pair" or node.type == "property_identifier")
    )


def _is_declared(node: "Node", parent: "Node") -> bool:
    if parent.type == "expression_list" and parent.parent:
        return parent.parent.type != "assignment_statement" and _has(
            parent.parent, parent, ("left",)
        )
    if node.type == "type_identifier" and not _has(parent, node, ("name",)):
        return False
    if parent.type.endswith(_DECLARING_LISTS) or parent.type == "parameter":
        return not _has(parent, node, ("type", "right"))
    return parent.type.endswith(_DECLARING_NODES) and _has(parent, node, _DECLARING_FIELDS)


def _ancestors(node: "Node") -> Iterator["Node"]:
    while node.parent:
        node = node.parent
        yield node


def _may_be_member(declaration: "Node") -> bool:
    """Anything but a function's parameters and local variables."""
    return not any(
        holder.type in FUNCTION_NODES or holder.type == "arrow_function"
        for holder in _ancestors(declaration)
        if declaration.type != "function_declarator"
    )


def _bases(function: "Node") -> list[str]:
    """The classes and traits that may dictate a method's name."""
    owner = next((holder for holder in _ancestors(function) if holder.type in CLASS_NODES), None)
    if owner is None:
        return []
    bases = [child for child in owner.named_children if child.type in _BASE_NODES]
    return [
        text_of(node)
        for base in (*bases, *owner.children_by_field_name("trait"))
        for node in descendants(base)
        if node.type.endswith(_NAME_NODES) and not node.named_children
    ]
