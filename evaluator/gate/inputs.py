"""Reads what a caller hands to the gate: a crash, and perhaps answers to it."""

import json
import logging
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import Reply
from evaluator.crashes.loading import read_crashes
from evaluator.crashes.records import Record
from evaluator.crashes.sample import Sample
from evaluator.errors import InputError
from evaluator.setups.setup import Setup
from evaluator.store.answer_rows import parse_row

log = logging.getLogger(__name__)

Crash = str | bytes | BaseException | Mapping[str, Any] | Sample
GivenAnswer = str | Mapping[str, Any] | None

_IMPORT_KEYS = ("response", "hypothesis", "locations")


def read_crash(crash: Crash, repo: Path | None, redact: bool) -> Sample:
    if isinstance(crash, Sample):
        # A rubric would only cost a judge's requests.
        return crash.changed(rubric=())
    if isinstance(crash, BaseException):
        crash = "".join(traceback.format_exception(crash))
    elif isinstance(crash, Mapping):
        crash = json.dumps({"id": "crash", **crash})
    elif not isinstance(crash, str | bytes):
        raise InputError(
            f"a crash is text, bytes, an exception or a dict, not {type(crash).__name__}"
        )
    return last_crash(read_crashes(crash, repo=repo, redact=redact))


def last_crash(crashes: list[Sample]) -> Sample:
    if len(crashes) > 1:
        log.info("There are %d crashes in the input. This is about the last.", len(crashes))
    return crashes[-1]


def read_given_answers(answers: Iterable[GivenAnswer], setup: Setup) -> list[RawAnswer]:
    """None stands for a request that failed, which is not an answer."""
    if isinstance(answers, str | bytes | Mapping):
        raise InputError("the answers are a list, with one reply for each request")
    received = (answer for answer in answers if answer is not None)
    return [_raw(repeat, answer, setup) for repeat, answer in enumerate(received, start=1)]


def _raw(repeat: int, answer: object, setup: Setup) -> RawAnswer:
    if isinstance(answer, str):
        return RawAnswer(repeat, Reply(answer))
    if not isinstance(answer, Mapping):
        raise InputError(
            f"answer {repeat} has the type {type(answer).__name__}; give its text, or a dict"
        )
    own_shape = setup.answer_map or "fault_hypothesis" in answer
    if own_shape or all(answer.get(key) is None for key in _IMPORT_KEYS):
        return RawAnswer(repeat, Reply(json.dumps(dict(answer), default=str)))
    row = {**answer, "sample_id": "crash", "model": setup.model}
    return parse_row(Record("answers,", repeat, row, from_spreadsheet=False)).as_raw(repeat)
