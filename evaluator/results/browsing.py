"""Sorts, filters and pages a sweep's cells in SQL, without reading their JSON or their answers."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, get_args

from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, StoredSweep

Measure = Literal[
    "stability",
    "entropy",
    "cause_certainty",
    "story_agreement",
    "jaccard",
    "falsifiability",
    "region_consensus",
    "fix_share",
]
MEASURES: tuple[Measure, ...] = get_args(Measure)
Order = Literal["worst", "best", "name", "rivals", "failing_fix"]

_SPOTS_PER_UNIT = 25
_FAILING_FIX = "(complete AND pattern IN ('stable', 'surface') AND fix_share < 0.5)"
"""The answers agree on the cause, and most of their tried patches fail."""
_CAUSE_AGREEMENT = "iif(rival_stories, min(cause_certainty, story_agreement), cause_certainty)"
"""Rival stories can share a category, and must not be drawn as one cause."""
_FIRST = {
    "rivals": "total(complete AND rival_stories) DESC, min(story_agreement) NULLS LAST,",
    "failing_fix": f"total({_FAILING_FIX}) DESC, max(stability * (1 - fix_share)) DESC,",
    "name": "",
}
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
    rivals: bool | None = None
    failing_fix: bool | None = None

    def where(self) -> tuple[str, list[Any]]:
        conditions = {
            "pattern = ?": self.pattern,
            "label = ?": self.label,
            "correct = ?": self.correct,
            "(complete AND rival_stories) = ?": self.rivals,
            f"{_FAILING_FIX} = ?": self.failing_fix,
            "instr(casefold(sample_id), casefold(?))": self.search.strip() or None,
        }
        given = {sql: value for sql, value in conditions.items() if value is not None}
        setups = f"setup_id IN ({_placeholders(self.setup_ids)})"
        return " AND ".join([setups, *given]), [*self.setup_ids, *given.values()]


@dataclass(frozen=True, slots=True)
class CellValue:
    sample_id: str
    setup_id: int
    value: float | None
    pattern: str | None
    judged_on: str | None
    story_count: int | None
    fix_share: float | None
    complete: bool
    correct: bool | None
    rivals: bool
    failing_fix: bool


@dataclass(frozen=True, slots=True)
class Spot:
    """Complete cells of one pattern that lie together on a map of the cause and a measure."""

    certainty: float
    """Cause certainty or, for rival stories, their story agreement if that is lower."""
    value: float
    pattern: str | None
    rivals: bool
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
        f" ORDER BY {_FIRST.get(order, by_value)} sample_id LIMIT ? OFFSET ?",
        [*values, limit, offset],
    )
    return [sample_id for (sample_id,) in rows]


def cell_values(
    database: Database, setups: Sequence[StoredSetup], sample_ids: Sequence[str], measure: Measure
) -> list[CellValue]:
    rows = database.execute(
        f"SELECT sample_id, setup_id, {_column(measure)}, pattern,"
        " json_extract(summary, '$.judged_on'), json_extract(summary, '$.story_count'), fix_share,"
        f" complete, correct, rival_stories, {_FAILING_FIX}"
        f" FROM cell_summaries WHERE setup_id IN ({_placeholders(setups)})"
        f" AND sample_id IN ({_placeholders(sample_ids)})",
        [*(stored.id for stored in setups), *sample_ids],
    )
    return [
        CellValue(*row[:7], *(None if flag is None else bool(flag) for flag in row[7:]))
        for row in rows
    ]


def _square(measure: Measure) -> str:
    sides = (_CAUSE_AGREEMENT, _column(measure))
    return ", ".join(f"CAST({side} * {_SPOTS_PER_UNIT} + 0.5 AS INTEGER)" for side in sides)


def spots(database: Database, wanted: CellFilter, measure: Measure) -> list[Spot]:
    """Bins any number of cells into a few hundred spots. The largest is first."""
    where, values = wanted.where()
    # Beside min(), SQLite takes the bare `setup_id` from the same row.
    rows = database.execute(
        f"SELECT avg({_CAUSE_AGREEMENT}), avg({_column(measure)}), pattern, rival_stories,"
        f" count(*), min(sample_id), setup_id, {_square(measure)} FROM cell_summaries"
        f" WHERE {where} AND complete AND cause_certainty IS NOT NULL AND {measure} IS NOT NULL"
        " GROUP BY 8, 9, pattern, rival_stories ORDER BY 5 DESC",
        values,
    )
    return [Spot(*row[:7], row[7:]) for row in rows]  # type: ignore[call-arg]


def cells_at(
    database: Database, wanted: CellFilter, measure: Measure, spot: Spot, limit: int
) -> list[tuple[str, int]]:
    """The sample id and the setup's id of the first cells in a spot."""
    where, values = wanted.where()
    return database.execute(
        f"SELECT sample_id, setup_id FROM cell_summaries WHERE {where} AND complete"
        f" AND (pattern, rival_stories, {_square(measure)}) IS (?, ?, ?, ?) ORDER BY 1, 2 LIMIT ?",
        [*values, spot.pattern, spot.rivals, *spot.square, limit],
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
