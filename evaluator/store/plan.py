"""Starts or extends a sweep, and refuses changes that would mix incomparable answers."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from evaluator.common.clock import now
from evaluator.common.errors import InputError
from evaluator.common.secrets import masked_alike, redact, redact_variables
from evaluator.crashes.sample import Sample
from evaluator.metrics.agreement import Cutoffs
from evaluator.setups.setup import Setup
from evaluator.store.batches import pending_batches
from evaluator.store.cells import plan_cell
from evaluator.store.crash_keys import find_crash_key
from evaluator.store.database import Database
from evaluator.store.samples import load_sample, store_sample
from evaluator.store.sweeps import StoredSetup, StoredSweep, find_sweep, sweep_named, sweep_setups
from evaluator.version import VERSION

_IDENTITY = ("id", "fingerprint")
_SEEN_BY_ASSISTANTS = ("trace", "sources", "excerpts", "commit", "question", "screenshots")
_OF_SWEEP = (
    "FROM samples WHERE id IN"
    " (SELECT sample_row FROM cells JOIN setups ON setups.id = setup_id WHERE sweep_id = ?)"
)

logger = logging.getLogger(__name__)


def plan_sweep(
    database: Database,
    name: str,
    samples: Sequence[Sample],
    setups: Sequence[Setup],
    repeats: int,
    *,
    instructions: Mapping[str, str],
    series: str | None = None,
    cutoffs: Cutoffs | None = None,
    settings: Mapping[str, Any] | None = None,
) -> StoredSweep:
    """Plan at least `repeats` answers for each sample and setup, in one transaction.

    `instructions` has each setup's prompt digest, by setup name.
    """
    with database.transaction():
        sweep = register_sweep(database, name, series=series, cutoffs=cutoffs, settings=settings)
        rows = register_samples(database, sweep, samples)
        for setup in setups:
            stored = register_setup(database, sweep, setup, instructions[setup.name])
            for row in rows.values():
                plan_cell(database, stored, row, repeats)
    return sweep


def register_sweep(
    database: Database,
    name: str,
    *,
    series: str | None = None,
    cutoffs: Cutoffs | None = None,
    settings: Mapping[str, Any] | None = None,
) -> StoredSweep:
    """Cut-offs and settings that are not given stay as they were."""
    if not name.strip():
        raise InputError("a sweep's name cannot be blank")
    before = sweep_named(database, name)
    cutoffs = cutoffs or (before.cutoffs if before else Cutoffs())
    settings = {**(before.settings if before else {}), **(settings or {})}
    database.execute(
        "INSERT INTO sweeps (name, series, created_at, updated_at, product_version, cutoffs,"
        " settings) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
        " updated_at = excluded.updated_at, cutoffs = excluded.cutoffs,"
        " settings = excluded.settings",
        (name, series, now(), now(), VERSION, json.dumps(asdict(cutoffs)), json.dumps(settings)),
    )
    if before and before.cutoffs != cutoffs:
        for stored in sweep_setups(database, before):
            mark_stale(database, stored)
    return find_sweep(database, name)


def register_samples(
    database: Database, sweep: StoredSweep, samples: Sequence[Sample]
) -> dict[str, int]:
    """Store the samples and return their rows by id."""
    by_name = {name: (row, digest) for name, row, digest in sweep_samples(database, sweep)}
    rows_by_key = dict(database.execute(f"SELECT crash_key, id {_OF_SWEEP}", (sweep.id,)))
    rows, kept = {}, 0
    for sample in samples:
        row, digest = by_name.get(sample.id, (None, None))
        key = None if row else find_crash_key(database, sample)
        asked = sample
        # An id changes with the fingerprint, and when one of the crash's first words is masked.
        if digest != sample.content_digest and (first_row := row or rows_by_key.get(key)):
            first = load_sample(database, first_row)
            parts = [k for k in _SEEN_BY_ASSISTANTS if getattr(first, k) != getattr(sample, k)]
            if _is_same_sample(first, sample, upgraded=sweep.product_version != VERSION):
                _refuse_unmasked_secret(first, sample, sweep)
                asked = sample.changed(**{k: getattr(first, k) for k in (*_IDENTITY, *parts)})
                kept += bool(parts)
            elif row:
                raise InputError(
                    f"the sample {sample.id} has changed ({', '.join(parts)}) since the sweep "
                    f"{sweep.name} asked about it; use a new --name"
                )
        rows[sample.id] = store_sample(database, asked, key)
    if kept:
        logger.info(
            "The sweep %s keeps %d of its samples as it first read them. "
            "Under a new --name, they and their code would be read afresh.",
            *(sweep.name, kept),
        )
    return rows


def _is_same_sample(first: Sample, given: Sample, *, upgraded: bool) -> bool:
    """Whether the two differ only in how driftgate read them, so that the sweep can resume.

    What is masked depends on the secret variables that are set at the time. Which code is attached
    depends on the version of driftgate.
    """
    code = [(each.commit, each.sources.keys(), each.excerpts) for each in (first, given)]
    reselected = upgraded and first.commit in (None, given.commit)
    if first.screenshots != given.screenshots or not (code[0] == code[1] or reselected):
        return False
    return all(masked_alike(old, new) for old, new in _changed_texts(first, given))


def _changed_texts(first: Sample, given: Sample) -> list[tuple[str, str]]:
    texts = [(first.trace, given.trace), (first.question or "", given.question or "")]
    texts += [(text, given.sources.get(path, text)) for path, text in first.sources.items()]
    return [(old, new) for old, new in texts if old != new]


def _refuse_unmasked_secret(first: Sample, given: Sample, sweep: StoredSweep) -> None:
    """A resumed sweep sends its stored sample, in which it masks only the secret variables."""
    sent = (redact_variables(old) for old, _ in _changed_texts(first, given))
    if any(redact(text) != text for text in sent):
        raise InputError(
            f"the sweep {sweep.name} stored {given.id} with a secret that is now masked, and would "
            "send it again; use a new --name, or give --no-redact if it began with that"
        )


def sweep_samples(database: Database, sweep: StoredSweep) -> Iterator[tuple[str, int, str]]:
    return database.execute(f"SELECT name, id, content_digest {_OF_SWEEP}", (sweep.id,))


def register_setup(
    database: Database, sweep: StoredSweep, setup: Setup, instructions: str | None
) -> StoredSetup:
    """Add a setup, or update the stored one's connection and analysis settings."""
    before = _find_setup(database, sweep, setup.name)
    if before and has_begun(database, before):
        _refuse_changes(before, setup, instructions)
    database.execute(
        "INSERT INTO setups (sweep_id, name, spec, instructions, analysis_version)"
        " VALUES (?, ?, ?, ?, 0) ON CONFLICT DO UPDATE SET spec = excluded.spec,"
        " instructions = excluded.instructions",
        (sweep.id, setup.name, setup.model_dump_json(), instructions),
    )
    if before and _analysis_settings(before.setup) != _analysis_settings(setup):
        mark_stale(database, before)
    stored = _find_setup(database, sweep, setup.name)
    assert stored is not None
    return stored


