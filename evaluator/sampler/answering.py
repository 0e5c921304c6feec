"""Fills a setup's cells with answers, and stops a setup whose first ones are all invalid."""

import logging
import math
import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from evaluator.answers.answer import Answer, InvalidAnswerError, InvalidReason, RawAnswer
from evaluator.answers.mapping import paths_in
from evaluator.answers.reading import read_answer
from evaluator.answers.repair import repair_json
from evaluator.assistants.base import AskError, Failure, Reply, one_line
from evaluator.assistants.checkouts import in_checkout
from evaluator.code.checkout import Checkout
from evaluator.common.errors import InputError
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.results.analysis import CellContext
from evaluator.results.cache import cell_context
from evaluator.sampler.queue import AssistantQueue, Job
from evaluator.setups.setup import Setup
from evaluator.store.activity import progress
from evaluator.store.answers import add_answers, answered_repeats, raw_answers
from evaluator.store.cells import Cell, add_cited_files, set_prompt, setup_cells
from evaluator.store.samples import load_sample

logger = logging.getLogger(__name__)

FIRST_ANSWERS = 10
_SHOWN_CHARACTERS = 400
_CELLS_SEARCHED_FOR_A_VALID_ANSWER = 50


def _complaint(raw: RawAnswer, answer: Answer, setup: Setup) -> str:
    text = one_line(raw.message)
    shown = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
    reason = ": ".join(filter(None, (answer.invalid_reason, answer.invalid_detail)))
    return (
        f"its first {FIRST_ANSWERS} answers are all invalid ({reason}). One of them:\n"
        f"  {shown}\n{_advice(raw, answer, setup)}"
    )


def _advice(raw: RawAnswer, answer: Answer, setup: Setup) -> str:
    if answer.invalid_reason is InvalidReason.TRUNCATED:
        return "It was cut off at the token limit: raise --max-tokens."
    try:
        paths = paths_in(repair_json(raw.message).value)
    except InvalidAnswerError:
        return (
            "It is not a JSON object. For prose, use --arm free-text; for JSON of a shape of "
            "its own, give an answer_map in a config."
        )
    if "fault_hypothesis" in paths and not setup.answer_map:
        return "It has the skeleton's shape, so correct that fault where the reply is written."
    verb = "Correct" if setup.answer_map else "In a config, add"
    return (
        f"{verb} [setup.answer_map], with the path of each of fault_hypothesis, "
        f"evidence_from_stack and verification_code. This reply has: {paths}."
    )


