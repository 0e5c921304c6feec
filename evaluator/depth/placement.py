"""Turns the location that an answer names into the lines at which its step is tried."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evaluator.answers.locations import parse_location
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.paths import match_path, source_path
from evaluator.depth.program import Program, first_line, last_line, read_program

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass(frozen=True, slots=True)
class Place:
    path: str
    program: Program
    lines: tuple[int, ...]
    """The likeliest first."""


def find_place(location: str | None, trace: str, files: dict[str, str]) -> Place | None:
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
            return Place(path, program, tuple(dict.fromkeys(lines)))
    return None


def _lines_at(named: tuple[int, ...], program: Program, crashing: list[int]) -> list[int]:
    """A line that opens a function stands for that function."""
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
