import pytest

from evaluator.store.database import open_database
from evaluator.store.labels import all_labels
from tests.support.pages import open_page, rerun, text, widget
from tests.support.records import answer_rows, cart_sample, skeleton
from tests.support.synthetic_sweeps import import_sweep

JAVA = "java.lang.IllegalStateException\n\tat org.chart.Plot.draw(Plot.java:40)"


@pytest.fixture
def two_crashes(launch, db_path):
    samples = [cart_sample(truth=None), {"id": "plot", "trace": JAVA}]
    blame = {"sample_id": "plot", "model": "m", "locations": ["org.chart.Renderer.legend"]}
    import_sweep(db_path, "s", samples, [*answer_rows([skeleton()] * 2), blame, blame])
    return launch


def labels(db_path):
    with open_database(db_path) as database:
        return all_labels(database)


def save(app, location, button="Save and next"):
    widget(app.text_input, "True location").set_value(location)
    return rerun(widget(app.button, button).click())


def test_a_doubtful_location_is_explained_and_saved_only_on_request(two_crashes, db_path):
    app = open_page(two_crashes, "sample", sample="cart", blind="1")
    for location, why in {
        "the retry loop": "names no file, line or function",
        "cart.js:600": "past the end of cart.js, which has 10 lines",
        "cart.js:totalFro": "names nothing in the crash's trace or sources",
        "totalFro()": "names nothing in the crash's trace or sources",
        "cart.js:2; crat.js:6": "“crat.js:6” is in no file of the crash's trace or sources",
    }.items():
        shown = text(save(app, location))
        assert why in shown
        assert "cart.js:totalFor" in shown
        may_insist = any(one.label == "Save it anyway" for one in app.button)
        assert may_insist is (location != "the retry loop")
        assert (labels(db_path), app.query_params["sample"]) == ([], "cart")
    assert "past the end" in text(save(app, "crat.js:6; cart.js:600", "Save it anyway"))
    assert labels(db_path) == []
    rerun(widget(app.button, "Save it anyway").click())
    assert [one.locations for one in labels(db_path)] == [("crat.js:6", "cart.js:600")]

    assert app.query_params["sample"] == "plot"
    shown = text(save(app, "Renderer.java:1797"))
    assert "cannot be compared with a function" in shown
    assert "legend" not in shown
    save(app, "Renderer.legend")
    assert len(labels(db_path)) == 2


def test_sound_locations_are_saved_at_once(two_crashes, db_path):
    sound = ["cart.js", "cart.js:2", "cart.js:5", "totalFor", "/srv/app/cart.js:9", "checkout()"]
    save(open_page(two_crashes, "sample", sample="cart"), "; ".join(sound))
    assert [one.locations for one in labels(db_path)] == [tuple(sound)]


def test_a_saved_field_can_be_cleared(two_crashes, db_path):
    app = open_page(two_crashes, "sample", sample="cart")
    widget(app.pills, "True category").set_value("other")
    save(save(app, "totalFor", "Save"), "", "Save")
    assert [(one.category, one.locations) for one in labels(db_path)] == [("other", ())]
