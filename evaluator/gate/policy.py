"""The policy file: its rungs, what each is certified for, and what they hold for."""

import json
import logging
import shlex
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Literal, Self

from pydantic import Field, PositiveInt, ValidationError, model_validator

from evaluator.common.digest import digest
from evaluator.common.errors import InputError, first_problem
from evaluator.gate.binding import Binding, Conditions, StrictRecord
from evaluator.gate.decision import PolicySummary
from evaluator.gate.policy_migration import EDITED, migrated
from evaluator.gate.rule import Rule, StoppingRule, StoryCheck, ThresholdRung
from evaluator.gate.score import SIGNALS, Claim, Score
from evaluator.metrics.summary import MOST_PLACES
from evaluator.results.analysis import ANALYSIS_VERSION
from evaluator.setups.setup import Setup

if TYPE_CHECKING:
    _SignalName = str
else:
    _SignalName = Literal[*SIGNALS]

log = logging.getLogger(__name__)

FORMAT: Final = "driftgate-policy"
FORMAT_VERSION: Final = 3
ASSUMPTION = (
    "New bugs resemble the labelled ones, which were labelled whatever their verdict. "
    "A bug counts once, however many crashes it causes."
)


class Certificate(StrictRecord):
    max_error: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    model_labelled: int = 0
    """How many of the labels that it rests on are a model's, and not a person's."""


class Observed(StrictRecord):
    """What a rung's threshold does to the labelled bugs."""

    labelled: int
    shown: int
    wrong: int


class Expected(StrictRecord):
    """What the live gate would have done with the sweep's bugs, labelled or not."""

    crashes: int
    shown: int
    """With a cause or with places."""
    scores: tuple[tuple[float, int], ...]
    """Each `Decision.score` to three decimals, lowest first, and how many crashes had it."""
    answers: int
    """Those used before it stopped."""
    invalid_answers: int


class Rung(StrictRecord):
    """One claim, with its own threshold and certificate."""

    claim: Claim
    wrong_means: str
    threshold: float | None = Field(gt=0, le=1, strict=True)
    """None shows nothing."""
    weights: dict[_SignalName, PositiveInt] = Field(min_length=1)
    """The score is the weighted mean of these signals."""
    places: int = Field(default=1, ge=1, le=MOST_PLACES)
    stopping: StoppingRule
    stories: StoryCheck | None = None
    certificate: Certificate | None = None
    observed: Observed

    @classmethod
    def of(cls, rung: ThresholdRung, observed: Observed, certificate: Certificate | None) -> Self:
        same = ("claim", "threshold", "places", "stopping", "stories")
        return cls(
            **{key: getattr(rung, key) for key in same},
            wrong_means=rung.claim.wrong_means,
            weights=dict(rung.score.weights),
            certificate=certificate,
            observed=observed,
        )

    @property
    def rule(self) -> ThresholdRung:
        score = Score(self.weights)
        return ThresholdRung(
            self.claim, score, self.threshold, self.stopping, self.stories, self.places
        )


