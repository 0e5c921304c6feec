"""`driftgate import`."""

import logging
from pathlib import Path
from typing import Any

import click

from evaluator.cli.options import (
    EXISTING_FILE,
    db_option,
    include_option,
    json_option,
    redact_option,
    repo_option,
)
from evaluator.cli.output import print_json, print_text
from evaluator.cli.show_report import show_report
from evaluator.sampler.setup_choice import SetupChoice

log = logging.getLogger(__name__)


@click.command("import")
@click.argument("answers", nargs=-1, required=True, type=EXISTING_FILE)
@click.option(
    "--samples",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="The crashes that were answered. May be repeated. Default: the bundled ones.",
)
@click.option("--name", help="The sweep to create or add to.")
@click.option(
    "--config", type=EXISTING_FILE, help="A TOML file whose setups say how to read the replies."
)
@click.option("--categories", type=EXISTING_FILE, help="Your own categories, as TOML or JSON.")
@click.option(
    "--categoriser",
    type=click.Choice(["embedding", "none"]),
    help="Who reads a category from a hypothesis. Default: embedding.",
)
@repo_option
@include_option
@redact_option
@db_option
@json_option
def command(
    answers: tuple[Path, ...],
    samples: tuple[Path, ...],
    name: str | None,
    config: Path | None,
    categories: Path | None,
    categoriser: str | None,
    repo: Path | None,
    include: tuple[str, ...],
    no_redact: bool,
    db: Path | None,
    as_json: bool,
) -> int:
    """Evaluate answers that were recorded elsewhere.

    ANSWERS are JSON Lines, CSV or Parquet files. A gate's decision logs are taken in too, and
    need no other option.
    """
    from evaluator.crashes.checkout import Checkout
    from evaluator.crashes.loading import load_samples
    from evaluator.depth.rubric import check_rubric
    from evaluator.setups.config import load_config
    from evaluator.setups.files import read_categories
    from evaluator.store.database import open_database
    from evaluator.store.decisions import is_decision_log
    from evaluator.store.importing import import_answers

    logs = [is_decision_log(path) for path in answers]
    if any(logs):
        if not all(logs):
            raise click.UsageError("import decision logs and answers in separate commands")
        return _import_logs(answers, db, as_json)
    if name is None:
        raise click.UsageError("name the sweep with --name")
    overrides: dict[str, Any] = {"categoriser": categoriser} if categoriser else {}
    if categories:
        overrides["categories"] = read_categories(categories)
    configured = load_config(config) if config else []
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
            configured=configured,
            overrides=overrides,
            cutoffs=SetupChoice(config=config).cutoffs(),
            checkout=Checkout(repo, redact=not no_redact) if repo else None,
        )
        log.info("New answers: %d. Already held: %d.", imported.added, imported.already_held)
        return show_report(database, imported.sweep, as_json)


def _import_logs(logs: tuple[Path, ...], db: Path | None, as_json: bool) -> int:
    from evaluator.store.database import open_database
    from evaluator.store.decisions import import_decisions

    with open_database(db, create=True) as database, database.transaction():
        added = sum(import_decisions(database, path) for path in logs)
    if as_json:
        print_json({"decisions": added})
    else:
        print_text(f"New decisions: {added}. `driftgate feedback` records what came of them.")
    return 0
