"""Writes what the text models read from the recorded experiment, which the dashboard ships with.

Run it after changing the recording, or how stories or categories are read:

python -m tools.recorded_readings
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from evaluator.answers.stories import can_compare
from evaluator.exchange.importing import import_answers
from evaluator.exchange.recorded import READINGS, SWEEP_NAME, recording_path
from evaluator.loading.samples import load_samples
from evaluator.results.cache import refresh
from evaluator.store.database import open_database
from evaluator.store.sweeps import sweep_setups


def stored_readings(database):
    return database.execute(
        "SELECT setups.name, samples.name, text_reading FROM cells"
        " JOIN setups ON setups.id = setup_id JOIN samples ON samples.id = sample_row ORDER BY 1, 2"
    ).fetchall()


def main():
    if not can_compare():
        sys.exit("The text models could not be loaded.")
    with (
        tempfile.TemporaryDirectory() as folder,
        open_database(Path(folder, "recorded.db"), create=True) as database,
    ):
        sweep = import_answers(database, SWEEP_NAME, [recording_path()], load_samples([])).sweep
        for stored in sweep_setups(database, sweep):
            refresh(database, stored)
        READINGS.write_bytes(gzip.compress(json.dumps(stored_readings(database)).encode(), mtime=0))
    print(f"{READINGS}: {READINGS.stat().st_size // 1024} kB")


if __name__ == "__main__":
    main()
