"""A failure as pytest reports it, in the long and short styles."""

import re
from dataclasses import dataclass, field

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import Lines
from evaluator.crashes.languages.python import CHAIN_LINK, ERROR, FRAME
from evaluator.crashes.trace import Frame

_TITLE = r"_{3,}+ (?!_ )\S.* _{3,}+\s*$|_{1,2} [\w.]*[Tt]est.* _{1,2}\s*$"
_PLACE = r"((?:[A-Za-z]:)?[^\s:][^:]*\.pyx?|<[\w .]++>):(\d++):(?: in (\S++)| ([\w.]++))?\s*$"
_TITLE_LINE = re.compile(rf"\s*+(?:{_TITLE})")
_PLACE_LINE = re.compile(rf"\s*+{_PLACE}")
_SECTION_END = re.compile(r"\s*+(?:={3,}+ |-{3,}+ (?:Captured|generated|coverage)|!{3,}+ |```)")
_CAPTURED = re.compile(r"\s*+-{3,}+ Captured ")
_EXPLANATION = re.compile(r"\s*+E(?:\s++(.*)|$)")
_ERROR = re.compile(r"((?:\w++\.|<locals>\.)*+[A-Z_]\w*+)(?::\s?(.*)|$)")
_DEFINITION = re.compile(r"[\s>]*+(?:async )?def (\w++)")
_EXCERPT = re.compile(r"\s|$|>|E(?: |$)|\w++ = |_ _ |(?:async )?def |@\w")
# A project's own class can have any name, but is printed with its module.
_ERROR_CLASS = r"[\w.]*(?:Error|Exception)|Failed|(?:\w++\.)++[A-Z]\w*+(?<!Warning)"
ONE_LINE_STYLE = re.compile(
    rf"\s*+(?P<file>\S.*?\.py):(?P<line>\d++): "
    rf"(?P<error>(?:(?P<type>{_ERROR_CLASS}): |(?=assert ))(?P<message>.*))"
)
NODE_ID = r"[^\s:]++(?<=\.py)(?:::[\w.]++)*+(?:\[.*?\])?"
SUMMARY = re.compile(
    rf"\s*+(?P<outcome>FAILED|ERROR|SUBFAILED[\[(].*?[\])]) (?P<test>{NODE_ID})"
    r"(?: - (?P<error>(?:(?P<type>[\w.]++): )?(?P<message>.*))|\s*$)"
)
_LONGEST_EXCERPT = 300
TRIGGER = r"_++ \S|(?:[A-Za-z]:)?[^\s:][^:]*+(?<=\.py):\d++:"


@dataclass
class _Report:
    """Takes one line at a time. In the long style, a frame's place follows its source."""

    entry_start: int
    printed: list[Raised] = field(default_factory=lambda: [Raised()])
    function: str | None = None
    in_short_entry: bool = False

    def take(self, line: str, row: int) -> bool:
        """Read a line, and return whether it certainly belongs to the report."""
        if explanation := _EXPLANATION.match(line):
            self._explain(explanation[1] or "", row)
        elif place := _PLACE_LINE.match(line):
            self._add_frame(place, row)
        elif CHAIN_LINK.match(line):
            self.printed.append(Raised())
            self.entry_start = row + 1
        else:
            return self._take_source(line, row)
        return True

    def _take_source(self, line: str, row: int) -> bool:
        frames = self.printed[-1].frames
        if line.lstrip().startswith("_ _ "):
            self.entry_start, self.function, self.in_short_entry = row, None, False
        elif (
            self.in_short_entry and frames and line.startswith(" ") and row == frames[-1].rows.stop
        ):
            self.printed[-1].extend_last_frame(row)
            self.entry_start = row + 1
            return True
        elif not self.function and (definition := _DEFINITION.match(line)):
            self.function = definition[1]
        return line.lstrip().startswith(">   ")

    def _explain(self, text: str, row: int) -> None:
        raised = self.printed[-1]
        if not raised.error_type and (site := FRAME.match(text)) and site[2].isdecimal():
            raised.frames.append(make_frame("python", site[1], site[2], site[3], row))
        elif not raised.error_type and (error := _ERROR.match(text)):
            raised.error_type, raised.message = error[1], error[2]
        elif not raised.error_type and text.startswith("assert "):
            raised.error_type, raised.message = "AssertionError", text
        self.in_short_entry = False

    def _add_frame(self, place: re.Match[str], row: int) -> None:
        raised = self.printed[-1]
        self.in_short_entry = bool(place[3])
        start = row if place[3] else self.entry_start
        frame = make_frame("python", place[1], place[2], place[3] or self.function, start, row + 1)
        raised.frames.append(frame)
        if place[4] and not (raised.error_type or "").endswith(place[4]):
            raised.error_type = place[4]
        self.entry_start, self.function = row + 1, None


def read(lines: Lines, row: int) -> Found | None:
    if brief := ONE_LINE_STYLE.match(lines[row]):
        frame = make_frame("python", brief["file"], brief["line"], None, row)
        raised = Raised(brief["type"] or "AssertionError", brief["message"], [frame])
        return assemble("python", range(row, row + 1), [raised])
    titled = bool(_TITLE_LINE.match(lines[row]))
    if not (titled or _PLACE_LINE.match(lines[row])):
        return None
    start = row if titled else _excerpt_start(lines, row)
    report, end = _Report(start + titled), start
    for below in range(start + titled, len(lines)):
        line = lines[below]
        if _TITLE_LINE.match(line) or _SECTION_END.match(line) or FRAME.match(line):
            break
        longest_gap = _LONGEST_EXCERPT if _EXCERPT.match(line) or _PLACE_LINE.match(line) else 30
        if below > row and below - end > longest_gap:
            break
        if report.take(line, below):
            end = below + 1
    chain = report.printed[::-1]
    frames = sum(len(raised.frames) for raised in chain)
    if end <= row or not (frames > 1 or (frames and (titled or chain[0].error_type))):
        return None
    for raised in chain:
        raised.frames.reverse()
    logged = _captured_frames(lines, end) if titled else []
    if logged:
        error = lines.below(logged[-1].rows.stop, ERROR, 4)
        end = error.row + 1 if error else logged[-1].rows.stop
    return assemble("python", range(start, end), chain, logged)


def _captured_frames(lines: Lines, row: int) -> list[Frame]:
    """A traceback that the test printed or logged is part of its failure, and no second crash."""
    frames: list[Frame] = []
    captured = lines.below(row, _CAPTURED, 2)
    for below in range(captured.row, len(lines)) if captured else ():
        line = lines[below]
        if _TITLE_LINE.match(line) or (_SECTION_END.match(line) and not _CAPTURED.match(line)):
            break
        if (site := FRAME.match(line)) and site[2].isdecimal():
            frames.append(make_frame("python", site[1], site[2], site[3], below))
    return frames


def _excerpt_start(lines: Lines, row: int) -> int:
    """A JUnit report holds a failure without its title."""
    start = row
    if ": in " not in lines[row]:
        while start > max(lines.floor, row - _LONGEST_EXCERPT) and _EXCERPT.match(lines[start - 1]):
            start -= 1
    return start
