"""What a sweep is told, and what it tells back."""

from dataclasses import dataclass
from pathlib import Path

from evaluator.metrics.summary import Cutoffs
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
    cluster: str | None = None


@dataclass(frozen=True, slots=True)
class Progress:
    stage: str
    done: int
    total: int
    cost: float


@dataclass(frozen=True)
class Stop:
    """Why work is left."""

    message: str
    exit_status: int
    setup: str | None = None

    def __str__(self) -> str:
        return f"{self.setup}: {self.message}" if self.setup else self.message


@dataclass(frozen=True)
class SweepOutcome:
    sweep: StoredSweep
    setups: tuple[StoredSetup, ...]
    """Those that this run was given."""
    requests: int
    """Sent by this run, failed ones and a judge's included."""
    stops: tuple[Stop, ...]
    interrupted: bool = False

    @property
    def exit_status(self) -> int:
        """A wrong configuration outranks other stops, since no retry would cure it."""
        return min((stop.exit_status for stop in self.stops), default=0)
