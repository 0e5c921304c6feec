"""`driftgate inspect`."""

import logging
from pathlib import Path

import click

from evaluator.cli.options import (
    include_option,
    json_option,
    redact_option,
    repo_option,
    setup_options,
)
from evaluator.cli.output import print_json, print_text
from evaluator.sampler.setup_choice import SetupChoice

log = logging.getLogger(__name__)

_ANY_MODEL = "openai/any"


@click.command("inspect")
@click.argument("file", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@repo_option
@include_option
@redact_option
@setup_options
@json_option
def command(
    file: Path,
    repo: Path | None,
    include: tuple[str, ...],
    no_redact: bool,
    setup_choice: SetupChoice,
    as_json: bool,
) -> None:
    """Show how a crash is read, and exactly what would be sent. Nothing is sent or stored.

    FILE is a crash file, a samples file or a folder; - is standard input. Of several crashes,
    all are listed and the last is described. Name a model to see the prompt trimmed to its context.
    """
    from evaluator.assistants.kinds import create_assistant
    from evaluator.loading.samples import load_samples
    from evaluator.prompts.build import build_prompt
    from evaluator.reporting.inspection import inspection, inspection_text

    samples = load_samples([file], repo=repo, include=include, redact=not no_redact)
    if len(samples) > 1:
        log.info("Found %d crashes; describing the last, %s.", len(samples), samples[-1].id)
    if not setup_choice.given:
        # The default model would be downloaded only to count tokens.
        setup_choice = setup_choice._replace(models=(_ANY_MODEL,), takes_images=True)
    prompts = [
        (setup, build_prompt(samples[-1], setup, create_assistant(setup)))
        for setup in setup_choice.resolve()
    ]
    if as_json:
        print_json(inspection(samples, prompts))
    else:
        print_text(inspection_text(samples, prompts))
