import shlex
from pathlib import Path

import pytest

from tests.support.records import CALL, answer_rows, cart_sample, import_rows, skeleton

CAUSES = ["input_validation"] * 3 + ["type_misuse"] * 3 + ["other"] * 2 + ["async_handling"] * 2
SAME_PLACE = [skeleton(category=cause) for cause in CAUSES]
SAME_PLACE[-1]["fault_location"] = "cart.js:9"
SAMPLES = [cart_sample("steady"), cart_sample("drifting")]


@pytest.fixture
def swept(driftgate, tmp_path):
    def sweep(drifting=SAME_PLACE, model="m", **columns):
        rows = answer_rows([skeleton()] * 10, "steady", model)
        rows += answer_rows(drifting, "drifting", model, **columns)
        return import_rows(driftgate, tmp_path, rows, samples=SAMPLES)

    return sweep


def flowing(text):
    return " ".join(text.split())


def test_names_the_least_stable_sample_in_plain_words(swept, driftgate):
    swept()
    _, listed = flowing(driftgate("report").out).split("Least stable samples ")
    assert listed.partition(" For every metric")[0] == (
        "drifting agrees on where (cart.js:totalFor, 0.9) and the evidence (1.0) "
        "but not on the category of its one story (0.3)"
    )


def test_agreement_on_the_surface_is_told_apart(swept):
    text = swept([skeleton(), skeleton(evidence_from_stack=[CALL])] * 3).out
    assert "and why (input_validation, 1.0) but not on the evidence (0.4)" in flowing(text)


def test_abstaining_throughout_is_not_called_disagreement(driftgate, tmp_path):
    rows = [{"sample_id": "cart", "model": "m", "locations": []}] * 2
    printed = import_rows(driftgate, tmp_path, rows).out
    assert "No answer names a place for 1 sample" in printed
    assert "Least stable" not in printed


def test_fits_100_columns_with_long_names_and_markup(swept):
    name = "[bold]provider/" + "very-long-model-name-" * 8
    text = swept(model=name + "\x1b[31m").out
    assert max(map(len, text.splitlines())) <= 100
    assert "[bold]provider/" in text
    assert "\x1b" not in text


def test_cut_off_answers_say_what_to_do(driftgate, tmp_path):
    rows = answer_rows(['{"fault_hyp'] * 5, finish_reason="length")
    text = flowing(import_rows(driftgate, tmp_path, rows).out)
    assert (
        "all 5 answers, cut off before the end: if by the token limit, raise --max-tokens" in text
    )


def test_a_mean_says_how_many_cells_it_leaves_out(swept, driftgate):
    printed = flowing(swept(["no"] * 10).out)
    assert ("1 n/a" in printed, "n/a counts the samples" in printed) == (True, True)
    entropy = driftgate("report", "--json").json["setups"][0]["entropy"]
    assert (entropy["mean"], entropy["samples"], entropy["null_cells"]) == (0, 1, 1)


def test_unfinished_cells_stay_out_of_the_means(swept, driftgate):
    swept(SAME_PLACE[:6], driftgate={"planned": 10})
    report = driftgate("report", "--json").json
    assert report["complete"] is False
    assert [cell["complete"] for cell in report["cells"]] == [False, True]
    assert report["setups"][0]["cause_certainty"]["mean"] == 1
    result = driftgate("report", "--require", "entropy<=3")
    assert (result.status, "FAILED the sweep is incomplete" in result.out) == (1, True)


def test_one_response_id_throughout_warns_of_a_cache(swept):
    assert "caching proxy" not in swept().err
    assert (
        "9 answers came from a gateway's response cache"
        in swept([skeleton()] * 10, "cached", response_id="r1").err
    )


@pytest.mark.parametrize(
    ("requirement", "status"),
    [
        ("entropy<=1.0", 0),
        ("entropy < 0.9", 1),
        ("cause_certainty>=0.65", 0),
        ("cause_certainty>0.65", 1),
        ("jaccard==1", 0),
        ("rubric_score>=0", 1),
        ("entropi<=1", 2),
        ("entropy", 2),
    ],
)
def test_require_is_a_ci_gate(swept, driftgate, requirement, status):
    swept()
    assert driftgate("report", "--require", requirement).status == status


def test_require_fails_when_few_answers_are_valid(swept, driftgate):
    swept([skeleton()] * 6 + ["no"] * 4, "four")
    assert driftgate("report", "--require", "entropy<=1").status == 0
    swept([skeleton()] * 5 + ["no"] * 5, "five")
    result = driftgate("report", "--require", "entropy<=1", "--json")
    assert result.status == 1
    assert result.json["failed_requirements"] == [
        "five has only 15 valid answers of 20 (75%), and 80% are needed"
    ]


