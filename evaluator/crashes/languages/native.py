"""Native crashes, from gdb, lldb, Valgrind and the sanitizers."""

import re

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import ELISION, Lines
from evaluator.crashes.trace import Frame

_NUMBERED = re.compile(r"[\s*]*+(?:frame )?#(\d{1,9}+):? ++(?:0x[\da-f]++ ++(?:in )?)?(\S.*)")
_PLACE = r"((?:[A-Za-z]:)?[^:]+?):(\d++)(?::\d++)?"
_DEBUGGER_CALL = re.compile(rf"(.+)(?<=\)) +at {_PLACE}$|(\S*`.+) at {_PLACE}(?: \[\w+\])?$")
_SANITIZER_CALL = re.compile(
    r"(.+?) ((?:[A-Za-z]:)?(?:[/\\][^:()]*+|[^\s:()]++))"
    r":(\d++)(?::\d++)?(?: \(.*\))?$"
)
_UNPLACED_CALL = re.compile(r"(.*?) ?\(.*\)(?: from \S.*)?$|(\S*`.+)|(<signal handler called>)")
_VALGRIND = re.compile(r"\s*+==\d++== ++(at|by) 0x[\dA-F]++: (.+) \((?:([^():]++):(\d++)|in .*)\)$")
_SIGNAL = re.compile(
    r".*?(?:(?:received|terminated with) signal|stop reason = (?:signal )?)"
    r" ?(SIG\w++|EXC_\w++)[,:]? ?(.*)"
)
_SANITIZER = re.compile(
    r"\s*+(?:==\d++==\s?)?(?:ERROR|WARNING): \w+Sanitizer: (?:attempting |detected )?"
    r"(data race|memory leaks|[\w-]++)(.*)"
)
_UNDEFINED = re.compile(r"\s*+(\S[^:]*+):(\d++):\d++: (runtime error): (.*)")
_VALGRIND_HEADING = re.compile(
    r"\s*+==\d++== (?:Process terminating .*\((SIG\w+)\)|(Invalid \w+|\S.*))"
)
_SUMMARY = re.compile(r"\s*+SUMMARY: \w+Sanitizer")
_END_OF_STACKS = re.compile("|".join(p.pattern for p in (_SUMMARY, _SANITIZER, _UNDEFINED)))
_THREAD = re.compile(r"\s*+(?:Thread \d++ \(|\(gdb\)|Backtrace stopped|==\d++==  +\S|$)")
# A source line or a local variable, as `bt full` prints them.
_DETAIL = re.compile(r"\d++\s|\s{4}|No (?:locals|symbol)|\[Current thread|warning: ")
_NEXT_PART = re.compile(r"\s*+(?:\((?!gdb\)|lldb\)|More )|at |from )")
_ENDS_IN_A_PLACE = re.compile(r":\d++(?: \[\w++\])?\s*$| from \S*\.(?:so|dll|dylib)[\d.]*+$")
_PAGER = re.compile(r"\s*+-{2,3}Type <")
_REPORT_GAP = 12
_MOST_WRAPS = 60
_NARROWEST_TERMINAL = 79
_LONGEST_FRAME = 1200
TRIGGER = r"(?:\* )?(?:frame )?#\d++:? |==\d++== ++at 0x|\S[^:]*+:\d++:\d++: runtime error"


def read(lines: Lines, row: int) -> Found | None:
    if undefined := _UNDEFINED.match(lines[row]):
        stacks, end = _read_stacks(lines, row + 1, gap=1)
        site = make_frame("native", undefined[1], undefined[2], None, row)
        raised = Raised(undefined[3], undefined[4], stacks[0] if stacks else [site])
        return assemble("native", range(row, end), [raised])
    if not _frame(lines, row):
        return None
    start, raised = _heading(lines, row)
    is_report = bool(_SANITIZER.match(lines[start]))
    stacks, end = _read_stacks(lines, row, gap=_REPORT_GAP if is_report else 1)
    if is_report and (summary := lines.below(end, _SUMMARY, _REPORT_GAP)):
        end = summary.row + 1
    raised.frames = stacks[0] if is_report else _crashed_stack(stacks)
    asides = [frame for stack in stacks if stack is not raised.frames for frame in stack]
    return assemble("native", range(start, end), [raised], asides)


