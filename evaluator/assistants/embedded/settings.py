"""What the embedded runtime is told: how to sample, and on how many threads."""

import os
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from evaluator.errors import InputError, first_problem
from evaluator.setups.setup import Setup

DEFAULT_TEMPERATURE = 0.8
DEFAULT_MAX_TOKENS = 512
_FRESH_SEED_FOR_EACH_SEQUENCE = -1
_MOST_DEFAULT_THREADS = 8


class _Params(BaseModel):
    """llama.cpp's own defaults. They are always sent, since a GGUF file may bring others."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    top_k: int = Field(default=40, ge=0)
    top_p: float = Field(default=0.95, ge=0, le=1)
    min_p: float = Field(default=0.05, ge=0, le=1)
    repeat_penalty: float = Field(default=1.0, gt=0)
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    cache_prompt: bool = True
    guided: bool = Field(default=True, exclude=True)
    """Our own: the schema lists the lines to cite, and bounds each text."""


def _checked_params(setup: Setup) -> _Params:
    """llama.cpp ignores a parameter that it does not know, so we refuse it."""
    try:
        return _Params.model_validate(setup.params)
    except ValidationError as error:
        raise InputError(
            f"setup {setup.name}: params.{first_problem(error)}; "
            f"an embedded model takes {', '.join(_Params.model_fields)}"
        ) from error


def wants_guidance(setup: Setup) -> bool:
    return _checked_params(setup).guided


def sampling_params(setup: Setup) -> dict[str, Any]:
    return {
        "temperature": DEFAULT_TEMPERATURE if setup.temperature is None else setup.temperature,
        "max_tokens": setup.max_tokens or DEFAULT_MAX_TOKENS * setup.prompt_arm.answers_per_request,
        # Given a seed, sequence i uses seed + i, so two calls could share their samples.
        "seed": _FRESH_SEED_FOR_EACH_SEQUENCE,
        **_checked_params(setup).model_dump(),
    }


def thread_count() -> int:
    chosen = os.environ.get("DRIFTGATE_THREADS", "").strip()
    if not chosen:
        affinity = getattr(os, "sched_getaffinity", None)
        return min(len(affinity(0)) if affinity else os.cpu_count() or 1, _MOST_DEFAULT_THREADS)
    if not chosen.isdecimal() or not 1 <= int(chosen) <= 512:
        raise InputError(f"DRIFTGATE_THREADS is {chosen!r}: give a whole number from 1 to 512")
    return int(chosen)
