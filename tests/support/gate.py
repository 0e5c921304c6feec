"""A small crash, synthetic replies to it, and labelled sweeps and policies made from those."""

import json
from collections import deque
from pathlib import Path

from evaluator.assistants.kinds import instructions_digest
from evaluator.crashes.sample import Sample, Truth
from evaluator.exchange.importing import import_answers
from evaluator.gate.binding import Binding
from evaluator.gate.policy import Certificate, Observed, Policy, Rung
from evaluator.gate.rule import StoppingRule
from evaluator.gate.score import Claim
from evaluator.setups.setup import Setup
from evaluator.store.sweeps import sweep_setups

ERROR = "TypeError: Cannot read properties of undefined (reading 'price')"
TOTAL = "at totalFor (cart.js:14:22)"
CHECKOUT = "at checkout (order.js:8:5)"
MAIN = "at main (app.js:3:1)"
TRACE = f"{ERROR}\n    {TOTAL}\n    {CHECKOUT}\n    {MAIN}\n"
TRUTH = Truth(category="input_validation", locations=("cart.js:14",))
SCRIPTED = Setup(name="scripted", model="python:tests.support.gate:scripted", categoriser="none")


def reply(**changes) -> dict:
    return {
        "fault_hypothesis": "The item has no sku.",
        "category": "input_validation",
        "fault_location": "cart.js:14",
        "evidence_from_stack": [TOTAL],
        "counter_evidence": [],
        "verification_code": "Look at the logs.",
        "confidence": 0.7,
    } | changes


def rival(**changes) -> dict:
    """It shares no category, place or evidence with `reply`."""
    other = {
        "fault_hypothesis": "The cart is not awaited.",
        "category": "async_handling",
        "fault_location": "order.js:8",
        "evidence_from_stack": [CHECKOUT],
    }
    return reply(**other | changes)


class Script:
    """What the setup SCRIPTED does for each request: give a reply, or call a function for one."""

    steps: deque = deque()  # noqa: RUF012
    asked: list = []  # noqa: RUF012

    @classmethod
    def play(cls, *steps) -> list:
        cls.steps, cls.asked = deque(steps), []
        return cls.asked


def scripted(sample):
    Script.asked.append(sample)
    step = Script.steps.popleft()
    return step() if callable(step) else step


def rung_for(repeats=10, **changes) -> Rung:
    values = {
        "threshold": 0.6,
        "weights": {"cause_certainty": 1},
        "claim": Claim.CATEGORY,
        "wrong_means": Claim.CATEGORY.wrong_means,
        "stopping": StoppingRule.never(repeats),
        "observed": Observed(labelled=0, shown=0, wrong=0),
    }
    return Rung(**values | changes)


def policy_for(setup=SCRIPTED, repeats=10, max_error=None, **changes) -> Policy:
    """By default it shows a category that 6 of 10 answers name. `max_error` certifies it."""
    of_rung = {key: changes.pop(key) for key in changes.keys() & Rung.model_fields.keys()}
    if max_error:
        of_rung["certificate"] = Certificate(max_error=max_error, confidence=0.9)
    values = {
        "repeats": repeats,
        "rungs": (rung_for(repeats, **of_rung),),
        "sweep": "s",
        "setup": Binding.of(setup, None if setup.imported else instructions_digest(setup)),
    }
    return Policy(**values | changes).sealed()


def distinct_trace(number) -> str:
    """Each is another bug, since an error's quoted name is part of its fingerprint."""
    name = "".join(chr(ord("a") + int(digit)) for digit in f"{number:03}")
    return TRACE.replace("price", name)


def cells(*groups) -> list[tuple[Sample, list]]:
    """Each group is how many crashes, the answers to each, and their truth."""
    flat = [(answers, truth) for count, answers, truth in groups for _ in range(count)]
    return [
        (Sample(id=f"s{number:03}", trace=distinct_trace(number), truth=truth), answers)
        for number, (answers, truth) in enumerate(flat)
    ]


def store_cells(database, cells, name="s", **row):
    """Import them as one setup's. An answer with no `fault_hypothesis` is a plain row."""
    path = Path(database.path).with_name(f"{name}.jsonl")
    rows = (
        {"sample_id": sample.id, "model": "m", **row}
        | (
            answer
            if "fault_hypothesis" not in answer and isinstance(answer, dict)
            else {"response": answer}
        )
        for sample, answers in cells
        for answer in answers
    )
    path.write_text("".join(json.dumps(one) + "\n" for one in rows))
    samples = [sample for sample, _ in cells]
    imported = import_answers(database, name, [path], samples, overrides={"categoriser": "none"})
    return sweep_setups(database, imported.sweep)[-1]
