"""`driftgate import`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from evaluator.cli.options import (
    COUNT,
    EXISTING_FILE,
    NOT_NEGATIVE,
    categories_option,
    categoriser_option,
    db_option,
    include_option,
    json_option,
    judge_option,
    max_request_cost_option,
    redact_option,
    repo_option,
)
from evaluator.cli.output import print_json, print_text
from evaluator.cli.show_report import show_report
from evaluator.sampler.setup_choice import SetupChoice

if TYPE_CHECKING:
    from evaluator.exchange.importing import Imported
    from evaluator.sampler.options import SweepOptions, SweepOutcome
    from evaluator.setups.setup import Setup
    from evaluator.store.database import Database

log = logging.getLogger(__name__)


@click.command("import")
@click.argument("answers", nargs=-1, required=True, type=EXISTING_FILE)
@click.option(
    "--samples",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="The crashes that were answered. May be repeated. Default: the logged inputs, or the "
    "bundled crashes.",
)
@click.option(
    "--map",
    "field_paths",
    multiple=True,
    metavar="FIELD=PATH",
    help="Where a field stands in a log's rows, as response=output.text. May be repeated.",
)
@click.option("--name", help="The sweep to create or add to.")
@click.option(
    "--config", type=EXISTING_FILE, help="A TOML file whose setups say how to read the replies."
)
@click.option(
    "--arm",
    metavar="ARM",
    help="The arm that the replies answer, whatever their rows say. free-text reads prose.",
)
@click.option(
    "--author", metavar="NAME", help="Who gave the rows' verdicts. Default: your user name."
)
@judge_option
@click.option("--judge-api-base", "--api-base", metavar="URL", help="The judge's endpoint.")
@click.option(
    "--api-key-env", metavar="NAME", help="The environment variable that holds the judge's key."
)
@click.option(
    "--concurrency", type=COUNT, metavar="C", help="The judge's requests in flight. Default: 8."
)
@click.option(
    "--max-cost", type=NOT_NEGATIVE, metavar="USD", help="A cap on the judge, across resumes."
)
@max_request_cost_option
@click.option(
    "--max-requests",
    type=click.IntRange(min=0),
    metavar="K",
    help="A cap on the judge, across resumes.",
)
@click.option(
    "--patience",
    "patience_s",
    type=NOT_NEGATIVE,
    metavar="SECONDS",
    help="How long an outage of the judge is waited out.",
)
@categories_option
@categoriser_option
@repo_option
@include_option
@redact_option
@db_option
@json_option
def command(
    answers: tuple[Path, ...],
    samples: tuple[Path, ...],
    field_paths: tuple[str, ...],
    name: str | None,
    config: Path | None,
    arm: str | None,
    author: str | None,
    judge: str | None,
    judge_api_base: str | None,
    api_key_env: str | None,
    max_request_cost: float | None,
    categories: Path | None,
    categoriser: str | None,
    repo: Path | None,
    include: tuple[str, ...],
    no_redact: bool,
    db: Path | None,
    as_json: bool,
    **asking: Any,
) -> int:
    """Evaluate answers that were recorded elsewhere.

    ANSWERS are JSON Lines, CSV or Parquet files, inspect_ai logs, promptfoo results, OpenAI batch
    files or, with --map, any other log. A .zip bundle and a gate's decision logs are taken in too,
    and need no other option.
    """
    from evaluator.assistants.config import load_config, read_categories
    from evaluator.cli.sweeping import raise_stops
    from evaluator.code.checkout import Checkout
    from evaluator.depth.rubric import check_rubric
    from evaluator.exchange.bundles import is_bundle
    from evaluator.exchange.decisions import is_decision_log
    from evaluator.exchange.importing import import_answers
    from evaluator.exchange.logs.mapped import parse_map
    from evaluator.loading.samples import load_samples
    from evaluator.sampler.options import SweepOptions
    from evaluator.setups.arms import ARMS
    from evaluator.store.database import open_database

    if any(map(is_bundle, answers)):
        return _import_bundle(answers, name, db, as_json)
    logs = [is_decision_log(path) for path in answers]
    if any(logs):
        if not all(logs):
            raise click.UsageError("import decision logs and answers in separate commands")
        return _import_logs(answers, db, as_json)
    if name is None:
        raise click.UsageError("name the sweep with --name")
    if arm is not None and arm not in ARMS:
        raise click.UsageError(f"unknown arm {arm!r}; choose from {', '.join(ARMS)}")
    for_judge = (judge_api_base, api_key_env, max_request_cost, *asking.values())
    if not judge and (categoriser == "judge" or any(value is not None for value in for_judge)):
        raise click.UsageError("an import asks no model but a judge: name one with --judge")
    options = SweepOptions(name, **asking)
    reach = SetupChoice(
        api_base=judge_api_base, api_key_env=api_key_env, max_request_cost=max_request_cost
    )
    judge_setup = _judge_setup(judge, reach, options) if judge else None
    given = {"arm": arm, "categoriser": categoriser, "judge": judge_setup}
    overrides: dict[str, Any] = {key: value for key, value in given.items() if value}
    if categories:
        overrides["categories"] = read_categories(categories)
    configured = load_config(config) if config else []
    paths = parse_map(field_paths)
    crashes = load_samples(samples, repo=repo, include=include, redact=not no_redact)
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
            checkout=Checkout(repo, redact=not no_redact) if repo else None,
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


def _judge_setup(model: str, reach: SetupChoice, options: "SweepOptions") -> "Setup":
    """Refuses, before anything is stored, a judge that cannot be asked."""
    from evaluator.assistants.kinds import create_assistant
    from evaluator.common.errors import InputError
    from evaluator.sampler.budget import require_price

    try:
        [judge] = reach._replace(models=(model,)).resolve()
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
    database: "Database", imported: "Imported", judge: "Setup", options: "SweepOptions"
) -> "SweepOutcome":
    import sys
    from contextlib import redirect_stdout
    from dataclasses import replace

    from evaluator.reporting.progress import ProgressDisplay
    from evaluator.sampler.sweep import judge_imported

    # The judge as it was given, since its headers are not stored.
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


def _import_bundle(
    files: tuple[Path, ...], name: str | None, db: Path | None, as_json: bool
) -> int:
    from evaluator.exchange.bundles import import_bundle
    from evaluator.store.database import open_database

    context = click.get_current_context()
    unused = [
        option.opts[0]
        for option in context.command.params
        if option.name not in ("answers", "name", "db", "as_json")
        and context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
    ]
    if len(files) > 1 or unused:
        extra = unused[0] if unused else "the other files"
        raise click.UsageError(f"a bundle is a whole sweep, and is taken as it is: drop {extra}")
    with open_database(db, create=True) as database:
        imported = import_bundle(database, files[0], name)
        log.info("New answers: %d. Already held: %d.", imported.added, imported.already_held)
        return show_report(database, imported.sweep, as_json)


def _import_logs(logs: tuple[Path, ...], db: Path | None, as_json: bool) -> int:
    from evaluator.exchange.decisions import import_decisions
    from evaluator.store.database import open_database

    with open_database(db, create=True) as database, database.transaction():
        added = sum(import_decisions(database, path) for path in logs)
    if as_json:
        print_json({"decisions": added})
    else:
        print_text(f"New decisions: {added}. `driftgate feedback` records what came of them.")
    return 0
