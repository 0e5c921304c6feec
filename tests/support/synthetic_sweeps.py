"""Generated sweeps for the dashboard's tests and benchmark. No model gave these answers."""

import json
import random

from evaluator.crashes.sample import Sample
from evaluator.exchange.importing import import_answers
from evaluator.results.cache import setup_summary
from evaluator.store.database import open_database
from evaluator.store.plan import register_sweep
from evaluator.store.sweeps import sweep_setups
from tests.support.records import (
    CALL,
    CART_TRACE,
    LOOKUP,
    PRICE,
    cart_sample,
    skeleton,
    write_lines,
)

WRONG_CAUSES = ("type_misuse", "async_handling", "environment_dependency", "other")
STEPS = ("assert(catalogue[item.sku] === undefined)", "console.log(entry)", "check the version")


def crash_ids(count):
    return [f"crash-{number:04}" for number in range(count)]


def crashes(count, labelled=True):
    """Each is another bug."""
    truth = {} if labelled else {"truth": None}
    return [cart_sample(name, trace=_trace_of(name), **truth) for name in crash_ids(count)]


def _trace_of(name):
    """An error's quoted name is part of its fingerprint, and a number is not."""
    letters = name[-4:].lstrip("0").translate(str.maketrans("0123456789", "ghijklmnop"))
    return CART_TRACE.replace("price", f"price{letters}")


def drifting_rows(sample_ids, models, repeats=10, seed=0):
    """Each crash has its own difficulty, and each later model drifts a little more."""
    chance = random.Random(seed)
    for sample_id in sample_ids:
        difficulty = chance.random() ** 2
        for rank, model in enumerate(models):
            drift = min(1.0, difficulty + 0.5 * rank / len(models))
            for _ in range(repeats):
                usage = {"cost": 0.002 * (rank + 1), "latency_s": 1.5 + rank}
                response = _response(chance, drift)
                yield {"sample_id": sample_id, "model": model, "response": response, **usage}


def _response(chance, drift):
    if chance.random() < 0.08 * drift:
        return chance.choice(["It is hard to say.", json.dumps(skeleton(evidence_from_stack=[]))])
    answer = skeleton(verification_code=chance.choice(STEPS), confidence=chance.randint(5, 10) / 10)
    if chance.random() < drift:
        category = chance.choice(WRONG_CAUSES)
        answer |= {"category": category, "fault_hypothesis": f"The entry suffers from {category}."}
    if chance.random() < drift / 2:
        answer["fault_location"] = "cart.js:9"
    if chance.random() < drift:
        answer["evidence_from_stack"] = chance.sample([LOOKUP, PRICE, CALL, "total += tax;"], 2)
    return answer


def import_sweep(path, name, samples, rows, series=None, categoriser="none"):
    answers = write_lines(path.with_name("generated.jsonl"), rows)
    with open_database(path, create=True) as database:
        register_sweep(database, name, series=series)
        loaded = [Sample.model_validate(sample) for sample in samples]
        overrides = {"categoriser": categoriser}
        sweep = import_answers(database, name, [answers], loaded, overrides=overrides).sweep
        for stored in sweep_setups(database, sweep):
            setup_summary(database, stored)
    return sweep


def drifting_sweep(path, name, count, models, *, labelled=True, repeats=10, seed=0, series=None):
    rows = drifting_rows(crash_ids(count), models, repeats, seed)
    return import_sweep(path, name, crashes(count, labelled), rows, series)
