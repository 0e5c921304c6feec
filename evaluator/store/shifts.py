"""Measures how far the diagnosis moves between two stored setups."""

import math
from collections import Counter
from dataclasses import replace

from evaluator.answers.reading import read_answer
from evaluator.metrics.region import group_nearby
from evaluator.metrics.shift import Ballots, Shift, measure_shift
from evaluator.metrics.significance import holm
from evaluator.store.answers import raw_answers
from evaluator.store.cells import Cell, cell_context
from evaluator.store.common_ground import common_ground
from evaluator.store.database import Database
from evaluator.store.paired_cells import CellPair, Pairing
from evaluator.store.sweeps import StoredSetup, sweep_setups

MOST_SAMPLES = 500
"""Regions are read from the raw answers, so a larger sweep gives an evenly spaced subset."""


def diagnosis_shift(database: Database, a: StoredSetup, b: StoredSetup) -> dict[str, Shift]:
    """The shift of `category` and of `region`, where known, with p-values corrected for both."""
    shifts = measure_shifts(Pairing(database, a, b, common_ground(database, a, b)))
    corrected = holm({key: shift.p_value for key, shift in shifts.items()})
    return {key: replace(shift, p_value=corrected[key]) for key, shift in shifts.items()}


def unrenamed_twin(database: Database, stored: StoredSetup) -> StoredSetup | None:
    """For a setup of the renamed arm, the sweep's setup that differs from it in that alone."""
    if not stored.setup.prompt_arm.renames_identifiers:
        return None
    twin = stored.setup.identity() | {"arm": "skeleton"}
    setups = sweep_setups(database, stored.sweep)
    return next((other for other in setups if other.setup.identity() == twin), None)


def measure_shifts(pairing: Pairing) -> dict[str, Shift]:
    # Shuffling needs independent answers, and two from one request are not.
    if any(side.setup.prompt_arm.answers_per_request > 1 for side in (pairing.a, pairing.b)):
        return {}
    pairs = list(pairing.pairs(every=math.ceil(pairing.count() / MOST_SAMPLES) or 1))
    categorised = pairs if pairing.ground.categories_from else []
    shifts = {
        "category": measure_shift(
            (_ballots(pair.a.categories), _ballots(pair.b.categories)) for pair in categorised
        ),
        "region": measure_shift(_regions(pairing, pair) for pair in pairs),
    }
    return {key: shift for key, shift in shifts.items() if shift}


def _ballots(categories: dict[str, int]) -> Ballots:
    return [(category,) for category in Counter(categories).elements()]


def _regions(pairing: Pairing, pair: CellPair) -> tuple[Ballots, Ballots]:
    a, b = (
        _named_regions(pairing.database, stored, cell, pair.a.answers)
        for stored, cell in zip((pairing.a, pairing.b), pair.cells, strict=True)
    )
    # Grouped together, or one place could have another name on each side.
    grouped = group_nearby([*a, *b])
    return grouped[: len(a)], grouped[len(a) :]


def _named_regions(database: Database, stored: StoredSetup, cell: Cell, repeats: int) -> Ballots:
    context = cell_context(database, stored, cell.id)
    answers = (
        read_answer(raw, stored.setup, context.index, context.renaming)
        for raw in raw_answers(database, cell.id)[:repeats]
    )
    return [answer.regions for answer in answers if answer.valid and answer.regions is not None]