def _crashed_stack(stacks: list[list[Frame]]) -> list[Frame]:
    """gdb prints the top frame alone on loading a core, and then every thread's stack."""
    top = stacks[0][0]
    same = [s for s in stacks if (s[0].function, s[0].line) == (top.function, top.line)]
    return max(same, key=len)


def _heading(lines: Lines, row: int) -> tuple[int, Raised]:
    if _VALGRIND.match(lines[row]):
        found = lines.above(row, _VALGRIND_HEADING, 3)
        return (found.row, Raised(found[1] or found[2])) if found else (row, Raised())
    found = lines.above(row, _SANITIZER, _REPORT_GAP)
    found = found or lines.above(row, _SIGNAL, 40)
    return (found.row, Raised(found[1], found[2])) if found else (row, Raised())


def _read_stacks(lines: Lines, row: int, gap: int) -> tuple[list[list[Frame]], int]:
    stacks: list[list[Frame]] = []
    end, strays = row, 0
    while row < len(lines) and strays < gap and row - end < 2 * _REPORT_GAP:
        line = lines[row]
        if found := _frame(lines, row):
            frame, is_top = found
            if is_top or not stacks:
                stacks.append([])
            stacks[-1].append(frame)
            end, strays, row = frame.rows.stop, 0, frame.rows.stop - 1
        elif _END_OF_STACKS.match(line) or "signal SIG" in line:
            break
        elif not (_THREAD.match(line) or ELISION.match(line) or _DETAIL.match(line)):
            strays += not (stacks and _numbering_continues(lines, row, stacks[-1][-1]))
        row += 1
    return stacks, end


def _numbering_continues(lines: Lines, row: int, last: Frame) -> bool:
    """Two frames with consecutive numbers are in one stack, whatever is printed between them."""
    before = _NUMBERED.match(lines[last.rows.start])
    after = lines.below(row, _NUMBERED, _REPORT_GAP)
    return bool(before and after and 0 < int(after[1]) - int(before[1]) <= 2)


def _frame(lines: Lines, row: int) -> tuple[Frame, bool] | None:
    """The frame, and whether it is the top of a stack."""
    if call := _VALGRIND.match(lines[row]):
        return make_frame("native", call[3], call[4], call[2], row), call[1] == "at"
    numbered = _NUMBERED.match(lines[row])
    if not numbered:
        return None
    text, end = _joined_lines(lines, row, numbered[2])
    parts = _call(text, has_address="0x" in lines[row])
    if not parts:
        return None
    name = parts[0].rpartition("`")[2].replace("(anonymous namespace)", "{anonymous}")
    function = re.sub(r" ?\(.*| \+ \d+$", "", name)
    return make_frame("native", parts[1], parts[2], function, row, end), numbered[1] == "0"


def _joined_lines(lines: Lines, row: int, text: str) -> tuple[str, int]:
    """gdb wraps a frame before its arguments, among them, and before its place. A terminal
    breaks it anywhere, and the pager puts its prompt in between.
    """
    whole, end = text, row + 1
    for below in range(row + 1, min(len(lines), row + _MOST_WRAPS)):
        line = lines[below]
        if not line.strip() or _NUMBERED.match(line) or _ENDS_IN_A_PLACE.search(text[-200:]):
            break
        if _PAGER.match(line):
            continue
        is_open = text.count("(") > text.count(")")
        if _NEXT_PART.match(line) or (is_open and line.startswith(" ")):
            text = f"{text.rstrip()} {line.strip()}"
        elif len(lines[below - 1]) >= _NARROWEST_TERMINAL and (is_open or text[-1] != ")"):
            text += line
        else:
            break
        if len(text) > _LONGEST_FRAME:
            text = f"{text[: _LONGEST_FRAME // 2]} ... {text[-_LONGEST_FRAME // 4 :]}"
        if text.endswith(")") or _ENDS_IN_A_PLACE.search(text[-200:]):
            whole, end = text, below + 1
    return whole, end


def _call(text: str, has_address: bool) -> tuple[str, str | None, str | None] | None:
    text = text.rstrip()
    if " at " in text and (call := _DEBUGGER_CALL.match(text)):
        function, file, line = (group for group in call.groups() if group)
        return function, file, line
    if has_address and (call := _SANITIZER_CALL.match(text)):
        return call[1], call[2], call[3]
    if (has_address or text.endswith(("()", "called>")) or " from /" in text) and (
        call := _UNPLACED_CALL.match(text)
    ):
        return call[1] or call[2] or call[3] or "", None, None
    return None
