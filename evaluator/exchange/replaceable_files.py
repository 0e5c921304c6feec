"""Recognises files that driftgate wrote, which a later run may replace.

The content decides, so a nightly job also works on a fresh machine.
"""

import json
from collections.abc import Collection
from pathlib import Path

from evaluator.inputs.rows import read_records


def has_columns(path: Path, columns: Collection[str]) -> bool:
    """Whether every row has exactly these columns."""
    rows = read_records(path, expected_columns=columns)
    return all(row.values.keys() == set(columns) for row in rows)


def is_policy(path: Path) -> bool:
    return bool(json.loads(path.read_bytes())["format"] == "driftgate-policy")


def is_html_report(path: Path) -> bool:
    with path.open("rb") as page:
        return " · driftgate</title>".encode() in page.read(4096)
