"""Tracebacks as IPython and Jupyter print them, old and new."""

import re
from dataclasses import replace

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import Lines
from evaluator.crashes.languages.python import ERROR, read_linked

_HEADING = re.compile(r"\s*+([\w.]++) *?Traceback \(most recent call last\)\s*$")
_ENTRY = re.compile(
    r"\s*+(?:File (?P<file>\S.*?):(?P<line>\d++)(?:, in (?P<function>[^(\s]++).*)?"
    r"|(?:Cell|Input) In ?\[\d*+\](?:, line (?P<cell_line>\d++))?(?:, in (?P<in_cell>[^(]++).*)?"
    r"|(?P<old_file><[\w-]++>|(?:[~/.]|[A-Za-z]:\\).*?\.(?:py[cx]?|pxi|ipynb))"
    r"(?: in (?P<old_function>[^(\s]++).*)?)\s*$"
)
_ARROW = re.compile(r"\s*+-*+> *+(\d++)")
_EXCERPT = re.compile(r"\s*+(?:\d++(?: |$)|\(\.\.\.\)|\[\.\.\. |\^)")
_RULE = re.compile(r"\s*+-{20,}+\s*$")
TRIGGER = r"[\w.]+ *+Traceback \(|(?:Cell|Input) In ?\[|File \S.*:\d+, in |<ipython-input"


def read(lines: Lines, row: int) -> Found | None:
    if not (_HEADING.match(lines[row]) or _ENTRY.match(lines[row])):
        return None
    start = row - bool(_RULE.match(lines.previous(row)))
    chain, end = read_linked(lines, row, _read_stack, _HEADING, 5)
    if not (chain[0].frames or chain[0].message):
        return None
    return assemble("python", range(start, end), chain)


def _read_stack(lines: Lines, row: int) -> tuple[Raised, int]:
    heading = _HEADING.match(lines[row])
    raised = Raised(heading[1] if heading else None)
    end = row = row + bool(heading)
    while row < len(lines) and row - end < 6 and not _HEADING.match(line := lines.at(row)):
        if entry := _ENTRY.match(line):
            file = entry["file"] or entry["old_file"]
            function = entry["function"] or entry["in_cell"] or entry["old_function"]
            frame = make_frame("python", file, entry["line"] or entry["cell_line"], function, row)
            raised.frames.append(frame if file else replace(frame, in_app=True))
            end = row + 1
        elif raised.frames and ((arrow := _ARROW.match(line)) or _EXCERPT.match(line)):
            frame, end = raised.frames[-1], row + 1
            number = frame.line or (int(arrow[1][:9]) if arrow else None)
            raised.frames[-1] = replace(frame, line=number, rows=range(frame.rows.start, end))
        elif (error := ERROR.match(line)) and _is_reported(error[1], raised):
            raised.error_type, raised.message, end = error[1], error[2], row + 1
            break
        row += 1
    raised.frames.reverse()
    return raised, end


def _is_reported(name: str, raised: Raised) -> bool:
    if raised.error_type:
        return name.endswith(raised.error_type)
    return name.endswith(("Error", "Exception"))
