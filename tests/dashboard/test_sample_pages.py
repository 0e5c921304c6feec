import re
from dataclasses import replace

import pytest

from evaluator.crashes.sample import Sample
from evaluator.store.database import open_database
from evaluator.store.labels import Label, add_label, all_labels
from tests.support.pages import charts, markup, open_page, rerun, text, widget
from tests.support.records import CART_SOURCE, LOOKUP, PRICE, answer_rows, cart_sample, skeleton
from tests.support.repositories import commit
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
    for verdict, correct in (("Refuted", False), ("Confirmed", True), ("Confirmed", None)):
        app = judge(app, "answer 1", verdict)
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


def press(app, button):
    return rerun(widget(app.button, button).click())


def verdict_button(app, subject, verdict):
    """The subject is a kind and the repeats, such as "story 1-3"."""
    kind, repeats = subject.split()
    [button] = [
        one
        for one in app.button
        if re.fullmatch(rf"{verdict}-verdict-{kind}-\d+-{repeats}", one.key)
    ]
    return button


def judge(app, subject, verdict):
    return rerun(verdict_button(app, subject, verdict).click())


def cell(driftgate):
    return driftgate("report", "--json").json["cells"][0]


@pytest.mark.parametrize("button", ["Cannot tell", "Withdraw"])
def test_a_refuted_crash_can_be_taken_out_of_accuracy(written, driftgate, button):
    app = judge(open_page(written, "sample"), "answer 1", "Refuted")
    assert cell(driftgate)["correct"] is False
    press(app, button)
    assert cell(driftgate)["correct"] is None


def test_a_category_leaves_the_samples_location_counting(launch, db_path, driftgate):
    sample = cart_sample(truth={"locations": ["cart.js:checkout"]})
    import_sweep(db_path, "s", [sample], answer_rows([skeleton()] * 2))
    app = open_page(launch, "sample")
    assert "a crash needs a location" in text(app)
    widget(app.pills, "True category").set_value("input_validation")
    press(app, "Save")
    marks = cell(driftgate)
    assert (marks["category_correct"], marks["region_correct"]) == (True, False)


def test_the_link_to_the_unlabelled_crash_opens_it(launch, db_path):
    samples = [one | {"truth": {"locations": ["cart.js:2"]}} for one in crashes(12)]
    samples[7] |= {"id": "lacking", "truth": None}
    rows = [row for one in samples for row in answer_rows([skeleton()] * 2, one["id"])]
    import_sweep(db_path, "s", samples, rows)
    link = open_page(launch, "threshold").get("page_link")[-1].proto
    assert link.label.startswith("Label the 1 unlabelled crash")
    assert "sample=lacking" in link.query_string


@pytest.mark.parametrize(
    ("hypothesis", "label", "correct"),
    [("Secret guess.", "labelled", True), (skeleton()["fault_hypothesis"], "disputed", None)],
)
def test_a_dispute_holds_for_its_answer_alone(
    written, db_path, driftgate, hypothesis, label, correct
):
    key = Sample(**cart_sample()).crash_key
    with open_database(db_path) as database:
        add_label(database, Label(key, "cart", "a", "1", locations=("cart.js:2",)))
        for author, confirmed in (("a", True), ("b", False)):
            add_label(database, Label(key, "cart", author, "1", None, (), hypothesis, confirmed))
    marks = cell(driftgate)
    assert (marks["label"], marks["correct"]) == (label, correct)
    assert 'dg-wrong">disputed<' in markup(open_page(written, "sample"))


def test_save_and_next_goes_past_the_samples_own_truths(launch, db_path):
    drifting_sweep(db_path, "s", 3, ["alpha"], repeats=2)
    app, visited = open_page(launch, "sample", blind="1"), set()
    for _ in range(3):
        assert "What caused" in text(app)
        visited.add(app.query_params["sample"])
        widget(app.pills, "True category").set_value("other")
        app = press(app, "Save and next")
    assert len(visited) == 3


