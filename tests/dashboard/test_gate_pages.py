import re
from collections import Counter
from dataclasses import replace

import pytest

from dashboard import reads
from dashboard.launch import LaunchOptions
from dashboard.views import diagnose
from dashboard.views.diagnose import offered_setups
from evaluator.crashes.sample import Sample
from evaluator.gate.gate import Gate
from evaluator.gate.policy import load_policy
from evaluator.setups.setup import Setup
from evaluator.store import activity
from evaluator.store.database import open_database
from evaluator.store.plan import plan_sweep
from evaluator.store.sweeps import sweep_setups
from tests.support.gate import SCRIPTED, TRACE, policy_for, reply, rival
from tests.support.pages import charts, go_to, markup, open_page, rerun, text, widget
from tests.support.records import CART_TRACE, answer_rows, cart_sample, skeleton
from tests.support.stand_in_server import StandInServer, error
from tests.support.synthetic_sweeps import crash_ids, crashes, drifting_sweep, import_sweep


def calibrated(driftgate, tmp_path, *options):
    out = tmp_path / "policy.json"
    result = driftgate("calibrate", "main", "--setup", "alpha", "--out", out, "--json", *options)
    return result.json, out


def test_every_control_gives_the_commands_figures_and_policy(labelled, driftgate, tmp_path):
    app = open_page(labelled, "threshold")
    widget(app.slider, "Target error").set_value(29)
    widget(app.select_slider, "Confidence").set_value(80)
    widget(app.selectbox, "Answers a crash").set_value(4)
    app = rerun(widget(app.selectbox, "What must be right").set_value("category"))
    options = ("--max-error", 0.29, "--confidence", 0.8, "--repeats", 4, "--claim", "category")
    figures, out = calibrated(driftgate, tmp_path, *options)
    assert figures["certified"]
    assert app.session_state["policy"].to_json() == out.read_text()
    assert f"Shown {figures['shown']} " in text(app)
    assert f"Wrong among them {figures['wrong']} " in text(app)
    assert figures["cost_per_verdict"] == pytest.approx(0.002 * figures["answers_per_verdict"])
    assert f"Answers a verdict {figures['answers_per_verdict']:.1f} " in text(app)
    assert f"Dollars a verdict ${figures['cost_per_verdict']:.4f}" in text(app)
    observed, bound, *_ = charts(app)[0]["data"]
    assert observed["y"] == [point["error"] for point in figures["curve"]]
    assert bound["y"] == [point["bound"] for point in figures["curve"]]


def test_the_samples_that_flip_have_the_gates_verdict_and_score(labelled, driftgate, tmp_path):
    def verdicts(error):
        _, out = calibrated(driftgate, tmp_path, "--max-error", error)
        cells = driftgate("report", "--policy", out, "--json").json["cells"]
        return {cell["sample_id"]: cell for cell in cells if cell["setup"] == "alpha"}

    before, after = verdicts(0.1), verdicts(0.25)
    app = rerun(widget(open_page(labelled, "threshold").slider, "Target error").set_value(25))
    flips = app.dataframe[0].value.set_index("Sample").to_dict("index")
    changed = {name for name, cell in after.items() if cell["verdict"] != before[name]["verdict"]}
    assert flips.keys() == changed != set()
    for name, row in flips.items():
        assert (row["Now"], row["Score"]) == (
            after[name]["verdict"],
            round(after[name]["score"], 3),
        )
        assert (row["Score"] >= row["Threshold"]) is (row["Now"] != "uncertain")
    counts = Counter(cell["verdict"] for cell in after.values())
    cards = re.findall(
        r"(\w+): (?:this is the cause|it is in these places|neither) \S+ (\d+) of 60", text(app)
    )
    assert cards == [(verdict, str(counts[verdict])) for verdict in ("show", "locate", "uncertain")]


