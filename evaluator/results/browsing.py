"""Sorts, filters and pages a sweep's cells in SQL, without reading their JSON or their answers."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, get_args

from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, StoredSweep

Measure = Literal[
    "stability", "entropy", "cause_certainty", "jaccard", "falsifiability", "region_consensus"
]
MEASURES: tuple[Measure, ...] = get_args(Measure)
Order = Literal["worst", "best", "name"]

_SPOTS_PER_UNIT = 25
_IN_SWEEP = (
    "EXISTS (SELECT 1 FROM cells INDEXED BY cells_by_sample JOIN setups ON setups.id = setup_id"
    " WHERE sample_row = samples.id AND sweep_id = ?1)"
)
_HAS_LABEL = (
    "EXISTS (SELECT 1 FROM labels given WHERE crash_key = samples.crash_key AND {}"
    " AND (category IS NOT NULL OR locations <> '[]' OR confirmed IS NOT NULL OR cannot_tell)"
    " AND NOT EXISTS (SELECT 1 FROM labels newer WHERE newer.crash_key = given.crash_key"
    " AND newer.author = given.author AND newer.hypothesis IS given.hypothesis"
    " AND newer.id > given.id))"
)


@dataclass(frozen=True)
class CellFilter:
    """A sample passes when one of its cells, among these setups, meets every condition."""

    setup_ids: tuple[int, ...]
    search: str = ""
    pattern: str | None = None
    label: str | None = None
    correct: bool | None = None

    def where(self) -> tuple[str, list[Any]]:
        conditions = {
            "pattern = ?": self.pattern,
            "label = ?": self.label,
            "correct = ?": self.correct,
            "instr(lower(sample_id), lower(?))": self.search.strip() or None,
        }
        given = {sql: value for sql, value in conditions.items() if value is not None}
        setups = f"setup_id IN ({_placeholders(self.setup_ids)})"
        return " AND ".join([setups, *given]), [*self.setup_ids, *given.values()]


@dataclass(frozen=True, slots=True)
class CellValue:
    sample_id: str
    setup_id: int
    value: float | None
    complete: bool
    pattern: str | None
    correct: bool | None
    judged_on: str | None


@dataclass(frozen=True, slots=True)
class Spot:
    """Complete cells of one pattern that lie together on a map of cause certainty and a measure."""

    certainty: float
    value: float
    pattern: str | None
    cells: int
    sample_id: str
    setup_id: int
    """With `sample_id`, one of the cells."""
    square: tuple[int, int]


def _placeholders(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def _column(measure: Measure) -> str:
    if measure not in MEASURES:
        raise ValueError(f"{measure!r} is not a stored measure")
    return measure


def count_samples(database: Database, wanted: CellFilter) -> int:
    where, values = wanted.where()
    query = f"SELECT count(DISTINCT sample_id) FROM cell_summaries WHERE {where}"
    return int(database.value(query, values))


def sample_page(
    database: Database, wanted: CellFilter, measure: Measure, order: Order, limit: int, offset: int
) -> list[str]:
    """Sample ids by the mean of their complete cells. Those without a value come last."""
    where, values = wanted.where()
    direction = "ASC" if (order == "worst") != (measure == "entropy") else "DESC"
    by_value = f"avg(iif(complete, {_column(measure)}, NULL)) {direction} NULLS LAST,"
    rows = database.execute(
        f"SELECT sample_id FROM cell_summaries WHERE {where} GROUP BY sample_id"
        f" ORDER BY {'' if order == 'name' else by_value} sample_id LIMIT ? OFFSET ?",
        [*values, limit, offset],
    )
    return [sample_id for (sample_id,) in rows]


def cell_values(
    database: Database, setups: Sequence[StoredSetup], sample_ids: Sequence[str], measure: Measure
) -> list[CellValue]:
    rows = database.execute(
        f"SELECT sample_id, setup_id, {_column(measure)}, complete, pattern, correct,"
        " json_extract(summary, '$.judged_on')"
        f" FROM cell_summaries WHERE setup_id IN ({_placeholders(setups)})"
        f" AND sample_id IN ({_placeholders(sample_ids)})",
        [*(stored.id for stored in setups), *sample_ids],
    )
    return [
        CellValue(
            name, setup, value, bool(done), pattern, None if right is None else bool(right), on
        )
        for name, setup, value, done, pattern, right, on in rows
    ]


def _square(measure: Measure) -> str:
    sides = ("cause_certainty", _column(measure))
    return ", ".join(f"CAST({side} * {_SPOTS_PER_UNIT} + 0.5 AS INTEGER)" for side in sides)


def spots(database: Database, wanted: CellFilter, measure: Measure) -> list[Spot]:
    """Bins any number of cells into a few hundred spots. The largest is first."""
    where, values = wanted.where()
    # Beside min(), SQLite takes the bare `setup_id` from the same row.
    rows = database.execute(
        f"SELECT avg(cause_certainty), avg({_column(measure)}), pattern, count(*), min(sample_id),"
        f" setup_id, {_square(measure)} FROM cell_summaries WHERE {where} AND complete"
        f" AND cause_certainty IS NOT NULL AND {measure} IS NOT NULL"
        " GROUP BY 7, 8, pattern ORDER BY 4 DESC",
        values,
    )
    return [Spot(*row[:6], row[6:]) for row in rows]  # type: ignore[call-arg]


def cells_at(
    database: Database, wanted: CellFilter, measure: Measure, spot: Spot, limit: int
) -> list[tuple[str, int]]:
    """The sample id and the setup's id of the first cells in a spot."""
    where, values = wanted.where()
    return database.execute(
        f"SELECT sample_id, setup_id FROM cell_summaries WHERE {where} AND complete"
        f" AND pattern IS ? AND ({_square(measure)}) = (?, ?) ORDER BY 1, 2 LIMIT ?",
        [*values, spot.pattern, *spot.square, limit],
    ).fetchall()


