"""Stores synthetic sweeps, for tests that compare them."""

import json

from evaluator.answers.answer import RawAnswer
from evaluator.assistants.base import Reply
from evaluator.crashes.sample import Sample
from evaluator.setups.setup import Setup
from evaluator.store.answers import add_answers
from evaluator.store.cells import set_prompt, setup_cells
from evaluator.store.database import open_database
from evaluator.store.plan import plan_sweep
from evaluator.store.sweeps import setup_named

TRACE = """Traceback (most recent call last):
  File "cart.py", line 2, in total
    return order["sku"]
KeyError: 'sku'"""
SOURCE = 'def total(order):\n    return order["sku"]\n\ndef load(path):\n    return open(path)\n'
BAD_INPUT = "The request is missing a required field that is never validated."
NO_AWAIT = "The promise is not awaited."


def answer(category="input_validation", **changes):
    fields = {
        "fault_hypothesis": BAD_INPUT,
        "category": category,
        "fault_location": "cart.py:2",
        "evidence_from_stack": ["KeyError: 'sku'"],
        "counter_evidence": [],
        "verification_code": "print(order)",
        "confidence": 0.5,
    } | changes
    return json.dumps({key: value for key, value in fields.items() if value is not None})


STEADY = [answer()] * 4
SPLIT = [answer(), answer("type_misuse")] * 2


def crashes(count, start=0, **fields):
    fields = {"trace": TRACE, "sources": {"cart.py": SOURCE}} | fields
    return [Sample(id=f"crash-{number}", **fields) for number in range(start, start + count)]


def store_sweep(
    name, replies, samples, *, planned=None, series=None, prompt=None, followups=None, **setup
):
    """Give every sample the same replies, each a text or a Reply."""
    setup = Setup(**({"name": setup.pop("setup", "model"), "model": "openai/model"} | setup))
    raws = [
        RawAnswer(
            repeat, Reply(reply) if isinstance(reply, str) else reply, followups=followups or {}
        )
        for repeat, reply in enumerate(replies, 1)
    ]
    ids = {sample.id for sample in samples}
    with open_database(create=True) as database:
        repeats, instructions = planned or len(raws), {setup.name: "test"}
        sweep = plan_sweep(
            database, name, samples, [setup], repeats, instructions=instructions, series=series
        )
        stored = setup_named(database, sweep, setup.name)
        for cell in setup_cells(database, stored):
            if cell.sample_id in ids:
                if prompt:
                    set_prompt(database, cell.id, prompt)
                add_answers(database, cell.id, raws)
    return stored
