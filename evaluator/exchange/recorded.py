"""The recorded experiment that ships with the product, as a database in the user's cache."""

import gzip
import hashlib
import json
import shlex
from pathlib import Path

from filelock import FileLock

from evaluator.common.digest import digest
from evaluator.common.folders import bundled_folder, cache_folder
from evaluator.exchange.importing import import_answers
from evaluator.loading.samples import load_samples
from evaluator.results.cache import setup_summary
from evaluator.store.database import open_database
from evaluator.store.sweeps import sweep_named, sweep_setups
from evaluator.version import VERSION

SWEEP_NAME = "recorded-experiment"
EXAMPLE_SAMPLE = "stock-ledger"
READINGS = Path(__file__).with_name("recorded_readings.json.gz")
"""The recording's `TextReading`s by setup and sample, so that its stories need no download.
`python -m tools.recorded_readings` writes them."""


def recording_path() -> Path:
    return bundled_folder("results") / "experiment.jsonl.gz"


def import_command() -> str:
    return f"driftgate import {shlex.quote(str(recording_path()))} --name recorded"


def recorded_database() -> Path | None:
    """Import the recording once and return its database. None when it is not installed."""
    recording = recording_path()
    if not recording.is_file():
        return None
    readings = READINGS.read_bytes()
    name = digest(VERSION, hashlib.sha256(recording.read_bytes() + readings).hexdigest())[:16]
    path = cache_folder() / "recorded" / f"{name}.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")), open_database(path, create=True) as database:
        if not sweep_named(database, SWEEP_NAME):
            sweep = import_answers(database, SWEEP_NAME, [recording], load_samples([])).sweep
            database.execute_many(
                "UPDATE cells SET text_reading = ?3"
                " WHERE setup_id = (SELECT id FROM setups WHERE name = ?1)"
                " AND sample_row = (SELECT id FROM samples WHERE name = ?2)",
                json.loads(gzip.decompress(readings)),
            )
            for stored in sweep_setups(database, sweep):
                setup_summary(database, stored)
    return path
