import gzip
import json
import re
import shutil

import pytest

from evaluator.answers import embedding
from evaluator.answers.answer import Answer
from evaluator.answers.stories import compare_stories, story_text
from evaluator.common.folders import bundled_folder
from evaluator.exchange import recorded
from evaluator.reporting.charts.frame import distinct_labels
from evaluator.results import analysis, browsing
from evaluator.results.cache import read_cell, setup_summary
from evaluator.results.text_readings import TextReading
from evaluator.store.cells import find_cell
from evaluator.store.database import open_database
from evaluator.store.labels import MODEL_PREFIX, Label, add_label
from evaluator.store.plan import mark_stale
from evaluator.store.sweeps import find_sweep, sweep_setups
from tests.support.pages import charts, markup, open_page, rerun, text, widget
from tests.support.records import answer_rows, cart_sample, skeleton
from tests.support.story_sweeps import RIVALS, story_sweep
from tests.support.synthetic_sweeps import import_sweep


@pytest.fixture
def remove_models(request, monkeypatch):
    def unavailable(*_):
        raise embedding.EmbeddingUnavailableError("the embedding model could not be loaded")

    def remove():
        request.getfixturevalue("no_entailment_model")
        for name in ("embed", "categorise"):
            monkeypatch.setattr(analysis, name, unavailable)
        monkeypatch.setattr(embedding, "_encoder", unavailable)

    return remove


def heat(app):
    figure = charts(app)[-1]
    return dict(zip(figure["layout"]["meta"]["rows"], figure["data"][1]["text"], strict=False))


def test_what_the_models_read_is_kept_without_them(db_path, driftgate, remove_models):
    rows = [{"sample_id": "cart", "model": "m", "hypothesis": cause} for cause in RIVALS]
    import_sweep(db_path, "s", [cart_sample()], rows, categoriser="embedding")
    [before] = driftgate("report", "--json").json["cells"]
    assert all(before[key] for key in ("rival_stories", "categories", "meaning_entropy"))
    remove_models()
    with open_database(db_path) as database:
        [stored] = sweep_setups(database, find_sweep(database))
        mark_stale(database, stored)
        assert driftgate("report", "--json").json["cells"] == [before]

        database.execute("UPDATE answers SET text = replace(text, 'disk', 'queue')")
        mark_stale(database, stored)
    [changed] = driftgate("report", "--json").json["cells"]
    assert (changed["story_agreement"], changed["text_unread"]) == (None, True)


def test_the_recording_ships_with_what_the_models_read_today(recording, remove_models, monkeypatch):
    """When this fails, run `python -m tools.recorded_readings`."""
    shutil.copy(bundled_folder("results") / recording.name, recording)
    shipped = {
        (setup, sample): TextReading.from_json(reading)
        for setup, sample, reading in json.loads(gzip.decompress(recorded.READINGS.read_bytes()))
    }
    remove_models()
    with open_database(recorded.recorded_database()) as database:
        setups = sweep_setups(database, find_sweep(database))
        assert not any(setup_summary(database, one).story_model_missing for one in setups)
        assert sum(setup_summary(database, one).rival_cells for one in setups) > 0
        monkeypatch.undo()
        cell = find_cell(database, setups[0], recorded.EXAMPLE_SAMPLE)
        today = read_cell(database, setups[0], cell)
    assert today.restored is None
    kept = shipped[setups[0].name, cell.sample_id]
    assert [answer.text_category for answer in today.answers] == kept.categories
    # The quantised model's results differ a little between processors.
    assert today.answers[-1].likeness.to == pytest.approx(kept.likenesses[-1].to, abs=0.1)


def test_samples_finds_rival_stories_and_agreed_fixes_that_fail(launch, db_path):
    story_sweep(db_path, "s")
    cells = heat(open_page(launch, "samples", order="rivals"))
    assert next(iter(cells)) == "rivals"
    assert cells["rivals"].endswith("≠  ·  3 rival stories")
    assert cells["unfixed"].endswith("!  ·  agrees, and the fix fails")
    assert "same cause" in cells["fixed"]
    assert list(heat(open_page(launch, "samples", pattern="failing_fix"))) == ["unfixed"]
    by_fixes = heat(open_page(launch, "samples", measure="fix_share"))
    assert [words[:4] for words in by_fixes.values()] == ["0.00", "0.33", "1.00"]

    app = open_page(launch, "samples", pattern="rivals")
    assert list(heat(app)) == ["rivals"]
    [across] = charts(app)[0]["data"][0]["x"]
    assert across < 0.55, "rivals that share a category are not in the area of one cause"


