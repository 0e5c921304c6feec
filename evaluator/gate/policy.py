"""The policy file: a threshold, what it is certified for, and the setup that it holds for."""

import json
import logging
import shlex
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from evaluator.assistants.kinds import kind_of
from evaluator.common.digest import digest
from evaluator.common.errors import InputError, first_problem
from evaluator.common.secrets import redact
from evaluator.gate.decision import PolicySummary
from evaluator.gate.rule import StoppingRule, StoryCheck, ThresholdRule
from evaluator.gate.score import SIGNALS, Claim, Score
from evaluator.results.analysis import ANALYSIS_VERSION
from evaluator.setups.arms import ARMS
from evaluator.setups.setup import AnswerMap, Categoriser, Setup

_ALWAYS_KNOWN = ("model", "arm", "categories", "categoriser", "answer_map", "judge")
_KNOWN_WHEN_ASKED = ("version", "temperature", "max_tokens", "params", "template", "examples")
_TOO_LONG_TO_QUOTE = ("categories", "answer_map", "judge", "params", "template", "examples")
_SINCE_VERSION_2 = ("stopping", "stories", "expected")
"""An older policy's text leaves these out, since its decisions are known by a digest of that."""
_FIRST_RELEASED_ANALYSIS = 2

if TYPE_CHECKING:
    _SignalName = str
else:
    _SignalName = Literal[*SIGNALS]

log = logging.getLogger(__name__)

FORMAT = "driftgate-policy"
FORMAT_VERSION: Final = 2
ASSUMPTION = (
    "New crashes resemble the labelled ones, which were labelled whatever their verdict, "
    "and the model behind the setup has not changed."
)


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Binding(_Record):
    """The setup that a policy holds for. Settings that could hold a key stand as digests."""

    name: str = Field(min_length=1)
    model: str = Field(min_length=1)
    version: str | None
    imported: bool
    """The answers were recorded elsewhere, so their prompt and parameters are unknown."""
    arm: str
    temperature: float | None = Field(ge=0)
    max_tokens: int | None = Field(gt=0)
    params: str | None
    template: str | None
    examples: str | None
    prompt: str | None
    categories: dict[str, str]
    categoriser: Categoriser
    answer_map: AnswerMap | None
    judge: str | None
    own_connection: bool
    """It had its own endpoint, key or context size, which only the user can give again."""

    @field_validator("arm")
    @classmethod
    def _independent_answers(cls, arm: str) -> str:
        if arm not in ARMS or ARMS[arm].answers_per_request > 1:
            raise ValueError(f"no policy can hold for the arm {arm!r}")
        return arm

    @classmethod
    def of(cls, setup: Setup, instructions: str | None, *, with_stories: bool = False) -> "Binding":
        return cls(**_describe(setup, instructions, with_stories))

    def differences(
        self, setup: Setup, instructions: str | None, *, with_stories: bool = False
    ) -> list[str]:
        """What tells `setup` from this one, in words. Empty when the policy holds for it."""
        if setup.imported and not self.imported:
            return ["its answers were imported, so their prompt is unknown"]
        given = _describe(setup, instructions, with_stories)
        keys = [*_ALWAYS_KNOWN]
        if not self.imported:
            keys += _KNOWN_WHEN_ASKED
        else:
            keys += [key for key in _KNOWN_WHEN_ASKED if getattr(self, key) is not None]
            # An import calls the user's own assistant by its name, not by its command.
            if setup.name == self.model:
                keys.remove("model")
        changes = [
            self._change(key, given[key]) for key in keys if getattr(self, key) != given[key]
        ]
        if not changes and not self.imported and self.prompt != instructions:
            return ["the prompt's wording differs"]
        return changes

    def _change(self, key: str, given: object) -> str:
        if key in _TOO_LONG_TO_QUOTE:
            return f"it differs in its {key}"
        bound = getattr(self, key)
        return f"its {key} is {_or_unset(given)}, not {_or_unset(bound)}"

    def obstacle_to_asking(self) -> str | None:
        """Why the setup cannot be asked from this description alone. A file is not trusted to
        choose a program to run, a file to load, or a server to send crashes to."""
        if self.imported:
            return "its answers were recorded elsewhere"
        if kind_of(self.model).must_be_named or ".gguf" in self.model.lower():
            return "a policy file may not choose a program to run or a file to load"
        if self.own_connection or "://" in self.model:
            return "a policy file holds no endpoint or key"
        if kept_out := [k for k in ("params", "template", "examples", "judge") if getattr(self, k)]:
            return f"a policy file does not hold its {', '.join(kept_out)}"
        return None

    def as_setup(self) -> Setup:
        """Enough to read answers by, and to ask when there is no obstacle."""
        kept = ("name", "model", "version", "imported", "arm", "temperature", "max_tokens")
        reading = ("categories", "categoriser", "answer_map")
        return Setup(**{key: getattr(self, key) for key in (*kept, *reading)})


def _describe(setup: Setup, instructions: str | None, with_stories: bool) -> dict[str, Any]:
    identity = setup.identity()
    # A judge that only grades rubrics changes no verdict.
    judge_counts = with_stories or setup.categoriser == "judge" or not setup.prompt_arm.fields
    judge = setup.judge if judge_counts else None
    return {
        **{key: value for key, value in identity.items() if key != "api_base"},
        "name": _without_secrets(setup.name),
        "model": _without_secrets(setup.model),
        "imported": setup.imported,
        "params": digest(setup.params) if setup.params else None,
        "prompt": instructions,
        "categoriser": setup.categoriser,
        "answer_map": setup.answer_map,
        "judge": digest(judge.identity() | {"api_base": None}) if judge else None,
        "own_connection": bool(setup.api_base or setup.api_key_env or setup.context_tokens),
    }


