"""Reads an answer's patch, and finds the places that it changes.

Models miscount a hunk's lines, misnumber them or leave the numbers out. git and unidiff refuse
such a diff, so hunks are found here by their text. A patched source is then compared by
`ChangedFile`, as a fix commit is. With no source, the hunk's own lines name the function.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from textwrap import dedent

from evaluator.code.fixes import ChangedFile
from evaluator.code.history import Change
from evaluator.code.roles import is_product, is_source, is_test
from evaluator.code.syntax import grammar_of
from evaluator.crashes.trace import match_path

_FENCED = re.compile(r"^([ \t]*)(`{3,}|~{3,})(.*)\n((?:.*\n)*?)(?:\1\2[`~]*[ \t\r]*$|.*\Z)", re.M)
_LOOKS_LIKE_DIFF = re.compile(r"^(?:diff --git |\*\*\* Update File: |--- .*\n\+\+\+ )", re.M)
_CHANGED_LINE = re.compile(r"^[-+]", re.M)
_GIT_HEADER = re.compile(r'diff --git "?a/(.+?)"? "?b/.+')
_CODEX_HEADER = re.compile(r"\*\*\* (Update|Add|Delete) File: (.+)")
_HUNK_HEADER = re.compile(r"@@(?: -(\d{1,9}))?(?:.*?@@)? ?(.*)")
_CONTEXT = 10
_NO_FILE = "/dev/null"

_CLASS = re.compile(r"(?:\w+ )*?(?:class|struct|interface|trait|impl|object|module) (\w+)")
_FUNCTION = re.compile(
    r"(?:[\w()]+ )*?(?:def|function\*?|func|fn|fun) (?:\([^()]*\) |self\.)?(\w+)"
    r"|(?:\w+ )*(\w+) ?= ?(?:async )?(?:function\b|\([^()]*\) ?=>)"
    r"|(?!(?:if|else|for|foreach|while|switch|catch|try|do|with|using|lock|synchronized|return"
    r"|new|match|when|func|function)\b)(?:[\w<>\[\],*&?]+ )*[*&]*([\w:]+) ?\([^()]*\)[\w ,:<>]*\{$"
)
_METHOD = re.compile(r"\((?:self|cls)\b")
_LONGEST_DEFINITION = 300


@dataclass
class _Hunk:
    first_line: int | None = None
    heading: str = ""
    """What follows `@@`. git puts the nearest unindented line above the hunk there."""
    rows: list[str] = field(default_factory=list)
    """Each starts with `-`, `+` or a space."""

    @cached_property
    def old_heads(self) -> set[str]:
        """Each old line up to its first bracket, which a changed signature keeps."""
        return {row[1:].partition("(")[0] for row in self.rows if row[0] != "+"}

    def edits(self) -> Iterator[tuple[int, int]]:
        """The start and end, in `rows`, of each run of changed lines."""
        start = 0
        for changed, run in groupby(self.rows, key=lambda row: row[0] != " "):
            end = start + len(list(run))
            if changed:
                yield start, end
            start = end


@dataclass
class _FileDiff:
    path: str
    """The path before the patch. Empty when the diff names no file."""
    is_new: bool = False
    hunks: list[_Hunk] = field(default_factory=list)


def fenced_patch(reply: str) -> str | None:
    """The diffs in a reply's code fences, as one patch."""
    if "```" not in reply and "~~~" not in reply:
        return None
    diffs = []
    for indent, _, language, body in _FENCED.findall(reply):
        diff = dedent(body) if indent else body
        marked = language.strip().lower() in ("diff", "patch", "udiff")
        if _LOOKS_LIKE_DIFF.search(diff) or (marked and _CHANGED_LINE.search(diff)):
            diffs.append(diff)
    return "".join(diffs) or None


def patched_places(patch: str, sources: Mapping[str, str]) -> list[str]:
    """The functions that a patch changes, or else its files, tests apart.

    >>> patched_places("--- a/cart.py\\n+++ b/cart.py\\n@@ def total():\\n-  a\\n+  b", {})
    ['cart.py:total']
    """
    sources = {path: text.replace("\r\n", "\n") for path, text in sources.items()}
    diffs = list(_file_diffs(patch))
    for diff in diffs:
        diff.path = diff.path or _only_file_that_fits(diff, sources)
    diffs = [diff for diff in diffs if diff.path and not is_test(diff.path)]
    # A changelog or a new script beside a change to the code is not where the fault was.
    existing = [diff for diff in diffs if not diff.is_new]
    diffs = (
        [diff for diff in existing if is_source(diff.path)]
        or [diff for diff in existing if is_product(diff.path)]
        or diffs
    )
    places = [place for diff in diffs if not diff.is_new for place in _places(diff, sources)]
    return list(dict.fromkeys(places or (diff.path for diff in diffs)))


def patched_files(
    patch: str, paths: Iterable[str], read: Callable[[str], str]
) -> dict[str, str] | None:
    """The new text of each file that the patch changes, or None if any part does not fit."""
    known, patched = list(paths), dict[str, str]()
    for diff in _file_diffs(patch):
        if diff.is_new and diff.path not in known:
            rows = (row for hunk in diff.hunks for row in hunk.rows if row[0] == "+")
            patched[diff.path] = "".join(f"{row[1:]}\n" for row in rows)
        elif diff.hunks:
            path = match_path(diff.path, known)
            if path is None or (text := _applied(diff, patched.get(path) or read(path))) is None:
                return None
            patched[path] = text
    return patched


