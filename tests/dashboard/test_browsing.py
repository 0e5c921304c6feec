import pytest

from evaluator.crashes.sample import Sample
from evaluator.metrics.summary import HEADLINE_METRICS
from evaluator.results import browsing
from evaluator.results.cache import cell_summaries
from evaluator.store.database import open_database
from evaluator.store.labels import Label, add_label
from evaluator.store.sweeps import find_sweep, sweep_setups
from tests.support.records import cart_sample
from tests.support.synthetic_sweeps import drifting_sweep


@pytest.fixture
def database(labelled):
    with open_database(labelled.database) as opened:
        yield opened


@pytest.fixture
def setups(database):
    return sweep_setups(database, find_sweep(database))


@pytest.mark.parametrize("measure", ["stability", "cause_certainty", *HEADLINE_METRICS])
def test_pages_hold_each_sample_once_with_the_worst_first(database, setups, measure):
    wanted = browsing.CellFilter(tuple(stored.id for stored in setups))
    pages = (browsing.sample_page(database, wanted, measure, "worst", 25, at) for at in (0, 25, 50))
    shown = [sample_id for page in pages for sample_id in page]
    totals = dict.fromkeys(shown, 0.0)
    for stored in setups:
        for _, cell in cell_summaries(database, stored):
            totals[cell.sample_id] += getattr(cell, measure)
    values = [round(total, 9) for total in totals.values()]
    assert len(shown) == len(totals) == browsing.count_samples(database, wanted) == 60
    assert values == sorted(values, reverse=measure == "entropy")


@pytest.mark.parametrize("measure", ["jaccard", "region_consensus"])
def test_each_cell_is_at_one_spot_which_lies_where_it_does(database, setups, measure):
    wanted = browsing.CellFilter(tuple(stored.id for stored in setups))
    cells = {(c.sample_id, one.id): c for one in setups for _, c in cell_summaries(database, one)}
    for spot in browsing.spots(database, wanted, measure):
        there = browsing.cells_at(database, wanted, measure, spot, 1000)
        assert len(there) == spot.cells
        assert (spot.sample_id, spot.setup_id) in there
        for cell in map(cells.pop, there):
            assert cell.pattern == spot.pattern
            assert getattr(cell, measure) == pytest.approx(spot.value, abs=0.04)
    assert not cells


def test_the_next_to_label_keeps_to_its_sweep_and_sees_a_withdrawn_label(db_path):
    drifting_sweep(db_path, "wide", 3, ["alpha"], labelled=False, repeats=2)
    narrow = drifting_sweep(db_path, "narrow", 1, ["alpha"], labelled=False, repeats=2)
    key = Sample(**cart_sample("crash-0000")).crash_key
    with open_database(db_path) as database:
        add_label(database, Label(key, "crash-0000", "me", "2030", "other"))
        assert browsing.next_to_label(database, narrow, "me") is None
        add_label(database, Label(key, "crash-0000", "me", "2031"))
        assert browsing.next_to_label(database, narrow, "me") == "crash-0000"
        assert browsing.next_to_label(database, narrow, "me", after="z") == "crash-0000"
        assert browsing.next_to_label(database, narrow, "me", after=key) is None
