"""One crash, as it is asked about and stored."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from evaluator.common.digest import digest
from evaluator.common.secrets import redact_values

Ranges = tuple[tuple[int, int], ...]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Truth(_Record):
    """What is known of a crash. A location is `file:line`, `file:function`, a file or a symbol."""

    category: str | None = None
    locations: tuple[str, ...] = ()
    fix_commit: str | None = None
    """Loading takes the locations from it, unless they are given."""
    fix_diff: str | None = None
    fix_message: str | None = None


class Screenshot(_Record):
    media_type: str
    base64_data: str


class Reproduction(_Record):
    """A program that crashes, and the files that replace some of its own to cure it."""

    command: tuple[str, ...] = Field(min_length=1)
    files: dict[str, str]
    fixed_files: dict[str, str]
    environment: dict[str, str] = {}


class RubricItem(_Record):
    """One thing that a deep answer says. It needs one term from each of the `concepts`."""

    description: str
    points: int = Field(gt=0)
    concepts: tuple[tuple[str, ...], ...] = ()


class Sample(_Record):
    """A trace with optional sources. Its truth, reproduction and rubric are never sent."""

    id: str = Field(min_length=1)
    trace: str = Field(min_length=1)
    sources: dict[str, str] = {}
    excerpts: dict[str, Ranges] = {}
    """The inclusive line ranges that a prompt shows. A file not named here is shown whole."""
    commit: str | None = None
    """The revision that crashed."""
    tests: tuple[str, ...] = ()
    """The failing tests, as a test command takes them."""
    tests_commit: str | None = None
    """The fix that brought those tests. A checkout takes its test files, and nothing else."""
    group: str | None = None
    """Samples with the same group are one bug."""
    question: str | None = None
    screenshots: tuple[Screenshot, ...] = ()
    fingerprint: str | None = None
    """Set only on a crash cut out of a log, whose repeats differ in detail."""
    truth: Truth | None = None
    reproduction: Reproduction | None = None
    rubric: tuple[RubricItem, ...] = ()
    metadata: dict[str, Any] = {}

    @cached_property
    def content_digest(self) -> str:
        """A digest of what an assistant sees. With the id, it is the sample's identity."""
        screenshots = [screenshot.base64_data for screenshot in self.screenshots]
        seen = (self.trace, self.sources, self.excerpts, self.question, screenshots)
        return digest(*seen, self.commit) if self.commit else digest(*seen)

    @cached_property
    def crash_key(self) -> str:
        """Identifies the crash that labels belong to, whichever sources are attached to it."""
        return digest(self.fingerprint) if self.fingerprint else digest(self.id, self.trace)

    def changed(self, **fields: Any) -> "Sample":
        """A copy with other values. `model_copy` would keep the old digests."""
        kept = {name: getattr(self, name) for name in type(self).model_fields}
        return Sample(**(kept | fields))


def line_count(text: str) -> int:
    return text.count("\n") + (not text.endswith("\n"))


def windows(lines: Iterable[int], radius: int, last_line: int) -> Ranges:
    """Inclusive ranges round the lines, joined where they touch.

    >>> windows([2, 5, 40], 2, 41)
    ((1, 7), (38, 41))
    """
    ranges: list[tuple[int, int]] = []
    for line in sorted(line for line in lines if 1 <= line <= last_line):
        start, end = max(1, line - radius), min(last_line, line + radius)
        if ranges and start <= ranges[-1][1] + 1:
            start = ranges.pop()[0]
        ranges.append((start, end))
    return tuple(ranges)


def overlap(first: Ranges, second: Ranges) -> Ranges:
    pairs = ((max(a, c), min(b, d)) for a, b in first for c, d in second)
    return tuple((start, end) for start, end in pairs if start <= end)


def covered_lines(ranges: Ranges) -> int:
    return sum(end - start + 1 for start, end in ranges)


def redact_sample(sample: Sample) -> Sample:
    """Mask everything that is stored or sent, but for the id and the screenshots."""
    fields: dict[str, Any] = {
        name: redact_values(getattr(sample, name))
        for name in ("trace", "sources", "question", "metadata")
    }
    if program := sample.reproduction:
        texts = program.model_dump(include={"files", "fixed_files", "environment"})
        fields["reproduction"] = program.model_copy(update=redact_values(texts))
    if sample.truth:
        texts = sample.truth.model_dump(include={"fix_diff", "fix_message"})
        fields["truth"] = sample.truth.model_copy(update=redact_values(texts))
    if all(value == getattr(sample, name) for name, value in fields.items()):
        return sample
    return sample.changed(**fields)
