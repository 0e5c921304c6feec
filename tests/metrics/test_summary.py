from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.answers.answer import Citation
from evaluator.answers.stories import SAME_WORDS
from evaluator.metrics.region import group_nearby, region_votes
from evaluator.metrics.summary import KEYS, CellSummary, MetricInputs
from tests.support.answers import cell, cites


def known(summary):
    gated = [key for key, value in KEYS.items() if value.gated and value.method]
    values = {key: summary[key] for key in gated}
    given = {key: value for key, value in values.items() if value not in (None, [])}
    return {key: value for key, value in given.items() if value is not False}


def causes(*names):
    return cell(*({"stated_category": name} if name else None for name in names))


def places(*ballots):
    return cell(*(None if ballot is None else {"regions": tuple(ballot)} for ballot in ballots))


def test_invalid_answers_count_against_certainty():
    agreement = CellSummary(causes("a", "b", "b", None))
    assert (agreement.answers, agreement.valid) == (4, 3)
    assert (agreement.category, agreement.cause_certainty) == ("b", 0.5)


def test_a_tie_goes_to_the_earliest_repeat():
    assert CellSummary(causes("z", "a", "a", "z")).category == "z"
    assert CellSummary(places(["z", "a"], ["a", "z"])).region == "z"


@pytest.mark.parametrize(
    ("named", "tied"), [("ab", True), ("abba", True), ("abca", False), ("", False)]
)
def test_only_a_shared_lead_is_a_tie(named, tied):
    assert CellSummary(causes(*named)).category_tied is tied
    assert any(CellSummary(places(*named)).shortlist_tied[:1]) is tied


def test_a_lone_answer_s_agreement_with_itself_is_left_out_of_means():
    lone, pair = (CellSummary(answers=n, cause_certainty=1, confidence=0.9) for n in (1, 2))
    assert (lone.measured("cause_certainty"), lone.measured("confidence")) == (None, 0.9)
    assert pair.measured("cause_certainty") == 1


@pytest.mark.parametrize(("reader", "measured"), [(SAME_WORDS, None), ("a model", 1)])
def test_stories_known_only_by_their_equal_words_are_left_out_of_means(reader, measured):
    summary = CellSummary(answers=2, story_agreement=1, story_reader=reader)
    assert summary.measured("story_agreement") == measured


def test_a_changed_copy_keeps_its_answers_its_setting_and_what_was_worked_out():
    summary = CellSummary(causes("a", "a", "b"), MetricInputs(true_category="a"), planned=3)
    assert summary.complete
    changed = summary.changed(planned=5)
    assert (changed.planned, changed.complete, changed.category_correct) == (5, True, True)
    assert summary.planned == 3


def test_no_valid_answer_is_no_agreement():
    assert known(CellSummary(cell(None, None))) == {
        "answers": 2,
        "valid": 0,
        "cause_certainty": 0,
        **dict.fromkeys(["region_consensus", "place_votes", "place_focus", "outside_tests"], 0),
    }


def test_no_answer_at_all_is_unknown():
    assert known(CellSummary([])) == {"answers": 0, "valid": 0}


def test_fields_that_are_not_given_are_unknown():
    assert known(CellSummary(cell({}, {}))) == {"answers": 2, "valid": 2, "representative": 1}


def test_a_category_from_text_serves_only_where_none_is_stated():
    answers = cell({"stated_category": "a", "text_category": "b"}, {"text_category": "a"}, {})
    assert CellSummary(answers).cause_certainty == 2 / 3


def test_an_answer_splits_its_vote_and_abstentions_count():
    agreement = CellSummary(places(["f", "g"], ["g"], [], None))
    assert (agreement.region, agreement.region_consensus) == ("g", 1.5 / 4)


def test_abstaining_throughout_is_no_consensus():
    agreement = CellSummary(places([], []))
    assert (agreement.region, agreement.region_consensus) == (None, 0)


