"""Recognises files that driftgate wrote, which a later run may replace.

The content decides, so a nightly job also works on a fresh machine.
"""

import json
from collections.abc import Collection
from pathlib import Path

from evaluator.answers.repair import repair_prose
from evaluator.exchange.archives import member_names
from evaluator.exchange.exporting import answer_rows
from evaluator.exchange.formats import format_of
from evaluator.inputs.rows import read_records
from evaluator.store.database import Database
from evaluator.store.labels import hypothesis_key
from evaluator.store.sweeps import StoredSweep


def is_bundle(path: Path) -> bool:
    return set(member_names(path)) == {"driftgate.json", "samples.jsonl", "cells.jsonl"}


def is_answers_export(path: Path, database: Database, sweep: StoredSweep) -> bool:
    """False if someone has added a column, or a verdict that was never imported."""
    example = next(answer_rows(database, sweep), None)
    labels = database.execute(
        "SELECT hypothesis, confirmed FROM labels WHERE confirmed IS NOT NULL"
    )
    verdicts = {
        (hypothesis_key(text), "confirmed" if right else "refuted") for text, right in labels
    }
    for record in format_of(path).records(path):
        row = {key: value for key, value in record.values.items() if value not in (None, "")}
        if not {"driftgate", "valid"} <= row.keys() or (example and row.keys() - example.keys()):
            return False
        if "verdict" in row:
            hypothesis = repair_prose(str(row.get("hypothesis"))).value
            if (hypothesis_key(hypothesis), row["verdict"]) not in verdicts:
                return False
    return True


def has_columns(path: Path, columns: Collection[str]) -> bool:
    """Whether every row has exactly these columns."""
    rows = read_records(path, expected_columns=columns)
    return all(row.values.keys() == set(columns) for row in rows)


def is_policy(path: Path) -> bool:
    return bool(json.loads(path.read_bytes())["format"] == "driftgate-policy")


def is_html_report(path: Path) -> bool:
    with path.open("rb") as page:
        return " · driftgate</title>".encode() in page.read(4096)
