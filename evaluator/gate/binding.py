"""The setup that a policy holds for. It names the setup without holding any of its secrets."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from evaluator.crashes.redaction import redact
from evaluator.digest import digest
from evaluator.setups.arms import ARMS
from evaluator.setups.kinds import COMMAND_PREFIX, is_own_assistant
from evaluator.setups.setup import AnswerMap, Categoriser, Setup

_ALWAYS_KNOWN = ("model", "arm", "categories", "categoriser", "answer_map", "judge")
_KNOWN_WHEN_ASKED = ("version", "temperature", "max_tokens", "params", "template", "examples")
_TOO_LONG_TO_QUOTE = ("categories", "answer_map", "judge", "params", "template", "examples")


class Binding(BaseModel):
    """Free-form settings could hold a key, so they stand here as digests."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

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
    def of(cls, setup: Setup, instructions: str | None) -> "Binding":
        return cls(**_describe(setup, instructions))

    def differences(self, setup: Setup, instructions: str | None) -> list[str]:
        """What tells `setup` from this one, in words. Empty when the policy holds for it."""
        if setup.imported and not self.imported:
            return ["its answers were imported, so their prompt is unknown"]
        given = _describe(setup, instructions)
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
        if is_own_assistant(self.model) or ".gguf" in self.model.lower():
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


def _describe(setup: Setup, instructions: str | None) -> dict[str, Any]:
    identity = setup.identity()
    # A judge that only grades rubrics changes no verdict.
    judge = setup.judge if setup.categoriser == "judge" or not setup.prompt_arm.fields else None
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
    return redact(name) if name.startswith(COMMAND_PREFIX) else name


def _or_unset(value: object) -> object:
    return "unset" if value is None else value
