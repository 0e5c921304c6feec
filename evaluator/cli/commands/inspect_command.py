"""`driftgate inspect`."""

import logging

from evaluator.assistants.kinds import create_assistant
from evaluator.cli.declaring import from_signature
from evaluator.cli.options import AsJson, CrashFile, Include, NoRedact, Repo, Setups
from evaluator.cli.output import print_result
from evaluator.loading.samples import load_samples
from evaluator.prompts.build import build_prompt
from evaluator.reporting.inspection import inspection, inspection_text

log = logging.getLogger(__name__)

_ANY_MODEL = "openai/any"


@from_signature
def command(
    file: CrashFile,
    repo: Repo,
    include: Include,
    no_redact: NoRedact,
    setup_choice: Setups,
    as_json: AsJson,
) -> None:
    """FILE is a crash file, a samples file or a folder; - is standard input. Of several crashes,
    all are listed and the last is described. Name a model to see the prompt trimmed to its context.
    """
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
    print_result(as_json, inspection(samples, prompts), inspection_text(samples, prompts))
