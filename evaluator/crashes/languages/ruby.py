"""Ruby's backtraces, old and new, also as Rails, RSpec and Minitest print them."""

import re

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import ELISION, Hit, Lines
from evaluator.crashes.trace import Frame

_FILE = r"(?:[A-Za-z]:(?=[\\/])|<internal:)?[^:]++"
_FRAME = re.compile(
    rf"\s*+(?P<number>\d++: )?(?:from |# )?(?P<file>{_FILE}):(?P<line>\d++)"
    r":in [`'](?P<function>[^']*+)'(?:: (?P<message>.*)|:?\s*$)"
)
_CLASS = r"[A-Z]\w*+(?:::[A-Z]\w*+)*+"
_CLASS_AT_END = re.compile(rf"(?:(.*) )?\(({_CLASS})\)\s*$")
_ERROR_CLASS = rf"(?=\w*(?:Error|Exception|::[A-Z]))({_CLASS})"
_HEADING = re.compile(
    rf"(?:.*?\s)??(?:Caused by: )?{_ERROR_CLASS}(?: \((.*?)(?:\):?)?$|: ?(?!:)(.*)| - (.*))"
)
_HANDLER = re.compile(r"(?:rescue|ensure) in ")
_MOST_HANDLERS = 5
_CALLER = re.compile(r"\s*+from ")
_EXAMPLE = re.compile(r"\s*+\d++\) \S")
_CAUSE = re.compile(r"\s*+(?:# -{3} Caused by: -{3}|Caused by:|Causes:)")
TRIGGER = rf"(?:\d++: )?(?:from |# )?{_FILE}:\d++:in [`']"


def read(lines: Lines, row: int) -> Found | None:
    first = _FRAME.match(lines[row])
    if not first:
        return None
    if first["message"] is None and not first["number"]:
        return _read_logged(lines, row)
    start = row - lines.previous(row).startswith("Traceback (most")
    chain: list[Raised] = []
    end = row
    while (frame := _FRAME.match(lines.at(end))) and (frame["message"] or not chain):
        raised, after = _read_uncaught(lines, end)
        # Ruby 3.4 dropped the backtick, and with it the frame of a `rescue`.
        if chain and not _is_cause(raised, chain[-1], names_rescues=":in `" in lines[end]):
            break
        chain.append(raised)
        end = after
    if not chain[0].error_type and len(chain[0].frames) < 2:
        return None  # A warning.
    return assemble("ruby", range(start, end), chain)


def _is_cause(raised: Raised, effect: Raised, names_rescues: bool) -> bool:
    """Ruby prints a cause exactly like a second crash. But some method rescued the cause, so
    both stacks are the same from the entry point to that method.
    """
    outer, inner = effect.frames[::-1], raised.frames[::-1]
    if names_rescues:
        handlers = [at for at, f in enumerate(outer) if _HANDLER.match(f.function or "")]
        return any(_meet_at(at - 1, outer, inner) for at in handlers[-_MOST_HANDLERS:] if at)
    last = len(outer) - 1
    if not _meet_at(last, outer, inner):
        return False
    # A `rescue` is below the code that it guards, or on the same line.
    return (inner[last].line or 0) < (outer[last].line or 0) + (len(inner) > len(outer))


def _meet_at(depth: int, outer: list[Frame], inner: list[Frame]) -> bool:
    """Whether two stacks have the same callers, and then the same method."""
    if depth >= len(inner):
        return False
    callers = zip(outer[:depth], inner, strict=False)
    first, second = outer[depth], inner[depth]
    same_method = (first.file, first.function) == (second.file, second.function)
    return same_method and all((a.file, a.line) == (b.file, b.line) for a, b in callers)


def _read_uncaught(lines: Lines, row: int) -> tuple[Raised, int]:
    raised = Raised()
    while frame := _FRAME.match(lines.at(row)):
        # On a terminal, Ruby 2.5 to 2.7 number the frames and print the error last.
        raised.frames.insert(0, _frame(frame, row))
        row += 1
        if frame["message"] is not None:
            named = _CLASS_AT_END.match(frame["message"])
            raised.message, raised.error_type = (
                named.groups() if named else (frame["message"], None)
            )
            break
    following = lines.below(row, _FRAME, 12)
    if following and following["message"] is None and _CALLER.match(lines[following.row]):
        for line in lines[row : following.row]:
            if not raised.error_type and (named := _CLASS_AT_END.match(line)):
                raised.error_type = named[2]
        row = _read_frames(lines, following.row, raised)
    return raised, row


def _read_logged(lines: Lines, row: int) -> Found | None:
    example = lines.above(row, _EXAMPLE, 30) if "# " in lines[row] else None
    heading = (
        lines.above(row, _HEADING, 30, example.row) if example else lines.above(row, _HEADING, 5)
    )
    raised = _raised(lines, heading, row) if heading else Raised()
    if example and not heading:
        raised.message = "\n".join(line.strip() for line in lines[example.row + 1 : row])
    start = example.row if example else heading.row if heading else row
    chain, end = [raised], _read_frames(lines, row, raised)
    while (link := lines.below(end, _CAUSE, 2)) and (frame := lines.below(link.row, _FRAME, 6)):
        heading = lines.above(frame.row, _HEADING, 6, floor=link.row)
        if not heading or frame["message"] is not None:
            break
        chain.append(_raised(lines, heading, frame.row))
        end = _read_frames(lines, frame.row, chain[-1])
    if start == row and len(raised.frames) < 2:
        return None
    return assemble("ruby", range(start, end), chain)


def _raised(lines: Lines, heading: Hit, frames_row: int) -> Raised:
    below = " ".join(lines[heading.row + 1 : frames_row]).strip(" #")
    return Raised(heading[1], heading[2] or heading[3] or heading[4] or below)


def _read_frames(lines: Lines, row: int, raised: Raised) -> int:
    while row < len(lines):
        if (frame := _FRAME.match(lines[row])) and frame["message"] is None:
            raised.frames.append(_frame(frame, row))
        elif not ELISION.match(lines[row]):
            break
        row += 1
    return row


def _frame(match: re.Match[str], row: int) -> Frame:
    return make_frame("ruby", match["file"], match["line"], match["function"], row)
