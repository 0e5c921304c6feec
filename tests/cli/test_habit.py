import pytest

from dashboard.launch import LaunchOptions
from evaluator.exchange.recorded import recording_path
from evaluator.reporting.notes import notes
from evaluator.reporting.report import build_report
from evaluator.store.sweeps import find_sweep
from tests.support.pages import open_page, text
from tests.support.records import answer_rows, cart_sample, import_rows, skeleton

CAUSES = ["input_validation", "type_misuse", "async_handling"]
MODELS = {
    "parrot": lambda crash, repeat: CAUSES[crash < 2 and repeat == 0],
    "constant": lambda crash, repeat: CAUSES[0],
    "reader": lambda crash, repeat: CAUSES[(crash + (repeat == 0)) % 3],
    "dice": lambda crash, repeat: CAUSES[(crash + repeat) % 3],
}


@pytest.fixture
def swept(driftgate, tmp_path):
    def sweep(*models):
        rows = []
        for model in models:
            for crash in range(6):
                replies = [skeleton(category=MODELS[model](crash, n)) for n in range(10)]
                rows += answer_rows(replies, f"s{crash}", model)
        samples = [cart_sample(f"s{crash}") for crash in range(6)]
        printed = import_rows(driftgate, tmp_path, rows, samples=samples).out
        driftgate("report", "--html", tmp_path / "r.html")
        return " ".join(printed.split()), (tmp_path / "r.html").read_text(encoding="utf-8")

    return sweep


def test_a_habit_is_named_everywhere_and_is_never_steadiest(swept, driftgate, db_path):
    printed, page = swept("parrot", "constant", "reader")
    report = driftgate("report", "--json").json
    parrot, constant, reader = report["setups"]
    assert parrot["cause_certainty"]["mean"] > reader["cause_certainty"]["mean"]
    assert parrot["category_kappa"]["mean"] == pytest.approx(-1 / 29)
    assert parrot["habit"] == {"category": "input_validation", "answers": 58, "of": 60}
    assert constant["category_kappa"] is None
    assert (reader["category_kappa"]["mean"], reader["habit"]) == (pytest.approx(0.7), None)
    habits = [note for note in report["notes"] if "mostly habit" in note]
    assert [note.split(":")[0] for note in habits] == ["parrot", "constant"]
    assert "category kappa 0.70 0." in " ".join(driftgate("report", "--details").out.split())
    assert "mostly habit: input_validation is the category of 58 of 60 answers" in printed
    for shown in (page, text(open_page(LaunchOptions(db_path), "models"))):
        assert "reader is steadiest: 90%" in shown
        assert "The agreement of parrot and of constant is mostly a habit" in shown
        assert "Category kappa" in shown


@pytest.mark.parametrize("rival", ["constant", "dice"])
def test_with_only_habit_and_chance_no_setup_is_steadiest(swept, rival):
    assert "No setup agrees on the cause much beyond habit or chance." in swept("parrot", rival)[1]


@pytest.mark.parametrize(("model", "status"), [("reader", 0), ("parrot", 1), ("constant", 1)])
def test_kappa_can_be_required(swept, driftgate, model, status):
    swept(model)
    assert driftgate("report", "--require", "category_kappa>=0.4").status == status


def test_the_recorded_small_model_has_a_habit(driftgate):
    options = ("--name", "r", "--categoriser", "none", "--json")
    setups = driftgate("import", recording_path(), *options).json["setups"]
    [larger] = [one for one in setups if one["setup"].endswith("360M-Instruct skeleton")]
    assert round(larger["category_kappa"]["mean"], 2) == 0.12
    assert larger["habit"] == {"category": "input_validation", "answers": 169, "of": 200}


def test_a_habit_in_categories_that_were_read_from_text_is_not_blamed_on_the_setup(swept, database):
    swept("constant")
    [report] = build_report(database, find_sweep(database)).setups
    assert "categoriser" not in notes(report)[0]
    report.summary.categories_from_text = 60
    assert notes(report)[0].endswith("so the habit may be the categoriser's.")
