"""Python's own tracebacks: chains, groups, syntax errors and faulthandler dumps."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evaluator.crashes.languages.found import (
    ELISION,
    Found,
    Raised,
    Reader,
    assemble,
    indent_of,
    line_at,
    look_ahead,
    look_back,
    make_frame,
    next_filled,
)

CHAIN_LINK = re.compile(
    r"[\s|]*+(?:The above exception was the direct cause|During handling of the above exception)"
)
ERROR = re.compile(r"\s*+((?:[^\W\d]\w*+\.|<locals>\.)*+[^\W\d]\w*+)(?::(?: (.*)|$)|\s*$)")
_ERROR_NAME = re.compile(
    r"(?:Error|Exception|Warning|Exit|Interrupt|Group|Iteration|DoesNotExist)$"
)
_HEADING = re.compile(r".*?Traceback \((?:most recent call|innermost) last\):?\s*$")
FRAME = re.compile(
    r"[\s|>]*+File [\"“]([^\"”]++)[\"”], line (\d++|\?+|None)(?:,? in (.+))?(?:,.*|\s*)$"
)
_GROUP_RULE = re.compile(r"\s*+(?:\+-)?\+-{4,}+(?: (?:\d+|\.\.\.) -++)?\s*$")
_AFTER_MEMBER = re.compile(r"\s*+(?:\+-[-+]|\| (?:The above exception|During handling))")
_GUTTER = re.compile(r"\s*+[|+](?: |$)")
_LAMBDA_HEADING = re.compile(r"\s*+\[ERROR\] ([\w.]++): (.*)")
_FATAL = re.compile(r"\s*+(?:Fatal Python error|Windows fatal exception): ([^:]+)")
_MESSAGE_DETAIL = re.compile(
    r"\s*+(?:\[SQL: |\[parameters: |\(Background on|DETAIL: |HINT: |LINE \d|Expected|Actual|[-+?] "
    r"|First differing|Mismatched |Max (?:absolute|relative))"
)
_LOG = re.compile(
    r"\s*+(?:```|\$ |>>> |\[\d|.{0,60}?\b(?:DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL|exit(?:ed)?)\b)"
)
_TEST_TITLE = re.compile(r"\s*+(?:(?:FAIL|ERROR): \w++ \([\w.<>]++\)|_++ [\w.]*[Tt]est.* _++\s*$)")
_PLACE = re.compile(r"\w:\d|, line \d")
_STRAY_LINES = 3
_CLOSING_LINES = 5


def _read(lines: Sequence[str], row: int, floor: int) -> Found | None:
    if not (_is_heading(lines[row]) or FRAME.match(lines[row])):
        return None
    start = row - (row > floor and _is_heading(lines[row - 1]) and not _is_heading(lines[row]))
    chain, asides, end = _read_chain(lines, start)
    reported = chain[0]
    if not (reported.frames or reported.error_type or len(chain) > 1):
        return None
    if fatal := look_back(lines, start, floor, _FATAL, 4):
        start, reported.error_type = fatal[0], reported.error_type or fatal[1][1]
        reported.frames.reverse()  # faulthandler prints the innermost frame first.
    elif heading := look_back(lines, start, floor, _LAMBDA_HEADING, 1):
        if not reported.error_type:
            start, (reported.error_type, reported.message) = heading[0], heading[1].groups()
    elif cause := _frameless_cause(lines, start, floor):
        start = cause[0]
        chain.append(cause[1])
    elif start == 0 and reported.message:
        end = _with_closing_lines(lines, end)
    for raised in chain:
        _disown_compiled_strings(raised)
    rows = range(_test_title(lines, start, floor), end)
    return assemble("python", rows, chain, [f for r in asides for f in r.frames])


def _test_title(lines: Sequence[str], row: int, floor: int) -> int:
    """Only its title tells a test from its namesake in another class."""
    is_ruled = line_at(lines, row - 1).lstrip().startswith("-----")
    title = look_back(lines, row, floor, _TEST_TITLE, 3 if is_ruled else 1)
    return title[0] if title else row


def _disown_compiled_strings(raised: Raised) -> None:
    """`<string>` is the program under `python -c`, and otherwise what some file compiled."""
    if raised.frames and raised.frames[-1].file != "<string>":
        raised.frames = [
            replace(frame, in_app=False) if frame.file == "<string>" else frame
            for frame in raised.frames
        ]


def _frameless_cause(lines: Sequence[str], row: int, floor: int) -> tuple[int, Raised] | None:
    """A cause that was never raised, or whose frames were cut off, is one line."""
    link = look_back(lines, row, floor, CHAIN_LINK, 2)
    error = link and look_back(lines, link[0], floor, ERROR, 2)
    return (error[0], Raised(error[1][1], error[1][2])) if error else None


def _read_chain(lines: Sequence[str], row: int) -> tuple[list[Raised], list[Raised], int]:
    """Python prints a cause before its effect, and a group before its members."""
    printed: list[list[Raised]] = []  # Each error, and if it is a group, its first plain member.
    asides: list[Raised] = []
    in_member = False
    while True:
        raised, end = _read_stack(lines, row)
        if not in_member:
            printed.append([raised])
        elif len(printed[-1]) == 1 and "+-+-" not in line_at(lines, end):
            printed[-1].append(raised)
        else:
            asides.append(raised)
        stack_end = end
        while _GROUP_RULE.match(line_at(lines, end)):
            end += 1
        if stack_end < end < len(lines) and lines[end - 1].strip(" +-"):
            row, in_member = end, True
            continue
        link = _next_link(lines, end)
        if link is None or next_filled(lines, link + 1) >= len(lines):
            break
        in_member = in_member and bool(_GUTTER.match(lines[link]))
        row = _next_content(lines, link + 1)
    return [raised for group in reversed(printed) for raised in group], asides, end


def _next_link(lines: Sequence[str], row: int) -> int | None:
    """The sentence that joins two tracebacks, which follows a message of any length."""
    for below in range(row, min(len(lines), row + 30)):
        if CHAIN_LINK.match(lines[below]):
            return below
        if _is_heading(lines[below]) or FRAME.match(lines[below]):
            break
    return None


def _next_content(lines: Sequence[str], row: int) -> int:
    while row < len(lines) - 1 and not lines[row].strip(" |\t"):
        row += 1
    return row


def _frames_follow(lines: Sequence[str], row: int) -> bool:
    for line in lines[row : row + _STRAY_LINES]:
        if _is_heading(line) or CHAIN_LINK.match(line):
            break
        if FRAME.match(line):
            return True
    return False


def _is_heading(line: str) -> bool:
    return "Traceback (" in line and bool(_HEADING.match(line))


def _read_stack(lines: Sequence[str], row: int) -> tuple[Raised, int]:
    """One traceback, to the end of its error's message, or to where it was cut off."""
    raised = Raised()
    in_group = bool(_GUTTER.match(lines[row]))
    row += _is_heading(lines[row])
    end, frame_indent, strays = row, 0, 0
    while row < len(lines) and strays <= _STRAY_LINES:
        text = _without_gutter(lines[row], in_group)
        if frame := FRAME.match(text):
            function = frame[3] and frame[3].strip()
            number = frame[2] if frame[2].isdecimal() else None
            raised.frames.append(make_frame("python", frame[1], number, function, row))
            end, frame_indent, strays = row + 1, indent_of(text), 0
        elif _is_heading(text) or CHAIN_LINK.match(text) or _GROUP_RULE.match(lines[row]):
            break
        elif error := _error_line(lines, row, text, frame_indent, row == end):
            raised.error_type, raised.message = error[1], error[2]
            end = _message_end(lines, row + 1, in_group, indent_of(text))
            break
        elif raised.frames and _continues_frame(text, frame_indent, row == end, raised):
            rows = range(raised.frames[-1].rows.start, row + 1)
            raised.frames[-1], end = replace(raised.frames[-1], rows=rows), row + 1
        else:
            strays += 1
        row += 1
    raised.frames.reverse()
    return raised, end


