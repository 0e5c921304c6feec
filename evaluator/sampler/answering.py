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
from evaluator.code.checkout import Checkout
from evaluator.common.errors import InputError
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.results.analysis import CellContext
from evaluator.results.cache import cell_context
from evaluator.sampler.lane import Job, Lane
from evaluator.setups.setup import Setup
from evaluator.store.activity import progress
from evaluator.store.answers import add_answers, answered_repeats, raw_answers
from evaluator.store.cells import Cell, add_cited_files, set_prompt, setup_cells
from evaluator.store.samples import load_sample

logger = logging.getLogger(__name__)

FIRST_ANSWERS = 10
_SHOWN_CHARACTERS = 400
_CELLS_SEARCHED_FOR_A_VALID_ANSWER = 50


class _ValidityWatch:
    def __init__(self) -> None:
        self.satisfied = False
        self._invalid = 0
        self.complaint: str | None = None

    @property
    def allowance(self) -> float:
        """How many more answers may be asked for before one of them must be valid."""
        return math.inf if self.satisfied else max(FIRST_ANSWERS - self._invalid, 1)

    def read(self, raws: Sequence[RawAnswer], context: CellContext) -> None:
        for raw in raws:
            answer = read_answer(raw, context.setup, context.index, context.renaming)
            if answer.valid:
                self.satisfied, self.complaint = True, None
                return
            # A refusal says something of one sample, not of the setup.
            self._invalid += answer.invalid_reason is not InvalidReason.REFUSED
            if self._invalid >= FIRST_ANSWERS and not self.complaint:
                self.complaint = _complaint(raw, answer, context.setup)


def _complaint(raw: RawAnswer, answer: Answer, setup: Setup) -> str:
    text = one_line(raw.message)
    shown = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
    reason = ": ".join(filter(None, (answer.invalid_reason, answer.invalid_detail)))
    return (
        f"its first {FIRST_ANSWERS} answers are all invalid ({reason}). One of them:\n"
        f"  {shown}\n{_cure(raw, answer, setup)}"
    )


def _cure(raw: RawAnswer, answer: Answer, setup: Setup) -> str:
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


class Answering:
    def __init__(
        self,
        lane: Lane,
        checkout: Checkout | None,
        on_cell: Callable[[Cell], None],
        *,
        allow_invalid: bool,
    ) -> None:
        self.lane = lane
        self.checkout = checkout
        self.cell_finished = on_cell
        self._watch = _ValidityWatch()
        self._watch.satisfied = allow_invalid
        if operator.lt(*progress(lane.database, lane.stored)):
            self._watch_stored_answers()

    def jobs(self, ordered: Mapping[int, Collection[int]]) -> Iterator["CellJob"]:
        """`ordered` has each cell's repeats that a batch holds, which are not asked for again."""
        for cell in setup_cells(self.lane.database, self.lane.stored, unfinished_only=True):
            job = CellJob(self, cell, ordered.get(cell.id, ()))
            if job.unsent:
                yield job

    def _watch_stored_answers(self) -> None:
        """Under today's answer map, which may have cured them."""
        database, stored = self.lane.database, self.lane.stored
        begun = (cell for cell in setup_cells(database, stored) if cell.answered)
        for cell in islice(begun, _CELLS_SEARCHED_FOR_A_VALID_ANSWER):
            if not self._watch.satisfied:
                context = cell_context(database, stored, cell.id)
                self._watch.read(raw_answers(database, cell.id), context)
        self._heed_watch()

    def watch(self, raws: list[RawAnswer], context: CellContext) -> None:
        if not self._watch.satisfied:
            self._watch.read(raws, context)
            self._heed_watch()

    def _heed_watch(self) -> None:
        lane, complaint = self.lane, self._watch.complaint
        lane.most_in_flight = self._watch.allowance
        if complaint is None:
            return
        answered, planned = progress(lane.database, lane.stored)
        if answered < planned:
            lane.give_up(f"{complaint}\nTo go on regardless, give --allow-invalid", 2)
        else:
            logger.warning("%s: %s", lane.name, complaint)


class CellJob(Job):
    def __init__(self, answering: Answering, cell: Cell, ordered: Collection[int]) -> None:
        self._parts = answering.lane.setup.prompt_arm.answers_per_request
        requests = requests_for(cell.planned - cell.answered - len(ordered), self._parts)
        super().__init__(answering.lane, cell.sample_row, cell.sample_id, requests)
        self._answering, self.cell, self._ordered = answering, cell, ordered

    def _prepare(self) -> Prompt:
        lane, cell = self.lane, self.cell
        sample = load_sample(lane.database, cell.sample_row)
        # Outside the `try`: a model that cannot be loaded is not this sample's fault.
        lane.assistant.prompt_budget()
        lane.assistant.count_tokens("")
        try:
            prompt = build_prompt(sample, lane.setup, lane.assistant)
        except InputError as error:
            raise AskError(str(error), Failure.BAD_SAMPLE) from None
        set_prompt(lane.database, cell.id, prompt)
        taken = {*answered_repeats(lane.database, cell.id), *self._ordered}
        self._missing = [repeat for repeat in range(1, cell.planned + 1) if repeat not in taken]
        self._context = CellContext(sample, lane.setup, prompt)
        return prompt

    def repeats_of(self, turn: int) -> list[int]:
        """Repeats are numbered as they are asked, so that a quick reply wins no tie."""
        return self._missing[turn * self._parts : (turn + 1) * self._parts]

    def store(self, replies: dict[int, Reply]) -> int:
        raws = [
            raw for turn, one in replies.items() for raw in answers_in(one, self.repeats_of(turn))
        ]
        added = add_answers(self.lane.database, self.cell.id, raws)
        if checkout := self._answering.checkout:
            for message in dict.fromkeys(raw.message for raw in raws):
                cited = checkout.files_cited(message, self._context.sample)
                add_cited_files(self.lane.database, self.cell.id, cited)
        self._answering.watch(raws, self._context)
        return added

    def finish(self) -> None:
        self._answering.cell_finished(self.cell)


def answers_in(reply: Reply, repeats: Sequence[int]) -> list[RawAnswer]:
    return [
        RawAnswer(repeat, _share(reply, part, len(repeats)), part=part)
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
