"""Finds the cells in which two setups answered the same sample, and reads both alike."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from evaluator.answers.stories import SAME_WORDS
from evaluator.answers.story_judge import JUDGE
from evaluator.metrics.summary import CellSummary
from evaluator.results.cache import read_cell, setup_summary
from evaluator.results.comparison import LeftOut
from evaluator.results.setup import SetupSummary
from evaluator.setups.setup import Categoriser, Setup
from evaluator.store.cells import Cell
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

LABELLED_SHARE = 0.95
"""A setup that labels this share of its valid answers has labels of its own."""

_CATEGORY_METRICS = (
    "entropy",
    "entropy_corrected",
    "cause_certainty",
    "label_disagreement",
    "category_correct",
    "correct",
    "single_correct",
)

# A row of `samples` is one id with one content, which is a sample's identity.
_SHARED = (
    "FROM cells a JOIN cells b ON b.setup_id = ?2 AND b.sample_row = a.sample_row"
    " JOIN samples ON samples.id = a.sample_row"
    " JOIN cell_summaries held_a ON held_a.cell_id = a.id"
    " JOIN cell_summaries held_b ON held_b.cell_id = b.id WHERE a.setup_id = ?1"
)
_COMPLETE = "held_a.complete AND held_b.complete"


@dataclass(frozen=True)
class CommonGround:
    categories_from: str | None
    """`own`, `embedding` or `judge`. None when categories cannot be compared."""
    categories: dict[str, str]
    incomparable: frozenset[str]
    warnings: tuple[str, ...] = ()

    def summary(
        self, database: Database, stored: StoredSetup, cell: Cell, held: CellSummary, repeats: int
    ) -> CellSummary:
        """The stored summary where it will do; else that of the first answers, read again."""
        alike = self._alike(stored)
        from_text = self.categories_from not in ("own", None)
        has_own_labels = sum(held.categories.values()) > held.categories_from_text
        if held.answers == repeats and alike == stored and not (from_text and has_own_labels):
            return held
        reading = read_cell(database, alike, cell)
        if from_text:
            unlabelled = [replace(answer, stated_category=None) for answer in reading.answers]
            reading = replace(reading, answers=unlabelled)
        return reading.summary(repeats)

    def _alike(self, stored: StoredSetup) -> StoredSetup:
        if self.categories_from != "embedding":
            return stored
        return with_categoriser(stored, "embedding", self.categories)


def with_categoriser(
    stored: StoredSetup, categoriser: Categoriser, categories: dict[str, str]
) -> StoredSetup:
    setup = stored.setup
    if (setup.categoriser, setup.categories) == (categoriser, categories):
        return stored
    changes = {"categoriser": categoriser, "categories": categories}
    return replace(stored, setup=setup.model_copy(update=changes))


def common_ground(database: Database, a: StoredSetup, b: StoredSetup) -> CommonGround:
    summaries = [setup_summary(database, stored) for stored in (a, b)]
    ground = _for_categories(a.setup, b.setup, summaries)
    graded = all(summary.metrics["rubric_score"].samples for summary in summaries)
    if graded and _judge(a.setup) != _judge(b.setup):
        warning = "Rubric scores are not compared, since the setups do not share a judge."
        ground = _without(ground, warning, "rubric_score", "rubric_level")
    readers = [summary.story_readers.keys() - {SAME_WORDS} for summary in summaries]
    by_other_judges = JUDGE in readers[0] and _judge(a.setup) != _judge(b.setup)
    if all(readers) and (by_other_judges or readers[0].isdisjoint(readers[1])):
        warning = "Story agreement is not compared, since different models read the stories."
        ground = _without(ground, warning, "story_agreement")
    return ground


def _without(ground: CommonGround, warning: str, *keys: str) -> CommonGround:
    warnings = (*ground.warnings, warning)
    return replace(ground, incomparable=ground.incomparable | {*keys}, warnings=warnings)


def _for_categories(a: Setup, b: Setup, summaries: list[SetupSummary]) -> CommonGround:
    def without(reason: str) -> CommonGround:
        warning = f"Categories, and the figures that rest on them, are not compared: {reason}."
        return CommonGround(None, a.categories, frozenset(_CATEGORY_METRICS), (warning,))

    if a.categories.keys() != b.categories.keys():
        return without("the setups have different category lists")
    same_reader = _reader(a) == _reader(b)
    needed = LABELLED_SHARE if same_reader else 1
    if all(_own_labels(summary) >= needed * summary.valid for summary in summaries):
        unlike = frozenset(() if same_reader else ("label_disagreement",))
        return CommonGround("own", a.categories, unlike)
    if a.categoriser == b.categoriser == "none":
        if any(map(_own_labels, summaries)):
            return without("some answers have no label, and neither setup has a categoriser")
        return CommonGround(None, a.categories, frozenset())
    reader = "judge" if same_reader and a.categoriser == "judge" else "embedding"
    return CommonGround(reader, a.categories, frozenset())


def _own_labels(summary: SetupSummary) -> int:
    return sum(summary.categories.values()) - summary.categories_from_text


def _reader(setup: Setup) -> tuple[object, ...]:
    judge = _judge(setup) if setup.categoriser == "judge" else None
    return setup.categoriser, setup.categories, judge


def _judge(setup: Setup) -> dict[str, Any] | None:
    return setup.judge.identity() if setup.judge else None


@dataclass(frozen=True, slots=True)
class CellPair:
    """Two complete cells of one sample, summarised alike at the smaller one's size."""

    a: CellSummary
    b: CellSummary
    was_cut: bool


@dataclass(frozen=True)
class Pairing:
    database: Database
    a: StoredSetup
    b: StoredSetup
    ground: CommonGround

    def count(self) -> int:
        return self._count(f"{_SHARED} AND {_COMPLETE}")

    def left_out(self) -> LeftOut:
        shared = self._count(_SHARED)
        names = "SELECT name FROM cells JOIN samples ON samples.id = sample_row WHERE setup_id ="
        same_id = self._count(f"FROM ({names} ?1 INTERSECT {names} ?2)")
        only_a, only_b = (
            self.database.value("SELECT count(*) FROM cells WHERE setup_id = ?", (stored.id,))
            - same_id
            for stored in (self.a, self.b)
        )
        return LeftOut(shared - self.count(), same_id - shared, only_a, only_b)

    def pairs(self, every: int = 1) -> Iterator[CellPair]:
        rows = self.database.execute(
            "SELECT a.sample_row, name, crash_key, content_digest, held_a.summary, held_b.summary,"
            " a.id, a.planned, a.answered, a.revision, b.id, b.planned, b.answered, b.revision"
            f" {_SHARED} AND {_COMPLETE} ORDER BY a.sample_row",
            (self.a.id, self.b.id),
        )
        for row in islice(rows, 0, None, every):
            cell_a, cell_b = (Cell(own[0], *row[:4], *own[1:]) for own in (row[6:10], row[10:]))
            held_a, held_b = (CellSummary(**json.loads(summary)) for summary in row[4:6])
            repeats = min(held_a.answers, held_b.answers)
            yield CellPair(
                self.ground.summary(self.database, self.a, cell_a, held_a, repeats),
                self.ground.summary(self.database, self.b, cell_b, held_b, repeats),
                was_cut=held_a.answers != held_b.answers,
            )

    def _count(self, source: str) -> int:
        return int(self.database.value(f"SELECT count(*) {source}", (self.a.id, self.b.id)))
