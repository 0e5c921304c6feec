import pytest

from evaluator.crashes.sample import Sample
from evaluator.store.database import open_database
from evaluator.store.labels import all_labels
from tests.support.pages import charts, markup, open_page, rerun, text, widget
from tests.support.records import LOOKUP, PRICE, answer_rows, cart_sample, skeleton
from tests.support.synthetic_sweeps import crashes, drifting_sweep, import_sweep


def heat_rows(app):
    return charts(app)[-1]["layout"]["yaxis"]["ticktext"]


def labels(db_path):
    with open_database(db_path) as database:
        return all_labels(database)


@pytest.fixture
def written(launch, db_path):
    replies = [
        skeleton(),
        skeleton(evidence_from_stack=[LOOKUP, "an invented line"], category="Type Misuse"),
        "I cannot say.",
        skeleton(fault_hypothesis="Secret guess.", evidence_from_stack=[PRICE]),
    ]
    import_sweep(db_path, "s", [cart_sample(truth=None)], answer_rows(replies))
    return launch


def test_the_heat_map_sorts_filters_and_searches(labelled, driftgate):
    cells = [c for c in driftgate("report", "--json").json["cells"] if c["setup"] == "beta"]
    app = open_page(labelled, "samples", only="beta")
    app = rerun(widget(app.selectbox, "Measure").set_value("entropy"))
    by_entropy = sorted(cells, key=lambda cell: (-cell["entropy"], cell["sample_id"]))
    assert heat_rows(app) == [cell["sample_id"] for cell in by_entropy[:25]]
    assert [row[1] for row in charts(app)[-1]["data"][0]["z"]] == [
        c["entropy"] for c in by_entropy[:25]
    ]

    app = rerun(widget(app.selectbox, "Pattern").set_value("region_only"))
    wanted = [cell["sample_id"] for cell in by_entropy if cell["pattern"] == "region_only"]
    assert heat_rows(app) == wanted
    app = rerun(widget(app.text_input, "Search").set_value(wanted[0].upper()))
    assert heat_rows(app) == wanted[:1]
    assert "No sample matches" in text(rerun(widget(app.text_input, "Search").set_value("%")))


def test_the_maps_name_the_patterns_areas(labelled):
    place, evidence, _ = charts(open_page(labelled, "samples"))
    names = [note["text"] for chart in (place, evidence) for note in chart["layout"]["annotations"]]
    assert {"same place, different cause", "same cause,<br>different evidence"} <= set(names)


def test_a_sample_shows_each_answers_citations_repairs_and_faults(written):
    app = open_page(written, "sample")
    entropy, cited, overlap = charts(app)
    assert entropy["data"][0]["y"] == [None, 1, 1, pytest.approx(0.918, abs=0.001)]
    dots = cited["data"][0]
    assert list(zip(dots["y"], dots["x"], strict=True)) == [(0, 0), (0, 1), (1, 0), (1, 3), (2, 1)]
    assert dots["marker"]["symbol"][-1] == "x"
    assert overlap["data"][0]["z"][0] == [None, pytest.approx(1 / 3), 0.5]
    for words in (
        f"{LOOKUP} 2×",
        "an invented line not in the sample",
        "invalid: unparsable",
        "Raw text I cannot say.",
        "Repaired:",
        "Falsifiability 1.00 :",
    ):
        assert words in text(app)


def test_blind_labelling_hides_what_the_answers_say_until_there_is_a_label(written, db_path):
    app = open_page(written, "sample", blind="1")
    assert not charts(app)
    assert LOOKUP in text(app)
    for clue in ("Secret guess", "--dg-cited:", 'dg-chip"', "invented"):
        assert clue not in markup(app)
    app = rerun(widget(app.text_input, "Author").set_value("first"))
    widget(app.pills, "True category").set_value("type_misuse")
    widget(app.text_input, "True location").set_value("cart.js:totalFor")
    app = rerun(widget(app.button, "Save").click())
    [label] = labels(db_path)
    assert (label.author, label.category, label.locations) == (
        "first",
        "type_misuse",
        ("cart.js:totalFor",),
    )
    assert label.labelled_at.endswith("+00:00")
    assert "Secret guess" in text(app)
    assert "✗ wrong" in text(app)

    second = open_page(written, "sample", blind="1", sample="cart")
    assert "first" not in text(second)
    assert widget(second.pills, "True category").value is None

    rerun(widget(app.button, "Withdraw").click())
    assert labels(db_path) == []


@pytest.mark.parametrize(
    ("author", "category", "words"),
    [
        ("me", None, "Choose a category"),
        (" ", "other", "give your name"),
        ("sample file", "other", "give your name"),
    ],
)
def test_an_empty_or_unsigned_label_is_refused(written, db_path, author, category, words):
    app = open_page(written, "sample")
    app = rerun(widget(app.text_input, "Author").set_value(author))
    widget(app.pills, "True category").set_value(category)
    assert words in text(rerun(widget(app.button, "Save and next").click()))
    assert labels(db_path) == []


def test_a_verdict_on_the_typical_hypothesis_decides_accuracy(written, driftgate):
    app = open_page(written, "sample")
    for verdict, correct in (("Refuted", False), ("Confirmed", True), (None, None)):
        app = rerun(widget(app.segmented_control, "Your verdict on answer 1").set_value(verdict))
        assert driftgate("report", "--json").json["cells"][0]["correct"] is correct


@pytest.mark.parametrize("seed", [1, 2])
def test_the_order_of_labelling_does_not_depend_on_the_answers(launch, db_path, seed):
    drifting_sweep(db_path, "s", 4, ["alpha"], labelled=False, repeats=3, seed=seed)
    app, visited = open_page(launch, "sample", blind="1"), []
    for _ in range(4):
        visited.append(app.query_params["sample"])
        app = rerun(widget(app.button, "Cannot tell").click())
    shuffled = sorted(crashes(4), key=lambda crash: Sample(**crash).crash_key)
    assert visited == [crash["id"] for crash in shuffled]
    assert "every other sample" in app.toast[-1].value


def test_a_long_file_keeps_the_lines_that_are_cited(launch, db_path):
    source = "\n".join(f"const value{number} = {number};" for number in range(1, 1001))
    replies = [skeleton(evidence_from_stack=["const value500 = 500;"])] * 2
    import_sweep(db_path, "s", [cart_sample(sources={"big.js": source})], answer_rows(replies))
    app = open_page(launch, "sample")
    assert "500 const value500 = 500; 2×" in text(app)
    assert "value300 " not in text(app)
    assert "value300 " in text(rerun(widget(app.toggle, "Show every line").set_value(True)))
