"""Each rule is tested by changing one thing in a perfect answer."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.answers.answer import Answer, Citation, InvalidAnswerError
from evaluator.answers.validation import number_in, validate
from evaluator.setups.categories import DEFAULT_CATEGORIES
from tests.support.answer_reading import HANDLER_FRAME, LINE_14, MESSAGE, PERFECT, read, without

REQUIRED = [name for name in PERFECT if name not in ("category", "fault_location")]


def test_a_perfect_answer_is_read_in_full():
    assert read(PERFECT) == Answer(
        repeat=3,
        hypothesis=PERFECT["fault_hypothesis"],
        cause=PERFECT["fault_hypothesis"],
        stated_category="input_validation",
        location="cart.js:14",
        regions=("cart.js:totalFor",),
        evidence=(
            Citation(MESSAGE, MESSAGE, (MESSAGE.replace("'", '"'),)),
            Citation(LINE_14, LINE_14, (LINE_14,)),
        ),
        counter_evidence=(Citation(HANDLER_FRAME, HANDLER_FRAME, (HANDLER_FRAME,)),),
        verification=PERFECT["verification_code"],
        confidence=0.7,
    )


@pytest.mark.parametrize("name", REQUIRED)
def test_a_required_field_may_be_neither_omitted_nor_null(name):
    expected = Answer(3, "missing_field", f"missing {name}")
    assert read(without(name)) == read(PERFECT | {name: None}) == expected


@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        ("fault_hypothesis", "", "it is blank"),
        ("fault_hypothesis", " \n\u00a0", "it is blank"),
        ("fault_hypothesis", 7, "it should be a valid string"),
        ("fault_hypothesis", ["a"], "it should be a valid string"),
        ("category", "null_pointer", "it should be 'input_validation', 'async_handling'"),
        ("category", "input", "it should be 'input_validation'"),
        ("category", 0, "it should be 'input_validation'"),
        ("category", ["other"], "it should be 'input_validation'"),
        ("fault_location", "cart.js:0", "lines are counted from 1"),
        ("fault_location", "cart.js:-3", "lines are counted from 1"),
        ("fault_location", "/var/task/cart.js:0:9", "lines are counted from 1"),
        ("fault_location", "line 0 of cart.js", "lines are counted from 1"),
        ("fault_location", "Dockerfile:0", "lines are counted from 1"),
        ("fault_location", 14, "it should be a valid string"),
        ("fault_location", ["cart.js:14"], "it should be a valid string"),
        ("evidence_from_stack", {"file": "a"}, "it should be a valid list"),
        ("counter_evidence", False, "it should be a valid list"),
        ("verification_code", 1, "it should be a valid string"),
        ("confidence", 1.01, "it should be less than or equal to 1"),
        ("confidence", 70, "it should be less than or equal to 1"),
        ("confidence", -0.01, "it should be greater than or equal to 0"),
        ("confidence", float("nan"), "it should be"),
        ("confidence", float("inf"), "it should be"),
        ("confidence", True, "it should be a valid number"),
        ("confidence", "high", "it should be a valid number"),
        ("confidence", "70%", "it should be a valid number"),
        ("confidence", "NaN", "it should be a valid number"),
        ("confidence", "", "it should be a valid number"),
    ],
)
def test_a_bad_value_is_named_with_its_rule(name, value, rule):
    answer = read(PERFECT | {name: value})
    assert replace(answer, invalid_detail=None) == Answer(3, "bad_value")
    assert answer.invalid_detail.startswith(f"{name} has {value!r}: {rule}")


@pytest.mark.parametrize(
    "change",
    [
        {"evidence_from_stack": [MESSAGE, 14]},
        {"evidence_from_stack": [None]},
        {"counter_evidence": [[MESSAGE]]},
        {"confidence": 10**400},
        {"confidence": "1.5"},
        {"fault_hypothesis": "half a pair: \ud83d"},
        {"evidence_from_stack": ["\ud83d"]},
        {"verification_code": "\ud83d"},
    ],
)
def test_other_bad_values(change):
    answer = read(PERFECT | change)
    assert answer.invalid_reason == "bad_value"
    assert answer.invalid_detail.encode().startswith(next(iter(change)).encode())


@pytest.mark.parametrize(
    "change",
    [
        {"confidence": 0},
        {"confidence": 1},
        {"counter_evidence": []},
        {"verification_code": ""},
        {"fault_location": "cart.js:1"},
        {"fault_location": "cart.js:14:0"},
        {"fault_location": "cart.js:10-14"},
        {"fault_location": "v0/cart-0.js:totalFor"},
        {"fault_location": "items[0]"},
        {"evidence_from_stack": ["a line that the sample does not have"]},
        *({"category": name} for name in DEFAULT_CATEGORIES),
    ],
)
def test_a_value_at_the_edge_is_valid_as_it_is(change):
    answer = read(PERFECT | change)
    assert (answer.valid, answer.repairs) == (True, ())


@pytest.mark.parametrize("evidence", [[], "", [" "]])
def test_empty_evidence(evidence):
    answer = read(PERFECT | {"evidence_from_stack": evidence})
    assert answer.invalid_reason == "no_evidence"
    assert answer.invalid_detail == "evidence_from_stack is empty"


@pytest.mark.parametrize("value", ["gpt-9", None])
def test_a_model_cannot_add_a_field(value):
    detail = "model was not asked for; an answer_map ignores the keys that it does not name"
    assert read(PERFECT | {"model": value}) == Answer(3, "unknown_field", detail)


def test_a_foreign_shape_is_told_what_to_map():
    answer = read(without("fault_hypothesis", "confidence") | {"cause": "x", "score": 1})
    assert answer.invalid_detail == (
        "missing fault_hypothesis, confidence; "
        "it has cause, score instead: an answer_map can say which is which"
    )


def test_a_bad_value_is_described_in_full():
    assert read(PERFECT | {"category": "x"}, categories={"a": "", "b": ""}).invalid_detail == (
        "category has 'x': it should be 'a' or 'b'; "
        "in an answer_map, category_aliases can say which it means"
    )
    detail = read(PERFECT | {"counter_evidence": ["a", 1]}).invalid_detail
    assert detail == "counter_evidence has 1: it should be a valid string"
    assert read(PERFECT | {"\ud83d": 1}).invalid_detail.startswith("a key has '\\ud83d'")


def test_a_detail_is_one_short_printable_line():
    detail = read(PERFECT | {"a\n\ud83d" + "b" * 900: 1}).invalid_detail
    assert len(detail.encode()) <= 500
    assert "\n" not in detail
    assert len(read(PERFECT | {"category": "x" * 900}).invalid_detail) < 300


def test_several_faults_count_under_the_first_reason():
    answer = PERFECT | {"evidence_from_stack": []}
    answer["confidence"] = 2
    assert read(answer).invalid_reason == "bad_value"
    answer["extra"] = 1
    assert read(answer).invalid_reason == "unknown_field"
    del answer["verification_code"]
    assert read(answer).invalid_reason == "missing_field"


@pytest.mark.parametrize(
    ("change", "meant", "repairs"),
    [
        ({"category": "Input Validation"}, {}, ("category_spelling",)),
        ({"category": " INPUT_VALIDATION "}, {}, ("category_spelling",)),
        ({"category": "input-validation"}, {}, ("category_spelling",)),
        ({"confidence": "0.7"}, {}, ("number_as_string",)),
        ({"confidence": " .70 "}, {}, ("number_as_string",)),
        ({"confidence": "0"}, {"confidence": 0}, ("number_as_string",)),
        ({"counter_evidence": HANDLER_FRAME}, {}, ("string_for_list",)),
        (
            {"evidence_from_stack": LINE_14},
            {"evidence_from_stack": [LINE_14]},
            ("string_for_list",),
        ),
        ({"counter_evidence": ["", HANDLER_FRAME]}, {}, ("blank_quote",)),
        ({"counter_evidence": ""}, {"counter_evidence": []}, ("string_for_list", "blank_quote")),
    ],
)
def test_a_repair_is_logged_and_changes_nothing_else(change, meant, repairs):
    assert read(PERFECT | change) == replace(read(PERFECT | meant), repairs=repairs)


def test_repairs_are_logged_on_an_invalid_answer_too():
    answer = read(f"```json\n{json.dumps(PERFECT | {'confidence': '7'})}\n```")
    assert answer.invalid_reason == "bad_value"
    assert answer.repairs == ("code_fence", "number_as_string")


ABSENT = st.sampled_from(["omit", None, "", "  ", []])


@given(category=ABSENT, location=ABSENT, arm=st.sampled_from(["skeleton", "be-consistent"]))
def test_omitted_null_and_empty_optional_fields_mean_the_same(category, location, arm):
    bare = without("category", "fault_location")
    optional = {"category": category, "fault_location": location}
    answer = read(bare | {k: v for k, v in optional.items() if v != "omit"}, arm=arm)
    assert answer == read(bare)
    assert (answer.valid, answer.category, answer.regions) == (True, None, ("cart.js:totalFor",))


def test_each_arm_is_judged_by_its_own_fields():
    answer = read(without("counter_evidence"), arm="no-counter")
    assert answer == replace(read(PERFECT), counter_evidence=None)
    assert read(PERFECT, arm="no-counter").invalid_reason == "unknown_field"


def test_a_sweep_may_bring_its_own_categories():
    categories = {"Bad Data": "", "race": "", "Race": ""}
    assert read(PERFECT, categories=categories).invalid_reason == "bad_value"
    assert read(PERFECT | {"category": "bad_data"}, categories=categories).category == "Bad Data"
    assert read(PERFECT | {"category": "Race"}, categories=categories).repairs == ()
    assert read(PERFECT | {"category": "RACE"}, categories=categories).invalid_reason == "bad_value"


def test_only_the_fields_and_categories_asked_for_are_valid():
    asked = ("category", "fault_location", "confidence"), ("a", "b")
    valid = {"category": "a", "fault_location": "f.js:1", "confidence": 1}
    assert validate(valid, *asked, []) == valid
    assert validate({"confidence": 0}, *asked, []) == dict.fromkeys(valid) | {"confidence": 0}
    for change, reason in [
        ({"category": "other"}, "bad_value"),
        ({"confidence": True}, "bad_value"),
        ({"fault_location": ["f.js:1"]}, "bad_value"),
        ({"fault_hypothesis": "x"}, "unknown_field"),
        ({"confidence": None}, "missing_field"),
    ]:
        with pytest.raises(InvalidAnswerError) as caught:
            validate(valid | change, *asked, [])
        assert caught.value.reason == reason


def test_only_a_mapped_answer_has_a_list_of_locations():
    places = {"fault_location": ["f.js:1", "g.js:2"]}
    assert validate(places, ("fault_location",), (), [], mapped=True) == places


@pytest.mark.parametrize("text", ["1_0", "٠.٧", "inf", "0x1", "0,7", "1 2", "."])
def test_only_plain_digits_are_a_number(text):
    assert number_in(text) is None


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(list(PERFECT)), JSON, max_size=2))
def test_any_values_give_a_whole_answer_or_only_a_reason(change):
    answer = read(PERFECT | change)
    if answer.valid:
        assert answer.hypothesis.strip()
        assert answer.evidence
        assert 0 <= answer.confidence <= 1
    else:
        assert answer == Answer(3, answer.invalid_reason, answer.invalid_detail, answer.repairs)
