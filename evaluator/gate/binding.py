"""What a policy is bound to: the setup, and what its assistant was given."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from evaluator.assistants.kinds import kind_of
from evaluator.common.digest import digest
from evaluator.common.secrets import redact
from evaluator.setups.arms import ARMS
from evaluator.setups.setup import AnswerMap, Categoriser, Setup

_ALWAYS_KNOWN = ("model", "arm", "categories", "categoriser", "answer_map", "judge")
_KNOWN_WHEN_ASKED = ("version", "temperature", "max_tokens", "params", "template", "examples")
_TOO_LONG_TO_QUOTE = ("categories", "answer_map", "judge", "params", "template", "examples")


class StrictRecord(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Conditions(StrictRecord):
    """What answers were given under, apart from the setup. A certificate holds only for these."""

    code: bool = False
    """The crashes came with source code, or the assistant had a repository."""
    tried_patches: bool = False
    model_versions: tuple[str, ...] = ()
    """As the provider named them in its replies."""

    def differences(self, now: "Conditions") -> list[str]:
        found = []
        if self.code != now.code:
            found.append(
                "it was calibrated with source code, and none came with this crash (give --repo, "
                "at the repository that crashed)"
                if self.code
                else "it was calibrated without source code, and there is some here"
            )
        if self.tried_patches != now.tried_patches:
            found.append(
                "it was calibrated with tried patches, and none was tried here (give --test)"
                if self.tried_patches
                else "it was calibrated without trying patches, and they were tried here"
            )
        if self.model_versions and (new := {*now.model_versions} - {*self.model_versions}):
            found.append(f"it was not calibrated on {min(new)}, which answered")
        return found


class Binding(StrictRecord):
    """The setup that a policy holds for. Settings that could hold a key are kept as digests."""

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
