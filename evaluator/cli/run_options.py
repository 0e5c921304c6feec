"""The options that `sweep` and `check` share, besides those that choose setups."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from evaluator.cli.options import include_option, redact_option, repo_option
from evaluator.cli.setup_options import COUNT, NOT_NEGATIVE, Command, with_options

if TYPE_CHECKING:
    from evaluator.crashes.sample import Sample

_INPUT_OPTIONS = (
    click.argument("paths", metavar="[SAMPLES]...", nargs=-1, type=click.Path(path_type=Path)),
    repo_option,
    include_option,
    redact_option,
)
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
        from evaluator.crashes.loading import load_samples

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
