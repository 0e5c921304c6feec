"""What running a verification step showed. Reading a stored result needs no sandbox."""

import json
from enum import StrEnum


class Outcome(StrEnum):
    DISCRIMINATES = "discriminates"
    SAME = "same"
    ERROR = "error"


def run_outcome(record: str) -> str | None:
    """`discriminates`, `same` or `error`. None when nothing was run."""
    try:
        return Outcome(json.loads(record)["outcome"]).value
    except (ValueError, KeyError, TypeError):
        return None
