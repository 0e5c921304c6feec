"""Warns when setups that differ only in temperature seem to behave the same."""

import logging
from collections.abc import Sequence
from itertools import combinations, islice

from evaluator.store.activity import record_event
from evaluator.store.answers import raw_answers
from evaluator.store.cells import setup_cells
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup

logger = logging.getLogger(__name__)

_CELLS_READ = 200
_FEWEST_LATER_REPLIES = 8
_NEARLY_ALL = 0.95


def warn_of_ignored_temperatures(database: Database, setups: Sequence[StoredSetup]) -> None:
    tempered = [stored for stored in setups if stored.setup.temperature is not None]
    tempered.sort(key=lambda stored: stored.setup.temperature or 0)
    for cold, warm in combinations(tempered, 2):
        if _apart_from_temperature(cold) != _apart_from_temperature(warm):
            continue
        if sign := _sign(cold, _novelty(database, cold), _novelty(database, warm)):
            message = (
                f"{cold.name} and {warm.name} may be the same setup: {sign}, "
                "as when a provider ignores the temperature"
            )
            logger.warning(message)
            record_event(database, warm, "temperature", message)


def _apart_from_temperature(stored: StoredSetup) -> object:
    return stored.setup.identity() | {"temperature": None}


def _sign(cold: StoredSetup, cold_novelty: float | None, warm_novelty: float | None) -> str | None:
    if cold_novelty is None or warm_novelty is None:
        return None
    if cold_novelty == warm_novelty == 0:
        return "both repeat themselves word for word"
    if cold.setup.temperature == 0 and cold_novelty >= _NEARLY_ALL * warm_novelty > 0:
        return "the wording varies as much at temperature 0"
    return None


def _novelty(database: Database, stored: StoredSetup) -> float | None:
    """Of the replies after each cell's first, the share whose text is new to the cell."""
    new = later = 0
    for cell in islice(setup_cells(database, stored), _CELLS_READ):
        if texts := [raw.message for raw in raw_answers(database, cell.id) if not raw.part]:
            new += len(set(texts)) - 1
            later += len(texts) - 1
    return new / later if later >= _FEWEST_LATER_REPLIES else None
