"""Options that several commands share, as annotations for their parameters."""

import math
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import click

from evaluator.cli.declaring import Argument, Group, Option, repeatable, switch
from evaluator.sampler.setup_choice import SetupChoice
from evaluator.setups.arms import ARMS


class _FiniteRange(click.FloatRange):
    """Refuses `nan`, which passes every range check and would disable a cap."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


def _utc_timestamp(_context: object, _option: object, text: str | None) -> str:
    """In the format of `clock.now`. No time gives "", which sorts before every timestamp."""
    if text is None:
        return ""
    try:
        moment = datetime.fromisoformat(text.removesuffix("UTC").strip())
        in_utc = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is not like 2026-03-04 or 2026-03-04T10:00") from None
    return in_utc.isoformat(timespec="microseconds")


POSITIVE = _FiniteRange(min=0, min_open=True)
NOT_NEGATIVE = _FiniteRange(min=0)
COUNT = click.IntRange(min=1)
COUNT_OR_ZERO = click.IntRange(min=0)
PORT = click.IntRange(0, 65535)
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def input_file(help: str, **settings: Any) -> Option:
    return Option("FILE", help, EXISTING_FILE, **settings)


def output_file(help: str, **settings: Any) -> Option:
    return Option("FILE", help, FILE, **settings)


def folder(help: str, **settings: Any) -> Option:
    return Option("DIRECTORY", help, EXISTING_FOLDER, **settings)


Db = Annotated[
    Path | None, output_file("The database. Default: $DRIFTGATE_DB, else results/driftgate.db.")
]
AsJson = Annotated[bool, switch("Print one JSON document on standard output.", "--json")]
Force = Annotated[bool, switch("Replace the file even if it may hold your work.")]
Summary = Annotated[
    Path | None,
    output_file("Also append the result to this Markdown file, such as $GITHUB_STEP_SUMMARY."),
]
Since = Annotated[
    str,
    Option(
        "TIME",
        "Only decisions from this date or time on, in UTC unless it has an offset.",
        callback=_utc_timestamp,
    ),
]
LatestSweep = Annotated[str | None, Argument(required=False)]
CrashFile = Annotated[Path, Argument(click.Path(exists=True, allow_dash=True, path_type=Path))]
SamplePaths = Annotated[
    tuple[Path, ...], Argument(click.Path(path_type=Path), metavar="[SAMPLES]...", nargs=-1)
]
Repo = Annotated[
    Path | None,
    folder("A checkout, from which the code around the application's frames is attached."),
]
Include = Annotated[tuple[str, ...], repeatable("GLOB", "Also attach these files of the checkout.")]
NoRedact = Annotated[bool, switch("Do not mask keys, tokens, passwords and e-mail addresses.")]
_TEST = Option(
    "COMMAND",
    "Try each patch with this command, such as 'pytest {tests}', in a sandboxed checkout of "
    "--repo. {tests} becomes the crash's failing tests.",
)
_TEST_TIMEOUT = Option(
    "SECONDS",
    "A patch fails if its tests take longer. Default: 10 times as long as with no patch, and at "
    "least 60.",
    POSITIVE,
    flag="--test-timeout",
)
Testing = Annotated[dict[str, Any], Group(dict, test=_TEST, test_timeout_s=_TEST_TIMEOUT)]
AllowedHosts = Annotated[
    tuple[str, ...],
    repeatable("NAME", "Another name by which clients reach this machine.", flag="--allow-host"),
]

JUDGE = Option("MODEL", "A model that reads free text and grades rubrics.")
CATEGORIES = input_file("Your own categories, as TOML or JSON.")
CATEGORISER = Option(
    None,
    "How a hypothesis is given its category. Default: embedding.",
    click.Choice(["embedding", "judge", "none"]),
)
MAX_REQUEST_COST = Option(
    "USD",
    "The most that one request of your own assistant may cost. Without it, --max-cost sends "
    "one request at a time.",
    POSITIVE,
)

_SETUPS = {
    "models": repeatable(
        "MODEL",
        "A litellm name, local/NAME, a GGUF file, agent:claude, agent:codex, agent:gemini "
        "(or agent:NAME/MODEL), cmd:COMMAND, python:module:function or http://HOST/PATH.",
        flag="--model",
    ),
    "arms": repeatable(
        "ARM", f"One of {', '.join(ARMS)}. Default: skeleton, or fix for agent:.", flag="--arm"
    ),
    "temperatures": repeatable("T", "Default: the provider's.", NOT_NEGATIVE, flag="--temperature"),
    "max_tokens": Option("K", "The longest reply.", COUNT),
    "api_base": Option("URL", "The endpoint of the hosted models."),
    "api_key_env": Option(
        "NAME",
        "The variable that holds the endpoint's key. A provider's usual key goes only to its own "
        "host.",
    ),
    "config": input_file("A TOML file of setups, in place of --model."),
    "names": repeatable("NAME", "Use only this setup of the config.", flag="--setup"),
    "prompt": input_file("Your own prompt template."),
    "judge": JUDGE,
    "judge_api_base": Option("URL", "The judge's endpoint. Default: --api-base."),
    "judge_api_key_env": Option("NAME", "The variable that holds the judge's key."),
    "categories": CATEGORIES,
    "categoriser": CATEGORISER,
    "context_tokens": Option("K", "Trim samples to fit this context.", COUNT),
    "takes_images": switch("The model takes screenshots."),
    "timeout": Option(
        "SECONDS", "The time limit of one request. Default: 120, or 1200 for agent:.", POSITIVE
    ),
}
_PRICES = {
    "price_input": Option("USD", "The price of a million prompt tokens.", NOT_NEGATIVE),
    "price_output": Option("USD", "The price of a million reply tokens.", NOT_NEGATIVE),
    "price_cached": Option("USD", "The price of a million cached prompt tokens.", NOT_NEGATIVE),
    "price_request": Option("USD", "The price of each request.", NOT_NEGATIVE),
    "max_request_cost": MAX_REQUEST_COST,
}
_RATES = {
    "requests_per_minute": Option("K", "A rate limit for each model.", POSITIVE),
    "tokens_per_minute": Option("K", "A rate limit for each model.", POSITIVE),
}
Setups = Annotated[SetupChoice, Group(SetupChoice, **_SETUPS)]
PricedSetups = Annotated[SetupChoice, Group(SetupChoice, **_SETUPS, **_PRICES)]
SweepSetups = Annotated[SetupChoice, Group(SetupChoice, **_SETUPS, **_PRICES, **_RATES)]
