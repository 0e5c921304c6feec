"""Stack traces of the JVM: Java, Kotlin, Scala, Groovy and Android."""

import re
from dataclasses import replace
from functools import lru_cache

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.libraries import JVM_LIBRARIES
from evaluator.crashes.languages.lines import ELISION, Hit, Lines, indent_of

_PLACE = (
    r"(?:([^():/\\]*\.(?:java|kts?|scala|groovy|gradle|clj[cs]?|jsp|aj)|SourceFile|<generated>"
    r"|<console>)(?::(-?\d++))?|Native Method|Unknown Source(?::\d++)?|(?:\w*+|r8-[\w-]++):\d++)"
)
_CALL = rf"at ((?:[^\s(/]*+/){{0,3}}+[^\s(.]++\.[^(]*+(?<! ))\({_PLACE}\)"
_FRAME = re.compile(rf"\s*+{_CALL}")
_CLASS = r"(?:[a-zA-Z_][\w$]*+\.)++[A-Z][\w$]*+"
_THROWABLE = r"(?:[\w$]++\.)*+(?=[A-Z])[\w$]*(?:Exception|Error|Throwable|Failure)(?:\$[\w$]++)?"
_HEADING = re.compile(
    rf"\s*+(?:Exception in thread \".*?\" |Caused by: )?({_CLASS}|{_THROWABLE})(?::\s?(.*)|\s*$)"
)
_CERTAIN_HEADING = re.compile(
    r"\s*+(?:Exception in thread \".*?\" |Caused by: (?=\S+\.\S)"
    rf"|(?=[a-z]\w*+\.\w)(?={_THROWABLE}(?::|\s*$)))([\w.$]++)(?::\s?(.*)|\s*$)"
)
_HEADING_IN_LOG_LINE = re.compile(rf".*?(?<![\w.$])(?=[a-z]\w*+\.\w)({_THROWABLE})(?:: (.*)|$)")
_LINK = re.compile(
    r"\s*+(Caused by|Suppressed|Wrapped by|Causing): ?"
    r"(?:\[CIRCULAR REFERENCE: ?)?([\w.$]*+):? ?(.*)"
)
_REACTOR_NOTE = re.compile(
    r"\s*+Suppressed: (?:\S*OnAssemblyException|The stacktrace has been enhanced by Reactor)"
)
_REACTOR_DETAIL = re.compile(
    r"\s*+(?:((?:Original Stack Trace|Stack trace):)|Error has been observed"
    r"|Assembly (?:trace|site)|[*|]_|[\w$./<>]++(?:\([^()]*+\))?\s*$)"
)
_GRADLE_SUMMARY = re.compile(rf"\s*+(Caused by: )?({_CLASS})(?: at (\w++\.\w++):(\d++))?$")
_FILLER = re.compile(
    r"\s*+(?:\.\.\. \d++ |at \S++\(|- (?:locked|waiting|parking)|\(Coroutine boundary\))"
)
_TEST_CLASS = re.compile(r"(?:Tests?|TestCase|Spec)(?:\$[^.]*)?\.[^.]+$|\.Test[A-Z]\w*\.test")
_TEST_HARNESS = re.compile(
    r"junit\.|android|org\.(?:junit|gradle|testng|spring|scalatest|apache\.(?:tools|maven))"
    r"|io\.kotest|.*\.TestCase\."
)
_MESSAGE_LINES = 400
_STRAY_LINES = 2
TRIGGER = r"at [^(]++\(|[a-z]\w*+\.[\w.$]++ at \w++\.\w++:\d"


@lru_cache(maxsize=2**14)
def _call(line: str) -> tuple[str | None, str | None, str] | None:
    frame = _FRAME.match(line)
    if not frame:
        return None
    name = re.sub(r"/(?:0x)?[\da-f]+(?=\.[^./]+$)", "", frame[1])  # A lambda's address.
    return frame[2], frame[3], name.rpartition("/")[2]


