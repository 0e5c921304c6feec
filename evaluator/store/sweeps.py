"""Finds the stored sweeps and their setups."""

import json
import re
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

from evaluator.common.errors import InputError, NoSweepError
from evaluator.metrics.agreement import Cutoffs
from evaluator.setups.setup import Setup
from evaluator.store.database import Database

_STEPS_BACK = re.compile(r"(.+)~(\d{1,6})")


@dataclass(frozen=True)
class StoredSweep:
    id: int
    name: str
    series: str | None
    created_at: str
    updated_at: str
    product_version: str
    cutoffs: Cutoffs
    settings: dict[str, Any]
    """How it was last run, such as its caps."""


@dataclass(frozen=True)
class StoredSetup:
    id: int
    sweep: StoredSweep
    setup: Setup
    instructions: str | None
    """The digest of its prompt apart from any sample. None when that is unknown."""
    state: dict[str, Any]
    """Facts found during the sweep, such as the schema mode that the provider accepts."""

    @property
    def name(self) -> str:
        return self.setup.name


def _select(database: Database, clause: str, *parameters: object) -> list[StoredSweep]:
    rows = database.execute(
        "SELECT id, name, series, created_at, updated_at, product_version, cutoffs, settings"
        f" FROM sweeps {clause}",
        parameters,
    )
    return [
        StoredSweep(row_id, name, series, created, updated, version, *_decode(cutoffs, settings))
        for row_id, name, series, created, updated, version, cutoffs, settings in rows
    ]


def _decode(cutoffs: str, settings: str) -> tuple[Cutoffs, dict[str, Any]]:
    return Cutoffs(**json.loads(cutoffs)), json.loads(settings)


def list_sweeps(database: Database) -> list[StoredSweep]:
    """The most recently run sweep comes first."""
    return _select(database, "ORDER BY updated_at DESC, id DESC")


def series_sweeps(database: Database, series: str) -> list[StoredSweep]:
    """The newest comes first."""
    return _select(database, "WHERE series = ? ORDER BY name DESC", series)


def sweep_named(database: Database, name: str) -> StoredSweep | None:
    return next(iter(_select(database, "WHERE name = ?", name)), None)


def find_sweep(database: Database, name: str | None = None) -> StoredSweep:
    """A sweep by name, a series' newest, `series~1` for the one before, or else the latest."""
    if name is not None and (sweep := sweep_named(database, name)):
        return sweep
    sweeps = list_sweeps(database)
    if not sweeps:
        raise NoSweepError(f"{database.path} holds no sweep yet; run `driftgate sweep` first")
    if name is None:
        return sweeps[0]
    stepped = _STEPS_BACK.fullmatch(name)
    series, steps = (stepped[1], int(stepped[2])) if stepped else (name, 0)
    members = series_sweeps(database, series)
    if steps < len(members):
        return members[steps]
    if members:
        raise InputError(f"there is no {name}: the series {series} has only {len(members)} so far")
    recent = ", ".join(sweep.name for sweep in sweeps[:5])
    raise InputError(f"there is no sweep named {name!r}; the latest are: {recent}")


def sweep_setups(database: Database, sweep: StoredSweep) -> list[StoredSetup]:
    rows = database.execute(
        "SELECT id, spec, instructions, state FROM setups WHERE sweep_id = ? ORDER BY id",
        (sweep.id,),
    )
    return [
        StoredSetup(row_id, sweep, Setup.model_validate_json(spec), instructions, json.loads(state))
        for row_id, spec, instructions, state in rows
    ]


def setup_named(database: Database, sweep: StoredSweep, name: str | None) -> StoredSetup:
    """A sweep's setup by its name or its model's. A sweep of one setup needs no name."""
    setups = sweep_setups(database, sweep)
    name = name and normalize("NFC", name)
    matches = [stored for stored in setups if stored.name == name] or [
        stored for stored in setups if name in (None, stored.setup.model, stored.setup.long_name)
    ]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(stored.name) for stored in matches or setups)
    problem = "has several setups" if matches else f"has no setup {name!r}"
    raise InputError(f"the sweep {sweep.name} {problem}; name one of {names}")


def delete_sweep(database: Database, sweep: StoredSweep) -> None:
    """Delete a sweep. Labels belong to crashes, so they and their samples stay."""
    with database.transaction():
        database.execute("DELETE FROM sweeps WHERE id = ?", (sweep.id,))
        database.execute(
            "DELETE FROM prompts"
            " WHERE NOT EXISTS (SELECT 1 FROM cells WHERE prompt_id = prompts.id)"
        )
        database.execute(
            "DELETE FROM samples WHERE id NOT IN (SELECT sample_row FROM cells)"
            " AND crash_key NOT IN (SELECT crash_key FROM labels)"
        )
