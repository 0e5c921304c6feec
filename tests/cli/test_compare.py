import pytest

from evaluator.assistants.base import Reply
from evaluator.metrics.significance import Difference
from evaluator.prompts.prompt import Prompt
from evaluator.reporting.comparison_text import _metric_row
from tests.support.paired_sweeps import SPLIT, STEADY, TRACE, answer, crashes, store_sweep


@pytest.fixture
def regressed():
    store_sweep("old", STEADY, crashes(10))
    store_sweep("new", SPLIT, crashes(10))


def test_json_gives_b_less_a_with_interval_and_corrected_p_value(driftgate, regressed):
    document = driftgate("compare", "old", "new", "--json").json
    entropy = document["metrics"]["entropy"]
    assert document["samples"] == 10
    assert (entropy["difference"], entropy["low"], entropy["high"]) == (1, 1, 1)
    assert entropy["p_value_uncorrected"] == 2 / 1024 < entropy["p_value"] < 0.05
    assert document["metrics"]["jaccard"]["p_value"] == 1
    assert document["metrics"]["rubric_score"]["difference"] is None
    assert document["regressions"] == ["entropy", "entropy_corrected", "cause_certainty"]
    assert document["different"]


def test_only_a_regression_fails_and_only_when_asked(driftgate, regressed):
    assert driftgate("compare", "old", "new").status == 0
    failed = driftgate("compare", "old", "new", "--fail-on-regression")
    assert (failed.status, "B is worse in category entropy" in failed.out) == (1, True)
    assert "a regression in category entropy" in failed.err
    improved = driftgate("compare", "new", "old", "--fail-on-regression")
    assert (improved.status, "B is better in category entropy" in improved.out) == (0, True)


def test_the_text_fits_100_columns(driftgate, regressed):
    lines = driftgate("compare", "old", "new").out.splitlines()
    assert max(map(len, lines)) <= 100
    row = next(line for line in lines if line.startswith("category entropy "))
    assert row.split()[1:8] == ["entropy", "0.00", "1.00", "+1.00", "+1.00", "to", "+1.00"]


def test_equal_sweeps_show_no_detectable_difference(driftgate):
    store_sweep("a", SPLIT, crashes(8))
    store_sweep("b", SPLIT[::-1], crashes(8))
    outcome = driftgate("compare", "a", "b", "--fail-on-regression")
    assert (outcome.status, outcome.err) == (0, "")
    assert "no detectable difference." in outcome.out
    assert "Too few" not in outcome.out


@pytest.mark.parametrize("samples", [1, 4])
def test_it_says_when_no_difference_could_have_been_detected(driftgate, samples):
    store_sweep("a", STEADY, crashes(samples))
    store_sweep("b", SPLIT, crashes(samples))
    assert f"Too few samples: with {samples}," in driftgate("compare", "a", "b").out
    assert driftgate("compare", "a", "b", "--json").json["too_few_samples"]


def test_a_collapse_into_invalid_answers_fails_even_on_few_samples(driftgate):
    store_sweep("a", STEADY, crashes(2))
    store_sweep("b", ["I would rather write a poem"] * 4, crashes(2))
    outcome = driftgate("compare", "a", "b", "--fail-on-regression")
    assert outcome.status == 1
    assert "B collapsed into invalid answers: 0 of 8 are valid" in outcome.out
    assert "no detectable difference" not in outcome.out
    assert "B has no valid answer" in outcome.err
    assert driftgate("compare", "b", "a", "--fail-on-regression").status == 0


def test_fewer_valid_answers_bring_a_warning_about_entropy(driftgate):
    store_sweep("a", STEADY, crashes(10))
    store_sweep("b", [*STEADY[:3], "?"], crashes(10))
    outcome = driftgate("compare", "a", "b", "--json")
    assert outcome.json["per_answer"]["invalid_share"] == {"a": 0, "b": 0.25, "difference": 0.25}
    assert outcome.json["b"]["invalid"] == {"unparsable": 10}
    assert "Entropy reads lower" in outcome.err


def test_the_larger_cells_are_cut_to_the_smaller_size(driftgate):
    paid = [Reply(text, input_tokens=100, output_tokens=20, cost=0.5) for text in STEADY + SPLIT]
    store_sweep("a", paid, crashes(3))
    store_sweep(
        "b", [Reply(text, input_tokens=100, output_tokens=30) for text in STEADY], crashes(3)
    )
    document = driftgate("compare", "a", "b", "--json").json
    assert (document["repeats"], document["cut_samples"]) == ([4], 3)
    assert document["metrics"]["entropy"]["difference"] == 0
    assert (document["a"]["cost"], document["b"]["cost"]) == (6, None)
    assert document["per_answer"]["output_tokens"] == {"a": 20, "b": 30, "difference": 10}
    assert document["per_answer"]["cost"] == {"a": 0.5, "b": None, "difference": None}
    assert "N = 4 (3 cut to the smaller side)" in driftgate("compare", "a", "b").out