def test_votes_tie_exactly():
    tenths = [["late", *(f"{row}{column}" for column in range(9))] for row in "abcdefghij"]
    votes = region_votes([["early"], *tenths])
    assert votes["early"] == votes["late"] == 1
    assert region_votes([["f", "g", "h"], [], ["f", "g"]])["f"] == Fraction(5, 6)


@pytest.mark.parametrize(
    ("named", "grouped"),
    [
        (["a.py:10", "a.py:15"], ["a.py:10-15"] * 2),
        (["a.py:10", "a.py:16"], ["a.py:10", "a.py:16"]),
        (["a.py:10", "b.py:11"], ["a.py:10", "b.py:11"]),
        (["a.py:18", "a.py:14", "a.py:10"], ["a.py:18", "a.py:10-14", "a.py:10-14"]),
        (["a.py:9", "a.py:10", "a.py:11"], ["a.py:9-11"] * 3),
        (["a.py:run", "a.py:10"], ["a.py:run", "a.py:10"]),
    ],
)
def test_nearby_lines_of_one_file_are_one_region(named, grouped):
    assert group_nearby([[name] for name in named]) == [(name,) for name in grouped]


@pytest.mark.parametrize("stray", [10, 21])
def test_a_stray_line_does_not_part_the_lines_that_most_answers_name(stray):
    agreement = CellSummary(places(*([f"a.py:{n}"] for n in [stray, *[15, 16] * 4, 16])))
    assert (agreement.region, agreement.region_consensus) == ("a.py:15-16", 0.9)


def test_two_nearby_lines_in_one_answer_are_one_whole_vote():
    assert CellSummary(places(["a.py:1", "a.py:2"], ["a.py:3"])).region_consensus == 1


def test_confidence_and_overlap_are_of_the_answers_that_give_them():
    answers = cell(
        {"confidence": 0.2, "evidence": cites("a")},
        {"confidence": 0.6, "evidence": cites("a", "b")},
        {},
        None,
    )
    agreement = CellSummary(answers)
    assert (agreement.confidence, agreement.jaccard) == (0.4, 0.5)


def test_the_representative_has_the_top_cause_then_place_then_most_shared_evidence():
    def answer(category, region, *quotes):
        return {"stated_category": category, "regions": (region,), "evidence": cites(*quotes)}

    answers = cell(
        answer("rare", "f", "a", "b"),
        answer("common", "elsewhere", "a", "b"),
        answer("common", "f", "z"),
        answer("common", "f", "a"),
        answer("common", "f", "a"),
    )
    assert CellSummary(answers).representative == 4


def test_an_answer_is_not_typical_for_agreeing_with_itself():
    answers = cell({"evidence": cites("?x")}, {"evidence": cites("a")}, {})
    assert CellSummary(answers).representative == 1


answer_specs = st.none() | st.fixed_dictionaries(
    {
        "stated_category": st.sampled_from("abc"),
        "regions": st.lists(
            st.sampled_from(["f", "g", "a.py:3", "a.py:7", "a.py:11"]), unique=True, max_size=3
        ).map(tuple),
        "evidence": st.lists(st.sampled_from(["x", "y", "?z"])).map(lambda names: cites(*names)),
    }
)


@given(st.lists(answer_specs, min_size=1, max_size=10), st.randoms())
def test_shares_are_bounded_and_do_not_depend_on_order(specs, random):
    first = CellSummary(cell(*specs))
    second = CellSummary(cell(*random.sample(specs, len(specs))))
    for key in ("cause_certainty", "jaccard", "region_consensus"):
        assert getattr(first, key) == getattr(second, key)
        assert 0 <= (getattr(first, key) or 0) <= 1


@pytest.mark.parametrize(
    ("category", "region", "verdict", "correct"),
    [
        (None, None, None, None),
        (True, None, None, True),
        (None, False, None, False),
        (True, False, None, False),
        (True, True, False, False),
        (False, False, True, True),
    ],
)
def test_a_verdict_outranks_the_truth(category, region, verdict, correct):
    marked = CellSummary(category_correct=category, region_correct=region, cause_correct=verdict)
    assert marked.correct is correct


