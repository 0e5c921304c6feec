"""The options that choose setups, shared by every command that asks a model."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import click

from evaluator.cli.options import EXISTING_FILE
from evaluator.sampler.setup_choice import SetupChoice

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
