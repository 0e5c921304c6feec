"""A sweep's options, progress and outcome, and how it picks its samples and its name."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from evaluator.crashes.sample import Sample
from evaluator.metrics.agreement import Cutoffs
from evaluator.setups.setup import Example
from evaluator.store.sweeps import StoredSetup, StoredSweep


@dataclass(frozen=True)
class SweepOptions:
    name: str
    repeats: int = 10
    series: str | None = None
    concurrency: int | None = None
    """Requests in flight, over all setups. None is 8, or as many as a cluster has threads."""
    max_cost: float | None = None
    max_requests: int | None = None
    patience_s: float | None = None
    cutoffs: Cutoffs | None = None
    examples: tuple[Example, ...] = ()
    """Confirmed diagnoses to show. A setup that has been asked keeps the ones it began with."""
    repo: Path | None = None
    redact: bool = True
    allow_invalid: bool = False
    run_checks: bool = False
    test: str | None = None
    """The command that runs the failing tests, with which each patch is tried."""
    test_timeout_s: float | None = None
    cluster: str | None = None
    batch: bool = False
    wait: bool = True
    """Whether to wait for pending batches to end."""


@dataclass(frozen=True, slots=True)
class Progress:
    stage: str
    done: int
    total: int
    cost: float
    reserved: float = 0.0


@dataclass(frozen=True)
class Stop:
    """Why a sweep, or one of its setups, stopped with work left."""

    message: str
    exit_status: int
    setup: str | None = None

    def __str__(self) -> str:
        return f"{self.setup}: {self.message}" if self.setup else self.message


@dataclass(frozen=True)
class SweepOutcome:
    sweep: StoredSweep
    setups: tuple[StoredSetup, ...]
    """The setups that this run was given."""
    requests: int
    """How many this run sent, including failed requests and a judge's."""
    stops: tuple[Stop, ...]
    interrupted: bool = False

    @property
    def exit_status(self) -> int:
        """A wrong configuration outranks other stops, since no retry would cure it."""
        return min((stop.exit_status for stop in self.stops), default=0)


def spread(samples: Sequence[Sample], limit: int | None) -> list[Sample]:
    """Evenly spaced by id, since neighbours are often alike. The same samples give the same few."""
    if limit is None or limit >= len(samples):
        return list(samples)
    ordered = sorted(samples, key=lambda sample: sample.id)
    return [ordered[(2 * place + 1) * len(ordered) // (2 * limit)] for place in range(limit)]


def fresh_name(prefix: str) -> str:
    """Two sweeps begun in one second must not resume each other."""
    return f"{prefix}-{datetime.now().astimezone():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def is_fresh_name(name: str, prefix: str) -> bool:
    return bool(re.fullmatch(rf"{prefix}-\d{{8}}-\d{{6}}-[0-9a-f]{{4}}", name))


def series_name(series: str) -> str:
    """By the local date, which is the one that a scheduler goes by."""
    return f"{series}-{datetime.now().astimezone():%Y-%m-%d}"