def test_the_baseline_of_the_flips_moves_only_when_asked(labelled):
    app = open_page(labelled, "threshold", error="40")
    flips = len(app.dataframe[0].value)
    assert len(rerun(app).dataframe[0].value) == flips
    assert "The baseline is a target of 10%" in text(app)
    app = rerun(widget(app.button, "Make these settings the baseline").click())
    assert app.query_params["base_error"] == "40"
    assert not app.dataframe


def test_only_claims_that_the_answers_make_are_offered(launch, db_path):
    rows = [{"sample_id": "cart", "model": "votes", "locations": ["cart.js:2"]}] * 2
    import_sweep(db_path, "s", [cart_sample()], rows)
    offered = widget(open_page(launch, "threshold").selectbox, "What must be right").options
    assert offered == ["The place"]


def test_with_every_bug_labelled_it_says_to_harvest_and_what_can_be_certified(launch, db_path):
    rows = [row for name in crash_ids(8) for row in answer_rows([skeleton()] * 2, name)]
    import_sweep(db_path, "s", crashes(8), rows)
    app = open_page(launch, "threshold")
    assert "harvest more" in text(app)
    assert "These labels certify 26% error" in text(app)
    app = rerun(widget(app.button, "Aim for 26%").click())
    assert "At most 26% wrong about the category or the place" in text(app)
    assert "harvest more" not in text(app)


def test_a_partly_labelled_sweep_is_never_tested_by_the_page(launch, db_path, driftgate):
    rows = [row for name in crash_ids(12) for row in answer_rows([skeleton()] * 2, name)]
    import_sweep(db_path, "s", [*crashes(11), crashes(12, labelled=False)[-1]], rows)
    app = open_page(launch, "threshold", error="50")
    assert not app.session_state["policy"].certified
    assert "Left to label: 1 of 12 bugs" in text(go_to(app, "sample"))
    assert driftgate("calibrate", "--max-error", 0.5, "--json").json["certified"]


def test_a_sweep_that_has_grown_since_the_page_tested_it_is_tested_more_strictly(
    launch, db_path, driftgate
):
    def grow(first, last):
        rows = [
            row for name in crash_ids(last)[first:] for row in answer_rows([skeleton()] * 2, name)
        ]
        import_sweep(db_path, "s", crashes(last), rows)

    grow(0, 4)
    with open_database(db_path) as database, activity.sweep_lock(database, "s"):
        running = text(open_page(launch, "threshold"))
    assert ("This sweep is running" in running, "These labels" in running) == (True, False)
    grow(4, 8)
    assert "These labels certify 26% error" in text(open_page(launch, "threshold"))  # Risk 0.1
    grow(8, 9)
    assert "These labels certify 29% error" in text(open_page(launch, "threshold"))  # Risk 0.05
    assert "These labels certify 29% error" in driftgate("calibrate", "s").out


def test_a_second_draw_is_tested_more_strictly(launch, db_path):
    def draw(count):
        widget(app.number_input, "Bugs to label").set_value(count)
        return text(rerun(widget(app.button, "Draw").click()))

    rows = [row for name in crash_ids(12) for row in answer_rows([skeleton()] * 2, name)]
    import_sweep(db_path, "s", crashes(12), rows)
    app = open_page(launch, "threshold")
    assert "30 bugs cannot be drawn" in draw(30)
    assert "At most 20.6% wrong about the category" in draw(10)  # 1 - 0.1 ** (1 / 10)
    assert "At most 23.9% wrong about the category" in draw(11)  # 1 - 0.05 ** (1 / 11)
    app = rerun(widget(app.toggle, "Use all the labels, and not the draw").set_value(True))
    assert "Certify from labels on every bug" in text(app)


