"""The options that choose setups, shared by every command that asks a model."""

import functools
import logging
import math
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from evaluator.cli.options import EXISTING_FILE
from evaluator.errors import InputError

if TYPE_CHECKING:
    from evaluator.setups.setup import Setup

logger = logging.getLogger(__name__)

Command = Callable[..., Any]


class _FiniteRange(click.FloatRange):
    """`nan` passes every range check, and as a cap it would cap nothing."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


POSITIVE = _FiniteRange(min=0, min_open=True)
COUNT = click.IntRange(min=1)
NOT_NEGATIVE = _FiniteRange(min=0)


_OPTIONS = (
    click.option(
        "--model",
        "models",
        metavar="MODEL",
        multiple=True,
        help="A litellm name, local/NAME, a GGUF file, cmd:COMMAND or python:module:function. "
        "May be repeated.",
    ),
    click.option(
        "--arm",
        "arms",
        metavar="ARM",
        multiple=True,
        help="skeleton (the default), no-counter, free-text, be-consistent, renamed or "
        "two-in-one. May be repeated.",
    ),
    click.option(
        "--temperature",
        "temperatures",
        metavar="T",
        type=NOT_NEGATIVE,
        multiple=True,
        help="None is sent unless given. May be repeated.",
    ),
    click.option("--max-tokens", metavar="K", type=COUNT, help="The longest reply."),
    click.option("--api-base", metavar="URL", help="The endpoint of the hosted models."),
    click.option(
        "--api-key-env", metavar="NAME", help="The environment variable that holds its key."
    ),
    click.option(
        "--config", type=EXISTING_FILE, help="A TOML file of setups, in place of --model."
    ),
    click.option(
        "--setup",
        "names",
        metavar="NAME",
        multiple=True,
        help="Use only this setup of the config. May be repeated.",
    ),
    click.option("--prompt", type=EXISTING_FILE, help="Your own prompt template."),
    click.option(
        "--judge", metavar="MODEL", help="A model that reads free text and grades rubrics."
    ),
    click.option(
        "--judge-api-base", metavar="URL", help="The judge's endpoint. Default: --api-base."
    ),
    click.option("--categories", type=EXISTING_FILE, help="Your own categories, as TOML or JSON."),
    click.option(
        "--categoriser",
        type=click.Choice(["embedding", "judge", "none"]),
        help="Who reads a category from a hypothesis. Default: embedding.",
    ),
    click.option(
        "--context-tokens", metavar="K", type=COUNT, help="Trim samples to fit this context."
    ),
    click.option("--takes-images", is_flag=True, help="The model takes screenshots."),
    click.option(
        "--timeout", metavar="SECONDS", type=POSITIVE, help="For one request. Default: 120."
    ),
)
_SPEND_OPTIONS = (
    click.option(
        "--price-input", metavar="USD", type=NOT_NEGATIVE, help="For a million prompt tokens."
    ),
    click.option(
        "--price-output", metavar="USD", type=NOT_NEGATIVE, help="For a million reply tokens."
    ),
    click.option("--price-request", metavar="USD", type=NOT_NEGATIVE, help="For each request."),
    click.option(
        "--requests-per-minute", metavar="K", type=POSITIVE, help="A limit for each model."
    ),
    click.option("--tokens-per-minute", metavar="K", type=POSITIVE, help="A limit for each model."),
)


def _present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != {}}


class SetupChoice(NamedTuple):
    """The options as given."""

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
    categories: Path | None = None
    categoriser: str | None = None
    context_tokens: int | None = None
    takes_images: bool = False
    timeout: float | None = None
    price_input: float | None = None
    price_output: float | None = None
    price_request: float | None = None
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None

    @property
    def given(self) -> bool:
        return bool(self.models or self.config)

    def resolve(self) -> "list[Setup]":
        """Every combination of model, arm and temperature, or the config's setups."""
        from evaluator.setups.config import load_config
        from evaluator.setups.naming import name_setups
        from evaluator.setups.validation import build_setup

        self._refuse_idle_options()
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

    def _refuse_idle_options(self) -> None:
        if self.names and not self.config:
            raise InputError("--setup chooses from a config: give --config too")
        chosen = self.models or self.arms or self.temperatures or self.api_base or self.api_key_env
        if self.config and chosen:
            raise InputError(
                "--config takes the place of --model, --arm, --temperature, --api-base and "
                "--api-key-env: set them in the file"
            )
        if self.judge_api_base and not (self.judge and _is_hosted(self.judge)):
            raise InputError("--judge-api-base needs a hosted --judge")
        hosted = any(_is_hosted(model) for model in (*self.models, self.judge) if model)
        if (self.api_base or self.api_key_env) and not hosted:
            raise InputError("--api-base and --api-key-env need a hosted --model, such as openai/x")
        if (self.price_input is None) != (self.price_output is None):
            raise InputError("give both --price-input and --price-output")

    def _endpoint(self, model: str, api_base: str | None) -> dict[str, Any]:
        if not _is_hosted(model):
            return {}
        # A key is for one endpoint, so a judge elsewhere is not sent it.
        key = self.api_key_env if api_base == self.api_base else None
        return _present(api_base=api_base, api_key_env=key)

    def _shared_values(self) -> dict[str, Any]:
        from evaluator.setups.files import read_categories, read_template
        from evaluator.setups.validation import build_setup

        judge = None
        if self.judge:
            endpoint = self._endpoint(self.judge, self.judge_api_base or self.api_base)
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
                per_request=self.price_request,
            ),
            limits=_present(
                requests_per_minute=self.requests_per_minute,
                tokens_per_minute=self.tokens_per_minute,
            ),
        )


def _is_hosted(model: str) -> bool:
    from evaluator.assistants.embedded.runtime import is_embedded
    from evaluator.setups.kinds import is_own_assistant

    return not (is_own_assistant(model) or is_embedded(model))


def _default_model() -> str:
    from evaluator.setups.setup import DEFAULT_MODEL

    logger.info(
        "No model was named, so the embedded %s is used. It is tiny: name yours with --model.",
        DEFAULT_MODEL,
    )
    return DEFAULT_MODEL


def with_options(command: Command, options: Sequence[Callable[[Command], Command]]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def setup_options(command: Command) -> Command:
    """Add the options, and hand the command their values as one argument, `setup_choice`."""
    return with_options(_given_a_choice(command), _OPTIONS)


def priced_setup_options(command: Command) -> Command:
    """The same, with the prices and limits that only a sweep acts on."""
    return with_options(_given_a_choice(command), (*_OPTIONS, *_SPEND_OPTIONS))


def _given_a_choice(command: Command) -> Command:
    @functools.wraps(command)
    def with_choice(**values: Any) -> Any:
        given = {name: values.pop(name) for name in SetupChoice._fields if name in values}
        return command(setup_choice=SetupChoice(**given), **values)

    return with_choice
