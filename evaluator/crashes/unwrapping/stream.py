"""The lines that one program wrote."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Stream:
    lines: list[str] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    """For each line, the zero-based line of the original text that holds it."""
    is_failure: bool = False
    """Its wrapper says that it is one failure, so it counts even without a stack."""

    def add(self, line: str, row: int) -> None:
        self.lines.append(line)
        self.rows.append(row)

    def add_text(self, text: str, row: int) -> None:
        lines = text.removesuffix("\n").split("\n")
        self.lines += lines
        self.rows += [row] * len(lines)


def stream_of(text: str, row: int, is_failure: bool = False) -> Stream:
    stream = Stream(is_failure=is_failure)
    stream.add_text(text, row)
    return stream
