"""JavaScript stacks of V8, Firefox and Safari, also as Jest, Mocha and Vitest print them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from evaluator.crashes.languages.found import (
    ELISION,
    Found,
    Raised,
    Reader,
    assemble,
    line_at,
    look_back,
    make_frame,
    nearer_heading,
)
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
    r"\s*+(?:\[cause\]:|cause:|[Cc]aused [Bb]y:?|original(?:Error)?:|parent:) \[?"
    r"([A-Z][\w$.]*+)(?: \[[\w .-]++\])?(?::\s?(.*)|\s*$)"
)
_TEST_TITLE = re.compile(r"\s*+(?:● (?!Console)|\d++\) \S|FAIL .* > |✖ |not ok \d)")
_THROW_SITE = re.compile(r"\s*+(\S.*):(\d++)$")
_FILLER = re.compile(r"\s*+(?:at \S|From previous event:|-{4,}$|\d*+ *\| )")
# Before version 15, Node printed its own modules without `node:`.
_OLD_NODE_MODULE = re.compile(
    r"(?:events|module|fs|path|net|timers|vm|util|assert|buffer|url|dns|zlib|child_process|domain"
    r"|node|bootstrap_node|_(?:http|stream|tls)_\w+)\.js"
)
_MESSAGE_LINES = 100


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
    if _NO_PLACE.fullmatch(place):
        return None, None, function
    if place.startswith("eval at "):
        return None, None, function  # The next frame is the caller of `eval`.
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
    if not (
        _is_script(position) or (position[3] and position[1].startswith(("debugger", "self-")))
    ):
        return None
    return position[1], position[2], function


def _read(lines: Sequence[str], row: int, floor: int) -> Found | None:
    if not read_call(lines[row]):
        return None
    start, first = _heading(lines, row, floor)
    chain, asides = [first], Raised()
    current, end, depth = first, row, 0
    while (row := _next_part(lines, end, depth, bool(current.frames))) >= 0:
        end, line = row + 1, lines[row]
        if call := read_call(line):
            current.frames.append(_frame(call, row))
        elif cause := _CAUSE.match(line) or (_HEADING.match(line) if depth else None):
            # Of an AggregateError's members, the first stands for the cause.
            if cause.re is _CAUSE or len(chain) == 1:
                chain.append(current := Raised(cause[1], cause[2]))
            else:
                current = asides
        depth = max(0, depth + line.endswith("{") - line.lstrip().startswith("}"))
    start = _add_throw_site(lines, start, floor, chain)
    if not first.error_type and not any(frame.line for frame in first.frames):
        return None if end - start < 20 else assemble("javascript", range(start, end), chain)
    return assemble("javascript", range(start, end), chain, asides.frames)


def _frame(call: Call, row: int) -> Frame:
    frame = make_frame("javascript", *call, row)
    return replace(frame, in_app=False) if _OLD_NODE_MODULE.fullmatch(frame.file or "") else frame


def _next_part(lines: Sequence[str], row: int, depth: int, has_frames: bool) -> int:
    """The next row of this trace, else -1. Node prints an error's properties within braces."""
    line = line_at(lines, row)
    if depth and (line.startswith((" ", "\t", "}"))):
        return row
    if (_FILLER.match(line) and row < len(lines)) or ELISION.match(line):
        return row
    for below in range(row, min(len(lines), row + (2 if has_frames else 10))):
        line = lines[below]
        if read_call(line) or _CAUSE.match(line) or line.startswith("Emitted 'error' event"):
            return below
        if _OTHER_HEADING.match(line) or _TEST_TITLE.match(line) or "Error" in line:
            break
    return -1


def _heading(lines: Sequence[str], row: int, floor: int) -> tuple[int, Raised]:
    title = look_back(lines, row, floor, _TEST_TITLE, _MESSAGE_LINES)
    floor = title[0] if title else floor
    found = (
        look_back(lines, row, floor, _HEADING, 12)
        if not look_back(lines, row, floor, _HEADING_IN_LOG_LINE, 1)
        else look_back(lines, row, floor, _HEADING, 1)
        or look_back(lines, row, floor, _HEADING_IN_LOG_LINE, 1)
    )
    found = (
        found
        or (None if title else look_back(lines, row, floor, _OTHER_HEADING, 1))
        or look_back(lines, row, floor, _HEADING, _MESSAGE_LINES)
        or look_back(lines, row, floor, _HEADING_IN_LOG_LINE, 5)
    )
    if found:
        start, match = nearer_heading(lines, found[0], row, _OTHER_HEADING) or found
        message = "\n".join([match[2] or "", *_prose(lines[start + 1 : row])])
        return (title[0] if title else start), Raised(match[1], message)
    if title:  # Jest prints a failed `expect` without its class.
        return title[0], Raised(None, "\n".join(_prose(lines[title[0] + 1 : row])))
    above = lines[row - 1].strip() if row > floor else ""
    return row - bool(above), Raised(None, above)


def _prose(lines: Sequence[str]) -> list[str]:
    """Without the source excerpt that test runners print under a message."""
    return [line.strip() for line in lines if not re.match(r"[\s>]*+\d*+ *\|", line)]


def _add_throw_site(lines: Sequence[str], start: int, floor: int, chain: list[Raised]) -> int:
    """Node prints the line that threw above the error. For a syntax error it is the only clue."""
    caret = start - 1 - (not line_at(lines, start - 1).strip())
    if (
        caret - 2 < floor
        or lines[caret].strip(" \t^")
        or not (site := _THROW_SITE.match(lines[caret - 2]))
    ):
        return start
    frame = make_frame("javascript", site[1], site[2], None, caret - 2, caret + 1)
    if (
        frame.in_app
        and chain[0].error_type == "SyntaxError"
        and not any(
            (known.file, known.line) == (frame.file, frame.line) for known in chain[0].frames
        )
    ):
        chain[0].frames.insert(0, frame)
    return caret - 2


READER = Reader(
    r"at \S|❯ |[^@\s]*+(?: [^@\s]++){0,3}+@\S|(?:https?|file)://\S+:\d+:\d+$"
    r"|[\w$<][^\s:]*+ https?://\S+:\d+$|(?<=\s)[\w$(][^:]*+(?<=js):\d",
    _read,
)
