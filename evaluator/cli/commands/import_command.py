"""`driftgate import`."""

import logging
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import click
from click.core import ParameterSource

from evaluator.assistants.config import load_config, read_categories
from evaluator.assistants.kinds import create_assistant
from evaluator.cli.declaring import Argument, Group, Option, from_signature, repeatable
from evaluator.cli.options import (
    CATEGORIES,
    CATEGORISER,
    COUNT,
    COUNT_OR_ZERO,
    EXISTING_FILE,
    JUDGE,
    MAX_REQUEST_COST,
    NOT_NEGATIVE,
    AsJson,
    Db,
    Include,
    NoRedact,
    Repo,
    input_file,
)
from evaluator.cli.output import print_result
from evaluator.cli.show_report import show_report
from evaluator.cli.sweeping import raise_stops
from evaluator.code.checkout import Checkout
from evaluator.common.errors import InputError
from evaluator.depth.rubric import check_rubric
from evaluator.exchange.bundles import import_bundle, is_bundle
from evaluator.exchange.decisions import import_decisions, is_decision_log
from evaluator.exchange.importing import Imported, import_answers
from evaluator.exchange.logs.mapped import parse_map
from evaluator.loading.samples import load_samples
from evaluator.reporting.progress import ProgressDisplay
from evaluator.sampler.budget import require_price
from evaluator.sampler.options import SweepOptions, SweepOutcome
from evaluator.sampler.setup_choice import SetupChoice
from evaluator.sampler.sweep import judge_imported
from evaluator.setups.arms import ARMS
from evaluator.setups.setup import Setup
from evaluator.store.database import Database, open_database

log = logging.getLogger(__name__)

_JUDGE_SETTINGS = Group(
    dict,
    api_base=Option("URL", "The judge's endpoint.", flag="--judge-api-base --api-base"),
    api_key_env=Option("NAME", "The environment variable that holds the judge's key."),
    concurrency=Option("C", "The judge's requests in flight. Default: 8.", COUNT),
    max_cost=Option("USD", "A cap on the judge's cost, across resumes.", NOT_NEGATIVE),
    max_request_cost=MAX_REQUEST_COST,
    max_requests=Option("K", "A cap on the judge's requests, across resumes.", COUNT_OR_ZERO),
    patience_s=Option(
        "SECONDS", "How long to wait for an outage of the judge to end.", NOT_NEGATIVE, "--patience"
    ),
)


@from_signature
def command(
    answers: Annotated[tuple[Path, ...], Argument(EXISTING_FILE, nargs=-1, required=True)],
    samples: Annotated[
        tuple[Path, ...],
        repeatable(
            None,
            "The crashes that were answered. Default: the logged inputs, or the bundled crashes.",
            click.Path(exists=True, path_type=Path),
        ),
    ],
    field_paths: Annotated[
        tuple[str, ...],
        repeatable(
            "FIELD=PATH",
            "Where a field is in a log's rows, such as response=output.text.",
            flag="--map",
        ),
    ],
    name: Annotated[str | None, Option("TEXT", "The sweep to create or add to.")],
    config: Annotated[
        Path | None, input_file("A TOML file whose setups say how to read the replies.")
    ],
    arm: Annotated[
        str | None,
        Option(
            "ARM", "Read every reply as this arm, whatever its row says. free-text reads prose."
        ),
    ],
    author: Annotated[
        str | None, Option("NAME", "Who gave the rows' verdicts. Default: your user name.")
    ],
    judge: Annotated[str | None, JUDGE],
    judge_settings: Annotated[dict[str, Any], _JUDGE_SETTINGS],
    categories: Annotated[Path | None, CATEGORIES],
    categoriser: Annotated[str | None, CATEGORISER],
    repo: Repo,
    include: Include,
    no_redact: NoRedact,
    db: Db,
    as_json: AsJson,
) -> int:
    """ANSWERS are JSON Lines, CSV or Parquet files, inspect_ai logs, promptfoo results, OpenAI
    batch files or, with --map, any other log. A .zip bundle and a gate's decision logs are accepted
    too, and need no other option.
    """
    if pipe := next((path for path in answers if not path.is_file()), None):
        raise InputError(f"{pipe} is a pipe, which can be read only once; save it to a file first")
    if any(map(is_bundle, answers)):
        return _import_bundle(answers, name, db, as_json)
    if any(map(is_decision_log, answers)):
        return _import_logs(answers, db, as_json)
    if name is None:
        raise click.UsageError("name the sweep with --name")
    if arm is not None and arm not in ARMS:
        raise click.UsageError(f"unknown arm {arm!r}; choose from {', '.join(ARMS)}")
    has_judge_settings = any(value is not None for value in judge_settings.values())
    if not judge and (categoriser == "judge" or has_judge_settings):
        raise click.UsageError("an import asks no model but a judge: name one with --judge")
    endpoint = {
        key: judge_settings.pop(key) for key in ("api_base", "api_key_env", "max_request_cost")
    }
    options = SweepOptions(name, **judge_settings)
    judge_setup = _judge_setup(judge, endpoint, options) if judge else None
    given = {"arm": arm, "categoriser": categoriser, "judge": judge_setup}
    overrides: dict[str, Any] = {key: value for key, value in given.items() if value}
    if categories:
        overrides["categories"] = read_categories(categories)
    configured = load_config(config) if config else []
    paths = parse_map(field_paths)
    checkout = Checkout(repo, redact=not no_redact) if repo else None
    crashes = load_samples(samples, repo=checkout, include=include, redact=not no_redact)
    for crash in crashes:
        if crash.rubric:
            check_rubric(crash)
    with open_database(db, create=True) as database:
        imported = import_answers(
            database,
            name,
            answers,
            crashes,
            samples_named=bool(samples),
            field_paths=paths,
            configured=configured,
            overrides=overrides,
            cutoffs=SetupChoice(config=config).cutoffs(),
            checkout=checkout,
            include=include,
            redact=not no_redact,
            author=author and author.strip(),
        )
        log.info("New answers: %d. Already held: %d.", imported.added, imported.already_held)
        if judge_setup is None:
            return show_report(database, imported.sweep, as_json)
        outcome = _ask_judge(database, imported, judge_setup, options)
        if as_json or not outcome.interrupted:
            extra = {"requests_sent": outcome.requests}
            show_report(database, imported.sweep, as_json, extra=extra)
        raise_stops(database, outcome)
    return 0


