"""Turns the models, arms and config that a user named into setups."""

import logging
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from evaluator.common.errors import InputError

if TYPE_CHECKING:
    from evaluator.assistants.base import Kind
    from evaluator.metrics.agreement import Cutoffs
    from evaluator.setups.setup import Setup

logger = logging.getLogger(__name__)

MOST_REPEATS = 1000
"""Overlap is measured over every pair of a cell's answers, so its cost grows with their square."""


def _present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != {}}


class SetupChoice(NamedTuple):
    """The options as given. Its methods import lazily, since `--help` loads this module."""

    models: tuple[str, ...] = ()
    arms: tuple[str, ...] = ()
    temperatures: tuple[float, ...] = ()
    max_tokens: int | None = None
    api_base: str | None = None
    api_key_env: str | None = None
    config: Path | None = None
    names: tuple[str, ...] = ()
    prompt: Path | None = None
    judge: str | None = None
    judge_api_base: str | None = None
    judge_api_key_env: str | None = None
    categories: Path | None = None
    categoriser: str | None = None
    context_tokens: int | None = None
    takes_images: bool = False
    timeout: float | None = None
    price_input: float | None = None
    price_output: float | None = None
    price_cached: float | None = None
    price_request: float | None = None
    max_request_cost: float | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None

    @property
    def given(self) -> bool:
        return bool(self.models or self.config)

    def resolve(self) -> "list[Setup]":
        """Every combination of model, arm and temperature, or the config's setups."""
        setups = self._named_setups()
        if self.max_request_cost is None:
            return setups
        models = [asked.model for setup in setups for asked in setup.with_judge]
        if not any(_kind(model).makes_own_requests for model in models):
            raise InputError(
                "--max-request-cost is for your own assistant, such as cmd:./assistant; "
                "a model's request is bounded by --max-tokens"
            )
        return [_with_ceiling(setup, self.max_request_cost) for setup in setups]

    def _named_setups(self) -> "list[Setup]":
        from evaluator.assistants.config import build_setup, load_config
        from evaluator.assistants.naming import name_setups

        self._refuse_unused_options()
        shared = self._shared_values()
        if self.config:
            return load_config(self.config, self.names, shared)
        combinations = product(
            self.models or [_default_model()], self.arms or [None], self.temperatures or [None]
        )
        return name_setups(
            [
                build_setup(
                    shared
                    | _present(model=model, arm=arm, temperature=temperature)
                    | self._endpoint(model, self.api_base)
                )
                for model, arm, temperature in dict.fromkeys(combinations)
            ]
        )

    def cutoffs(self) -> "Cutoffs | None":
        """The cut-offs between patterns, if the config moves them."""
        from evaluator.assistants.config import load_cutoffs
        from evaluator.metrics.agreement import Cutoffs

        values = load_cutoffs(self.config) if self.config else None
        return Cutoffs(**values) if values else None

    def _refuse_unused_options(self) -> None:
        if self.names and not self.config:
            raise InputError("--setup chooses from a config: give --config too")
        chosen = self.models or self.arms or self.temperatures or self.api_base or self.api_key_env
        if self.config and chosen:
            raise InputError(
                "--config takes the place of --model, --arm, --temperature, --api-base and "
                "--api-key-env: set them in the file"
            )
        judge = _kind(self.judge) if self.judge else None
        if self.judge_api_base and not (judge and judge.takes_endpoint):
            raise InputError("--judge-api-base needs a hosted --judge")
        if self.judge_api_key_env and not (
            judge and (judge.takes_endpoint or judge.name_is_address)
        ):
            raise InputError("--judge-api-key-env needs a hosted --judge")
        kinds = [_kind(model) for model in (*self.models, self.judge) if model]
        unused_key = self.api_key_env and not any(kind.name_is_address for kind in kinds)
        if (self.api_base or unused_key) and not any(kind.takes_endpoint for kind in kinds):
            raise InputError("--api-base and --api-key-env need a hosted --model, such as openai/x")
        if (self.price_input is None) != (self.price_output is None):
            raise InputError("give both --price-input and --price-output")

    def _endpoint(self, model: str, api_base: str | None) -> dict[str, Any]:
        # A key is for one endpoint, so a model or a judge elsewhere is not sent it.
        addresses = (m for m in (*self.models, self.judge) if m and _kind(m).name_is_address)
        keyed = self.api_base or next(addresses, None)
        if _kind(model).name_is_address:
            return _present(api_key_env=self.api_key_env if _same_host(model, keyed) else None)
        if not _kind(model).takes_endpoint:
            return {}
        key = self.api_key_env if api_base == keyed else None
        return _present(api_base=api_base, api_key_env=key)

    def _shared_values(self) -> dict[str, Any]:
        from evaluator.assistants.config import build_setup, read_categories, read_template

        judge = None
        if self.judge:
            endpoint = self._endpoint(self.judge, self.judge_api_base or self.api_base)
            endpoint |= _present(api_key_env=self.judge_api_key_env)
            judge = build_setup(_present(model=self.judge, timeout_s=self.timeout) | endpoint)
        return _present(
            max_tokens=self.max_tokens,
            template=read_template(self.prompt) if self.prompt else None,
            judge=judge,
            categories=read_categories(self.categories) if self.categories else None,
            categoriser=self.categoriser,
            context_tokens=self.context_tokens,
            takes_images=self.takes_images or None,
            timeout_s=self.timeout,
            price=_present(
                input_per_million=self.price_input,
                output_per_million=self.price_output,
                cached_input_per_million=self.price_cached,
                per_request=self.price_request,
            ),
            limits=_present(
                requests_per_minute=self.requests_per_minute,
                tokens_per_minute=self.tokens_per_minute,
            ),
        )


def _kind(model: str) -> "type[Kind]":
    from evaluator.assistants.kinds import kind_of

    return kind_of(model)


def _with_ceiling(setup: "Setup", ceiling: float) -> "Setup":
    changes = _present(
        max_request_cost=ceiling if _kind(setup.model).makes_own_requests else None,
        judge=setup.judge and _with_ceiling(setup.judge, ceiling),
    )
    return setup.model_copy(update=changes)


def _same_host(address: str, other: str | None) -> bool:
    return address.split("/")[:3] == (other or "").split("/")[:3]


def _default_model() -> str:
    from evaluator.setups.setup import DEFAULT_MODEL

    logger.info(
        "No model was named, so the embedded %s is used. It is tiny: name yours with --model.",
        DEFAULT_MODEL,
    )
    return DEFAULT_MODEL
