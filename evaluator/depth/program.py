"""One source file: where a step is tried in it and in its fix, and how a probe is put there."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from evaluator.code.locations import parse_location
from evaluator.code.syntax import descendants, parse_source, text_of
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.trace import match_path, source_path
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
    parent = function.parent
    if name is None and parent and parent.type in ("variable_declarator", "assignment_expression"):
        name = parent.named_children[0]
    return text_of(name).rpartition(".")[2] if name else None


@dataclass(frozen=True, slots=True)
class StepPlace:
    path: str
    program: Program
    lines: tuple[int, ...]
    """The likeliest first."""


def find_place(location: str | None, trace: str, files: dict[str, str]) -> StepPlace | None:
    """None when the program has no such place. With no location, the crash's origin is meant."""
    traced = _traced_lines(trace, files)
    named = parse_location(location or "")
    if named.file:
        paths = [path] if (path := match_path(named.file, files)) else []
    else:
        paths = list(dict.fromkeys([*(path for path, _ in traced), *files]))
    names = [
        re.split(r"[.#:]", word.partition("(")[0])[-1]
        for word in named.words
        if not word.endswith(">")
    ]
    for path in paths:
        program = read_program(path, files[path])
        if program is None:
            continue
        crashing = [line for traced_path, line in traced if traced_path == path]
        if named.lines:
            lines = _lines_at(named.lines, program, crashing)
        else:
            scopes = map(program.function_named, names) if names else [program.root]
            scope = next(filter(None, scopes), None)
            lines = _lines_within(scope, program, crashing) if scope else []
        if lines:
            return StepPlace(path, program, tuple(dict.fromkeys(lines)))
    return None


def _lines_at(named: tuple[int, ...], program: Program, crashing: list[int]) -> list[int]:
    """A line that opens a function means the whole function."""
    function = program.function_starting_at(named[0])
    if function and program.statements(function):
        return _lines_within(function, program, crashing)
    return [line for line in named if program.statement_at(line)]


def _lines_within(scope: "Node", program: Program, crashing: list[int]) -> list[int]:
    """Where the trace passes through a function or file, then its last and first statements."""
    inside = [line for line in crashing if first_line(scope) <= line <= last_line(scope)]
    statements = [first_line(statement) for statement in program.statements(scope)]
    ends = [statements[-1], statements[0]] if statements else [first_line(scope)]
    return [*inside[:1], *ends]


def _traced_lines(trace: str, files: dict[str, str]) -> list[tuple[str, int]]:
    """The program's own lines in the trace, from the origin outwards."""
    parsed = parse_trace(trace)
    origin = parsed.frames.index(parsed.origin) if parsed.origin in parsed.frames else 0
    nearest = sorted(enumerate(parsed.frames), key=lambda entry: abs(entry[0] - origin))
    located = [
        (match_path(source_path(frame) or "", files), frame.line)
        for _, frame in nearest
        if frame.in_app
    ]
    return [(path, line) for path, line in located if path and line]


class FixedLine(NamedTuple):
    line: int
    deleted: bool = False
    """The fix removed the original, and this line of the same block follows the gap."""


def line_in_fix(original: str, fixed: str, line: int) -> FixedLine | None:
    """The same line, where it moved to, or its nearest replacement. None if its place is gone."""
    before = [text.strip() for text in original.split("\n")]
    after = [text.strip() for text in fixed.split("\n")]
    changes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    index = line - 1
    kind, start, _, fixed_start, fixed_end = next(
        change for change in changes if change[1] <= index < change[2]
    )
    if kind == "equal":
        return FixedLine(fixed_start + index - start + 1)
    added = [row for tag, _, _, low, high in changes if tag != "equal" for row in range(low, high)]
    moved = [row for row in added if after[row] == before[index]]
    if moved:
        return FixedLine(min(moved, key=lambda row: abs(row - fixed_start)) + 1)
    if kind == "delete":
        same_block = _indent(original, index) == _indent(fixed, fixed_start)
        return FixedLine(fixed_start + 1, deleted=True) if same_block else None
    replacements = range(fixed_start, fixed_end)
    return FixedLine(max(replacements, key=lambda row: _likeness(before[index], after[row])) + 1)


def _indent(text: str, index: int) -> int | None:
    """Of the first line from `index` on that is not blank."""
    lines = (line for line in text.split("\n")[index:] if line.strip())
    return next((len(line) - len(line.lstrip()) for line in lines), None)


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first, second).ratio()
