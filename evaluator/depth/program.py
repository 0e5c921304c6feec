"""One source file: its statements and functions, and how a probe is put among them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from evaluator.answers.syntax import descendants, parse_source, text_of
from evaluator.depth.languages import PYTHON, Language, language_of

if TYPE_CHECKING:
    from tree_sitter import Node

_NOT_STATEMENTS = ("comment", "line_comment", "block_comment", "hash_bang_line", "switch_label")
_JUMPS = tuple(f"{jump}_statement" for jump in ("return", "raise", "throw", "break", "continue"))


class Position(StrEnum):
    BEFORE = "before"
    AFTER = "after"
    INSIDE = "inside"
    """In an arrow function whose body is an expression, where its parameters can be read."""


@dataclass(frozen=True, slots=True)
class Program:
    text: str
    root: "Node"
    language: Language

    def statements(self, within: "Node | None" = None) -> list["Node"]:
        _, *below = descendants(within or self.root)
        return [node for node in below if self._is_statement(node)]

    def statement_at(self, line: int) -> "Node | None":
        """The statement that holds a line. A blank line or a comment means the next one."""
        lines = self.text.split("\n")
        if not 1 <= line <= len(lines):
            return None
        statements = self.statements()
        starting = [node for node in statements if first_line(node) == line]
        around = [node for node in statements if first_line(node) < line <= last_line(node)]
        later = [node for node in statements if first_line(node) > line]
        if starting:
            return starting[0]
        content = lines[line - 1].strip()
        if not content or content.startswith(("#", "//", "else", "} else", "except", "} catch")):
            return later[0] if later else None
        return around[-1] if around else None

    def function_named(self, name: str) -> "Node | None":
        return next((node for node in self._functions() if _name_of(node) == name), None)

    def function_starting_at(self, line: int) -> "Node | None":
        named = (node for node in self._functions() if _name_of(node))
        return next((node for node in named if first_line(node) == line), None)

    def with_probe(self, line: int, position: Position, call: str) -> str | None:
        """The text with `call` put in, or None where it could never run."""
        if position is Position.INSIDE:
            return self._with_probe_in_arrow(line, call)
        statement = self.statement_at(line)
        if statement is None or (position is Position.AFTER and statement.type in _JUMPS):
            return None
        separator = self._separator(statement)
        if position is Position.BEFORE:
            opening = "" if self.language is PYTHON else ";"
            return self._inserting(statement.start_byte, f"{opening}{call}{separator}")
        closing = "" if self.language is PYTHON else ";"
        return self._inserting(statement.end_byte, f"{separator}{call}{closing}")

    def _with_probe_in_arrow(self, line: int, call: str) -> str | None:
        for function in self._functions():
            body = function.child_by_field_name("body")
            if body and body.type not in self.language.blocks and first_line(body) == line:
                return self._inserting(body.start_byte, f"({call}, false) || ")
        return None

    def _separator(self, statement: "Node") -> str:
        if self.language is not PYTHON:
            return ";"
        leading = self.text.encode()[: statement.start_byte].rpartition(b"\n")[2].decode()
        return "; " if leading.strip() else f"\n{leading}"

    def _inserting(self, offset: int, addition: str) -> str:
        source = self.text.encode()
        return source[:offset].decode() + addition + source[offset:].decode()

    def _functions(self) -> list["Node"]:
        return [node for node in descendants(self.root) if node.type in self.language.functions]

    def _is_statement(self, node: "Node") -> bool:
        parent = node.parent
        if parent is None or parent.type not in self.language.blocks:
            return False
        return node.type not in _NOT_STATEMENTS and node != parent.child_by_field_name("value")


def read_program(path: str, text: str) -> Program | None:
    """None for a file in no language that can be run."""
    language = language_of(path)
    return Program(text, parse_source(language.name, text), language) if language else None


def first_line(node: "Node") -> int:
    return node.start_point[0] + 1


def last_line(node: "Node") -> int:
    return node.end_point[0] + 1


def _name_of(function: "Node") -> str | None:
    """Its own name, or the one that it is assigned to, as in `exports.handler = () => {}`."""
    name = function.child_by_field_name("name")
    holder = function.parent
    if name is None and holder and holder.type in ("variable_declarator", "assignment_expression"):
        name = holder.named_children[0]
    return text_of(name).rpartition(".")[2] if name else None