def sample_ids(database: Database, sweep: StoredSweep, limit: int) -> list[str]:
    """The first sample ids in alphabetical order, including unanswered samples."""
    query = f"SELECT name FROM samples WHERE {_IN_SWEEP} ORDER BY name LIMIT ?2"
    return [name for (name,) in database.execute(query, (sweep.id, limit))]


def next_to_label(
    database: Database,
    sweep: StoredSweep,
    author: str,
    after: str = "",
    wanted: Collection[str] = (),
) -> str | None:
    """The id of the next sample that the author has not labelled, after the crash key `after`.

    First come the `wanted` ids and those that nobody has labelled. Last come those that are still
    wanted despite the author's label. Each group is ordered by crash key, a digest that is
    independent of the answers, so the labels are a random sample wherever labelling stops.
    """
    is_wanted = "name IN (SELECT value FROM json_each(?4))"
    not_own = f"NOT {_HAS_LABEL.format('author = ?3')}"
    groups = (f"{is_wanted} AND {not_own}", f"NOT {_HAS_LABEL.format('TRUE')}", not_own, is_wanted)
    values = (sweep.id, after, author, json.dumps(list(wanted)))
    for group, side in product(groups, "><"):
        query = (
            f"SELECT name, ?4 FROM samples INDEXED BY samples_by_crash WHERE crash_key {side} ?2"
            f" AND {group} AND {_IN_SWEEP} ORDER BY crash_key LIMIT 1"
        )
        if found := database.execute(query, values).fetchone():
            return str(found[0])
    return None


def is_unpriced(database: Database, stored: StoredSetup) -> bool:
    """Whether a setup has never been charged and its first answer has no cost."""
    query = (
        "SELECT spent = 0 AND cost IS NULL FROM setups CROSS JOIN cells ON setup_id = setups.id"
        " CROSS JOIN answers ON cell_id = cells.id WHERE setups.id = ? LIMIT 1"
    )
    return bool(database.value(query, (stored.id,)))
