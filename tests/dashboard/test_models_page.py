import gzip
import json

import pytest

from dashboard import reads
from dashboard.app import VIEWS
from dashboard.views import sweeps
from evaluator.crashes.sample import Sample
from evaluator.loading.samples import load_samples
from evaluator.setups.setup import Setup
from evaluator.store.database import open_database
from evaluator.store.labels import Label, add_label
from evaluator.store.plan import plan_sweep, register_sweep
from evaluator.store.sweeps import find_sweep
from tests.support.pages import charts, open_page, rerun, text, widget
from tests.support.paired_sweeps import SPLIT, STEADY, answer, crashes, store_sweep
from tests.support.records import answer_rows, cart_sample, skeleton
from tests.support.synthetic_sweeps import drifting_sweep, import_sweep


def open_tab(launch, name, **query):
    return open_page(launch, "models", tab=name, **query)


def dots(chart):
    return [trace for trace in chart["data"] if trace["mode"] == "markers"]


def test_the_charts_show_the_reports_means_and_intervals(labelled, driftgate):
    setups = driftgate("report", "--json").json["setups"]
    drawn = charts(open_page(labelled, "models"))
    keys = (
        "entropy",
        "jaccard",
        "falsifiability",
        "region_consensus",
        "cause_certainty",
        "category_kappa",
        "region_correct",
        "category_correct",
    )
    for key, chart in zip(keys, drawn, strict=False):
        assert [dot["x"] for dot in dots(chart)] == [[setup[key]["mean"]] for setup in setups]
        strokes = [trace["x"] for trace in chart["data"]]
        assert all([setup[key]["low"], setup[key]["high"]] in strokes for setup in setups)
    assert len(drawn) == len(keys) + 2


def test_a_setup_keeps_its_colour_on_every_page(labelled):
    alpha, beta = (dot["marker"]["color"] for dot in dots(charts(open_page(labelled, "models"))[0]))
    entropy = charts(open_page(labelled, "sample"))[0]
    risk = charts(open_page(labelled, "threshold", setup="beta"))[0]
    assert alpha != beta
    assert [line["line"]["color"] for line in entropy["data"]] == [alpha, beta]
    assert risk["data"][0]["line"]["color"] == beta


def test_the_paired_comparison_is_the_commands(labelled, driftgate):
    entropy = driftgate("compare", "main:alpha", "main:beta", "--json").json["metrics"]["entropy"]
    shown = text(open_tab(labelled, "Compare two"))
    assert f"{entropy['difference']:+.2f} {entropy['low']:+.2f} to {entropy['high']:+.2f}" in shown
    assert "B is worse in category entropy" in shown


def test_the_trend_runs_from_the_oldest_sweep(launch, db_path, driftgate):
    for day in (2, 1, 3):
        drifting_sweep(db_path, f"nightly-0{day}", 3, ["alpha"], seed=day, series="nightly")
    reports = [driftgate("report", f"nightly-0{day}", "--json").json for day in (1, 2, 3)]
    [line] = charts(open_tab(launch, "Trend"))[0]["data"]
    assert line["y"] == [report["setups"][0]["entropy"]["mean"] for report in reports]


def test_more_crashes_are_no_regression(launch):
    nightly = {"series": "nightly", "categoriser": "none"}
    for day in (1, 2, 3):
        store_sweep(f"nightly-0{day}", STEADY, crashes(2), **nightly)
    store_sweep("nightly-03", SPLIT, crashes(3, start=2), **nightly)
    app = open_tab(launch, "Trend")
    assert charts(app)[0]["data"][0]["y"] == [0, 0, 0]
    assert "on the 2 crashes shared by 3 sweeps of the series nightly, which have 2 to 5" in text(
        app
    )


def test_a_nightly_comparison_starts_from_the_night_before_and_says_what_was_cut(launch):
    for day, replies in ((1, STEADY), (2, STEADY * 2), (3, SPLIT), (4, SPLIT)):
        store_sweep(f"nightly-0{day}", replies, crashes(3), series="nightly", categoriser="none")
    app = open_tab(launch, "Compare two", sweep="nightly-03")
    assert (app.query_params["a"], app.query_params["b"]) == ("nightly-02: model", "model")
    assert "3 samples paired at N = 4 (3 cut to the smaller side)" in text(app)
    assert "p, corrected Samples" in text(app)


def test_a_setup_asked_once_is_not_the_steadiest(launch):
    store_sweep("s", STEADY[:1], crashes(3), setup="once", categoriser="none")
    assert "steadiness is unknown" in text(open_page(launch, "models"))
    store_sweep("s", SPLIT, crashes(3), setup="often", temperature=0.5, categoriser="none")
    assert "For often, 50% of its answers" in text(open_page(launch, "models"))


