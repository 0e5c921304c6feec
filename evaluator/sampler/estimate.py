"""What a sweep would ask and cost. It sends nothing, downloads nothing and stores nothing."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from evaluator.answers.extraction import extraction_prompt
from evaluator.assistants.base import Assistant, Reply, cost_of
from evaluator.assistants.kinds import (
    batch_price_of,
    create_assistant,
    is_agent,
    is_cacheable,
    kind_of,
    price_of,
)
from evaluator.assistants.pricing import reply_limit
from evaluator.assistants.reserves import TYPICAL_REPLY_TOKENS, prompt_tokens
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.results.cell import total
from evaluator.results.followups import questions_for
from evaluator.sampler.answering import requests_for
from evaluator.sampler.options import SweepOptions
from evaluator.sampler.planning import check_sweep, plan
from evaluator.setups.setup import Price, Setup
from evaluator.store.activity import followups_stored, past_runs
from evaluator.store.batches import pending_repeats
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup


@dataclass(frozen=True)
class Estimate:
    setup: str
    requests: int
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    """With no discount."""
    cached_cost: float | None
    """If every repeat after a cell's first finds its prompt in the provider's cache."""
    batch_cost: float | None
    priced_runs: int | None = None
    """How many earlier runs the cost is the mean of. None if it comes from the prompts' sizes."""


@dataclass(frozen=True)
class _CellWork:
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
    left: list[tuple[Setup, list[_CellWork]]] = []
    with contextlib.suppress(_UndoPlanError), database.transaction():
        for stored in plan(database, samples, setups, options):
            left.append((stored.setup, _work_left(database, stored)))
        raise _UndoPlanError
    estimates = []
    for setup, work in left:
        estimates.append(_by_past_runs(database, setup, _answers(setup, work)))
        if judge := setup.judge:
            estimates.append(_by_past_runs(database, judge, _judging(setup, judge, work)))
    return estimates


def _by_past_runs(database: Database, setup: Setup, by_prompts: Estimate) -> Estimate:
    """An agent takes many turns, so only its earlier runs tell what the next will use."""
    requests, price = by_prompts.requests, setup.price
    if not (kind_of(setup.model).makes_own_requests and requests):
        return by_prompts
    runs = past_runs(database, setup.model, setup.arm)
    if not is_agent(setup.model) and (price or not runs.priced):
        return by_prompts
    read, written = (
        None if mean is None else round(mean * requests)
        for mean in (runs.input_tokens, runs.output_tokens)
    )
    each = runs.cost if runs.priced else cost_of(price, None, None)
    cost = None if each is None else each * requests
    return Estimate(by_prompts.setup, requests, read, written, cost, cost, None, runs.priced)


def _work_left(database: Database, stored: StoredSetup) -> list[_CellWork]:
    setup, work, ordered = stored.setup, [], pending_repeats(database, stored)
    for cell in setup_cells(database, stored, unfinished_only=setup.judge is None):
        sample = load_sample(database, cell.sample_row)
        questions = 0
        if setup.judge:
            planned = questions_for(setup, sample, cell.planned)
            questions = max(planned - followups_stored(database, cell.id), 0)
        answers = cell.planned - cell.answered - len(ordered.get(cell.id, ()))
        work.append(_CellWork(sample, answers, questions))
    return work


def _answers(setup: Setup, work: Sequence[_CellWork]) -> Estimate:
    assistant = _Unloaded() if kind_of(setup.model).loads_model else create_assistant(setup)
    parts = setup.prompt_arm.answers_per_request
    prompts = [
        (prompt_tokens(build_prompt(item.sample, setup, assistant)), count)
        for item in work
        if (count := requests_for(item.answers, parts))
    ]
    return _priced(setup.name, setup, prompts, parts * TYPICAL_REPLY_TOKENS)


def _judging(setup: Setup, judge: Setup, work: Sequence[_CellWork]) -> Estimate:
    """Every question is sized as the longest kind, which shows the sample and the answer."""
    prompts = [
        (prompt_tokens(extraction_prompt(item.sample, "")) + TYPICAL_REPLY_TOKENS, item.questions)
        for item in work
        if item.questions
    ]
    estimate = _priced(f"the judge of {setup.name}", judge, prompts, TYPICAL_REPLY_TOKENS)
    # No two of its questions are alike, and each is asked when its answer has come.
    return replace(estimate, cached_cost=estimate.cost, batch_cost=estimate.cost)


def _priced(
    name: str, setup: Setup, prompts: Sequence[tuple[int, int]], reply_tokens: int
) -> Estimate:
    """`prompts` gives each one's tokens, and how often it is sent."""
    written = min(reply_tokens, reply_limit(setup) or reply_tokens)

    def in_all(cost: Callable[[int, int], float | None]) -> float | None:
        return total([cost(read, count) for read, count in prompts]) if prompts else 0.0

    def uncached(price: Price | None, read: int, count: int) -> float | None:
        each = cost_of(price, read, written)
        return None if each is None else count * each

    def cached(read: int, count: int) -> float | None:
        price = price_of(setup, read)
        if count == 1 or not is_cacheable(setup, read):
            return uncached(price, read, count)
        first = cost_of(price, read, written, cache_writes=read)
        return total([first, *[cost_of(price, read, written, cached=read)] * (count - 1)])

    requests = sum(count for _, count in prompts)
    return Estimate(
        name,
        requests,
        sum(read * count for read, count in prompts),
        requests * written,
        in_all(lambda read, count: uncached(price_of(setup, read), read, count)),
        in_all(cached),
        in_all(lambda read, count: uncached(batch_price_of(setup, read), read, count)),
    )
