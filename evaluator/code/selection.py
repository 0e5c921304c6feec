"""Chooses the code that a prompt shows beyond the frames' own, and cuts large sources down."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from evaluator.code.calls import NAME, CallGraph, Chunk, module_name, names_in, without_comments
from evaluator.code.roles import is_source, is_test
from evaluator.code.syntax import ANONYMOUS, grammar_of, outline
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Sample, line_count, windows
from evaluator.crashes.trace import match_path, source_path

CONTEXT_LINES = 20
CRASH_TOKENS = 5400
"""For the trace and the code. With our instructions, a prompt stays within 6,000."""
LARGE_SOURCES = 12_000
"""Characters, over all the sources that a sample brings."""

_MIN_CALLED_TOKENS = 1000
_MOST_FILES = 200
_LINE_DECAY = 0.9
_SET_UP_WEIGHT = 0.3
_DOCSTRING_THRESHOLD = 0.7
_COST_EXPONENT = 0.1
_TOKEN = re.compile(r"[^\w\s]?(?:[A-Z]?[a-z]{1,8}|[A-Z]{1,4})|\d{1,3}|[^\w\s]{1,2}|[^\s_]")
_OPENS_A_TEST = re.compile(r"\s*+(?:\w++\.)?(?:it|test|specify)\b[.( ]")
# tape starts a test from the end of the one before, which so stays on the stack.
_ENDS_A_TEST = re.compile(r"\s*+\w++\.end\(\);?\s*+$")
_SET_UP = re.compile(r"(?i)set_?up|before|init")
_MENTION = re.compile(r"(?<![\w./-])([\w./-]++)(?::| line )(\d{1,9})")
_DOCSTRING = re.compile(r'(?s):\n\s*+r?(""".*?""")')
_LANGUAGE_FAMILY = {"typescript": "javascript", "tsx": "javascript", "kotlin": "java", "cpp": "c"}

Lines = dict[str, set[int]]


class Project(Protocol):
    """The files that may be added to a sample."""

    def paths(self) -> list[str]: ...
    def find(self, named: str) -> str | None: ...
    def peek(self, paths: Iterable[str]) -> dict[str, str]: ...
    def text(self, path: str) -> str | None: ...


def select_code(given: Sample, attached: Sample, project: Project | None = None) -> Sample:
    """`attached` is the sample with its frames' files. Excerpts that were given are left alone."""
    if given.excerpts or not (attached.sources or project):
        return attached
    is_large = sum(map(len, given.sources.values())) > LARGE_SOURCES
    if not (is_large or project):
        return attached
    sources = dict(attached.sources)
    framed = _framed_lines(attached) or _mentioned_tests(attached.trace, sources, project)
    shown = {path: _lines_shown(attached, path) for path in attached.sources}
    spare = [path for path in given.sources if path not in framed] if is_large and framed else []
    cut = [*given.sources] if is_large and framed else []
    cut += [p for p in framed if is_test(p) and (p in attached.excerpts or p not in shown)]
    shown |= {path: _around(path, sources[path], framed.get(path, set())) for path in cut}

    room = CRASH_TOKENS - _tokens(attached.trace) - sum(_cost(sources[p], shown[p]) for p in shown)
    room = max(room, _MIN_CALLED_TOKENS)
    if any(map(is_test, framed)) or spare:
        texts = _reachable_files(framed, sources, project)
        for chunk, lines in _called(framed, texts, attached.trace):
            cost = _cost(texts[chunk.path], lines - shown.get(chunk.path, set()))
            cost += 0 if shown.get(chunk.path) else _tokens(chunk.path) + 4
            if cost <= room and (
                text := sources.get(chunk.path) or _project_text(chunk.path, project)
            ):
                sources[chunk.path] = text
                shown.setdefault(chunk.path, set()).update(lines)
                room -= cost
    for path in sorted(spare, key=lambda path: len(sources[path])):
        whole = set(range(1, line_count(sources[path]) + 1))
        if (cost := _cost(sources[path], whole - shown[path]) + _tokens(path) + 4) > room:
            break
        shown[path], room = whole, room - cost

    lengths = {path: line_count(text) for path, text in sources.items()}
    partial = (path for path in shown if len(shown[path]) < lengths[path])
    excerpts = {path: windows(shown[path], 0, lengths[path]) for path in partial}
    return attached.changed(sources=sources, excerpts=excerpts)


def is_among(path: str, sources: Iterable[str]) -> bool:
    """Whether a sample brings that file itself, perhaps under a longer or shorter path."""
    return any(f"/{path}".endswith(f"/{own}") or own.endswith(f"/{path}") for own in sources)


def _project_text(path: str, project: Project | None) -> str | None:
    return project.text(path) if project else None


def _framed_lines(sample: Sample) -> Lines:
    """Each source's frame lines. Library frames count only if the rest are all in tests."""
    frames = parse_trace(sample.trace).frames
    lines: Lines = {}
    for own in (True, False):
        places = dict.fromkeys((source_path(f), f.line) for f in frames if f.in_app is own)
        for named, line in places:
            path = named and match_path(named, sample.sources)
            if not (path and line and line <= line_count(text := sample.sources[path])):
                continue
            if not (path in lines and _ENDS_A_TEST.match(text.split("\n")[line - 1])):
                lines.setdefault(path, set()).add(line)
        if not all(map(is_test, lines)):
            break
    return lines


def _mentioned_tests(trace: str, sources: dict[str, str], project: Project | None) -> Lines:
    """Some runners print a failed check as a file and a line, with no stack. Adds to `sources`."""
    for named, line in dict.fromkeys(_MENTION.findall(trace[-20_000:])):
        path = match_path(named, sources) or (project.find(named) if project else None)
        text = path and is_test(path) and (sources.get(path) or _project_text(path, project))
        if path and text and 0 < int(line) <= line_count(text):
            sources[path] = text
            return {path: {int(line)}}
    return {}


