"""Draws live crashes to be labelled, with no regard to what the gate said of them."""

from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from evaluator.loading.logged_crashes import live_samples
from evaluator.store.database import Database
from evaluator.store.decisions import decided_crash_keys, decision_body
from evaluator.store.samples import store_sample


def draw_crashes(
    database: Database, count: int, *, policy_id: str | None, since: str, seed: int
) -> tuple[list[Sample], int]:
    """Also returns how many there were to draw from. The draw is stored, so it can be labelled.

    Each crash has the same chance however often it recurred, since calibration counts it once.
    A larger draw with the same seed holds the smaller.
    """
    keys = decided_crash_keys(database, policy_id, since)
    if not keys:
        narrowed = " of that policy and time" if policy_id or since else ""
        raise InputError(
            f"{database.path} holds no decision{narrowed}; take a gate's log in with "
            "`driftgate import`"
        )
    drawn = sorted(keys, key=lambda key: digest(seed, key))[:count]
    decisions = filter(None, (decision_body(database, keys[key]) for key in drawn))
    samples = live_samples(decision["crash"] for decision in decisions)
    with database.transaction():
        for sample in samples:
            store_sample(database, sample)
    return samples, len(keys)
