"""JavaScript stacks of V8, Firefox and Safari, also as Jest, Mocha and Vitest print them."""

import re
from dataclasses import replace
from functools import lru_cache, partial

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import ELISION, Lines, indent_of
from evaluator.crashes.trace import Frame

Call = tuple[str | None, str | None, str | None]
"""A file, a line and a function."""

_V8 = re.compile(r"\s*+(?:at|❯) (?:async )?(.+)")
_POSITION = re.compile(r"(.+?):(\d++)(:\d++)?$")
_NO_PLACE = re.compile(r"native|<anonymous>|index \d+|unknown location|\[native code\]")
_SCRIPT = re.compile(
    r"\.(?:[cm]?[jt]sx?|vue|svelte|coffee|html?|ejs|(?:js)?bundle|hbc)(?:[?#].*)?$|^node:"
)
_FIREFOX = re.compile(r"\s*+((?:[^@\s]*+(?: [^@\s]++){0,3}+)@|(?=https?://|file://))(\S.*)")
_FIREFOX_CONSOLE = re.compile(r"\s{2,}+([\w$<][^\s:]*+) (https?://[^/]*+/\S+?):(\d++)(?::\d++)?$")
_SAFARI_CONSOLE = re.compile(
    r"(?:\t| {2})\s*+(\([\w ]++\)|\w++ Code|[\w$]++) \(([\w.-]++(?<=\.js)):(\d++)(?::\d++)?\)$"
)
_EVALUATED = re.compile(r" line (\d+) > (?:eval|Function|injectedScript)")

_NAME = r"(?=[A-Za-z_$])[\w$.]*(?:Error|Exception|Rejection|Failure)"
_HEADING = re.compile(
    r"\s*+(?:Uncaught |\(in promise\) |Unhandled (?:rejection|Promise Rejection:) |error: (?=[A-Z])"
    rf"|\(node:\d+\) \w+Warning: (?=\w*Error)|\[(?=\w*Error))*+"
    rf"({_NAME}|Error|(?:(?<=Uncaught )|(?<=promise\) ))[A-Z]\w*+(?=: ))"
    r"(?: \[[\w .-]++\])?(?::\s?(.*)|\s*$)"
)
_HEADING_IN_LOG_LINE = re.compile(
    r".*?(?<![\w.$])((?=[A-Z])\w*(?:Error|Exception))(?: \[\w+\])?: (.*)"
)
_OTHER_HEADING = re.compile(
    r"\s*+(?:Uncaught )?([A-Za-z_$][\w$.]*+)(?: \[[\w .-]++\])?(?:: (.*)|$)"
)
_CAUSE = re.compile(
    r"\s*+(?:(?:\[cause\]:|cause:|[Cc]aused [Bb]y:?|original(?:Error)?:|parent:) )++\[?"
    r"([A-Z][\w$.]*+)(?: \[[\w .-]++\])?(?::\s?(.*)|\s*$)"
)
_JEST_CAUSE = re.compile(r"\s*+(?:Cause|Errors contained in AggregateError):\s*$")
TEST_TITLE = re.compile(r"\s*+(?:● (?!Console)|\d++\) \S|FAIL .* [>\[] |✖ |not ok \d)")
_FAILURE_TITLE = re.compile(
    r"\s*+(?:● (?!Console).*[^:]$|FAIL .*\.[cm]?[jt]sx? [>\[] |✖ .* \([\d.]++ms\)$)"
)
_INDENTS_ITS_ERROR = re.compile(r"\s*+[●✖] ")
_VITEST_RULE = re.compile(r"\s*+⎯{3}")
# What `node --test` says of a suite or file, whose errors it prints elsewhere.
FAILED_ELSEWHERE = re.compile(r"'?(?:\d++ subtests? failed|test failed'?$|test did not finish)")
_THROW_SITE = re.compile(r"\s*+(\S.*):(\d++)$")
_SOURCE_EXCERPT = re.compile(r"[\s>]*+\d*+ *\|")
_FILLER = re.compile(r"\s*+(?:at \S|From previous event:|-{4,}$|\d*+ *\|(?: |$))")
# Before version 15, Node printed its own modules without `node:`.
_OLD_NODE_MODULE = re.compile(
    r"(?:events|module|fs|path|net|timers|vm|util|assert|buffer|url|dns|zlib|child_process|domain"
    r"|node|bootstrap_node|_(?:http|stream|tls)_\w+)\.js"
)
_MESSAGE_LINES = 100
TRIGGER = (
    r"at \S|[❯●✖] |FAIL |[^@\s]*+(?: [^@\s]++){0,3}+@\S|(?:https?|file)://\S+:\d+:\d+$"
    r"|[\w$<][^\s:]*+ https?://\S+:\d+$|(?<=\s)[\w$(][^:]*+(?<=js):\d"
)