def test_a_threshold_by_hand_is_marked_wherever_it_appears(labelled, driftgate, tmp_path):
    app = open_page(labelled, "threshold")
    app = rerun(widget(app.toggle, "Set the threshold by hand").set_value(True))
    app = rerun(widget(app.select_slider, "Threshold, not certified").set_value(0.57))
    _, out = calibrated(driftgate, tmp_path, "--threshold", 0.57)
    assert app.session_state["policy"].to_json() == out.read_text()
    for words in ("UNCERTIFIED", "0.57 not certified", "This policy (uncertified)"):
        assert words in text(app)
    assert app.get("download_button")[0].proto.label == "Download, uncertified"
    offered = widget(go_to(app, "diagnose").selectbox, "Policy").options
    assert "From the Threshold page (uncertified)" in offered


def test_without_labels_it_shows_coverage_and_leads_to_labelling(launch, db_path):
    drifting_sweep(db_path, "s", 5, ["alpha"], labelled=False)
    app = open_page(launch, "threshold")
    assert "Coverage by threshold" in text(app)
    assert "<code>driftgate labels draw s " in markup(app)
    assert "Wrong among them n/a" in text(app)
    link = app.get("page_link")[-1].proto
    assert link.label == "Label the 5 unlabelled crashes, blind"
    assert "blind=1" in link.query_string


def test_a_large_sweep_is_calibrated_when_asked(labelled, monkeypatch):
    monkeypatch.setattr(reads, "QUICK_CELLS", 10)
    app = open_page(labelled, "threshold")
    assert not charts(app)
    app = rerun(widget(app.button, "Calibrate").click())
    assert charts(rerun(widget(app.slider, "Target error").set_value(20)))


def test_no_imported_setup_and_no_program_named_by_a_database_is_offered(db_path):
    ours = Setup(name="ours", model="cmd:./assistant")
    swept = [
        Setup(name="hosted", model="openai/x"),
        Setup(name="imported", model="openai/x", imported=True),
        Setup(name="command", model="cmd:./other"),
        Setup(name="function", model="python:other:ask"),
        Setup(name="judged", model="openai/x", judge=Setup(name="j", model="cmd:./judge")),
        Setup(name="ours", model="openai/x"),
    ]
    offered = offered_setups(LaunchOptions(db_path, (ours,)), swept)
    embedded = [f"local/SmolLM2-{size}-Instruct" for size in ("360M", "135M", "1.7B")]
    assert list(offered) == ["ours", "hosted", *embedded]
    assert offered["ours"] == ours


def test_diagnose_asks_only_when_pressed_and_sends_the_configs_headers(launch):
    with StandInServer() as server:
        reach = {"api_base": server.url, "headers": {"X-Team": "blue"}}
        setup = Setup(name="ours", model="openai/stand-in", categoriser="none", **reach)
        app = open_page(replace(launch, setups=(setup,)), "diagnose")
        app = rerun(widget(app.button, "Diagnose").click())
        assert "Paste a crash first" in text(app)
        app = rerun(widget(app.text_area, "Crash").set_value(CART_TRACE))
        assert server.count == 0
        app = rerun(widget(app.button, "Diagnose").click())
    assert "Diagnosis The item has no sku" in text(app)
    assert "Uncalibrated default rule" in text(app)
    assert [request.headers["x-team"] for request in server.requests] == ["blue"] * 5


def test_a_providers_failure_is_not_blamed_on_the_evidence(launch):
    with StandInServer(lambda request: error(400)) as server:
        setup = Setup(name="ours", model="openai/stand-in", categoriser="none", api_base=server.url)
        app = open_page(replace(launch, setups=(setup,)), "diagnose")
        widget(app.text_area, "Crash").set_value(CART_TRACE)
        app = rerun(widget(app.button, "Diagnose").click())
    assert "Asking the model failed" in text(app)
    assert "evidence is not enough" not in text(app)
    assert "Asking the model" not in text(rerun(widget(app.text_area, "Crash").set_value("other")))


PATCH = "--- a/cart.js\n+++ b/cart.js\n@@ -14 +14 @@\n-return item.price;\n+return item?.price;\n"


