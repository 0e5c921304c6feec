"""Chooses some of the samples, and a name for the sweep."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from evaluator.crashes.sample import Sample


def spread(samples: Sequence[Sample], limit: int | None) -> list[Sample]:
    """Evenly spaced by id, since neighbours are often alike. The same samples give the same few."""
    if limit is None or limit >= len(samples):
        return list(samples)
    ordered = sorted(samples, key=lambda sample: sample.id)
    return [ordered[(2 * place + 1) * len(ordered) // (2 * limit)] for place in range(limit)]


def fresh_name(prefix: str) -> str:
    """Two sweeps begun in one second must not resume each other."""
    return f"{prefix}-{datetime.now().astimezone():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def series_name(series: str) -> str:
    """By the local date, which is the one that a scheduler goes by."""
    return f"{series}-{datetime.now().astimezone():%Y-%m-%d}"
