"""Asks a setup's judge about the answers of each finished cell."""

from collections.abc import Callable, Iterator

from evaluator.answers.answer import Followup, RawAnswer
from evaluator.assistants.base import Reply
from evaluator.assistants.envelopes import final_message
from evaluator.prompts.prompt import Prompt
from evaluator.results.analysis import CellContext
from evaluator.results.cache import cell_context
from evaluator.results.followups import grouping_question, next_question, with_followup
from evaluator.sampler.queue import AssistantQueue, Job
from evaluator.store.answers import raw_answers, set_followups
from evaluator.store.cells import Cell, setup_cells


class JudgeJobs:
    def __init__(self, queue: AssistantQueue, on_planned: Callable[[int], None]) -> None:
        self.queue = queue
        self._on_planned = on_planned
        cells = setup_cells(queue.database, queue.stored, unfinished_only=True)
        queue.unread_jobs = self._earlier_cells({cell.id for cell in cells})

    def _earlier_cells(self, unfinished: set[int]) -> Iterator[Job]:
        for cell in setup_cells(self.queue.database, self.queue.stored):
            if cell.id not in unfinished:
                yield from self._jobs(cell)

    def cell_finished(self, cell: Cell) -> None:
        if not self.queue.stop:
            self.queue.jobs.extend(self._jobs(cell))

    def _jobs(self, cell: Cell) -> list[Job]:
        context = cell_context(self.queue.database, self.queue.stored, cell.id)
        raws = raw_answers(self.queue.database, cell.id)
        jobs = [job for raw in raws if (job := self.job_for(cell, raw, context))]
        if question := grouping_question(raws, context):
            self._on_planned(1)
            jobs.append(_JudgeJob(self, cell, raws[-1], context, Followup.STORIES, question))
        return jobs

    def job_for(self, cell: Cell, raw: RawAnswer, context: CellContext) -> Job | None:
        question = next_question(raw, context)
        if question is None:
            return None
        self._on_planned(1)
        return _JudgeJob(self, cell, raw, context, *question)


class _JudgeJob(Job):
    def __init__(
        self,
        judging: JudgeJobs,
        cell: Cell,
        raw: RawAnswer,
        context: CellContext,
        kind: Followup,
        question: Prompt,
    ) -> None:
        super().__init__(judging.queue, cell.sample_row, cell.sample_id, 1)
        self._judging, self._cell, self._raw, self._context = judging, cell, raw, context
        self._kind, self._question = kind, question

    def _prepare(self) -> Prompt:
        return self._question

    def store(self, replies: dict[int, Reply]) -> int:
        text = final_message(replies[0].text)
        set_followups(self.queue.database, self._cell.id, self._raw.repeat, {self._kind: text})
        self._raw = with_followup(self._raw, self._kind, text)
        return 1

    def finish(self) -> None:
        if self._kind is Followup.STORIES:
            return
        if job := self._judging.job_for(self._cell, self._raw, self._context):
            self.queue.jobs.appendleft(job)