@pytest.mark.parametrize(
    ("policy", "answers", "words"),
    [
        (
            policy_for(repeats=2, max_error=0.2),
            [reply(), reply()],
            [
                "Diagnosis The item has no sku.",
                "Its patch passes the failing tests",
                "+return item?.price;",
                "Score: 1.00, against a threshold of 0.6",
            ],
        ),
        (
            policy_for(
                repeats=2, max_error=0.2, claim="region", weights={"place_votes": 1}, places=3
            ),
            [reply(), rival()],
            [
                "Located The fault is in one of these places",
                "cart.js:totalFor order.js:checkout Candidate causes, all unproven",
                "at most 20% of the lists of places",
            ],
        ),
        (
            policy_for(repeats=2, max_error=0.2),
            [reply(), rival()],
            ["Uncertain", "Candidate causes, all unproven", "The cart is not awaited."],
        ),
    ],
    ids=["show", "locate", "uncertain"],
)
def test_diagnose_shows_each_verdict(launch, monkeypatch, policy, answers, words):
    decision = Gate(policy=policy).decide(TRACE, answers).model_copy(update={"cost": 0.25})
    if diagnosis := decision.diagnosis:
        words = [*words, diagnosis.not_covered]
        patched = diagnosis.model_copy(update={"patch": PATCH, "fix_passed": True})
        decision = decision.model_copy(update={"diagnosis": patched})
    monkeypatch.setattr(diagnose, "ask", lambda *question: decision)
    app = open_page(replace(launch, setups=(SCRIPTED,), policy=policy), "diagnose")
    widget(app.text_area, "Crash").set_value(TRACE)
    shown = text(rerun(widget(app.button, "Diagnose").click()))
    assert [one for one in (*words, "2 answers of at most 2, for $0.25") if one not in shown] == []
    assert ("Diagnosis " in shown) is (decision.verdict == "show")


def test_no_setup_stands_in_for_one_that_has_gone(launch):
    app = open_page(launch, "diagnose", ask="in-house")
    assert "“in-house” cannot be asked from here" in text(app)
    assert widget(app.button, "Diagnose").disabled


def test_an_empty_upload_is_called_empty(launch):
    app = open_page(launch, "diagnose")
    app.file_uploader[0].set_value(("crash.txt", b"", "text/plain"))
    assert "The uploaded file is empty" in text(rerun(widget(app.button, "Diagnose").click()))


def test_a_policy_for_another_setup_is_refused(labelled, driftgate, tmp_path):
    _, out = calibrated(driftgate, tmp_path)
    other = Setup(name="other", model="cmd:false")
    app = open_page(replace(labelled, setups=(other,), policy=load_policy(out)), "diagnose")
    widget(app.text_area, "Crash").set_value(CART_TRACE)
    assert "does not hold for other" in text(rerun(widget(app.button, "Diagnose").click()))


@pytest.mark.parametrize("running", [True, False])
def test_the_sweeps_page_shows_progress_spend_and_errors(launch, db_path, running):
    with open_database(db_path, create=True) as database:
        setups, samples = [Setup(name="m", model="m", temperature=0.3)], [Sample(**cart_sample())]
        caps = {"max_cost": 5, "max_requests": 40}
        sweep = plan_sweep(
            database, "s", samples, setups, 10, instructions={"m": ""}, settings=caps
        )
        [stored] = sweep_setups(database, sweep)
        activity.charge(database, stored, requests=3, cost=1.25)
        activity.record_event(database, stored, "transient", "The server had an error.")
        with activity.sweep_lock(database, "s" if running else "another"):
            shown = text(open_page(launch, "sweeps"))
    assert ("is running" in shown) is running
    for words in ("0 of 10 planned", "3 of at most 40", "$1.25 of at most $5.00", "had an error"):
        assert words in shown
    assert "temperature 0.3" in shown
