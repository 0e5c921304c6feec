"""Runs a sweep and reads it back as DataFrames, from a script or a notebook."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from evaluator.common.errors import InputError, StoppedError
from evaluator.crashes.sample import Sample
from evaluator.exchange.exporting import answer_rows
from evaluator.loading.samples import load_samples
from evaluator.metrics.summary import METRICS
from evaluator.reporting.progress import ProgressDisplay
from evaluator.results.cache import cell_summaries
from evaluator.sampler import sweep
from evaluator.sampler.options import Progress, SweepOptions, SweepOutcome, fresh_name, spread
from evaluator.sampler.setup_choice import MOST_REPEATS, SetupChoice
from evaluator.setups.setup import Setup
from evaluator.store.database import Database, open_database
from evaluator.store.sweeps import find_sweep, sweep_setups

if TYPE_CHECKING:
    import pandas as pd

_Item = TypeVar("_Item", str, float)


def run_sweep(
    samples: str | Path | Sequence[str | Path] = (),
    *,
    model: str | Sequence[str] = (),
    arm: str | Sequence[str] = (),
    temperature: float | Sequence[float] = (),
    api_base: str | None = None,
    api_key_env: str | None = None,
    config: str | Path | None = None,
    repeats: int = 10,
    limit: int | None = None,
    name: str | None = None,
    repo: str | Path | None = None,
    test: str | None = None,
    test_timeout_s: float | None = None,
    max_cost: float | None = None,
    max_requests: int | None = None,
    max_request_cost: float | None = None,
    db: str | Path | None = None,
) -> str:
    """Run a sweep as `driftgate sweep` does, and return its name.

    Progress goes to a terminal's standard error, or else to the `evaluator` logger at INFO.
    Raises DriftgateError when it stops with work left. The same `name` then resumes it.
    """
    for key, value in (("repeats", repeats), ("limit", limit), ("max_requests", max_requests)):
        if value is not None and value < 1:
            raise InputError(f"{key} must be at least 1, not {value}")
    if repeats > MOST_REPEATS:
        raise InputError(f"repeats must be at most {MOST_REPEATS}, not {repeats}")
    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise InputError(f"max_cost must be a number of dollars, not {max_cost}")
    if max_request_cost is not None and not 0 < max_request_cost < math.inf:
        raise InputError(f"max_request_cost must be above 0 dollars, not {max_request_cost}")
    choice = SetupChoice(
        models=_as_tuple(model),
        arms=_as_tuple(arm),
        temperatures=_as_tuple(temperature),
        api_base=api_base,
        api_key_env=api_key_env,
        config=Path(config) if config else None,
        max_request_cost=max_request_cost,
    )
    options = SweepOptions(
        name=name or fresh_name("sweep"),
        repeats=repeats,
        max_cost=max_cost,
        max_requests=max_requests,
        cutoffs=choice.cutoffs(),
        repo=Path(repo) if repo else None,
        test=test,
        test_timeout_s=test_timeout_s,
    )
    setups = choice.resolve()
    paths = [samples] if isinstance(samples, str | Path) else samples
    crashes = spread(load_samples([Path(path) for path in paths], repo=options.repo), limit)
    with open_database(db, create=True) as database:
        outcome = _on_own_thread(database, crashes, setups, options)
    if outcome.stops or outcome.interrupted:
        reasons = "; ".join(map(str, outcome.stops))
        kind = InputError if outcome.exit_status == InputError.exit_status else StoppedError
        raise kind(f"{reasons}. Resume with name={options.name!r}")
    return options.name


def _as_tuple(given: _Item | Sequence[_Item]) -> tuple[_Item, ...]:
    return (given,) if isinstance(given, str | int | float) else tuple(given)


def _on_own_thread(
    database: Database, samples: list[Sample], setups: list[Setup], options: SweepOptions
) -> SweepOutcome:
    """A notebook's thread already runs an event loop, so the sweep cannot start one there."""
    interrupted = threading.Event()
    with ProgressDisplay() as display, ThreadPoolExecutor(1) as thread:

        def on_progress(progress: Progress) -> None:
            if interrupted.is_set():
                raise KeyboardInterrupt
            display(progress)

        running = thread.submit(sweep.run_sweep, database, samples, setups, options, on_progress)
        try:
            # A wait with no timeout would miss a Ctrl+C that was delivered to another thread.
            while not running.done():
                wait([running], timeout=0.2)
        except KeyboardInterrupt:
            interrupted.set()
        return running.result()


def load_cells(name: str | None = None, *, db: str | Path | None = None) -> "pd.DataFrame":
    """One row for each sample and setup of a sweep, with the keys of the report's cells."""
    import pandas as pd

    with open_database(db) as database:
        setups = sweep_setups(database, find_sweep(database, name))
        rows = [cell.as_json() for setup in setups for _, cell in cell_summaries(database, setup)]
    # Nullable types keep an unknown value from reading as false, or as true.
    types = {key: "boolean" if metric.yes_or_no else "float64" for key, metric in METRICS.items()}
    return pd.DataFrame(rows).astype(types)


def load_answers(name: str | None = None, *, db: str | Path | None = None) -> "pd.DataFrame":
    """One row for each answer of a sweep, with the keys of an export."""
    import pandas as pd

    with open_database(db) as database:
        return pd.DataFrame(answer_rows(database, find_sweep(database, name)))
