"""Finds the unfinished sweep of an unnamed `--batch` command, so that it is not paid for twice."""

import logging
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.crashes.sample import Sample
from evaluator.sampler.options import is_fresh_name, series_name, spread
from evaluator.setups.setup import Setup
from evaluator.store.activity import progress
from evaluator.store.batches import pending_batches
from evaluator.store.database import Database
from evaluator.store.plan import sweep_samples
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup, list_sweeps, sweep_setups

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Uncollected:
    name: str
    samples: list[Sample]
    """The samples to continue with: the sweep's stored ones, and any new ones."""


def uncollected_sweep(
    database: Database,
    samples: Sequence[Sample],
    setups: Sequence[Setup],
    series: str | None,
    limit: int | None,
) -> Uncollected | None:
    """The latest batch sweep with work left for one of these setups, on any of these crashes.

    The crashes need not be the same, since a folder gains and loses logs while a batch is pending.
    """
    asked = [_identity(setup) for setup in setups]
    for sweep in list_sweeps(database):
        if sweep.series != series or not any(
            _identity(stored.setup) in asked and _has_work_left(database, stored)
            for stored in sweep_setups(database, sweep)
        ):
            continue
        planned = [load_sample(database, row) for _, row, _ in sweep_samples(database, sweep)]
        kept, new = _split(samples, planned)
        if series and sweep.name != series_name(series):
            # New crashes wait for the series' next sweep, or this one might never finish.
            return Uncollected(sweep.name, planned)
        if limit is not None:
            new = spread(new, max(limit - len(planned), 0))
        # A sweep that the user named gains samples only under its name.
        if kept and (series or is_fresh_name(sweep.name, "sweep") or not new):
            return Uncollected(sweep.name, kept + _with_free_ids(new, planned))
    return None


def _with_free_ids(new: Sequence[Sample], planned: Sequence[Sample]) -> list[Sample]:
    """A rotated log gives a new crash an old one's id, which a sweep cannot hold twice."""
    taken = {sample.id for sample in planned}
    if clashing := [sample.id for sample in new if sample.id in taken]:
        logger.warning(
            "Left for the next sweep, as this one has other crashes of the same ids: %s.",
            ", ".join(clashing),
        )
    return [sample for sample in new if sample.id not in taken]


def _identity(setup: Setup) -> dict[str, object]:
    """Ignore the examples, since more may have been confirmed while the batch was pending."""
    return setup.identity() | {"examples": None}


def _has_work_left(database: Database, stored: StoredSetup) -> bool:
    if pending_batches(database, stored) or "due" in stored.state.get("batch_files", {}).values():
        return True
    # Older databases mark a batch sweep with `batch_order`.
    was_batched = not stored.sweep.settings.keys().isdisjoint(("batch", "batch_order"))
    # A series goes on to its next night as soon as nothing is pending.
    return was_batched and not stored.sweep.series and operator.lt(*progress(database, stored))


def _split(given: Sequence[Sample], planned: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    """The planned samples that are still given, and the given samples that are new.

    Crashes are matched by text, since a crash's id changes when its log gains another crash.
    """
    by_id = {sample.id: sample for sample in planned}
    same = {one.id for one in given if one.id in by_id and _crash(by_id[one.id]) == _crash(one)}
    unmatched = {_crash(sample): sample for sample in planned if sample.id not in same}
    kept, new = [], []
    for sample in given:
        if twin := by_id[sample.id] if sample.id in same else unmatched.pop(_crash(sample), None):
            kept.append(twin)
        else:
            new.append(sample)
    return kept, new


def _crash(sample: Sample) -> tuple[str, str | None]:
    return sample.trace, sample.question
