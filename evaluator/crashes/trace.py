"""What a parser finds in a stack trace."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Frame:
    file: str | None
    line: int | None
    function: str | None
    in_app: bool
    rows: range = range(0)
    """The zero-based lines of the trace that print this frame, its source line included."""


@dataclass(frozen=True, slots=True)
class ParsedTrace:
    """Text with no stack has no language and no frames."""

    language: str | None = None
    error_type: str | None = None
    message: str | None = None
    frames: tuple[Frame, ...] = ()
    origin: Frame | None = None
    """The innermost application frame of the deepest cause."""
