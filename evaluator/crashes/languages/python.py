"""Python's own tracebacks: chains, groups, syntax errors and faulthandler dumps."""

import re
from collections.abc import Callable
from dataclasses import replace

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import ELISION, Hit, Lines, indent_of

CHAIN_LINK = re.compile(
    r"[\s|]*+(?:The above exception was the direct cause|During handling of the above exception)"
)
ERROR = re.compile(r"\s*+((?:[^\W\d]\w*+\.|<locals>\.)*+[^\W\d]\w*+)(?::(?: (.*)|$)|\s*$)")
_ERROR_NAME = re.compile(
    r"(?:Error|Exception|Warning|Exit|Interrupt|Group|Iteration|DoesNotExist)$"
)
_CLASS_NAME = re.compile(r"(?:\.|^[A-Z][a-z\d]++)[A-Z][a-z]\w*+$")
_HEADING = re.compile(r".*?Traceback \((?:most recent call|innermost) last\):?\s*$")
FRAME = re.compile(
    r"[\s|>]*+File [\"“]([^\"”]++)[\"”], line (\d++|\?+|None)(?:,? in (.+))?(?:,.*|\s*)$"
)
_GROUP_RULE = re.compile(r"\s*+(?:\+-)?\+-{4,}+(?: (?:\d+|\.\.\.) -++)?\s*$")
_AFTER_MEMBER = re.compile(r"\s*+(?:\+-[-+]|\| (?:The above exception|During handling))")
_GUTTER = re.compile(r"\s*+[|+](?: |$)")
_LAMBDA_HEADING = re.compile(r"\s*+\[ERROR\] ([\w.]++): (.*)")
_THREAD = re.compile(r"\s*+(Current thread|Thread|Stack) .*\(most recent call first\):")
# A test runner's progress may be on the same line.
_FATAL = re.compile(r".*?(?:Fatal Python error|Windows fatal exception): ([^:]+)")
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
TRIGGER = r"(?:[+|] )?(?:Exception Group )?Traceback \(|[|>]?\s*+File [\"“]"


def read(lines: Lines, row: int) -> Found | None:
    if not (_is_heading(lines[row]) or FRAME.match(lines[row])):
        return None
    start = row - (_is_heading(lines.previous(row)) and not _is_heading(lines[row]))
    if not _is_heading(lines[start]) and (
        lines.above(row, _THREAD, 2) or lines.above(row, _FATAL, 4)
    ):
        return _read_dump(lines, row)
    chain, asides, end = _read_chain(lines, start)
    reported = chain[0]
    if not (reported.frames or reported.error_type or len(chain) > 1):
        return None
    if fatal := lines.above(start, _FATAL, 4):
        start, reported.error_type = fatal.row, reported.error_type or fatal[1]
    elif heading := lines.above(start, _LAMBDA_HEADING, 1):
        if not reported.error_type:
            start, (reported.error_type, reported.message) = heading.row, heading.match.groups()
    elif cause := _frameless_cause(lines, start):
        start = cause[0]
        chain.append(cause[1])
    elif len(chain) == 1 and (error := _error_above(lines, start, reported)):
        start, end = error.row, reported.frames[0].rows.stop
        reported.error_type, reported.message = error[1], error[2]
    elif start == 0 and reported.message:
        end = _with_closing_lines(lines, end)
    for raised in chain:
        _mark_compiled_strings_as_library(raised)
    rows = range(_test_title(lines, start), end)
    return assemble("python", rows, chain, [f for r in asides for f in r.frames])


def _read_dump(lines: Lines, row: int) -> Found:
    """faulthandler prints every thread, each from its innermost frame outwards."""
    fatal = lines.above(row, _FATAL, 8)
    first = lines.above(row, _THREAD, 2)
    start = min(hit.row for hit in (fatal, first) if hit)
    threads, current, end = [Raised()], None, row
    for below in range(first.row if first else row, len(lines)):
        if thread := _THREAD.match(lines[below]):
            threads.append(Raised())
            current = threads[-1] if thread[1] == "Current thread" else current
        elif frame := FRAME.match(lines[below]):
            threads[-1].frames.append(make_frame("python", frame[1], frame[2], frame[3], below))
            end = below + 1
        elif below > end + _STRAY_LINES or _is_heading(lines[below]) or _FATAL.match(lines[below]):
            break
    for each in threads:
        _mark_compiled_strings_as_library(each)
    crashed = current or threads[-1]  # The main thread is printed last.
    others = [frame for each in threads if each is not crashed for frame in each.frames]
    raised = Raised(fatal[1] if fatal else None, None, crashed.frames + others)
    return assemble("python", range(start, end), [raised])


def _error_above(lines: Lines, row: int, raised: Raised) -> Hit | None:
    """People and error trackers put the error first. Then one below it begins the next trace."""
    error = lines.above(row, ERROR, 1 if lines.previous(row).strip() else 2)
    if not (error and raised.frames):
        return None
    if not (_ERROR_NAME.search(error[1]) or (error[2] and _CLASS_NAME.search(error[1]))):
        return None
    below = lines.next_filled(raised.frames[0].rows.stop)
    return error if not raised.error_type or FRAME.match(lines.at(below + 1)) else None


def read_linked(
    lines: Lines,
    row: int,
    read_stack: Callable[[Lines, int], tuple[Raised, int]],
    heading: re.Pattern[str],
    within: int,
) -> tuple[list[Raised], int]:
    """Read a traceback, and each further one whose `heading` follows a `CHAIN_LINK` sentence."""
    chain: list[Raised] = []
    while True:
        raised, end = read_stack(lines, row)
        chain.insert(0, raised)
        link = lines.below(end, CHAIN_LINK, 6)
        following = link and lines.below(link.row, heading, within)
        if not following:
            return chain, end
        row = following.row