def test_samples_that_cannot_be_paired_are_left_out_and_counted(driftgate):
    store_sweep("a", STEADY, crashes(10))
    store_sweep("b", STEADY, crashes(3) + crashes(2, start=3, trace=TRACE + "!") + crashes(3, 20))
    store_sweep("b", SPLIT[:2], crashes(1, start=5), planned=4)
    document = driftgate("compare", "a", "b", "--json").json
    assert document["samples"] == 3
    assert document["left_out"] == {"incomplete": 1, "changed": 2, "only_a": 4, "only_b": 3}
    assert "left out: 1 incomplete, 2 with the same id" in driftgate("compare", "a", "b").out


@pytest.mark.parametrize(
    ("samples", "planned", "cure"),
    [
        (crashes(2, start=5), 4, "sweep both on the same samples"),
        (crashes(2), 5, "2 are incomplete"),
        (crashes(2, trace="other"), 4, "2 have the same id but another content"),
    ],
)
def test_nothing_to_pair_is_an_error_and_never_a_pass(driftgate, samples, planned, cure):
    store_sweep("a", STEADY, crashes(2))
    store_sweep("b", STEADY, samples, planned=planned)
    outcome = driftgate("compare", "a", "b", "--fail-on-regression")
    assert (outcome.status, outcome.out, cure in outcome.err) == (2, "", True)


def test_a_series_is_compared_with_the_night_before(driftgate):
    for day, replies in (("01", SPLIT), ("02", STEADY), ("03", SPLIT)):
        store_sweep(f"nightly-2026-03-{day}", replies, crashes(10), series="nightly")
    outcome = driftgate("compare", "nightly~1:model", "nightly", "--fail-on-regression", "--json")
    assert (outcome.status, outcome.json["a"]["sweep"]) == (1, "nightly-2026-03-02")


def test_names_may_hold_colons(driftgate):
    store_sweep("at 10:30", STEADY, crashes(2), setup="cmd:./old")
    store_sweep("at 10:30", SPLIT, crashes(2), setup="python:ours:new")
    document = driftgate("compare", "at 10:30:cmd:./old", "at 10:30:python:ours:new", "--json").json
    assert (document["a"]["setup"], document["b"]["setup"]) == ("cmd:./old", "python:ours:new")


@pytest.mark.parametrize(
    ("reference", "message"),
    [("nope:x", "no sweep named 'nope'"), ("s:nope", "no setup 'nope'"), ("s", "several setups")],
)
def test_a_wrong_name_gives_one_line(driftgate, reference, message):
    store_sweep("s", STEADY, crashes(1), setup="x")
    store_sweep("s", STEADY, crashes(1), setup="y")
    outcome = driftgate("compare", "s:x", reference)
    assert (outcome.status, outcome.err.count("\n"), message in outcome.err) == (2, 1, True)


def test_two_in_one_is_labelled_optimistic_and_has_no_shift(driftgate):
    store_sweep("a", STEADY, crashes(2))
    store_sweep(
        "b", [f'{{"hypotheses": [{answer()}, {answer()}]}}'] * 4, crashes(2), arm="two-in-one"
    )
    assert "B: b:model (optimistic estimate)" in driftgate("compare", "a", "b").out
    document = driftgate("compare", "a", "b", "--json").json
    assert (document["a"]["optimistic"], document["b"]["optimistic"]) == (False, True)
    assert document["shift"] == {"category": None, "region": None}


def test_enumerated_evidence_on_one_side_only_brings_a_warning(driftgate):
    store_sweep("free", STEADY, crashes(2))
    store_sweep("listed", STEADY, crashes(2), prompt=Prompt([], evidence_enumerated=True))
    assert "Only B chose its evidence" in driftgate("compare", "free", "listed").err
    assert (
        driftgate("compare", "listed", "listed").err == "Warning: A and B are both listed:model.\n"
    )


def test_a_diagnosis_that_moves_is_reported_though_it_is_as_steady(driftgate):
    store_sweep("a", STEADY, crashes(6))
    store_sweep("b", [answer(fault_location="cart.py:5")] * 4, crashes(6))
    outcome = driftgate("compare", "a", "b", "--fail-on-regression")
    assert outcome.status == 0
    assert "The category does not move detectably" in outcome.out
    assert "The place moves by" in outcome.out
    assert "in any metric, but the diagnosis moved" in outcome.out


def test_a_real_difference_never_prints_as_zero():
    row = _metric_row("entropy", Difference(40, 0.5, 0.503, 0.003, -0.001, 0.004, 0.2))
    assert row.split()[4:8] == ["+0.003", "-0.001", "to", "+0.004"]