def test_the_latest_sweep_is_the_default_and_deleting_keeps_the_other(driftgate, tmp_path):
    for name in ("first", "second"):
        import_rows(driftgate, tmp_path, answer_rows([skeleton()]), name=name)
    assert driftgate("report", "--json").json["sweep"] == "second"
    assert "first" in driftgate("list").out
    assert driftgate("delete", "second", "--json").json == {"deleted": "second"}
    assert [sweep["name"] for sweep in driftgate("list", "--json").json["sweeps"]] == ["first"]
    assert driftgate("report", "--json").json["cells"][0]["correct"] is True


def test_db_outranks_the_environment(driftgate, tmp_path, db_path):
    other = ("--db", tmp_path / "other.db")
    import_rows(driftgate, tmp_path, answer_rows([skeleton()]), *other)
    assert not db_path.exists()
    for command in (["report"], ["export", "s", "--out", tmp_path / "x.csv"], ["delete", "s"]):
        assert driftgate(*command).status == 2
        assert driftgate(*command, *other).status == 0


THREE_PLACES = ["cart.js:totalFor", "cart.js:checkout", "stock.js:restock"]


def test_answers_that_name_the_same_several_places_agree_on_where(driftgate, tmp_path):
    causes = ("other", "type_misuse")
    places = ", ".join(THREE_PLACES)
    rows = answer_rows([skeleton(fault_location=places, category=one) for one in causes])
    text = flowing(import_rows(driftgate, tmp_path, rows).out)
    assert "agrees on where (cart.js:totalFor, named by 2 of 2, with 0.33 of the votes)" in text
    [cell] = driftgate("report", "--json").json["cells"]
    assert (cell["region_consensus"], cell["region_named"]) == (1 / 3, 1)
    assert cell["pattern"] == "region_only"


def test_a_label_that_cannot_be_compared_is_warned_of_and_not_wrong(driftgate, tmp_path):
    sample = cart_sample(sources={}, truth={"locations": ["cart.js:40"]})
    rows = [{"sample_id": "cart", "model": "m", "locations": ["cart.js:applyCoupon"]}] * 2
    result = import_rows(driftgate, tmp_path, rows, "--json", samples=[sample])
    [cell], [warning] = result.json["cells"], result.json["warnings"]
    assert (cell["region_correct"], cell["correct"]) == (None, None)
    assert "Not judged on place: 1 sample" in warning
    assert "cart.js:40" in warning
    assert warning in result.err


def test_identical_answers_are_not_listed_as_drifting(driftgate, tmp_path):
    rows = [{"sample_id": "cart", "model": "m", "locations": THREE_PLACES}] * 2
    assert "Least stable" not in import_rows(driftgate, tmp_path, rows).out


def test_naming_no_place_is_not_disagreement_beside_other_aspects(driftgate, tmp_path):
    reply = skeleton(fault_location="", evidence_from_stack=["an invented line"])
    text = flowing(import_rows(driftgate, tmp_path, answer_rows([reply] * 2)).out)
    assert "but not on the evidence (0.0); names no place in any answer For every" in text


@pytest.mark.parametrize("empty_database", [False, True])
def test_with_no_sweep_it_says_how_to_read_the_recording(driftgate, request, empty_database):
    if empty_database:
        request.getfixturevalue("database")
    outcome = driftgate("report")
    _, command, path, *_ = shlex.split(outcome.err.rpartition(": ")[2])
    assert (outcome.status, command, Path(path).is_file()) == (2, "import", True)


@pytest.mark.parametrize(
    ("crashes", "repeats", "difference"),
    [
        (["steady", "drifting"], 10, None),
        (["steady"], 10, "have finished different samples,"),
        (["steady", "drifting"], 5, "have different numbers of answers a sample,"),
        (["steady"], 5, "have finished different samples and have different numbers"),
    ],
)
def test_means_on_an_unequal_footing_say_so(
    swept, driftgate, tmp_path, crashes, repeats, difference
):
    swept()
    rows = [row for crash in crashes for row in answer_rows([skeleton()] * repeats, crash, "other")]
    printed = flowing(import_rows(driftgate, tmp_path, rows, samples=SAMPLES).out)
    assert ("compare them in pairs" in printed) == bool(difference)
    assert not difference or f"The setups {difference}" in printed


def test_the_report_is_brief_until_details_are_asked_for(driftgate, tmp_path):
    rows = answer_rows(["It has no sku.", "The sku is missing.", ""], arm="free-text")
    brief = import_rows(driftgate, tmp_path, rows).out
    notes = driftgate("report", "--json").json["notes"]
    assert brief.count("  * ") == 3 < len(notes)
    assert brief.index("* Invalid") == brief.index("* ")
    assert f"{len(notes) - 3} more note" in brief
    assert "n/a" not in brief
    assert "weak steps" not in brief
    detailed = driftgate("report", "--details").out
    assert (detailed.count("  * "), "weak steps" in detailed) == (len(notes), True)
