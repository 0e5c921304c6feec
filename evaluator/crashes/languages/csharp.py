"""Stack traces of .NET and Mono, in English and in the languages of localised runtimes."""

import re

from evaluator.crashes.languages.found import Found, Raised, assemble, make_frame
from evaluator.crashes.languages.lines import ELISION, Lines

_AT = r"(?:at|bei|à|en|em|in|a|w|bij|vid|ved|v|в|在|於|場所|위치:|konum:) "
_FRAME = re.compile(
    rf"\s*+{_AT}(?:[\w<>\[\],?.]++ ){{0,3}}?(?P<function>[^\s(]*[._][^\s(]++)(?P<gap> ?)"
    r"\((?P<parameters>[^()]*+(?:\([^()]*+\)[^()]*+)*+)\)(?:\+\S++)?(?P<mono> \[0x\w++\])?"
    r"(?: \S{1,8}+ (?P<file>\S.*):(?:[^\s:\d]++ )?(?P<line>\d++)\.?)?\s*$"
)
_UNITY_FRAME = re.compile(
    r"\s*+(?P<function>[\w.+<>`:]++) ?\(.*\) \(at (?P<file>.+):(?P<line>\d++)\)\s*$"
)
_TYPE = r"(?=[A-Z])(?!Exception\b)(?:\w++\.)*+\w*Exception(?:`\d\S*?)?(?: \([\w-]++\))?"
_HEADING = re.compile(rf"(?:.*?(?<![\w.]))??({_TYPE})(?: ?: (.*)|\s*$)")
_INNER = re.compile(r"\s*+-{3,4}> ?(?:\(Inner Exception #(\d++)\) )?([\w.]++)[^:]*+:? ?(.*)")
_SEPARATOR = re.compile(r"\s*+(?:<?-{3}|Rethrow as |\(wrapper |at \(wrapper )")
_AFTER_DETAILS = re.compile(r"\s*+(?:(--- End of inner exception)|at |.*?Exception(?: \(|:))")
_MESSAGE_LINES = 30
TRIGGER = rf"{_AT}[^(]++\(|[\w.+<>`:]++ ?\([^()]*+\) \(at "


def _call(line: str) -> re.Match[str] | None:
    frame = _FRAME.match(line)
    if frame and frame["gap"] and not (frame["mono"] or frame["file"]):
        return None
    if frame and re.search(r":\d++$", frame["parameters"]):
        return None
    return frame or _UNITY_FRAME.match(line)


def read(lines: Lines, row: int) -> Found | None:
    if not _call(lines[row]):
        return None
    start, chain = _headings(lines, row)
    # Frames are printed deepest cause first, so they need not be shared out among the errors.
    current, asides, end = chain[-1], Raised(), row
    while row < len(lines) and row - end < 2:
        if call := _call(lines[row]):
            file = call["file"] if call["file"] and not call["file"].startswith("<") else None
            current.frames.append(make_frame("csharp", file, call["line"], call["function"], row))
        elif inner := _INNER.match(lines[row]):
            current = asides
            if inner[1] == "0" and len(chain) == 1:
                chain.append(current := Raised(inner[2], inner[3]))
        elif not (_SEPARATOR.match(lines[row]) or ELISION.match(lines[row])):
            if _heading(lines[row]) or not chain[0].error_type:
                break
            row = _past_details(lines, row) if len(chain) > 1 else row + 1
            end = row if _SEPARATOR.match(lines.at(row)) else end
            continue
        end = row = row + 1
    if end - start == 1 and not chain[0].frames[0].line:
        return None  # Prose can read `in config.load()`.
    return assemble("csharp", range(start, end), chain, asides.frames)


def _past_details(lines: Lines, row: int) -> int:
    """Database drivers print an error's fields under its frames, before the outer error's."""
    following = lines.below(row + 1, _AFTER_DETAILS, _MESSAGE_LINES)
    return following.row if following and following[1] else row + 1


def _heading(line: str) -> re.Match[str] | None:
    return _HEADING.match(line) if "Exception" in line else None


def _headings(lines: Lines, row: int) -> tuple[int, list[Raised]]:
    start = row
    while found := lines.above(start, _HEADING, _MESSAGE_LINES):
        start = found.row
        if not _INNER.match(lines.at(start)) or row - start > 10 * _MESSAGE_LINES:
            break
    chain = []
    for part in "\n".join(lines[start:row]).split("---> "):
        first, _, rest = part.partition("\n")
        if heading := _heading(first):
            name = heading[1].partition(" ")[0]
            chain.append(Raised(name, f"{heading[2] or ''}\n{rest}".partition("Stack Trace:")[0]))
    return start, chain or [Raised()]