def _test_title(lines: Lines, row: int) -> int:
    """Include the test's title: only that separates tests of one name in different classes."""
    is_ruled = lines.at(row - 1).lstrip().startswith("-----")
    title = lines.above(row, _TEST_TITLE, 3 if is_ruled else 1)
    return title.row if title else row


def _mark_compiled_strings_as_library(raised: Raised) -> None:
    """`<string>` is the program under `python -c`, and otherwise what some file compiled."""
    if raised.frames and raised.frames[-1].file != "<string>":
        raised.frames = [
            replace(frame, in_app=False) if frame.file == "<string>" else frame
            for frame in raised.frames
        ]


def _frameless_cause(lines: Lines, row: int) -> tuple[int, Raised] | None:
    """A cause that was never raised, or whose frames were cut off, is one line."""
    link = lines.above(row, CHAIN_LINK, 2)
    error = link and lines.above(link.row, ERROR, 2)
    return (error.row, Raised(error[1], error[2])) if error else None


def _read_chain(lines: Lines, row: int) -> tuple[list[Raised], list[Raised], int]:
    """Python prints a cause before its effect, and a group before its members."""
    printed: list[list[Raised]] = []  # Each error, and if it is a group, its first plain member.
    asides: list[Raised] = []
    in_member = False
    while True:
        raised, end = _read_stack(lines, row)
        if not in_member:
            printed.append([raised])
        elif len(printed[-1]) == 1 and "+-+-" not in lines.at(end):
            printed[-1].append(raised)
        else:
            asides.append(raised)
        stack_end = end
        while _GROUP_RULE.match(lines.at(end)):
            end += 1
        if stack_end < end < len(lines) and lines[end - 1].strip(" +-"):
            row, in_member = end, True
            continue
        link = _next_link(lines, end)
        if link is None or lines.next_filled(link + 1) >= len(lines):
            break
        in_member = in_member and bool(_GUTTER.match(lines[link]))
        row = _next_content(lines, link + 1)
    return [raised for group in reversed(printed) for raised in group], asides, end


def _next_link(lines: Lines, row: int) -> int | None:
    """The row of the sentence that joins two tracebacks. A long message may come before it."""
    for below in range(row, min(len(lines), row + 30)):
        if CHAIN_LINK.match(lines[below]):
            return below
        if _is_heading(lines[below]) or FRAME.match(lines[below]):
            break
    return None


def _next_content(lines: Lines, row: int) -> int:
    while row < len(lines) - 1 and not lines[row].strip(" |\t"):
        row += 1
    return row


def _frames_follow(lines: Lines, row: int) -> bool:
    for line in lines[row : row + _STRAY_LINES]:
        if _is_heading(line) or CHAIN_LINK.match(line):
            break
        if FRAME.match(line):
            return True
    return False


def _is_heading(line: str) -> bool:
    return "Traceback (" in line and bool(_HEADING.match(line))


def _read_stack(lines: Lines, row: int) -> tuple[Raised, int]:
    """One traceback, to the end of its error's message, or to where it was cut off."""
    raised = Raised()
    in_group = bool(_GUTTER.match(lines[row]))
    row += _is_heading(lines[row])
    end, frame_indent, strays = row, 0, 0
    while row < len(lines) and strays <= _STRAY_LINES:
        text = _without_gutter(lines[row], in_group)
        if frame := FRAME.match(text):
            function = frame[3] and frame[3].strip()
            raised.frames.append(make_frame("python", frame[1], frame[2], function, row))
            end, frame_indent, strays = row + 1, indent_of(text), 0
        elif _is_heading(text) or CHAIN_LINK.match(text) or _GROUP_RULE.match(lines[row]):
            break
        elif error := _error_line(lines, row, text, frame_indent, row == end):
            raised.error_type, raised.message = error[1], error[2]
            end = _message_end(lines, row + 1, in_group, indent_of(text))
            break
        elif raised.frames and _continues_frame(text, frame_indent, row == end, raised):
            raised.extend_last_frame(row)
            end = row + 1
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
    lines: Lines, row: int, text: str, frame_indent: int, adjacent: bool
) -> re.Match[str] | None:
    error = ERROR.match(text)
    if not error:
        return None
    if _ERROR_NAME.search(error[1]):
        return error if indent_of(text) <= frame_indent or error[2] else None
    # Any class can be raised, but `INFO: started` is a log line, as is any line among frames.
    name = error[1].rpartition(".")[2]
    if name[0].isupper():
        is_class = not name.isupper() and (adjacent or bool(error[2]))
    else:
        is_class = bool(error[2]) and (name != error[1] or (adjacent and name == "error"))
    outdented = indent_of(text) <= max(0, frame_indent - 1)
    return error if is_class and outdented and not _frames_follow(lines, row + 1) else None


def _message_end(lines: Lines, row: int, in_group: bool, indent: int) -> int:
    """Past the lines that plainly continue a message, such as a validation error's fields."""
    if in_group and (rule := lines.below(row, _AFTER_MEMBER, 30)):
        return rule.row  # Python 3.11 prints the rest of a message without the gutter.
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


def _with_closing_lines(lines: Lines, end: int) -> int:
    """Where the text is one traceback and no log, its last lines are the rest of the message."""
    rest = lines[end : end + _CLOSING_LINES + 1]
    if len(rest) > _CLOSING_LINES or any(
        _LOG.match(line) or _PLACE.search(line) or _is_heading(line) for line in rest
    ):
        return end
    return end + next((at for at, line in enumerate(rest) if not line.strip()), len(rest))
