"""Stops a setup whose first answers are all invalid, before more is spent on it."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from evaluator.analysis.context import CellContext
from evaluator.answers.answer import Answer, InvalidReason, RawAnswer
from evaluator.answers.reading import read_answer
from evaluator.setups.setup import Setup

FIRST_ANSWERS = 10
_SHOWN_CHARACTERS = 400
_SHOWN_PATHS = 20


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
    text = " ".join(raw.reply.text.split())
    shown = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
    reason = ": ".join(filter(None, (answer.invalid_reason, answer.invalid_detail)))
    return (
        f"its first {FIRST_ANSWERS} answers are all invalid ({reason}). One of them:\n"
        f"  {shown}\n{_cure(raw, answer, setup)}"
    )


def _cure(raw: RawAnswer, answer: Answer, setup: Setup) -> str:
    if answer.invalid_reason is InvalidReason.TRUNCATED:
        return "It was cut off at the token limit: raise --max-tokens."
    paths = list(islice(_paths(_json_in(raw.reply.text)), _SHOWN_PATHS))
    if not paths:
        return (
            "It is not a JSON object. For prose, use --arm free-text; for JSON of a shape of "
            "its own, give an answer_map in a config."
        )
    verb = "Correct" if setup.answer_map else "In a config, add"
    return (
        f"{verb} [setup.answer_map], with the path of each of fault_hypothesis, "
        f"evidence_from_stack and verification_code. This reply has: {', '.join(paths)}."
    )


def _json_in(text: str) -> Any:
    try:
        return json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))[0]
    except (ValueError, RecursionError):
        return None


def _paths(value: Any, prefix: str = "") -> Iterator[str]:
    for name, inner in value.items() if isinstance(value, dict) else ():
        if isinstance(inner, dict) and inner:
            yield from _paths(inner, f"{prefix}{name}.")
        else:
            yield prefix + name