def test_one_answer_alone_is_judged_on_what_the_vote_is():
    marks = {"a": (True, None), "b": (False, None), None: (False, None), "?": (None, "no source")}
    answers = places(["a"], ["a", "b"], ["b", "a"], [], None, ["?"])
    voted = CellSummary(answers, MetricInputs(mark_region=marks.get))
    assert (voted.judged_on, voted.correct, voted.single_correct) == ("place", True, 2 / 5)
    assert CellSummary(answers).single_correct is None


@pytest.mark.parametrize(
    ("verdicts", "alone"), [({"x": True, "y": False}, 2 / 4), ({"x": True}, None)]
)
def test_one_answer_alone_has_the_right_cause_only_when_all_have_a_verdict(verdicts, alone):
    answers = cell({"hypothesis": "x"}, {"hypothesis": "y"}, {"hypothesis": "x"}, None)
    voted = CellSummary(answers, MetricInputs(verdict_on=verdicts.get))
    assert (voted.judged_on, voted.cause_correct, voted.single_correct) == ("cause", True, alone)


@pytest.mark.parametrize(
    "share",
    [
        "grounded_share",
        "weak_share",
        "counter_empty_share",
        "counter_repeats_share",
        "label_disagreement",
        "discriminating_share",
        "run_agreement",
    ],
)
def test_a_share_of_nothing_is_unknown(share):
    assert CellSummary(cell({}, {}))[share] is None


def test_grounded_share_pools_the_evidence_quotes():
    answers = cell(
        {"evidence": cites("a", "b", "?x"), "counter_evidence": cites("?y")},
        {"evidence": cites("a")},
    )
    assert CellSummary(answers).grounded_share == 0.75


def test_weak_means_under_a_half():
    answers = cell(*({"falsifiability": score} for score in (0, 1 / 3, 0.5, 2 / 3, 1)), {})
    assert CellSummary(answers).weak_share == 0.4


def test_counter_evidence_that_is_empty_or_only_repeats():
    evidence = cites("a", "b", "?x")
    same_line_reworded = (Citation("`a`", "a", ("a",)),)
    counters = [(), same_line_reworded, evidence, cites("a", "c"), cites("?y"), None]
    answers = cell(*({"evidence": evidence, "counter_evidence": one} for one in counters))
    assert CellSummary(answers).counter_empty_share == 0.2
    assert CellSummary(answers).counter_repeats_share == 0.4
    assert CellSummary(cell({"counter_evidence": evidence})).counter_repeats_share is None


def test_label_disagreement_needs_both_categories():
    pairs = [("a", "a"), ("a", "a"), ("a", "a"), ("a", "b"), ("a", None), (None, "b")]
    answers = cell(*({"stated_category": own, "text_category": read} for own, read in pairs))
    assert CellSummary(answers).label_disagreement == 0.25


def test_runs_against_the_static_score():
    runs = [(0.5, "discriminates"), (1, "same"), (0, "error"), (1 / 3, "same"), (1, None)]
    answers = cell(*({"falsifiability": score, "run_outcome": run} for score, run in runs))
    assert CellSummary(answers).discriminating_share == 0.25
    assert CellSummary(answers).run_agreement == 0.75


def test_a_value_that_was_neither_stored_nor_can_be_worked_out_is_an_error():
    stored = CellSummary(answers=3, valid=3)
    for key in ("falsifiability", "entropy", "cost"):
        with pytest.raises(AttributeError):
            stored[key]
    with pytest.raises(TypeError, match="jacard"):
        CellSummary(jacard=1)


def test_fixes_count_only_when_tried_and_a_passing_one_represents_the_cell():
    typical, odd = {"stated_category": "a"}, {"stated_category": "b", "fix_passed": True}
    tried = CellSummary(cell(typical | {"fix_passed": False}, typical, odd))
    assert (tried.fix_share, tried.fix_always, tried.fix_ever) == (0.5, False, True)
    assert (tried.category, tried.representative) == ("a", 3)
    untried = CellSummary(cell(typical))
    assert (untried.fix_share, untried.fix_always, untried.fix_ever) == (None, None, None)