def read(lines: Lines, row: int) -> Found | None:
    if not _call(lines[row]):
        return _read_gradle_summary(lines, row)
    start, current = _heading(lines, row)
    chain, suppressed = [current], list[Raised]()
    margin, end, in_suppressed = max(1, indent_of(lines[row])), row, False
    while (row := _next_part(lines, end, bool(current.frames))) >= 0:
        end = row + 1
        if call := _call(lines[row]):
            current.frames.append(make_frame("java", *call, row))
        elif _REACTOR_NOTE.match(lines[row]):
            end = _past_reactor_note(lines, end, current)
        elif link := _LINK.match(lines[row]):
            # Gradle puts a cause's heading on a line of its own.
            heading = None if link[2] else _HEADING.match(lines.at(end))
            current = (
                Raised(heading[1], heading[2]) if heading else Raised(link[2] or None, link[3])
            )
            end += bool(heading)
            is_indented = indent_of(lines[row]) >= margin
            in_suppressed = link[1] == "Suppressed" or (in_suppressed and is_indented)
            errors = suppressed if in_suppressed else chain
            errors.insert(0 if link[1] in ("Wrapped by", "Causing") else len(errors), current)
    _mark_tested_library_as_app(chain)
    asides = [frame for raised in suppressed for frame in raised.frames]
    return assemble("java", range(start, end), chain, asides)


def _past_reactor_note(lines: Lines, row: int, raised: Raised) -> int:
    """Reactor prints its checkpoints as a suppressed error, with the real frames below them."""
    while row < len(lines) and (note := _REACTOR_DETAIL.match(lines[row])):
        row += 1
        if note[1]:
            if raised.frames and (call := _call(lines.at(row))):
                row += call[2] == raised.frames[-1].function  # The top frame is printed twice.
            break
    return row


def _read_gradle_summary(lines: Lines, row: int) -> Found | None:
    """By default Gradle prints only each error's class and its place in the test."""
    chain, end = list[Raised](), row
    while (error := _GRADLE_SUMMARY.match(lines.at(end))) and bool(error[1]) == bool(chain):
        frames = [make_frame("java", error[3], error[4], None, end)] if error[3] else []
        chain.append(Raised(error[2], None, frames))
        end += 1
    start = row - lines.previous(row).endswith(" FAILED")
    return assemble("java", range(start, end), chain) if chain else None


def _next_part(lines: Lines, row: int, has_frames: bool) -> int:
    """The next row of this trace, past stray log lines or a cause's long message; else -1."""
    in_message = not has_frames and bool(_LINK.match(lines.at(row - 1)))
    for below in range(row, min(len(lines), row + 1 + (60 if in_message else _STRAY_LINES))):
        line = lines[below]
        if _call(line) or _LINK.match(line):
            return below
        if below == row and (_FILLER.match(line) or ELISION.match(line)):
            return below
        continues_message = in_message and lines[below - 1].rstrip().endswith(":")
        if (_HEADING.match(line) or _heading_in_log_line(line)) and not continues_message:
            break
    return -1


def _heading_in_log_line(line: str) -> re.Match[str] | None:
    return _HEADING_IN_LOG_LINE.match(line) if "Exception" in line or "Error" in line else None


def _heading(lines: Lines, row: int) -> tuple[int, Raised]:
    """A message can run over many lines, and a logger can put the heading after its own text."""
    found = lines.above(row, _CERTAIN_HEADING, _MESSAGE_LINES)
    if not found or 0 < found.row < row - 1:
        inside = _heading_in_log_line(lines.previous(row))
        found = Hit(row - 1, inside) if inside else found
    found = found or lines.above(row, _HEADING, 10)
    if not found:
        return row, Raised()
    found = lines.nearer_heading(found, row, _HEADING)
    return found.row, Raised(found[1], "\n".join([found[2] or "", *lines[found.row + 1 : row]]))


def _mark_tested_library_as_app(chain: list[Raised]) -> None:
    """A library whose own tests are on the stack is the application."""
    names = (frame.function or "" for raised in chain for frame in raised.frames)
    packages = {
        ".".join(name.split(".")[:-2][:3]) + "."
        for name in names
        if "Test" in name and _TEST_CLASS.search(name) and not _TEST_HARNESS.match(name)
    }
    if tested := tuple(filter(JVM_LIBRARIES.match, packages)):
        for raised in chain:
            raised.frames = [
                replace(frame, in_app=True) if (frame.function or "").startswith(tested) else frame
                for frame in raised.frames
            ]
