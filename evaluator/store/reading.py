"""Loads one stored cell and puts it through the analysis."""

from dataclasses import dataclass

from evaluator.analysis.answers import analyse_answers
from evaluator.analysis.cell import CellSummary, summarise_cell
from evaluator.analysis.context import CellContext
from evaluator.analysis.correctness import marked_agreement
from evaluator.analysis.labels import Knowledge, resolve_labels
from evaluator.answers.answer import Answer, RawAnswer
from evaluator.metrics.summary import Agreement
from evaluator.store.answers import raw_answers
from evaluator.store.cells import Cell, cell_context
from evaluator.store.database import Database
from evaluator.store.labels import crash_labels
from evaluator.store.sweeps import StoredSetup


@dataclass(frozen=True)
class CellReading:
    stored: StoredSetup
    cell: Cell
    context: CellContext
    raws: list[RawAnswer]
    answers: list[Answer]
    knowledge: Knowledge

    def agreement(self, repeats: int | None = None) -> Agreement:
        """Of the first `repeats` answers, or of all."""
        return marked_agreement(self.answers[:repeats], self.context, self.knowledge)

    def summary(self, repeats: int | None = None) -> tuple[CellSummary, Agreement]:
        """Of the first `repeats` answers, or of all."""
        return summarise_cell(
            self.raws[:repeats],
            self.answers[:repeats],
            self.context,
            self.knowledge,
            planned=repeats or self.cell.planned,
            cutoffs=self.stored.sweep.cutoffs,
        )


def read_cell(database: Database, stored: StoredSetup, cell: Cell) -> CellReading:
    context = cell_context(database, stored, cell.id)
    raws = raw_answers(database, cell.id)
    knowledge = resolve_labels(crash_labels(database, cell.crash_key), context.index)
    return CellReading(stored, cell, context, raws, analyse_answers(raws, context), knowledge)