def _find_setup(database: Database, sweep: StoredSweep, name: str) -> StoredSetup | None:
    return next((stored for stored in sweep_setups(database, sweep) if stored.name == name), None)


def has_answers(database: Database, stored: StoredSetup) -> bool:
    query = "SELECT 1 FROM cells WHERE setup_id = ? AND answered > 0 LIMIT 1"
    return database.value(query, (stored.id,)) is not None


def has_begun(database: Database, stored: StoredSetup) -> bool:
    """Whether the setup has answers, or a pending batch."""
    return has_answers(database, stored) or bool(pending_batches(database, stored))


def _analysis_settings(setup: Setup) -> tuple[object, ...]:
    return setup.identity(), setup.answer_map, setup.categoriser, setup.judge is None


def _refuse_changes(before: StoredSetup, setup: Setup, instructions: str | None) -> None:
    where = f"the setup {setup.name} of the sweep {before.sweep.name}"
    if before.setup.imported != setup.imported:
        kind = "imported" if before.setup.imported else "swept"
        raise InputError(f"{where} holds {kind} answers, which cannot be mixed; use a new --name")
    old, new = before.setup.identity(), setup.identity()
    changes = [_change(key, old[key], new[key]) for key in old if old[key] != new[key]]
    judges = [judge.identity() for judge in (before.setup.judge, setup.judge) if judge]
    if len(judges) == 2 and judges[0] != judges[1]:
        changes.append("the judge")
    if not changes and before.instructions != instructions:
        changes.append("the prompt's wording")
    if changes:
        raise InputError(f"{where} has changed: {'; '.join(changes)}. Use a new --name")


def _change(key: str, old: object, new: object) -> str:
    if key in ("template", "examples", "categories"):
        return f"the prompt's {key}"
    return f"{key} was {'unset' if old is None else old}, now {'unset' if new is None else new}"


def mark_stale(database: Database, stored: StoredSetup) -> None:
    """Have a setup's answers analysed again, the next time that they are read."""
    database.execute("UPDATE cells SET revision = revision + 1 WHERE setup_id = ?", (stored.id,))
