"""The third-party runs in ../shared, imported as `driftgate import` would import them."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evaluator.exchange.importing import import_answers
from evaluator.loading.samples import load_samples
from evaluator.store.database import Database, open_database
from evaluator.store.sweeps import StoredSetup, sweep_named, sweep_setups

SHARED = Path(__file__).resolve().parents[2] / "shared"
IN_PROSE = ("java-gpt-4o", "java-gpt-3.5", "python-gpt-4o")


def add_database_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", type=Path, help="keep the imports here, for the next benchmark")


@contextmanager
def runs_database(path: Path | None) -> Iterator[Database]:
    if not SHARED.is_dir():
        print("Skipped: the recorded runs are not in ../shared.")
        raise SystemExit
    with (
        tempfile.TemporaryDirectory() as folder,
        open_database(path or Path(folder, "runs.db"), create=True) as database,
    ):
        yield database


def _imported(
    database: Database, name: str, answers: Path, samples: Path, **options: Any
) -> list[StoredSetup]:
    sweep = sweep_named(database, name)
    if sweep is None:
        sweep = import_answers(database, name, [answers], load_samples([samples]), **options).sweep
    return sweep_setups(database, sweep)


def prose_run(database: Database, name: str, *, stories: bool = False) -> StoredSetup:
    """Its truth is a place, which needs no text model. Comparing `stories` takes minutes."""
    files = (SHARED / f"recorded-answers/{name}.{part}.jsonl.gz" for part in ("answers", "samples"))
    if stories:
        return _imported(database, f"{name}-stories", *files)[0]
    return _imported(database, name, *files, overrides={"categoriser": "none"})[0]


def prose_runs(database: Database) -> dict[str, StoredSetup]:
    return {name: prose_run(database, name) for name in IN_PROSE}


def cause_runs(database: Database) -> list[StoredSetup]:
    """Their explanations have a model's verdict, and a fix that was tried."""
    files = (SHARED / f"recent-answers/causes.{part}.jsonl.gz" for part in ("answers", "samples"))
    reading = {"field_paths": {"verdict": "cause_right"}, "overrides": {"arm": "free-text"}}
    return _imported(database, "causes", *files, author="the study's judge", **reading)


def vote_runs(database: Database) -> dict[str, StoredSetup]:
    """These hold places and no text."""
    files = (SHARED / f"recorded-votes/{part}.jsonl" for part in ("answers", "samples"))
    return {stored.name: stored for stored in _imported(database, "votes", *files)}
