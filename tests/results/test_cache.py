import pytest

from evaluator.answers.embedding import EmbeddingUnavailableError
from evaluator.results import analysis
from evaluator.results.cache import agreements, setup_summary
from evaluator.store.cells import find_cell
from evaluator.store.database import open_database
from evaluator.store.labels import Label, add_label, crash_labels
from evaluator.store.sweeps import find_sweep, setup_named
from tests.support.records import answer_rows, import_rows, skeleton


@pytest.fixture
def opened(driftgate, tmp_path):
    responses = [skeleton(category="other")] * 2 + [skeleton()] * 4
    import_rows(driftgate, tmp_path, answer_rows(responses))
    with open_database() as database:
        stored = setup_named(database, find_sweep(database), None)
        yield database, stored, find_cell(database, stored, "cart").crash_key


@pytest.mark.parametrize(
    ("repeats", "certainty", "correct"),
    [(2, 1, False), (3, 2 / 3, False), (4, 0.5, False), (5, 0.6, True), (None, 4 / 6, True)],
)
def test_the_first_answers_are_judged_by_themselves(opened, repeats, certainty, correct):
    database, stored, _ = opened
    [found] = agreements(database, stored, repeats)
    assert (found.agreement.cause_certainty, found.agreement.correct) == (certainty, correct)


def test_a_cell_with_too_few_answers_is_left_out(opened):
    database, stored, _ = opened
    assert agreements(database, stored, 10) == []


def test_a_verdict_counts_at_once_and_can_be_withdrawn(opened):
    database, stored, key = opened
    hypothesis = skeleton()["fault_hypothesis"]
    add_label(database, Label(key, "cart", "a", "2030", hypothesis=hypothesis, confirmed=False))
    assert setup_summary(database, stored).metrics["correct"].mean == 0
    add_label(database, Label(key, "cart", "a", "2031", hypothesis=hypothesis))
    assert setup_summary(database, stored).metrics["correct"].mean == 1


def test_an_older_or_repeated_label_changes_nothing(opened):
    database, _, key = opened
    assert add_label(database, Label(key, "cart", "a", "2031", "other"))
    assert not add_label(database, Label(key, "cart", "a", "2032", "other"))
    assert not add_label(database, Label(key, "cart", "a", "2030", "type_misuse"))
    assert [one.category for one in crash_labels(database, key) if one.author == "a"] == ["other"]


def test_text_is_read_once_the_embedding_model_is_there(driftgate, tmp_path, monkeypatch):
    def unavailable(_texts):
        raise EmbeddingUnavailableError("no network")

    rows = answer_rows([skeleton()] * 2)
    with monkeypatch.context() as offline:
        offline.setattr(analysis, "embed", unavailable)
        analysis._warn_once.cache_clear()
        result = import_rows(driftgate, tmp_path, rows, "--categoriser", "embedding", "--json")
    assert "no network" in result.err
    assert result.json["cells"][0]["meaning_entropy"] is None
    assert driftgate("report", "--json").json["cells"][0]["meaning_entropy"] == 0
