"""Finds the cells in which two setups answered the same sample."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from evaluator.analysis.cell import CellSummary
from evaluator.analysis.comparison import LeftOut
from evaluator.store.cells import Cell
from evaluator.store.common_ground import CommonGround
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

# A row of `samples` is one id with one content, which is a sample's identity.
_SHARED = (
    "FROM cells a JOIN cells b ON b.setup_id = ?2 AND b.sample_row = a.sample_row"
    " JOIN samples ON samples.id = a.sample_row"
    " JOIN cell_summaries held_a ON held_a.cell_id = a.id"
    " JOIN cell_summaries held_b ON held_b.cell_id = b.id WHERE a.setup_id = ?1"
)
_COMPLETE = "held_a.complete AND held_b.complete"


@dataclass(frozen=True, slots=True)
class CellPair:
    """Two complete cells of one sample, summarised alike at the smaller one's size."""

    cells: tuple[Cell, Cell]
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
                (cell_a, cell_b),
                self.ground.summary(self.database, self.a, cell_a, held_a, repeats),
                self.ground.summary(self.database, self.b, cell_b, held_b, repeats),
                was_cut=held_a.answers != held_b.answers,
            )

    def _count(self, source: str) -> int:
        return int(self.database.value(f"SELECT count(*) {source}", (self.a.id, self.b.id)))