def test_models_and_its_download_have_the_reports_notes(launch, db_path, driftgate, tmp_path):
    store_sweep("s", STEADY, crashes(6), setup="plain", categoriser="none")
    renamed = {"setup": "renamed", "arm": "renamed", "categoriser": "none"}
    store_sweep("s", [answer("other")] * 4, crashes(6), **renamed)
    shown, report = text(open_page(launch, "models")), driftgate("report", "--json").json
    renaming = [note.removeprefix("renamed: ") for note in report["notes"] if "Renaming" in note]
    assert renaming
    assert all(note in shown for note in renaming)
    assert shown.count("Too small to trust") == 1
    with open_database(db_path) as database:
        sweeps._write_report(database, find_sweep(database), tmp_path / "report.json")
    assert (
        json.loads((tmp_path / "report.json").read_text()) | {"failed_requirements": []} == report
    )


def test_one_sweep_of_one_setup_explains_what_a_comparison_and_a_trend_need(launch, db_path):
    drifting_sweep(db_path, "lone", 2, ["alpha"], labelled=False)
    assert "only one setup" in text(open_tab(launch, "Compare two"))
    assert "--series nightly" in text(open_tab(launch, "Trend"))
    assert "label some samples to see who is right" in text(open_page(launch, "models"))


def test_rubric_scores_appear_for_the_setup_and_for_each_answer(launch, db_path):
    item = {"description": "names the gap", "points": 100, "concepts": [["unlisted"]]}
    replies = [skeleton(fault_hypothesis="The product is unlisted."), skeleton()]
    import_sweep(db_path, "deep", [cart_sample(rubric=[item])], answer_rows(replies))
    app = open_page(launch, "models")
    assert "Rubric level" in text(app)
    assert [dots(chart)[0]["x"] for chart in charts(app)[-2:]] == [[50], [2.5]]
    assert "Rubric 100 of 100, level 5" in text(open_page(launch, "sample"))


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("models", "incomplete, with 0 of 10 answers"),
        ("samples", "unfinished"),
        ("sample", "No setup has answered this sample yet"),
        ("threshold", "no complete cell yet"),
        ("sweeps", "has stopped with work left"),
    ],
)
def test_a_sweep_without_answers_explains_itself(launch, db_path, page, words):
    with open_database(db_path, create=True) as database:
        setups, samples = [Setup(name="m", model="m")], [Sample(**cart_sample())]
        plan_sweep(database, "new", samples, setups, 10, instructions={"m": "digest"})
    app = open_page(launch, page)
    assert words in text(app) + json.dumps(charts(app))


@pytest.mark.parametrize("page", VIEWS)
def test_every_page_takes_answers_that_are_invalid_or_give_only_places(launch, db_path, page):
    places = [{"sample_id": "cart", "model": "votes", "locations": ["cart.js:2"]}] * 2
    import_sweep(db_path, "odd", [cart_sample()], [*answer_rows(["no", "{"]), *places])
    with open_database(db_path) as database:
        register_sweep(database, "bare")
    for query in ({"setup": "m"}, {"setup": "votes"}):
        assert "?" in text(open_page(launch, page, sweep="odd", **query))
    assert text(open_page(launch, page, sweep="bare")).startswith("drift gate")


def test_a_stale_link_says_so_and_the_url_is_mended(labelled):
    app = open_page(labelled, "sample", sweep="gone", setup="nobody", sample="nothing")
    for name in ("sweep “gone”", "setup “nobody”", "sample “nothing”"):
        assert f"There is no {name}" in text(app)
    assert dict(app.query_params) == {"sweep": "main", "setup": "alpha", "sample": "crash-0000"}


def test_a_large_sweep_shows_its_stored_figures_until_asked(labelled, db_path, monkeypatch):
    monkeypatch.setattr(reads, "QUICK_CELLS", 10)
    crash = Sample(**cart_sample("crash-0000"))
    with open_database(db_path) as database:
        add_label(database, Label(crash.crash_key, crash.id, "me", "2030", cannot_tell=True))
    app = open_page(labelled, "models")
    assert "have come in since" in text(app)
    assert "of 60 labelled" in text(app)
    app = rerun(widget(app.button, "Bring them up to date").click())
    assert "have come in since" not in text(app)
    assert "of 59 labelled" in text(app)


def test_without_a_database_the_recording_is_shown_and_none_is_made(launch, db_path, recording):
    rows = answer_rows(["unreadable"] * 2, sample_id=load_samples([])[0].id, model="tiny")
    recording.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    for _ in range(2):
        shown = text(open_page(launch, "models"))
        assert "recorded experiment: real answers from a 1.7B model" in shown
        assert "1 sample, 2 answers" in shown
    assert not db_path.exists()
    drifting_sweep(db_path, "mine", 2, ["alpha"])
    assert "recorded experiment" not in text(open_page(launch, "models"))


def test_without_a_recording_either_it_says_how_to_start(launch):
    assert "driftgate sweep" in text(open_page(launch, "models"))
    assert widget(open_page(launch, "diagnose").selectbox, "Setup to ask").options


def test_a_damaged_database_is_a_sentence(launch, db_path):
    db_path.write_text("This is not SQLite." * 100)
    assert "is damaged" in text(open_page(launch, "models"))
