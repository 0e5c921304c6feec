"""What every language's reader returns, and how a reader builds it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evaluator.crashes.languages.libraries import is_application
from evaluator.crashes.trace import Frame, ParsedTrace, end_alike, path_parts


@dataclass(slots=True)
class Raised:
    """One error of a chain, with its frames from the innermost outwards."""

    error_type: str | None = None
    message: str | None = None
    frames: list[Frame] = field(default_factory=list)

    def extend_last_frame(self, row: int) -> None:
        """Count the lines up to `row`, such as a source excerpt, as part of the last frame."""
        last = self.frames[-1]
        self.frames[-1] = replace(last, rows=range(last.rows.start, row + 1))

    def add_site(self, site: Frame) -> None:
        """Put first the place that a heading names, unless the stack has it too."""
        if not any(_same_place(site, frame) for frame in self.frames):
            self.frames.insert(0, site)


def _same_place(site: Frame, frame: Frame) -> bool:
    """A heading and a stack may give one file's path from different folders."""
    paths = path_parts(site.file or ""), path_parts(frame.file or "")
    return frame.line == site.line and end_alike(*paths)


@dataclass(frozen=True, slots=True)
class Found:
    """A crash, and the lines that print it."""

    rows: range
    parsed: ParsedTrace
    causes: tuple[tuple[str | None, str | None], ...]
    """The type and message of each error, from the reported one to its deepest cause."""
    stack: tuple[Frame, ...]
    """The frames of those errors alone, without other threads' or suppressed errors'."""


def make_frame(
    language: str, file: str | None, line: str | None, function: str | None, row: int, end: int = 0
) -> Frame:
    number = int(line) if line and line.isdecimal() and len(line) < 10 else None
    in_app = is_application(language, file, function)
    rows = range(row, max(end, row + 1))
    return Frame(file or None, number or None, function or None, in_app, rows)


def assemble(
    language: str | None, rows: range, chain: Sequence[Raised], asides: Sequence[Frame] = ()
) -> Found:
    """`chain` runs from the reported error to its deepest cause.

    `asides` are frames of other threads or of suppressed errors, which cannot be the origin.
    """
    deepest_first = [frame for raised in reversed(chain) for frame in raised.frames]
    own = [frame for frame in deepest_first if frame.in_app]
    # Generated code, such as a dataclass's `__init__`, is no place to make a fix.
    origin = min(own, key=lambda frame: (not frame.line, frame.file == "<string>"), default=None)
    frames = sorted([*deepest_first, *asides], key=lambda frame: frame.rows.start)
    message = (chain[0].message or "").strip() or None
    parsed = ParsedTrace(language, chain[0].error_type, message, tuple(frames), origin)
    causes = tuple((raised.error_type, raised.message) for raised in chain)
    return Found(rows, parsed, causes, tuple(deepest_first))