def _lines_shown(sample: Sample, path: str) -> set[int]:
    ranges = sample.excerpts.get(path, ((1, line_count(sample.sources[path])),))
    return {line for first, last in ranges for line in range(first, last + 1)}


def _around(path: str, text: str, lines: set[int]) -> set[int]:
    """The lines to show round the frames. In a test file, only those of the failing test."""
    ranges = windows(lines, CONTEXT_LINES, line_count(text))
    near = {line for first, last in ranges for line in range(first, last + 1)}
    if not is_test(path):
        return near
    own = {line for failing in lines for line in _test_until(path, text, failing)}
    return near & own


def _tokens(text: str) -> int:
    """An estimate that needs no model, so that every model is shown the same code."""
    return len(_TOKEN.findall(text)) + text.count("\n")


def _cost(text: str, lines: set[int]) -> int:
    rows = text.split("\n")
    return sum(_tokens(f"{line}| {rows[line - 1]}\n") + 1 for line in lines if line <= len(rows))


def _language(path: str) -> str | None:
    grammar = grammar_of(path)
    return _LANGUAGE_FAMILY.get(grammar or "", grammar)


def _reachable_files(
    framed: Lines, sources: dict[str, str], project: Project | None
) -> dict[str, str]:
    """In a large project: the modules that the frames' files name, then those that these name."""
    languages = set(map(_language, framed)) - {None}
    texts = {path: text for path, text in sources.items() if _language(path) in languages}
    if not project:
        return texts
    others = [path for path in project.paths() if _language(path) in languages and is_source(path)]
    others = [path for path in others if not is_among(path, sources)]
    if len(others) <= _MOST_FILES:
        return project.peek(others) | texts
    latest = texts
    while latest and len(texts) < _MOST_FILES:
        names = frozenset().union(*map(names_in, latest.values()))
        folders = {path.rpartition("/")[0] for path in latest}
        named = [path for path in others if path not in texts and module_name(path) in names]
        named.sort(key=lambda path: len(set(path.split("/")[:-1]) - names))
        beside = [p for p in others if p not in texts and p.rpartition("/")[0] in folders]
        most = min(_MOST_FILES // 4, _MOST_FILES - len(texts))
        latest = project.peek(list(dict.fromkeys(named + beside))[:most])
        texts = latest | texts
    return texts


def _called(
    framed: Lines, texts: Mapping[str, str], trace: str
) -> Iterator[tuple[Chunk, set[int]]]:
    """The code that the frames call, best value first. Only the top ranks keep docstrings."""
    names: dict[tuple[str, str], float] = {}
    parsed = parse_trace(trace)
    about = [parsed.message or ""]
    for path in framed.keys() & texts.keys():
        rows = without_comments(texts[path]).split("\n")
        for failing in framed[path]:
            for line, weight in _leading_up_to(path, texts[path], failing).items():
                about.append(rows[line - 1] if weight > _SET_UP_WEIGHT else "")
                for name in NAME.findall(rows[line - 1]):
                    names[path, name] = max(weight, names.get((path, name), 0))
    weights = CallGraph(texts).ranked(dict(sorted(names.items())), "\n".join(about))
    best = max(weights.values(), default=0)
    choices = []
    for chunk, weight in weights.items():
        lines = {*chunk.lines, chunk.heading or chunk.lines.start}
        if weight < _DOCSTRING_THRESHOLD * best:
            lines -= _docstring(chunk, texts[chunk.path])
        worth = weight / (50 + _tokens(chunk.code)) ** _COST_EXPONENT
        choices.append((worth, chunk, lines))
    return ((chunk, lines) for _, chunk, lines in sorted(choices, key=lambda choice: -choice[0]))


def _test_until(path: str, text: str, failing: int) -> range:
    """From the start of a test to the end of its failing statement."""
    rows = text.split("\n")
    named = [f for f in outline(path, text) if failing in f.lines and f.parts[-1] != ANONYMOUS]
    above = range(failing, max(failing - 60, 0), -1)
    opening = next((line for line in above if _OPENS_A_TEST.match(rows[line - 1])), above[-1])
    depth, last = 0, failing
    for last in range(failing, min(failing + CONTEXT_LINES, len(rows)) + 1):
        depth += sum(map(rows[last - 1].count, "([{")) - sum(map(rows[last - 1].count, ")]}"))
        if depth <= 0 and not rows[last - 1].rstrip().endswith(":"):
            break
    return range(named[0].lines.start if named else opening, last + 1)


def _leading_up_to(path: str, text: str, failing: int) -> dict[int, float]:
    """The lines that ran before a failing one, weighed by their nearness, and the test's set-up."""
    functions = outline(path, text)
    scopes = [function.parts[:-1] for function in functions if failing in function.lines][:1]
    weights = {
        line: _SET_UP_WEIGHT
        for function in functions
        if function.parts[:-1] in scopes and _SET_UP.match(function.parts[-1])
        for line in function.lines
    }
    for line in _test_until(path, text, failing):
        weights[line] = max(_LINE_DECAY ** max(failing - line, 0), _SET_UP_WEIGHT + 0.1)
    return weights


def _docstring(chunk: Chunk, text: str) -> set[int]:
    code = "\n".join(text.split("\n")[chunk.lines.start - 1 : chunk.lines.stop - 1])
    if not (found := _DOCSTRING.search(code)):
        return set()
    first = chunk.lines.start + code.count("\n", 0, found.start(1))
    return set(range(first + 1, first + found[1].count("\n")))
