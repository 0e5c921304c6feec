"""Options that several commands share: the database, the setups, and how a sweep runs."""

import functools
import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from evaluator.sampler.setup_choice import SetupChoice
from evaluator.setups.arms import ARMS

if TYPE_CHECKING:
    from evaluator.crashes.sample import Sample


FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

db_option = click.option(
    "--db", type=FILE, help="The database. Default: $DRIFTGATE_DB, else results/driftgate.db."
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document on standard output."
)
repo_option = click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A checkout, from which the code around the application's frames is attached.",
)
include_option = click.option(
    "--include",
    multiple=True,
    metavar="GLOB",
    help="Also attach these files of the checkout. May be repeated.",
)
redact_option = click.option(
    "--no-redact", is_flag=True, help="Do not mask keys, tokens, passwords and e-mail addresses."
)
judge_option = click.option(
    "--judge", metavar="MODEL", help="A model that reads free text and grades rubrics."
)
categories_option = click.option(
    "--categories", type=EXISTING_FILE, help="Your own categories, as TOML or JSON."
)
categoriser_option = click.option(
    "--categoriser",
    type=click.Choice(["embedding", "judge", "none"]),
    help="Who reads a category from a hypothesis. Default: embedding.",
)

summary_option = click.option(
    "--summary",
    type=FILE,
    help="Also append the result to this Markdown file, such as $GITHUB_STEP_SUMMARY.",
)


def _stored_time(_context: object, _option: object, text: str | None) -> str:
    """In the form of `clock.now`. The empty text is before every time."""
    if text is None:
        return ""
    try:
        moment = datetime.fromisoformat(text.removesuffix("UTC").strip())
        in_utc = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is not like 2026-03-04 or 2026-03-04T10:00") from None
    return in_utc.isoformat(timespec="microseconds")


since_option = click.option(
    "--since",
    metavar="TIME",
    callback=_stored_time,
    help="Only decisions from this date or time on, in UTC unless it has an offset.",
)

Command = Callable[..., Any]

_INPUT_OPTIONS = (
    click.argument("paths", metavar="[SAMPLES]...", nargs=-1, type=click.Path(path_type=Path)),
    repo_option,
    include_option,
    redact_option,
)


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
        help="A litellm name, local/NAME, a GGUF file, cmd:COMMAND, python:module:function "
        "or http://HOST/PATH. May be repeated.",
    ),
    click.option(
        "--arm",
        "arms",
        metavar="ARM",
        multiple=True,
        help=f"One of {', '.join(ARMS)}. Default: skeleton. May be repeated.",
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
        "--api-key-env",
        metavar="NAME",
        help="The variable that holds its key. A provider's usual key goes only to its own host.",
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
    judge_option,
    click.option(
        "--judge-api-base", metavar="URL", help="The judge's endpoint. Default: --api-base."
    ),
    click.option(
        "--judge-api-key-env", metavar="NAME", help="The variable that holds the judge's key."
    ),
    categories_option,
    categoriser_option,
    click.option(
        "--context-tokens", metavar="K", type=COUNT, help="Trim samples to fit this context."
    ),
    click.option("--takes-images", is_flag=True, help="The model takes screenshots."),
    click.option(
        "--timeout", metavar="SECONDS", type=POSITIVE, help="For one request. Default: 120."
    ),
)
max_request_cost_option = click.option(
    "--max-request-cost",
    metavar="USD",
    type=POSITIVE,
    help="The most that one request of your own assistant may cost. Without it, --max-cost sends "
    "one request at a time.",
)
_PRICE_OPTIONS = (
    click.option(
        "--price-input", metavar="USD", type=NOT_NEGATIVE, help="For a million prompt tokens."
    ),
    click.option(
        "--price-output", metavar="USD", type=NOT_NEGATIVE, help="For a million reply tokens."
    ),
    click.option(
        "--price-cached",
        metavar="USD",
        type=NOT_NEGATIVE,
        help="For a million prompt tokens that the provider had cached.",
    ),
    click.option("--price-request", metavar="USD", type=NOT_NEGATIVE, help="For each request."),
    max_request_cost_option,
)
_RATE_OPTIONS = (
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


def setup_options_with_prices(command: Command) -> Command:
    return with_options(_given_a_choice(command), (*_OPTIONS, *_PRICE_OPTIONS))


def priced_setup_options(command: Command) -> Command:
    """The same, with the limits on rate that only a sweep acts on."""
    return with_options(_given_a_choice(command), (*_OPTIONS, *_PRICE_OPTIONS, *_RATE_OPTIONS))


def _given_a_choice(command: Command) -> Command:
    @functools.wraps(command)
    def with_choice(**values: Any) -> Any:
        given = {name: values.pop(name) for name in SetupChoice._fields if name in values}
        return command(setup_choice=SetupChoice(**given), **values)

    return with_choice


_RUN_OPTIONS = (
    click.option("--name", help="The sweep's name. The same name resumes or extends it."),
    click.option(
        "--concurrency",
        type=COUNT,
        metavar="C",
        help="Requests in flight, over all setups. Default: 8, or a cluster's threads.",
    ),
    click.option(
        "--max-cost", type=NOT_NEGATIVE, metavar="USD", help="A cap on the sweep, across resumes."
    ),
    click.option(
        "--max-requests",
        type=click.IntRange(min=0),
        metavar="K",
        help="A cap on the sweep, across resumes. Failed requests and a judge's count.",
    ),
    click.option(
        "--patience",
        "patience_s",
        type=NOT_NEGATIVE,
        metavar="SECONDS",
        help="How long an outage is waited out. Default: 900, or 60 for an address never reached.",
    ),
    click.option(
        "--allow-invalid", is_flag=True, help="Go on even if the first 10 answers are all invalid."
    ),
)


class Inputs(NamedTuple):
    paths: tuple[Path, ...]
    repo: Path | None
    include: tuple[str, ...]
    no_redact: bool

    def load(self) -> "list[Sample]":
        from evaluator.loading.samples import load_samples

        return load_samples(
            self.paths, repo=self.repo, include=self.include, redact=not self.no_redact
        )


def input_options(command: Command) -> Command:
    """Add the options that name samples, and hand them to the command as `inputs`."""

    @functools.wraps(command)
    def with_inputs(**values: Any) -> Any:
        inputs = Inputs(**{name: values.pop(name) for name in Inputs._fields})
        return command(inputs=inputs, **values)

    return with_options(with_inputs, _INPUT_OPTIONS)


def run_options(command: Command) -> Command:
    return with_options(command, _RUN_OPTIONS)
