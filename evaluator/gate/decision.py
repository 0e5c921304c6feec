"""What the gate decided about one crash: one record for the caller, the log and the database."""

from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

CutShort = Literal["deadline", "provider", "missing_answers"]


class Verdict(StrEnum):
    SHOW = "show"
    """This is the cause."""
    LOCATE = "locate"
    """The fault is in one of a few places. The cause is not established."""
    UNCERTAIN = "uncertain"


class _Record(BaseModel):
    # Unknown keys are ignored, so that a newer replica's log can still be read.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Quote(_Record):
    quote: str
    span: str | None
    """The crash's own text, or None when the quote is not in it."""


class Diagnosis(_Record):
    hypothesis: str | None
    category: str | None
    region: str | None
    location: str | None
    evidence: tuple[Quote, ...]
    """Only quotes that are in the crash."""
    counter_evidence: tuple[Quote, ...]
    verification: str | None
    confidence: float | None
    """What the model says of itself. The verdict does not rest on it."""
    patch: str | None = None
    fix_passed: bool | None = None
    """Whether the failing tests pass with that patch. If so, that does not prove the cause."""
    not_covered: str | None = None
    """To show beside the hypothesis, when the policy vouches for less than that."""


class Anomaly(_Record):
    """A span of the crash, and how many answers cite it."""

    span: str
    cited_by: int


class Check(_Record):
    """An unproven cause, and the step that would rule it in or out."""

    cause: str | None = None
    """In one line."""
    hypothesis: str | None
    category: str | None
    region: str | None
    answers: int
    verification: str | None
    falsifiability: float | None
    fix_passed: bool | None = None


class Agreement(_Record):
    """How far the answers agree."""

    valid: int
    cause_certainty: float | None
    jaccard: float | None
    region_consensus: float | None
    story_agreement: float | None = None
    story_reader: str | None = None
    """The local models, or the judge. None when the stories were not compared."""


class SignalValue(_Record):
    """One part of the score. The score is 1 minus the sum of `lost`."""

    name: str
    title: str
    value: float | None
    weight: float
    """Its share of the score."""
    lost: float | None


class PolicySummary(_Record):
    """The rung that decided. `uncalibrated` is the default rule."""

    status: Literal["certified", "uncertified", "uncalibrated"]
    id: str | None = None
    repeats: int
    threshold: float | None = None
    claim: Literal["hypothesis", "both", "category", "region"]
    max_error: float | None = Field(default=None, gt=0, lt=1)
    confidence: float | None = Field(default=None, gt=0, lt=1)
    model_labelled: int = 0
    """How many of the labels behind the certificate are a model's, and not a person's."""


class CrashRecord(_Record):
    id: str
    key: str
    trace: str
    question: str | None = None
    commit: str | None = None
    files: tuple[str, ...] = ()
    """The sources that came with it, whose text is not kept."""


class Decision(_Record):
    """The verdict on one crash: a diagnosis, or else any places and what to check."""

    format: Literal["driftgate-decision"] = "driftgate-decision"
    version: Literal[1] = 1
    id: str = Field(min_length=1)
    verdict: Verdict
    cause: str | None = None
    """The diagnosis in one line. None unless the verdict is "show"."""
    places: tuple[str, ...] = ()
    """Best first. For "show", the diagnosis' own."""
    cost: float | None = None
    """In dollars, of all the answers that came."""
    answers_used: int
    score: float | None = None
    """The policy's score of the answers used. None under the default rule, or with no answer."""
    signals: tuple[SignalValue, ...] = ()
    """What the score is made of, the greatest loss first."""
    model_versions: tuple[str, ...] = ()
    """As the provider named them in its replies."""
    diagnosis: Diagnosis | None = None
    reason: str | None = None
    """Why no cause is shown."""
    cut_short: CutShort | None = None
    """What kept the answers from settling the verdict."""
    where_to_look: str | None = None
    anomalies: tuple[Anomaly, ...] = ()
    checks: tuple[Check, ...] = ()
    warnings: tuple[str, ...] = ()
    agreement: Agreement
    policy: PolicySummary
    setup: str
    decided_at: str
    crash: CrashRecord

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