@lru_cache(maxsize=2**14)
def read_call(line: str) -> Call | None:
    if v8 := _V8.match(line):
        return _v8_call(v8[1].rstrip(" {,'\"]"), is_vitest=line.lstrip().startswith("❯"))
    if console := _FIREFOX_CONSOLE.match(line) or _SAFARI_CONSOLE.match(line):
        return console[2], console[3], console[1]
    if firefox := _FIREFOX.match(line):
        return _firefox_call(firefox[1].removesuffix("@"), firefox[2].strip())
    return None


def _v8_call(text: str, is_vitest: bool) -> Call | None:
    function, place = None, text
    if text.endswith(")") and " (" in text:
        function, _, place = text[:-1].partition(" (")
    elif is_vitest and " " in text:
        function, _, place = text.rpartition(" ")
    place = place.removeprefix("address at ")  # Hermes, for an offset into bytecode.
    # After a frame in `eval`, the next frame gives the place of its caller.
    if _NO_PLACE.fullmatch(place) or place.startswith("eval at "):
        return None, None, function
    position = _POSITION.match(place)
    if not position or not _is_script(position):
        return None
    return position[1], position[2], function


def _is_script(position: re.Match[str]) -> bool:
    """`at 12:30:45` is a time, and `at ./src/main.rs:2:5` is Rust."""
    file = position[1]
    if _SCRIPT.search(file):
        return True
    is_path = "/" in file or "\\" in file or file[0] in "<[" or file.isalpha() or "<" in file
    return bool(position[3]) and is_path and not file.endswith((".rs", ".c", ".cc", ".cpp", ".go"))


def _firefox_call(function: str, place: str) -> Call | None:
    function = function.rpartition("*")[2]
    if place == "[native code]":
        return None, None, function
    if evaluated := _EVALUATED.search(place):
        return place[: evaluated.start()], evaluated[1], function
    position = _POSITION.match(place)
    if not position or (" " in position[1] and position[1] != "debugger eval code"):
        return None
    is_builtin = position[3] and position[1].startswith(("debugger", "self-"))
    return (position[1], position[2], function) if is_builtin or _is_script(position) else None


def read(lines: Lines, row: int) -> Found | None:
    if not read_call(lines[row]):
        return _failure_without_stack(lines, row)
    start, first = _heading(lines, row)
    chain, asides = [first], Raised()
    current, end, depth = first, row, 0
    while (row := _next_part(lines, end, depth, current)) >= 0:
        end, line = row + 1, lines[row]
        if call := read_call(line):
            current.frames.append(_frame(call, row))
        elif _JEST_CAUSE.match(line):
            current, end = _jest_cause(lines, row)
            chain.append(current)
        elif cause := _CAUSE.match(line) or (_HEADING.match(line) if depth else None):
            # Of an AggregateError's members, the first stands for the cause.
            if cause.re is _CAUSE or len(chain) == 1:
                chain.append(current := Raised(cause[1], cause[2]))
            else:
                current = asides
        depth = max(0, depth + line.endswith("{") - line.lstrip().startswith("}"))
    if further := _further_errors(lines, start, end):
        asides.frames += further
        end = further[-1].rows.stop
    start = _add_throw_site(lines, start, first)
    if not first.error_type and not any(frame.line for frame in first.frames):
        return None if end - start < 20 else assemble("javascript", range(start, end), chain)
    return assemble("javascript", range(start, end), chain, asides.frames)


def _jest_cause(lines: Lines, row: int) -> tuple[Raised, int]:
    """The error that Jest indents under `Cause:`, and the row of its first frame."""
    end = row + 1
    while (below := lines.next_filled(end)) < min(len(lines), row + _MESSAGE_LINES):
        if indent_of(lines[below]) <= indent_of(lines[row]):
            break
        if read_call(lines[below]) or _JEST_CAUSE.match(lines[below]):
            return _described(lines[row + 1 : end]), below
        end = below + 1
    return _described(lines[row + 1 : end]), end


def _further_errors(lines: Lines, title: int, row: int) -> list[Frame]:
    """The frames of the same test's other errors, such as the members of an AggregateError."""
    end = _indented_end(lines, title, row) if _INDENTS_ITS_ERROR.match(lines[title]) else row
    # Vitest repeats the title for each error, and ends each with a rule.
    while (rule := lines.below(end, _VITEST_RULE, 3)) and (
        lines.at(lines.next_filled(rule.row + 1)) == lines[title]
    ):
        end = _next_rule(lines, rule.row + 1)
    return [_frame(call, at) for at in range(row, end) if (call := read_call(lines[at]))]


