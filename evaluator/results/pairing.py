"""Pairs the cells in which two setups answered the same sample, summarised in the same way."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from evaluator.answers.stories import SAME_WORDS
from evaluator.answers.story_judge import JUDGE
from evaluator.metrics.summary import CellSummary
from evaluator.results.cache import count_cells, read_cell, setup_summary
from evaluator.results.comparison import LeftOut
from evaluator.results.setup import SetupSummary
from evaluator.setups.setup import Setup
from evaluator.store.cells import find_cell
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

_STATED_SHARE = 0.95
"""A setup's own categories are compared if this share of its valid answers states one."""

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
    " JOIN cell_summaries stored_a ON stored_a.cell_id = a.id"
    " JOIN cell_summaries stored_b ON stored_b.cell_id = b.id WHERE a.setup_id = ?1"
)
_COMPLETE = "stored_a.complete AND stored_b.complete"


@dataclass(frozen=True, slots=True)
class CellPair:
    """Two complete cells of one sample, both cut to the smaller number of answers."""

    a: CellSummary
    b: CellSummary
    was_cut: bool


class Pairing:
    """Two setups' shared samples, and which of their metrics can be compared."""

    def __init__(self, database: Database, a: StoredSetup, b: StoredSetup) -> None:
        self.database, self.a, self.b = database, a, b
        self.incomparable: set[str] = set()
        self.warnings: list[str] = []
        summaries = [setup_summary(database, stored) for stored in (a, b)]
        self.categories_from = self._category_source(summaries)
        same_judge = _judge(a.setup) == _judge(b.setup)
        if not same_judge and all(summary.metrics["rubric_score"].samples for summary in summaries):
            warning = "Rubric scores are not compared, since the setups do not share a judge."
            self._exclude(warning, "rubric_score", "rubric_level")
        readers = [summary.story_readers.keys() - {SAME_WORDS} for summary in summaries]
        by_other_judges = JUDGE in readers[0] and not same_judge
        if all(readers) and (by_other_judges or readers[0].isdisjoint(readers[1])):
            warning = "Story agreement is not compared, since different models read the stories."
            self._exclude(warning, "story_agreement")

    def _exclude(self, warning: str, *keys: str) -> None:
        self.warnings.append(warning)
        self.incomparable.update(keys)

    def _exclude_categories(self, reason: str) -> None:
        warning = f"Categories, and the figures that rest on them, are not compared: {reason}."
        self._exclude(warning, *_CATEGORY_METRICS)

    def _category_source(self, summaries: list[SetupSummary]) -> str | None:
        """`own`, `embedding` or `judge`. None when categories cannot be compared."""
        a, b = self.a.setup, self.b.setup
        if a.categories.keys() != b.categories.keys():
            self._exclude_categories("the setups have different category lists")
            return None
        same_reader = _reader(a) == _reader(b)
        needed = _STATED_SHARE if same_reader else 1
        if all(_stated_categories(summary) >= needed * summary.valid for summary in summaries):
            if not same_reader:
                self.incomparable.add("label_disagreement")
            return "own"
        if a.categoriser == b.categoriser == "none":
            if any(map(_stated_categories, summaries)):
                reason = "some answers state no category, and neither setup has a categoriser"
                self._exclude_categories(reason)
            return None
        return "judge" if same_reader and a.categoriser == "judge" else "embedding"

    def count(self) -> int:
        return self._count(f"{_SHARED} AND {_COMPLETE}")

    def left_out(self) -> LeftOut:
        shared = self._count(_SHARED)
        names = "SELECT name FROM cells JOIN samples ON samples.id = sample_row WHERE setup_id ="
        same_id = self._count(f"FROM ({names} ?1 INTERSECT {names} ?2)")
        only_a, only_b = (count_cells(self.database, side) - same_id for side in (self.a, self.b))
        return LeftOut(shared - self.count(), same_id - shared, only_a, only_b)

    def pairs(self, every: int = 1) -> Iterator[CellPair]:
        rows = self.database.execute(
            f"SELECT stored_a.summary, stored_b.summary {_SHARED} AND {_COMPLETE}"
            " ORDER BY a.sample_row",
            (self.a.id, self.b.id),
        )
        for row in islice(rows, 0, None, every):
            a, b = (CellSummary(**json.loads(summary)) for summary in row)
            repeats = min(a.answers, b.answers)
            was_cut = a.answers != b.answers
            yield CellPair(self._cut(self.a, a, repeats), self._cut(self.b, b, repeats), was_cut)

    def _cut(self, stored: StoredSetup, cached: CellSummary, repeats: int) -> CellSummary:
        """The cached summary, unless the cell must be cut or its categories read again."""
        target = stored
        if self.categories_from == "embedding":
            changes = {"categoriser": "embedding", "categories": self.a.setup.categories}
            target = replace(stored, setup=stored.setup.model_copy(update=changes))
        from_text = self.categories_from not in ("own", None)
        same_reader = _reader(target.setup) == _reader(stored.setup)
        if (
            cached.answers == repeats
            and same_reader
            and not (from_text and _stated_categories(cached))
        ):
            return cached
        cell = find_cell(self.database, stored, cached.sample_id)
        assert cell is not None
        reading = read_cell(self.database, target, cell)
        if from_text:
            unstated = [replace(answer, stated_category=None) for answer in reading.answers]
            reading = replace(reading, answers=unstated)
        return reading.summary(repeats)

    def _count(self, source: str) -> int:
        return int(self.database.value(f"SELECT count(*) {source}", (self.a.id, self.b.id)))


def _stated_categories(summary: SetupSummary | CellSummary) -> int:
    return sum(summary.categories.values()) - summary.categories_from_text


def _reader(setup: Setup) -> tuple[object, ...]:
    judge = _judge(setup) if setup.categoriser == "judge" else None
    return setup.categoriser, setup.categories, judge


def _judge(setup: Setup) -> dict[str, Any] | None:
    return setup.judge.identity() if setup.judge else None
