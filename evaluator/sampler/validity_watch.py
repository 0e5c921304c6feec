"""Stops a setup whose first answers are all invalid, before more is spent on it."""

import math
from collections.abc import Sequence

from evaluator.analysis.context import CellContext
from evaluator.answers.answer import Answer, InvalidReason, RawAnswer
from evaluator.answers.invalid import InvalidAnswerError
from evaluator.answers.paths import paths_in
from evaluator.answers.reading import read_answer
from evaluator.answers.repair import repair_json
from evaluator.assistants.failures import one_line
from evaluator.setups.setup import Setup

FIRST_ANSWERS = 10
_SHOWN_CHARACTERS = 400


class ValidityWatch:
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
    text = one_line(raw.reply.text)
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
        paths = paths_in(repair_json(raw.reply.text).value)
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