def _continues_frame(text: str, frame_indent: int, adjacent: bool, raised: Raised) -> bool:
    if not text.strip():
        return False
    if indent_of(text) > frame_indent or "[Previous line repeated" in text or ELISION.match(text):
        return True
    # Pasting can strip all indentation.
    is_first = len(raised.frames[-1].rows) == 1
    return adjacent and frame_indent == 0 and (is_first or not text.strip("^~ "))


def _without_gutter(line: str, in_group: bool) -> str:
    gutter = _GUTTER.match(line) if in_group else None
    return line[gutter.end() :] if gutter else line


def _error_line(
    lines: Sequence[str], row: int, text: str, frame_indent: int, adjacent: bool
) -> re.Match[str] | None:
    error = ERROR.match(text)
    if not error:
        return None
    if _ERROR_NAME.search(error[1]):
        return error if indent_of(text) <= frame_indent or error[2] else None
    # Any class can be raised, but `INFO: started` is a log line, and so is what frames follow.
    name = error[1].rpartition(".")[2]
    if name[0].isupper():
        is_class = not name.isupper() and (adjacent or bool(error[2]))
    else:
        is_class = bool(error[2]) and (name != error[1] or (adjacent and name == "error"))
    outdented = indent_of(text) <= max(0, frame_indent - 1)
    return error if is_class and outdented and not _frames_follow(lines, row + 1) else None


def _message_end(lines: Sequence[str], row: int, in_group: bool, indent: int) -> int:
    """Past the lines that plainly continue a message, such as a validation error's fields."""
    if in_group and (rule := look_ahead(lines, row, _AFTER_MEMBER, 30)):
        return rule[0]  # Python 3.11 prints the rest of a message without the gutter.
    end = row
    announces_more = lines[row - 1].rstrip().endswith((":", "(", "[", "{"))
    for below in range(row, min(len(lines), row + 60)):
        line = lines[below]
        if _is_heading(line) or FRAME.match(line) or CHAIN_LINK.match(line) or _LOG.match(line):
            break
        if in_group and not line.lstrip().startswith("|"):
            break
        is_indented = line.strip() and indent_of(line) > indent and not _PLACE.search(line)
        is_detail = is_indented or _MESSAGE_DETAIL.match(line)
        if in_group or is_detail or (announces_more and below == row and line.strip()):
            end = below + 1
        elif below > end:
            break
    return end


def _with_closing_lines(lines: Sequence[str], end: int) -> int:
    """Where the text is one traceback and no log, its last lines are the rest of the message."""
    rest = lines[end : end + _CLOSING_LINES + 1]
    if len(rest) > _CLOSING_LINES or any(
        _LOG.match(x) or _PLACE.search(x) or _is_heading(x) for x in rest
    ):
        return end
    return end + next((at for at, line in enumerate(rest) if not line.strip()), len(rest))


READER = Reader(r"(?:[+|] )?(?:Exception Group )?Traceback \(|[|>]?\s*+File [\"“]", _read)