def _judge_setup(model: str, endpoint: dict[str, Any], options: SweepOptions) -> Setup:
    """Checks that the judge can be asked, before anything is stored."""
    try:
        [judge] = SetupChoice(models=(model,), **endpoint).resolve()
    except InputError as error:
        raise InputError(str(error).replace("--model", "--judge")) from None
    create_assistant(judge)
    if options.max_cost is not None:
        try:
            require_price(judge)
        except InputError:
            raise InputError(
                f"--max-cost cannot be kept, as the price of {model} is unknown: cap with "
                "--max-requests"
            ) from None
    return judge


def _ask_judge(
    database: Database, imported: Imported, judge: Setup, options: SweepOptions
) -> SweepOutcome:
    # Use the judge from the command line, because the stored one has no headers.
    setups = [
        replace(stored, setup=stored.setup.model_copy(update={"judge": judge}))
        for stored in imported.setups
    ]
    # What a `python:` judge prints must not end up in the JSON.
    with redirect_stdout(sys.stderr), ProgressDisplay() as display:
        outcome = judge_imported(database, setups, options, display)
    if not (outcome.requests or outcome.stops):
        log.info("The judge was asked nothing: no valid prose or rubric is left for it to read.")
    return outcome


def _refuse_options(what: str, allowed: tuple[str, ...]) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if given and option.name not in ("answers", "db", "as_json", *allowed):
            raise click.UsageError(f"{what} is taken as it is: drop {option.opts[0]}")


def _import_bundle(
    files: tuple[Path, ...], name: str | None, db: Path | None, as_json: bool
) -> int:
    _refuse_options("a bundle", allowed=("name",))
    if len(files) > 1:
        raise click.UsageError("a bundle is a whole sweep: drop the other files")
    with open_database(db, create=True) as database:
        imported = import_bundle(database, files[0], name)
        log.info("New answers: %d. Already held: %d.", imported.added, imported.already_held)
        return show_report(database, imported.sweep, as_json)


def _import_logs(logs: tuple[Path, ...], db: Path | None, as_json: bool) -> int:
    if not all(map(is_decision_log, logs)):
        raise click.UsageError("import decision logs and answers in separate commands")
    _refuse_options("a decision log", allowed=())
    with open_database(db, create=True) as database, database.transaction():
        added = sum(import_decisions(database, path) for path in logs)
    print_result(
        as_json,
        {"decisions": added},
        f"New decisions: {added}. `driftgate feedback` records what came of them.",
    )
    return 0