def _without_secrets(name: str) -> str:
    return redact(name) if kind_of(name).name_may_hold_secrets else name


def _or_unset(value: object) -> object:
    return "unset" if value is None else value


class Certificate(_Record):
    max_error: float = Field(gt=0, lt=1)
    confidence: float = Field(gt=0, lt=1)
    seal: str
    """A digest of what was certified. It shows an edit by hand, and is no signature."""


class Expected(_Record):
    """What the live gate would have done with every crash of the sweep, labelled or not."""

    crashes: int
    shown: int
    scores: tuple[tuple[float, int], ...]
    """Each `Decision.score` to three decimals, lowest first, and how many crashes had it."""
    answers: int
    """Those used before it stopped."""
    invalid_answers: int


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
    version: Literal[1, 2] = 1
    analysis_version: int = ANALYSIS_VERSION
    certified: bool = Field(default=False, strict=True)
    threshold: float | None = Field(gt=0, le=1, strict=True)
    """None shows nothing."""
    repeats: int = Field(ge=2, le=1000, strict=True)
    weights: dict[_SignalName, PositiveInt] = Field(min_length=1)
    """The score is the weighted mean of these signals."""
    stopping: StoppingRule | None = None
    """Without one, the gate asks for all the answers."""
    stories: StoryCheck | None = None
    claim: Claim
    wrong_means: str
    certificate: Certificate | None = None
    assumption: str = ASSUMPTION
    observed: Observed
    expected: Expected | None = None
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

    @model_validator(mode="after")
    def _stops_by_the_last_answer(self) -> Self:
        if stopping := self.stopping:
            looks = stopping.looks
            if looks[-1:] != (self.repeats,) or looks != tuple(sorted({*looks})) or looks[0] < 2:
                raise ValueError('the "looks" must rise from 2 or more to "repeats"')
            if stopping.margin < 0:
                raise ValueError('the "margin" of its stopping cannot be negative')
        return self

    def _seal(self, max_error: float, confidence: float) -> str:
        setup = self.setup.model_dump(exclude={"name"}, exclude_defaults=True)
        rule = self.threshold, self.repeats, self.weights, self.claim
        since_version_2 = [asdict(part) for part in (self.stopping, self.stories) if part]
        return digest(rule, setup, max_error, confidence, *since_version_2)

    def with_certificate(self, max_error: float, confidence: float) -> "Policy":
        seal = self._seal(max_error, confidence)
        certificate = Certificate(max_error=max_error, confidence=confidence, seal=seal)
        return self.model_copy(update={"certified": True, "certificate": certificate})

    @property
    def summary(self) -> PolicySummary:
        """What each decision records of the policy."""
        held = self.certificate if self.certified else None
        return PolicySummary(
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
        stopping = self.stopping or StoppingRule.never(self.repeats)
        return ThresholdRule(
            self.claim, Score(self.weights), self.threshold, stopping, self.stories
        )

    def to_json(self) -> str:
        """The file's text. It has no time in it, so the same data gives the same bytes."""
        absent = {name for name in _SINCE_VERSION_2 if getattr(self, name) is None}
        return json.dumps(self.model_dump(exclude=absent), indent=2) + "\n"

    def differences(self, setup: Setup, instructions: str | None) -> list[str]:
        return self.setup.differences(setup, instructions, with_stories=self.stories is not None)

    def require_setup(self, setup: Setup, instructions: str | None) -> None:
        if differences := self.differences(setup, instructions):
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
    if document.get("version") not in (1, FORMAT_VERSION):
        raise InputError(
            f"the policy {path} has version {document.get('version')!r}, and this driftgate "
            f"reads versions 1 and {FORMAT_VERSION}; upgrade driftgate, or calibrate again"
        )
    try:
        policy = Policy.model_validate(document)
    except ValidationError as error:
        raise InputError(f"the policy {path} cannot be used: {first_problem(error)}") from error
    if change := _changed_reading(policy):
        _warn_once(
            f"{path} was made when {change}. It keeps its score and threshold, but "
            f"its error may differ. To calibrate it again, with no request: "
            f"{_recalibration(policy, path)}"
        )
    return policy


def _changed_reading(policy: Policy) -> str | None:
    """What has been corrected since, of the things that this policy rests on."""
    if policy.analysis_version == ANALYSIS_VERSION or policy.threshold is None:
        return None
    if policy.analysis_version != _FIRST_RELEASED_ANALYSIS:
        return "scores were computed differently"
    if "region_consensus" in policy.weights or policy.claim is not Claim.CATEGORY:
        return "places were read differently: the spellings of one place now count together"
    of_prose = not ARMS[policy.setup.arm].fields or policy.setup.answer_map
    return "prose was read differently" if of_prose else None


def _recalibration(policy: Policy, path: Path | str) -> str:
    held = policy.certificate if policy.certified else None
    options = {
        "--setup": policy.setup.name,
        **(
            {"--max-error": held.max_error, "--confidence": held.confidence}
            if held
            else {"--threshold": policy.threshold}
        ),
        "--repeats": policy.repeats,
        "--claim": policy.claim,
        "--out": path,
    }
    words = (str(word) for option in options.items() for word in option)
    return shlex.join(["driftgate", "calibrate", policy.observed.sweep, *words])


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