def test_a_crashs_page_explains_its_stories_and_counts_their_patches(launch, db_path):
    story_sweep(db_path, "s")
    shown = text(open_page(launch, "sample", sample="unfixed"))
    for words in (
        "Patches 3 failed",
        "fix failed",
        "- return entry.price",
        "the category of its one",
    ):
        assert words in shown
    other = text(open_page(launch, "sample", sample="unfixed", setup="other"))
    assert "file this one story under 2 categories" in other
    assert "Patch" not in other


def test_a_models_verdict_is_marked_until_a_person_gives_one(launch, db_path):
    sweep = import_sweep(db_path, "s", [cart_sample()], answer_rows([skeleton()] * 2))

    def tags_after(author, confirmed):
        with open_database(db_path) as database:
            [stored] = sweep_setups(database, sweep)
            crash = find_cell(database, stored, "cart").crash_key
            verdict = {"hypothesis": skeleton()["fault_hypothesis"], "confirmed": confirmed}
            add_label(database, Label(crash, "cart", author, "2026-01-01", **verdict))
        page = markup(open_page(launch, "sample"))
        return set(re.findall(r'dg-tag dg-\w+">((?:confirmed|refuted)[^<]*)', page))

    assert tags_after(f"{MODEL_PREFIX}judge", True) == {"confirmed, model-labelled"}
    assert tags_after("reviewer", False) == {"refuted"}


def test_a_name_that_the_source_has_is_marked_as_found(launch, db_path):
    cause = "It fails because `totalFor` never calls `inventedHelper`."
    rows = [{"sample_id": "cart", "model": "m", "hypothesis": cause}] * 2
    import_sweep(db_path, "s", [cart_sample()], rows)
    page = markup(open_page(launch, "sample"))
    assert page.count('dg-found">totalFor<') == 3
    assert page.count('dg-unchecked">inventedHelper<') == 3


def test_many_wordings_make_few_cards_until_asked(launch, db_path):
    replies = [skeleton(fault_hypothesis=f"Guess number {number}.") for number in range(30)]
    import_sweep(db_path, "s", [cart_sample(name) for name in "ab"], answer_rows(replies, "a"))
    app = open_page(launch, "sample", sample="a", answers="2")
    assert markup(app).count("dg-answer dg-story") == 3
    app = rerun(widget(app.toggle, "Show all 30").set_value(True))
    assert markup(app).count("dg-answer dg-story") == 30
    assert app.query_params["answers"] == "2"
    assert not any("answers=" in link.proto.query_string for link in app.get("page_link"))


@pytest.mark.parametrize(
    ("name", "typed"),
    [("Überlauf", "überlauf"), ("U\u0308berlauf", "ÜBER"), ("Straße", "STRASSE"), ("Сбой", "сбой")],
)
def test_search_ignores_case_in_any_script(db_path, name, typed):
    rows = [row for one in (name, "other") for row in answer_rows([skeleton()], one)]
    sweep = import_sweep(db_path, "s", [cart_sample(name), cart_sample("other")], rows)
    with open_database(db_path) as database:
        [stored] = sweep_setups(database, sweep)
        setup_summary(database, stored)
        assert browsing.count_samples(database, browsing.CellFilter((stored.id,), typed)) == 1


def test_long_ids_keep_every_part_that_tells_them_apart():
    pad = "-" * 30
    names = [f"{pad}{a}{pad}{b}{pad}" for a in "12" for b in ("x", "y", "")]
    assert len(set(distinct_labels(names, 38))) == len(names)


def test_a_comparison_is_the_same_in_signs_and_in_words():
    causes = [f"The width is {sign} 0, so no character fits." for sign in ("<=", "`<=`", ">=")]
    causes.insert(0, "The width is less than or equal to 0, so no character fits.")
    answers = [Answer(repeat, hypothesis=cause) for repeat, cause in enumerate(causes, start=1)]
    _, signs, code, opposite = compare_stories(answers, "ValueError")
    assert signs.to[1] == code.to[1] == 1
    assert opposite.to[1] < 0.5
    assert story_text(Answer(1, hypothesis="A List<T> -> a => b")) == "A List<T> -> a => b"
