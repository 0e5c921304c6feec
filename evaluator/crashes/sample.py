"""One crash, as it is asked about and stored."""

from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from evaluator.digest import digest


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Truth(_Record):
    """What is known of a crash. A location is `file:line`, `file:function`, a file or a symbol."""

    category: str | None = None
    locations: tuple[str, ...] = ()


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
    excerpts: dict[str, tuple[tuple[int, int], ...]] = {}
    """The inclusive line ranges that a prompt shows. A file not named here is shown whole."""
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
        """Names what an assistant sees. With the id, it is the sample's identity."""
        screenshots = [screenshot.base64_data for screenshot in self.screenshots]
        return digest(self.trace, self.sources, self.excerpts, self.question, screenshots)

    @cached_property
    def crash_key(self) -> str:
        """Names the crash that labels belong to, whichever sources are attached to it."""
        return digest(self.fingerprint) if self.fingerprint else digest(self.id, self.trace)

    def changed(self, **fields: Any) -> "Sample":
        """A copy with other values. `model_copy` would keep the old digests."""
        kept = {name: getattr(self, name) for name in type(self).model_fields}
        return Sample(**(kept | fields))
