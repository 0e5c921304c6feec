"""The policy file: a threshold, what it is certified for, and the setup that it holds for."""

import json
import logging
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from evaluator.analysis.context import ANALYSIS_VERSION
from evaluator.digest import digest
from evaluator.errors import InputError, first_problem
from evaluator.gate.binding import Binding
from evaluator.gate.claim import Claim
from evaluator.gate.rule import ThresholdRule
from evaluator.gate.score import Component
from evaluator.setups.setup import Setup
from evaluator.store.decision_record import Basis

log = logging.getLogger(__name__)

FORMAT = "driftgate-policy"
FORMAT_VERSION = 1
ASSUMPTION = (
    "New crashes resemble the labelled ones, which were labelled whatever their verdict, "
    "and the model behind the setup has not changed."
)


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Certificate(_Record):
    max_error: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    seal: str
    """A digest of what was certified. It shows an edit by hand, and is no signature."""


class Observed(_Record):
    """What the threshold does to the labelled crashes."""

    sweep: str
    labelled: int
    shown: int
    wrong: int
    model_versions: tuple[str, ...] = ()
    """As the provider named them in its replies."""


class Policy(_Record):
    format: Literal["driftgate-policy"] = "driftgate-policy"
    version: Literal[1] = 1
    analysis_version: int = ANALYSIS_VERSION
    certified: bool = Field(default=False, strict=True)
    threshold: float | None = Field(gt=0, le=1, strict=True)
    """None shows nothing."""
    repeats: int = Field(ge=2, le=1000, strict=True)
    weights: dict[Component, PositiveInt] = Field(min_length=1)
    """The score is the weighted mean of these measures."""
    claim: Claim
    wrong_means: str
    certificate: Certificate | None = None
    assumption: str = ASSUMPTION
    observed: Observed
    setup: Binding

    @model_validator(mode="after")
    def _certified_as_it_stands(self) -> Self:
        held = self.certificate
        if self.certified and not (
            held and held.seal == self._seal(held.max_error, held.confidence)
        ):
            raise ValueError(
                'it was edited after it was certified; set "certified" to false, or calibrate again'
            )
        return self

    def _seal(self, max_error: float, confidence: float) -> str:
        setup = self.setup.model_dump(exclude={"name"}, exclude_defaults=True)
        rule = self.threshold, self.repeats, self.weights, self.claim
        return digest(rule, setup, max_error, confidence)

    def with_certificate(self, max_error: float, confidence: float) -> "Policy":
        seal = self._seal(max_error, confidence)
        certificate = Certificate(max_error=max_error, confidence=confidence, seal=seal)
        return self.model_copy(update={"certified": True, "certificate": certificate})

    @property
    def basis(self) -> Basis:
        """What each decision records of the policy."""
        held = self.certificate if self.certified else None
        return Basis(
            status="certified" if held else "uncertified",
            id=digest(self.to_json())[:12],
            repeats=self.repeats,
            threshold=self.threshold,
            claim=self.claim.value,
            max_error=held.max_error if held else None,
            confidence=held.confidence if held else None,
        )

    @property
    def rule(self) -> ThresholdRule:
        return ThresholdRule(self.repeats, self.claim, self.weights, self.threshold)

    def to_json(self) -> str:
        """The file's text. It has no time in it, so the same data gives the same bytes."""
        return json.dumps(self.model_dump(), indent=2) + "\n"

    def require_setup(self, setup: Setup, instructions: str | None) -> None:
        if differences := self.setup.differences(setup, instructions):
            raise InputError(
                f"the policy was made for the setup {self.setup.name} and does not hold for "
                f"{setup.name}: {'; '.join(differences)}. Calibrate that setup"
            )


def load_policy(path: Path | str) -> Policy:
    try:
        # Given bytes, `json` tells UTF-8 from UTF-16 and skips a byte-order mark.
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"the policy {path} cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"the policy {path} is not JSON: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a policy; `driftgate calibrate --out` writes one")
    if document.get("version") != FORMAT_VERSION:
        raise InputError(
            f"the policy {path} has version {document.get('version')!r}, and this driftgate "
            f"reads version {FORMAT_VERSION}; upgrade driftgate, or calibrate again"
        )
    try:
        policy = Policy.model_validate(document)
    except ValidationError as error:
        raise InputError(f"the policy {path} cannot be used: {first_problem(error)}") from error
    if policy.analysis_version != ANALYSIS_VERSION:
        log.warning("%s was made when scores were computed differently. Calibrate again.", path)
    return policy
