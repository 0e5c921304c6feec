"""Reads a sample's truth from a fix commit: the places that it changes outside the tests."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import zip_longest

from evaluator.code.calls import chunks
from evaluator.code.history import Change, Commit, Repository, git
from evaluator.code.roles import is_product, is_source
from evaluator.code.symbols import CONSTRUCTOR
from evaluator.code.syntax import ANONYMOUS, Definition, code_tokens, grammar_of, outline
from evaluator.common import secrets
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Truth
from evaluator.inputs import limits

LONGEST_DIFF = 20_000
_LONGEST_MESSAGE = 4_000
_IMPORT_OR_EXPORT = re.compile(
    r"(?:import|from|using|use|package|#include|require|__all__|__version__)\b|.*\brequire \("
)
_Key = tuple[tuple[str, ...], tuple[str, ...] | None, int]
"""A function's qualified name, its parameter types, and which of its duplicates it is."""
_Line = tuple[int, str]


def read_fix(repository: Repository, revision: str, *, redact: bool = True) -> Truth:
    """Raises InputError when the commit is unknown, or changes nothing that can hold a bug."""
    fix = Fix(repository, repository.commit(revision))
    if not fix.commit.parent:
        raise InputError(f"the fix {revision} has no parent to compare it with")
    if not fix.locations:
        raise InputError(f"the fix {revision} changes no existing code outside the tests")
    return fix.truth(redact)


class Fix:
    """The changes that one commit makes to the product's code."""

    def __init__(self, repository: Repository, commit: Commit) -> None:
        self._repository = repository
        self.commit = commit
        product = [change for change in commit.changes if is_product(change.path)]
        self._changes = [change for change in product if is_source(change.path)] or product

    @cached_property
    def files(self) -> list["ChangedFile"]:
        return changed_files(self._repository, self._changes)

    @cached_property
    def locations(self) -> tuple[str, ...]:
        """The changed functions. With none: the changed lines, or else the classes that grew."""
        files = [file for file in self.files if file.change.old_path]
        for find in (ChangedFile.functions, ChangedFile.lines, ChangedFile.grown_classes):
            if found := [place for file in files for place in find(file)]:
                return tuple(dict.fromkeys(found))
        return ()

    def truth(self, redact: bool) -> Truth:
        diff = self._repository.diff(self.commit, self._changes)
        options = ("-1", "--no-show-signature", "--encoding=UTF-8", "--format=%B")
        logged = git(self._repository.root, "log", *options, self.commit.id, "--")
        message = logged.decode(errors="replace").strip()
        if redact:
            diff, message = secrets.redact(diff), secrets.redact(message)
        if len(diff) > LONGEST_DIFF:
            diff = diff[: diff.rfind("\n", 0, LONGEST_DIFF - 6)] + "\n[...]"
        aliases = (alias for file in self.files for alias in file.aliases(self.locations))
        locations = tuple(dict.fromkeys((*self.locations, *aliases)))
        return Truth(
            locations=locations,
            fix_commit=self.commit.id,
            fix_diff=diff,
            fix_message=message[:_LONGEST_MESSAGE],
        )


def changed_files(repository: Repository, changes: Sequence[Change]) -> list["ChangedFile"]:
    sides = [
        (change.old_path and change.old_blob, change.new_path and change.new_blob)
        for change in changes
    ]
    blobs = repository.blobs(blob for pair in sides for blob in pair if blob)
    return [
        ChangedFile(change, *(_text(blobs.get(blob or "", b"")) for blob in pair))
        for change, pair in zip(changes, sides, strict=True)
    ]


def _text(data: bytes) -> str:
    is_readable = len(data) <= limits.MAX_SOURCE_BYTES and b"\0" not in data
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n") if is_readable else ""