def test_a_fix_commit_gives_the_location_and_its_diff(written, db_path, tmp_path):
    repo = tmp_path / "repo"
    commit(repo, {"cart.js": CART_SOURCE})
    fix = commit(repo, {"cart.js": CART_SOURCE.replace("entry.price", "entry?.price")})
    app = open_page(replace(written, repo=repo), "sample")
    widget(app.text_input, "Fix commit").set_value("no-such-commit")
    assert "no-such-commit" in text(press(app, "Save"))
    assert labels(db_path) == []
    widget(app.text_input, "Fix commit").set_value(fix[:8])
    assert "+ return entry?.price" in text(press(app, "Save"))
    [label] = labels(db_path)
    assert (label.fix_commit, label.locations) == (fix, ("cart.js:totalFor",))


def test_paraphrases_are_one_story_and_share_its_verdict(launch, db_path):
    causes = [
        "The sku is missing from the catalogue, so the entry is undefined.",
        "Two threads update the order at once, and one overwrites the other.",
        "The entry is undefined because the catalogue does not have the sku.",
    ]
    rows = answer_rows([skeleton(fault_hypothesis=cause) for cause in causes])
    import_sweep(db_path, "s", [cart_sample(truth=None)], rows, categoriser="embedding")
    app = open_page(launch, "sample")
    for words in ("2 rival stories in 3 answers", "Story 1 2 of 3", "answers 1, 3", "totalFor 2×"):
        assert words in text(app)
    app = judge(app, "story 1-3", "Confirmed")
    assert verdict_button(app, "story 1-3", "Confirmed").proto.type == "primary"
    assert {one.hypothesis: one.confirmed for one in labels(db_path)} == dict.fromkeys(
        causes[::2], True
    )
    app = judge(app, "answer 3", "Refuted")
    assert verdict_button(app, "story 1-3", "Confirmed").proto.type == "secondary"
    assert "1 confirmed 1 refuted" in text(app)
    assert "Story agreement" in text(open_page(launch, "models"))


def test_cells_that_name_no_place_are_not_the_worst(launch, db_path):
    places = {"nowhere": [[], []], "split": [["cart.js:2"], ["cart.js:9"]]}
    rows = [
        {"sample_id": name, "model": "m", "locations": one}
        for name, own in places.items()
        for one in own
    ]
    import_sweep(db_path, "s", [cart_sample(name, truth=None) for name in places], rows)
    app = open_page(launch, "samples", measure="region_consensus")
    assert heat_rows(app) == ["split", "nowhere"]
    assert charts(app)[-1]["data"][1]["text"] == ["0.50", "no place"]


def test_chips_carry_their_repeats_and_one_letter_for_one_line(launch, db_path):
    rows = [
        {"sample_id": "cart", "model": model, "repeat": repeat, "locations": [f"cart.js:{line}"]}
        for model, repeat, line in (("a", 2, 40), ("a", 5, 41), ("b", 1, 41), ("b", 2, 41))
    ]
    import_sweep(db_path, "s", [cart_sample(sources={})], rows)
    chips = re.findall(r'title="Answer (\d+): [^"]*">(\w)<', markup(open_page(launch, "sample")))
    assert chips == [("2", "A"), ("5", "A"), ("1", "A"), ("2", "A")]


def test_another_sweep_keeps_the_sample_and_setup_or_says_why_not(launch, db_path):
    for name, count, models in (("few", 1, ["a"]), ("twin", 3, ["a", "b"]), ("s", 3, ["a", "b"])):
        drifting_sweep(db_path, name, count, models, repeats=2)
    app = open_page(launch, "sample", sample="crash-0002", setup="b")
    app = rerun(widget(app.selectbox, "Sweep").set_value("twin"))
    assert dict(app.query_params) == {"sweep": "twin", "sample": "crash-0002", "setup": "b"}
    shown = text(rerun(widget(app.selectbox, "Sweep").set_value("few")))
    assert "no sample “crash-0002”" in shown
    assert "no setup “b”" in shown
