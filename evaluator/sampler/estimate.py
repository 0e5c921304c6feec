"""What a sweep would ask and cost. It sends nothing, downloads nothing and stores nothing."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.answers.extraction import extraction_prompt
from evaluator.assistants.base import Assistant, Reply, cost_of
from evaluator.assistants.kinds import create_assistant, kind_of, price_of
from evaluator.crashes.sample import Sample
from evaluator.errors import InputError
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.sampler.answering import requests_for
from evaluator.sampler.budget import TYPICAL_REPLY_TOKENS, prompt_tokens
from evaluator.sampler.options import SweepOptions
from evaluator.sampler.planning import check_sweep, plan
from evaluator.setups.setup import Setup
from evaluator.store.activity import followups_stored
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup


@dataclass(frozen=True)
class Estimate:
    setup: str
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float | None


@dataclass(frozen=True)
class _Work:
    sample: Sample
    answers: int
    questions: int
    """For the judge, if every answer is valid."""


class _UndoPlanError(Exception):
    """Rolls the plan back."""


class _Unloaded(Assistant):
    """Sizes an embedded model's prompt without fetching the model."""

    async def ask(self, prompt: Prompt, count: int = 1) -> list[Reply]:
        raise InputError("a dry run asks nothing")


def estimate_sweep(
    database: Database, samples: Sequence[Sample], setups: Sequence[Setup], options: SweepOptions
) -> list[Estimate]:
    """The work that is left, by setup and judge. It refuses what the sweep itself would."""
    check_sweep(samples, setups, options)
    left: list[tuple[Setup, list[_Work]]] = []
    with contextlib.suppress(_UndoPlanError), database.transaction():
        for stored in plan(database, samples, setups, options):
            left.append((stored.setup, _work_left(database, stored)))
        raise _UndoPlanError
    estimates = []
    for setup, work in left:
        estimates.append(_answers(setup, work))
        if setup.judge:
            estimates.append(_judging(setup, setup.judge, work))
    return estimates


def _work_left(database: Database, stored: StoredSetup) -> list[_Work]:
    setup, work = stored.setup, []
    for cell in setup_cells(database, stored, unfinished_only=setup.judge is None):
        sample = load_sample(database, cell.sample_row)
        questions = 0
        if setup.judge:
            each = sum(
                (not setup.prompt_arm.fields, setup.categoriser == "judge", bool(sample.rubric))
            )
            questions = max(each * cell.planned - followups_stored(database, cell.id), 0)
        work.append(_Work(sample, cell.planned - cell.answered, questions))
    return work


def _answers(setup: Setup, work: Sequence[_Work]) -> Estimate:
    assistant = _Unloaded() if kind_of(setup.model).loads_model else create_assistant(setup)
    parts = setup.prompt_arm.answers_per_request
    requests = read = 0
    for item in work:
        if count := requests_for(item.answers, parts):
            requests += count
            read += count * prompt_tokens(build_prompt(item.sample, setup, assistant))
    return _priced(setup.name, setup, requests, read, parts * TYPICAL_REPLY_TOKENS)


def _judging(setup: Setup, judge: Setup, work: Sequence[_Work]) -> Estimate:
    """Every question is sized as the longest kind, which shows the sample and the answer."""
    read = sum(
        item.questions * (prompt_tokens(extraction_prompt(item.sample, "")) + TYPICAL_REPLY_TOKENS)
        for item in work
        if item.questions
    )
    requests = sum(item.questions for item in work)
    return _priced(f"the judge of {setup.name}", judge, requests, read, TYPICAL_REPLY_TOKENS)


def _priced(name: str, setup: Setup, requests: int, read: int, reply_tokens: int) -> Estimate:
    written = requests * min(reply_tokens, setup.max_tokens or reply_tokens)
    price = price_of(setup)
    cost = cost_of(price, read, written)
    if price and cost is not None:
        cost += (requests - 1) * price.per_request
    return Estimate(name, requests, read, written, cost if requests else 0.0)