@dataclass
class ChangedFile:
    """A file before and after a change. Both a fix commit and a patch are read through this.

    Places are named as they were before. Comments, docstrings, imports and layout do not count.
    """

    change: Change
    old_text: str
    new_text: str

    @cached_property
    def _old(self) -> "_FileVersion":
        return _FileVersion(self.change.old_path or self.change.path, self.old_text)

    @cached_property
    def _new(self) -> "_FileVersion":
        return _FileVersion(self.change.path, self.new_text)

    def functions(self) -> Iterator[str]:
        old, new = self._old, self._new
        for key, before in old.functions.items():
            after = new.functions.get(key)
            if after is None or (
                old.text_of(before) != new.text_of(after) and old.code(before) != new.code(after)
            ):
                yield old.location(before)
        if old.unnamed_lines:
            yield from (f"{old.path}:{line}" for line in self._edits if line in old.unnamed_lines)

    def lines(self) -> Iterator[str]:
        return (f"{self._old.path}:{line}" for line in self._edits)

    def aliases(self, locations: Sequence[str]) -> Iterator[str]:
        """The variables that hold these places, by which an answer may name them just as well."""
        old = self._old
        for function in old.functions.values():
            if function.alias and old.location(function) in locations:
                yield f"{old.path}:{function.alias}"
        lines = [
            int(line)
            for place in locations
            if (line := place.removeprefix(f"{old.path}:")).isdigit()
        ]
        for chunk in chunks(old.path, self.old_text) if lines else ():
            if chunk.is_variable and any(line in chunk.lines for line in lines):
                yield f"{old.path}:{chunk.name}"

    @cached_property
    def _edits(self) -> list[int]:
        """Where each edit outside the named functions begins. An insertion is on the line above."""
        old, new = self._old.top_level_lines(), self._new.top_level_lines()
        matcher = SequenceMatcher(None, [code for _, code in old], [code for _, code in new])
        return [
            old[max(start - (kind == "insert"), 0)][0]
            for kind, start, _, new_start, new_end in (matcher.get_opcodes() if old else ())
            if kind != "equal"
            and not (kind == "insert" and self._only_declares(new[new_start:new_end]))
        ]

    def _only_declares(self, added: Sequence[_Line]) -> bool:
        """Whether the lines only define or export something new, which cannot have been faulty."""
        known = {part for parts, _, _ in self._old.functions for part in parts}
        names = {part for parts, _, _ in self._new.functions for part in parts} - known
        return any(not names.isdisjoint(re.findall(r"\w+", code)) for _, code in added)

    def grown_classes(self) -> Iterator[str]:
        """A missing method, such as `equals`, is a fault of its class."""
        classes = {parts[:-1] for parts, _, _ in self._old.functions if parts[1:]}
        for key in self._new.functions:
            if (parts := key[0])[:-1] in classes and key not in self._old.functions:
                yield f"{self._old.path}:{'.'.join(parts[:-1])}"


class _FileVersion:
    def __init__(self, path: str, text: str) -> None:
        self.path, self._text = path, text
        self._rows = text.split("\n")
        self.unnamed_lines: set[int] = set()
        """The lines of anonymous callbacks. A function that only wraps a module is left out."""
        self.functions: dict[_Key, Definition] = {}
        seen: Counter[object] = Counter()
        definitions = outline(path, text)
        for function, following in zip_longest(definitions, definitions[1:]):
            signature = function.parts, function.parameters
            if function.parts[-1] != ANONYMOUS:
                seen[signature] += 1
                self.functions[*signature, seen[signature]] = function
            elif not (following and following.lines.start in function.lines):
                self.unnamed_lines.update(function.lines)

    def text_of(self, function: Definition) -> list[str]:
        return self._rows[function.lines.start - 1 : function.lines.stop - 1]

    def code(self, function: Definition) -> list[str]:
        """A function's tokens, without those of the functions nested in it."""
        inner = {
            line
            for other in self.functions.values()
            if other.parts[: len(function.parts)] == function.parts != other.parts
            for line in other.lines
        }
        tokens = code_tokens(self.path, self._text, function.lines)
        return [token for line, token in tokens if line not in inner]

    def top_level_lines(self) -> list[_Line]:
        if not grammar_of(self.path):
            rows = enumerate(map(str.strip, self._rows), 1)
            return [(line, row) for line, row in rows if row and not row.startswith(("#", "//"))]
        inside = {line for function in self.functions.values() for line in function.lines}
        by_line: dict[int, list[str]] = {}
        for line, token in code_tokens(self.path, self._text, range(1, len(self._rows) + 1)):
            if line not in inside and token.strip():
                by_line.setdefault(line, []).append(token)
        lines = ((line, " ".join(tokens)) for line, tokens in by_line.items())
        return [(line, code) for line, code in lines if not _IMPORT_OR_EXPORT.match(code)]

    def location(self, function: Definition) -> str:
        """Functions of one name are told apart by their parameter types, or else by line."""
        parts = function.parts
        if parts[-1] == CONSTRUCTOR and parts[1:] and function.parameters is not None:
            parts = (*parts[:-1], parts[-2])
        namesakes = [key for key in self.functions if key[0] == function.parts]
        name = f"{self.path}:{'.'.join(parts)}"
        if len(namesakes) == 1:
            return name
        if function.parameters is None:
            return f"{self.path}:{function.lines.start}"
        return f"{name}({', '.join(function.parameters)})"