class Policy(StrictRecord):
    format: Literal["driftgate-policy"] = FORMAT
    version: Literal[3] = FORMAT_VERSION
    analysis_version: int = ANALYSIS_VERSION
    certified: bool = Field(default=False, strict=True)
    seal: str | None = None
    """A digest of what was certified. It shows an edit by hand, and is no signature."""
    repeats: int = Field(ge=2, le=1000, strict=True)
    rungs: tuple[Rung, ...] = Field(min_length=1, max_length=2)
    assumption: str = ASSUMPTION
    sweep: str
    conditions: Conditions = Conditions()
    expected: Expected | None = None
    setup: Binding
    former_id: str | None = None
    """Set by the migration of an older file."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.certified and self.seal != self._seal():
            raise ValueError(EDITED)
        if len({rung.claim for rung in self.rungs}) < len(self.rungs):
            raise ValueError("two rungs make the same claim")
        for rung in self.rungs:
            looks = rung.stopping.looks
            if looks[-1:] != (self.repeats,) or looks != tuple(sorted({*looks})) or looks[0] < 2:
                raise ValueError('the "looks" must rise from 2 or more to "repeats"')
            if looks != self.rungs[0].stopping.looks:
                raise ValueError('its rungs must have the same "looks"')
            if rung.stopping.margin < 0:
                raise ValueError('the "margin" of its stopping cannot be negative')
        return self

    def _seal(self) -> str:
        setup = self.setup.model_dump(exclude={"name"}, exclude_defaults=True)
        sealed = {"analysis_version", "repeats", "rungs", "conditions"}
        return digest(self.model_dump(mode="json", include=sealed), setup)

    def sealed(self) -> "Policy":
        """A copy that is marked as certified, if any rung has a certificate."""
        if not any(rung.certificate for rung in self.rungs):
            return self
        return self.model_copy(update={"certified": True, "seal": self._seal()})

    @property
    def id(self) -> str:
        return self.former_id or digest(self.to_json())[:12]

    @property
    def rule(self) -> Rule:
        return Rule(tuple(rung.rule for rung in self.rungs))

    @property
    def is_outdated(self) -> bool:
        """Answers were read differently when it was made, so its error may differ."""
        return self.analysis_version != ANALYSIS_VERSION

    def summary(self, claim: Claim | None = None, *, holds: bool = True) -> PolicySummary:
        """What a decision records of one rung: by default, the first that has a threshold.

        Without `holds`, the conditions are not those of calibration.
        """
        by_preference = sorted(self.rungs, key=lambda rung: rung.threshold is None)
        rung = next(rung for rung in by_preference if claim in (None, rung.claim))
        is_valid = self.certified and holds and not self.is_outdated
        certificate = rung.certificate if is_valid else None
        return PolicySummary(
            status="certified" if certificate else "uncertified",
            id=self.id,
            repeats=self.repeats,
            threshold=rung.threshold,
            claim=rung.claim.value,
            **(certificate.model_dump() if certificate else {}),
        )

    def to_json(self) -> str:
        """The file's text. It has no time in it, so the same data gives the same bytes."""
        absent = {"former_id"} if self.former_id is None else set()
        return json.dumps(self.model_dump(exclude=absent), indent=2) + "\n"

    def is_for_model(self, name: str) -> bool:
        """A name may leave out its provider, as "gpt-6" does for "openai/gpt-6"."""
        known = (self.setup.model, self.setup.name, *self.conditions.model_versions)
        return name.rpartition("/")[2] in (model.rpartition("/")[2] for model in known)

    def differences(self, setup: Setup, instructions: str | None) -> list[str]:
        return self.setup.differences(setup, instructions, with_stories=self.rule.compares_stories)

    def require_setup(self, setup: Setup, instructions: str | None) -> None:
        if differences := self.differences(setup, instructions):
            raise InputError(
                f"the policy was made for the setup {self.setup.name} and does not hold for "
                f"{setup.name}: {'; '.join(differences)}. Give the options that its sweep had, "
                "or calibrate that setup"
            )


def load_policy(path: Path | str, db: Path | None = None) -> Policy:
    """`db` is the caller's `--db`, which the command for an outdated policy repeats."""
    document = _read_document(path)
    try:
        is_current = document["version"] == FORMAT_VERSION
        policy = Policy.model_validate(document if is_current else migrated(document))
    except ValidationError as error:
        raise InputError(f"the policy {path} cannot be used: {first_problem(error)}") from error
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"the policy {path} cannot be used: {cause}") from error
    if policy.is_outdated and any(rung.certificate for rung in policy.rungs):
        _warn_once(
            f"{path} was made when answers were read differently. It keeps its score and "
            "threshold, but its error may differ, so it is not certified. To calibrate it again, "
            f"with no request: {_recalibration(policy, path, db)}"
        )
    return policy


def _read_document(path: Path | str) -> dict[str, Any]:
    try:
        # Given bytes, `json` tells UTF-8 from UTF-16 and skips a byte-order mark.
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"the policy {path} cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"the policy {path} is not JSON: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a policy; `driftgate calibrate --out` writes one")
    if document.get("version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"the policy {path} has version {document.get('version')!r}, and this driftgate "
            f"reads versions 1 to {FORMAT_VERSION}; upgrade driftgate, or calibrate again"
        )
    return document


def _recalibration(policy: Policy, path: Path | str, db: Path | None) -> str:
    certificate = next(rung.certificate for rung in policy.rungs if rung.certificate)
    options = {
        "--setup": policy.setup.name,
        "--max-error": certificate.max_error,
        "--confidence": certificate.confidence,
        "--repeats": policy.repeats,
        **({} if policy.rungs[1:] else {"--claim": policy.rungs[0].claim}),
        "--out": path,
        **({"--db": db} if db else {}),
    }
    words = (str(word) for option in options.items() for word in option)
    return shlex.join(["driftgate", "calibrate", policy.sweep, *words])


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