def _file_diffs(patch: str) -> Iterator[_FileDiff]:
    rows = patch.replace("\r\n", "\n").rstrip("\n").split("\n")
    diff, in_header = _FileDiff(""), False
    for row, following in zip(rows, [*rows[1:], ""], strict=True):
        if named := _file_header(row, following):
            # git names a file twice: in its own header, and then in the usual one.
            if diff.hunks or (diff.path and not row.startswith("--- ")):
                yield diff
            diff, in_header = named, True
        elif heading := _HUNK_HEADER.match(row):
            diff.hunks.append(_Hunk(int(heading[1]) if heading[1] else None, heading[2]))
            in_header = False
        elif row[:1] in "-+ " and not (in_header and row.startswith("+++ ")):
            diff.hunks = diff.hunks or [_Hunk()]
            diff.hunks[-1].rows.append(row or " ")
            in_header = False
        elif row.startswith("new file mode"):
            diff.is_new = True
    yield diff


def _file_header(row: str, following: str) -> _FileDiff | None:
    if row.startswith("--- ") and following.startswith("+++ "):
        old, new = (side[4:].partition("\t")[0].strip().strip('"') for side in (row, following))
        if old == _NO_FILE:
            return _FileDiff(new.removeprefix("b/"), is_new=True)
        # `diff -u cart.py.orig cart.py` names a copy first.
        return _FileDiff(new if old.startswith(new) else old.removeprefix("a/"))
    if found := _GIT_HEADER.fullmatch(row):
        return _FileDiff(found[1])
    if found := _CODEX_HEADER.fullmatch(row):
        return _FileDiff(found[2].strip(), is_new=found[1] == "Add")
    return None


def _only_file_that_fits(diff: _FileDiff, sources: Mapping[str, str]) -> str:
    fitting = [path for path, text in sources.items() if diff.hunks and _applied(diff, text)]
    return fitting[0] if len(fitting) == 1 else ""


def _places(diff: _FileDiff, sources: Mapping[str, str]) -> list[str]:
    """Empty when only the file's top level changes, as for an import."""
    path = match_path(diff.path, sources)
    if path and grammar_of(path) and (patched := _applied(diff, sources[path])):
        return list(ChangedFile(Change(path, path), sources[path], patched).functions())
    scopes = [_scope(hunk, start, end) for hunk in diff.hunks for start, end in hunk.edits()]
    functions = [f"{diff.path}:{name}" for name in scopes if name and grammar_of(diff.path)]
    return functions or ([diff.path] if None in scopes else [])


def _applied(diff: _FileDiff, source: str) -> str | None:
    """The source after the patch, or None if an edit fits nowhere or in several places."""
    lines = source.split("\n")
    bare = [line.strip() for line in lines]
    edits = []
    for hunk in diff.hunks:
        inserted = 0
        for start, end in hunk.edits():
            stated = hunk.first_line and hunk.first_line + start - inserted
            if (at := _position(hunk.rows, start, end, bare, stated)) is None:
                return None
            added = [row[1:] for row in hunk.rows[start:end] if row[0] == "+"]
            edits.append((at, end - start - len(added), added))
            inserted += len(added)
    for at, removed, added in sorted(edits, reverse=True):
        lines[at : at + removed] = added
    return "\n".join(lines)


def _old_lines(rows: Sequence[str]) -> list[str]:
    return [row[1:].strip() for row in rows if row[0] != "+"]


def _position(
    rows: list[str], start: int, end: int, lines: list[str], stated: int | None
) -> int | None:
    """Where an edit begins. Like `patch`, this retries with less context."""
    above = _old_lines(rows[max(start - _CONTEXT, 0) : start])
    removed, below = _old_lines(rows[start:end]), _old_lines(rows[end : end + _CONTEXT])
    for context in (_CONTEXT, 1, 0):
        before = above[-context:] if context else []
        wanted = [*before, *removed, *below[:context]]
        found = [
            at + len(before)
            for at, line in enumerate(lines if any(wanted) else ())
            if line == wanted[0] and lines[at : at + len(wanted)] == wanted
        ]
        if found and stated is not None:
            return min(found, key=lambda at: abs(at + 1 - stated))
        if found:
            return None if found[1:] else found[0]
    return None


def _scope(hunk: _Hunk, start: int, end: int) -> str | None:
    """The function that holds an edit, going by indentation, for a file with no source.

    Empty at the top level, and None when the hunk does not show the function's first line.
    """
    changed = (at for at in range(start, end) if hunk.rows[at][1:].strip())
    first = next(changed, None)
    if first is None:
        return ""
    is_top_level = _indent(hunk.rows[first][1:]) == 0
    names: list[str] = []
    in_function, depth = False, _indent(hunk.rows[first][1:]) + 1
    # With `diff=python`, the heading may be a method's first line, less its indentation.
    heading = " " * (5 if _METHOD.search(hunk.heading) else 1) + hunk.heading
    for row in [*reversed(hunk.rows[: first + 1]), heading]:
        code = row[1:].strip()[:_LONGEST_DEFINITION]
        if not code or code.startswith((")", "{", "#", "//")) or _indent(row[1:]) >= depth:
            continue
        depth = _indent(row[1:])
        if row[0] == "+" and row[1:].partition("(")[0] not in hunk.old_heads:
            continue  # A new function cannot have held the fault.
        if (function := _FUNCTION.match(code)) and not (in_function and row is heading):
            names.insert(0, next(filter(None, function.groups())))
            in_function = True
        elif owner := _CLASS.match(code):
            names.insert(0, owner[1])
    return ".".join(names) if in_function else "" if is_top_level else None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