def _next_rule(lines: Lines, row: int) -> int:
    """Where Vitest's error ends, or `row` if that is too far to be one error."""
    if rule := lines.below(row, _VITEST_RULE, _MESSAGE_LINES):
        return rule.row
    return len(lines) if len(lines) - row <= _MESSAGE_LINES else row


def _indented_end(lines: Lines, title: int, row: int) -> int:
    """The row after the lines that are indented under a title."""
    while (below := lines.next_filled(row)) < len(lines):
        if indent_of(lines[below]) <= indent_of(lines[title]) or TEST_TITLE.match(lines[below]):
            break
        row = below + 1
    return row


def _failure_without_stack(lines: Lines, row: int) -> Found | None:
    """Runners print no frame for a thrown string, or for a file that does not compile."""
    if not _FAILURE_TITLE.match(lines[row]):
        return None
    # Other programs print bullets too. Jest's are indented, unless they begin a cut-out trace.
    if lines[row].lstrip()[0] == "●" and (
        lines.at(row + 1).strip() or (row and lines[row][0] == "●")
    ):
        return None
    if _INDENTS_ITS_ERROR.match(lines[row]):
        end = _indented_end(lines, row, row + 1)
    else:
        end = _next_rule(lines, row)
    if any(map(read_call, lines[row:end])):
        return None
    raised = _described(lines[row + 1 : end])
    is_own = raised.message and not FAILED_ELSEWHERE.match(raised.message)
    return assemble("javascript", range(row, end), [raised]) if is_own else None


def _described(lines: list[str]) -> Raised:
    prose = (line for line in _prose(lines) if not TEST_TITLE.match(line))
    first, _, rest = "\n".join(prose).strip().partition("\n")
    heading = _HEADING.match(first)
    error_type, message = (heading[1], heading[2] or "") if heading else (None, first)
    return Raised(error_type, f"{message}\n{rest}".strip())


def _frame(call: Call, row: int) -> Frame:
    frame = make_frame("javascript", *call, row)
    return replace(frame, in_app=False) if _OLD_NODE_MODULE.fullmatch(frame.file or "") else frame


def _next_part(lines: Lines, row: int, depth: int, raised: Raised) -> int:
    """The next row of this trace, else -1. Node prints an error's properties within braces."""
    line = lines.at(row)
    if depth and line.startswith((" ", "\t", "}")):
        return row
    if (_FILLER.match(line) and row < len(lines)) or ELISION.match(line):
        return row
    # Jest prints the source between a built-in's frame, such as `JSON.parse`, and the others.
    only_builtins = bool(raised.frames) and not raised.frames[-1].line
    for below in range(row, min(len(lines), row + (2 if raised.frames else 10))):
        line = lines[below]
        if read_call(line) or _CAUSE.match(line) or _JEST_CAUSE.match(line):
            return below
        if line.startswith("Emitted 'error' event") or (
            only_builtins and _SOURCE_EXCERPT.match(line)
        ):
            return below
        if _OTHER_HEADING.match(line) or TEST_TITLE.match(line) or "Error" in line:
            break
    return -1


def _heading(lines: Lines, row: int) -> tuple[int, Raised]:
    """The surer a pattern is to be an error's heading, the further up it is looked for."""
    title = lines.above(row, TEST_TITLE, _MESSAGE_LINES)
    above = partial(lines.above, row, floor=title.row if title else None)
    found = (
        above(_HEADING, 1)
        or above(_HEADING_IN_LOG_LINE, 1)
        or above(_HEADING, 12)
        or (None if title else above(_OTHER_HEADING, 1))
        or above(_HEADING, _MESSAGE_LINES)
        or above(_HEADING_IN_LOG_LINE, 5)
    )
    if found:
        found = lines.nearer_heading(found, row, _OTHER_HEADING)
        message = "\n".join([found[2] or "", *_prose(lines[found.row + 1 : row])])
        return (title or found).row, Raised(found[1], message)
    if title:  # Jest prints a failed `expect` without its class.
        return title.row, Raised(None, "\n".join(_prose(lines[title.row + 1 : row])))
    message = lines.previous(row).strip()
    return row - bool(message), Raised(None, message)


def _prose(lines: list[str]) -> list[str]:
    """Without the source excerpt that test runners print under a message."""
    return [line.strip() for line in lines if not _SOURCE_EXCERPT.match(line)]


def _add_throw_site(lines: Lines, start: int, raised: Raised) -> int:
    """Node prints the line that threw above the error. For a syntax error it is the only clue."""
    caret = start - 1 - (not lines.at(start - 1).strip())
    site = lines.above(caret - 1, _THROW_SITE, 1)
    if not site or lines[caret].strip(" \t^"):
        return start
    frame = make_frame("javascript", site[1], site[2], None, site.row, caret + 1)
    if frame.in_app and raised.error_type == "SyntaxError":
        raised.add_site(frame)
    return site.row