def requests_for(answers: int, answers_per_request: int) -> int:
    return -(-answers // answers_per_request)


class AnswerJobs:
    """Makes a job for each unfinished cell of a setup, and checks the first answers."""

    def __init__(
        self,
        queue: AssistantQueue,
        checkout: Checkout | None,
        on_cell: Callable[[Cell], None],
        *,
        allow_invalid: bool,
    ) -> None:
        self.queue = queue
        self.checkout = checkout
        self.cell_finished = on_cell
        self._needs_valid_answer = not allow_invalid
        self._invalid = 0
        self._complaint: str | None = None
        if operator.lt(*progress(queue.database, queue.stored)):
            self._check_stored_answers()

    def jobs(self, in_batches: Mapping[int, Collection[int]]) -> Iterator["CellJob"]:
        """`in_batches` has each cell's repeats that are pending in a batch, and so are skipped."""
        for cell in setup_cells(self.queue.database, self.queue.stored, unfinished_only=True):
            job = CellJob(self, cell, in_batches.get(cell.id, ()))
            if job.unsent:
                yield job

    def _check_stored_answers(self) -> None:
        """They are read by the current answer map, which may have made them valid."""
        database, stored = self.queue.database, self.queue.stored
        begun = (cell for cell in setup_cells(database, stored) if cell.answered)
        for cell in islice(begun, _CELLS_SEARCHED_FOR_A_VALID_ANSWER):
            if self._needs_valid_answer:
                context = cell_context(database, stored, cell.id)
                self._count_invalid(raw_answers(database, cell.id), context)
        self._limit_requests()

    def check_validity(self, raws: list[RawAnswer], context: CellContext) -> None:
        if self._needs_valid_answer:
            self._count_invalid(raws, context)
            self._limit_requests()

    def _count_invalid(self, raws: Sequence[RawAnswer], context: CellContext) -> None:
        for raw in raws:
            answer = read_answer(raw, context.setup, context.index, context.renaming)
            if answer.valid:
                self._needs_valid_answer = False
                return
            # A refusal is about one sample, and says nothing about the setup.
            self._invalid += answer.invalid_reason is not InvalidReason.REFUSED
            if self._invalid >= FIRST_ANSWERS and not self._complaint:
                self._complaint = _complaint(raw, answer, context.setup)

    def _limit_requests(self) -> None:
        """Until an answer is valid, no more than `FIRST_ANSWERS` are paid for."""
        queue, complaint = self.queue, self._complaint
        if not self._needs_valid_answer:
            queue.most_in_flight = math.inf
            return
        queue.most_in_flight = max(FIRST_ANSWERS - self._invalid, 1)
        if complaint is None:
            return
        answered, planned = progress(queue.database, queue.stored)
        if answered < planned:
            queue.give_up(InputError(f"{complaint}\nTo go on regardless, give --allow-invalid"))
        else:
            logger.warning("%s: %s", queue.name, complaint)


class CellJob(Job):
    def __init__(self, answering: AnswerJobs, cell: Cell, in_batches: Collection[int]) -> None:
        self._parts = answering.queue.setup.prompt_arm.answers_per_request
        requests = requests_for(cell.planned - cell.answered - len(in_batches), self._parts)
        super().__init__(answering.queue, cell.sample_row, cell.sample_id, requests)
        self._answering, self.cell, self._in_batches = answering, cell, in_batches

    def _prepare(self) -> Prompt:
        queue, cell = self.queue, self.cell
        sample = load_sample(queue.database, cell.sample_row)
        # Outside the `try`: a model that cannot be loaded is not this sample's fault.
        queue.assistant.prompt_budget()
        queue.assistant.count_tokens("")
        try:
            prompt = build_prompt(sample, queue.setup, queue.assistant)
        except InputError as error:
            raise AskError(str(error), Failure.BAD_SAMPLE) from None
        set_prompt(queue.database, cell.id, prompt)
        taken = {*answered_repeats(queue.database, cell.id), *self._in_batches}
        self._missing = [repeat for repeat in range(1, cell.planned + 1) if repeat not in taken]
        self._context = CellContext(sample, queue.setup, prompt)
        checkout = self._answering.checkout
        return in_checkout(prompt, sample, queue.setup, checkout.root if checkout else None)

    def repeats_of(self, number: int) -> list[int]:
        """Repeats are numbered in request order, so that ties do not favour fast replies."""
        return self._missing[number * self._parts : (number + 1) * self._parts]

    def _raws(self, replies: dict[int, Reply]) -> list[RawAnswer]:
        return [
            raw
            for number, reply in replies.items()
            for raw in answers_in(reply, self.repeats_of(number))
        ]

    def store(self, replies: dict[int, Reply]) -> int:
        return add_answers(self.queue.database, self.cell.id, self._raws(replies))

    def after_commit(self, replies: dict[int, Reply]) -> None:
        raws = self._raws(replies)
        if checkout := self._answering.checkout:
            for message in dict.fromkeys(raw.message for raw in raws):
                cited = checkout.files_cited(message, self._context.sample)
                add_cited_files(self.queue.database, self.cell.id, cited)
        self._answering.check_validity(raws, self._context)

    def finish(self) -> None:
        self._answering.cell_finished(self.cell)


def answers_in(reply: Reply, repeats: Sequence[int]) -> list[RawAnswer]:
    return [
        RawAnswer(
            repeat,
            _share(reply, part, len(repeats)),
            part=part,
            patch=None if part else reply.patch,
        )
        for part, repeat in enumerate(repeats)
    ]


def _share(reply: Reply, part: int, parts: int) -> Reply:
    """One answer's share of a request's tokens and cost. The shares add up to the whole."""
    if parts == 1:
        return reply

    def tokens(total: int | None) -> int | None:
        return None if total is None else (total + parts - 1 - part) // parts

    return replace(
        reply,
        input_tokens=tokens(reply.input_tokens),
        output_tokens=tokens(reply.output_tokens),
        cost=None if reply.cost is None else reply.cost / parts,
    )
