import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.answers.answer import Answer
from evaluator.answers.mapping import paths_in, reported_cost, value_at
from evaluator.setups.setup import AnswerMap
from tests.support.answer_reading import LINE_14, MESSAGE, PERFECT, read

PATHS = {
    "fault_hypothesis": "result.root_cause",
    "evidence_from_stack": "result.citations",
    "verification_code": "result.next_step",
}
RESULT = {"root_cause": "No items.", "citations": [LINE_14], "next_step": "log(items)"}


def read_value(field, value, **options):
    return read({"value": value}, answer_map={field: "value", **options})


def test_unnamed_keys_are_ignored_and_unsupplied_fields_are_none():
    answer = read({"result": RESULT, "category": "other", "confidence": 9}, answer_map=PATHS)
    assert (answer.valid, answer.hypothesis, answer.verification) == (
        True,
        "No items.",
        "log(items)",
    )
    assert [citation.span for citation in answer.evidence] == [LINE_14]
    assert answer.regions == ("cart.js:totalFor",)
    assert (answer.category, answer.confidence, answer.counter_evidence) == (None, None, None)
    assert read_value("fault_hypothesis", "x") == Answer(3, hypothesis="x", from_text=True)


def test_a_map_that_names_no_field_keeps_the_skeletons_keys():
    own = PERFECT | {"confidence": 70, "usd": 1}
    assert read(own, answer_map={"cost": "usd", "confidence_scale": 100}) == read(PERFECT)


def test_repair_comes_before_the_map_and_validation_after():
    text = f'Given {{"sku": 1}}: {json.dumps({"result": RESULT | {"citations": LINE_14}})}'
    assert read(text, answer_map=PATHS).repairs == ("prose", "string_for_list")
    for change, reason in [({"citations": []}, "no_evidence"), ({"root_cause": " "}, "bad_value")]:
        assert read({"result": RESULT | change}, answer_map=PATHS).invalid_reason == reason


def test_a_wrong_path_is_told_what_the_reply_has():
    reply = {"result": {"cause": "x", "citations": [{"file": "a", "line": 1}], "next_step": "y"}}
    assert read(reply, answer_map=PATHS) == Answer(
        3,
        "missing_field",
        "answer_map finds no fault_hypothesis at result.root_cause; the reply has "
        "result.cause, result.citations[*].file, result.citations[*].line, result.next_step",
    )
    assert paths_in({}) == "nothing"
    assert paths_in({f"k{n}": n for n in range(30)}).endswith("k11, ...")


def test_the_arm_decides_which_mapped_fields_count():
    answer_map = PATHS | {"counter_evidence": "result.against"}
    assert read({"result": RESULT}, answer_map=answer_map).invalid_reason == "missing_field"
    assert read({"result": RESULT}, answer_map=answer_map, arm="no-counter").valid


DOCUMENT = {"a": [{"b": 1, "c": [2, 3]}, {"b": 4, "c": [5]}, {}], "d.e": 6, "f": {"0": 7}, "g": []}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("a[0].b", 1),
        ("a.1.b", 4),
        ("$.a[-2].c[0]", 5),
        ("a[*].b", [1, 4]),
        ("a[].b", [1, 4]),
        ("a.*.c", [2, 3, 5]),
        ("a[*].c[*]", [2, 3, 5]),
        ("d.e", 6),
        ("f.0", 7),
        ("f.*", [7]),
        ("g[*].b", []),
        ("a[*].z", None),
        ("a[3]", None),
        ("a[-4]", None),
        ("a.b", None),
        ("a[0].b.c", None),
    ],
)
def test_paths(path, value):
    assert value_at(DOCUMENT, path) == value


def test_a_reply_may_be_an_array():
    assert read([{"why": "x"}], answer_map={"fault_hypothesis": "[0].why"}).hypothesis == "x"


@pytest.mark.parametrize(
    ("citation", "span"),
    [
        ({"file": "cart.js", "line": 14}, LINE_14),
        ({"file": "/var/task/cart.js", "line": "14", "why": "it throws"}, LINE_14),
        ({"filePath": "cart.js", "line_number": 14.0, "end_line": None}, LINE_14),
        ({"path": "cart.js", "start_line": 13, "end_line": 14}, f"let total = 0;\n    {LINE_14}"),
        ({"file": "cart.js", "line": 14, "quote": "this.items"}, "this.items"),
        ({"file": "cart.js", "line": 14, "text": ""}, LINE_14),
        ({"text": MESSAGE, "line": None}, MESSAGE),
        ({"file": "cart.js", "line": 41}, None),
        ({"file": "cart.js", "line": 13, "quote": LINE_14}, None),
        ({"file": "order.js"}, None),
    ],
)
def test_citations_as_objects(citation, span):
    answer = read_value("evidence_from_stack", [citation])
    assert [each.span for each in answer.evidence] == [span]
    assert read_value("evidence_from_stack", citation).evidence == answer.evidence


@pytest.mark.parametrize("field", ["evidence_from_stack", "fault_location"])
@pytest.mark.parametrize("line", [0, -1, 1.5, "x", True])
def test_a_line_is_a_whole_number_from_one(field, line):
    answer = read_value(field, {"file": "cart.js", "line": line})
    assert answer == Answer(
        3, "bad_value", f"{field} has line {line!r}: lines are whole numbers from 1"
    )


def test_an_unknown_citation_shape_is_told_what_to_map():
    detail = read_value("counter_evidence", [{"ref": "x"}]).invalid_detail
    assert detail.startswith("counter_evidence has an object with ref: give it file and line, or")


@pytest.mark.parametrize(
    ("location", "regions"),
    [
        ({"file": "cart.js", "line": 14, "function": "x"}, ("cart.js:totalFor",)),
        ({"file": "cart.js", "function": "count"}, ("cart.js:count",)),
        ({"function": "count"}, ("cart.js:count",)),
        ({"file": "cart.js", "line": None}, ("cart.js",)),
        (
            ["cart.js:9", {"file": "cart.js", "line": 14}, "count"],
            ("cart.js:count", "cart.js:totalFor"),
        ),
        *((empty, ()) for empty in (None, "", " ", [], {}, {"file": "", "line": None})),
    ],
)
def test_locations(location, regions):
    answer = read_value("fault_location", location)
    assert (answer.valid, answer.regions) == (True, regions)


@pytest.mark.parametrize("location", ["cart.js:0", 0, 14, False, {"where": "x"}])
def test_bad_locations(location):
    assert read_value("fault_location", location).invalid_reason == "bad_value"


@pytest.mark.parametrize(
    ("stated", "category"),
    [
        ("null-deref", "input_validation"),
        ("Null Deref", "input_validation"),
        (["null-deref"], "input_validation"),
        (7, "other"),
        ("type_misuse", "type_misuse"),
        (None, None),
    ],
)
def test_category_aliases(stated, category):
    aliases = {"null-deref": "input_validation", "7": "other"}
    answer = read_value("category", stated, category_aliases=aliases)
    assert (answer.valid, answer.category) == (True, category)


def test_a_category_with_no_alias_is_told_to_get_one():
    answer = read_value("category", "race")
    assert answer.invalid_reason == "bad_value"
    assert answer.invalid_detail.endswith("category_aliases can say which it means")


@pytest.mark.parametrize(
    ("stated", "scale", "confidence"),
    [
        (70, 100, 0.7),
        ("70", 100, 0.7),
        ("70%", 100, 0.7),
        (0, 5, 0),
        (5, 5, 1),
        ("HIGH", {"high": 0.9}, 0.9),
        ("none", {"none": 0}, 0),
        (3, {"3": 0.5}, 0.5),
    ],
)
def test_confidence_scales(stated, scale, confidence):
    assert read_value("confidence", stated, confidence_scale=scale).confidence == confidence


@pytest.mark.parametrize(
    ("stated", "scale"),
    [(70, 1), (-1, 5), ("high", 1), ("3%", 5), (True, 1), (10**400, 1), (0, 0), ("low", {"a": 1})],
)
def test_a_confidence_off_its_scale_is_told_what_to_set(stated, scale):
    answer = read_value("confidence", stated, confidence_scale=scale)
    assert answer.invalid_reason == "bad_value"
    assert "confidence_scale" in answer.invalid_detail


def test_a_list_of_steps_is_one_step_and_a_list_of_hypotheses_is_not():
    assert read_value("verification_code", ["a()", "b()"]).verification == "a()\nb()"
    assert read_value("fault_hypothesis", ["a"]).hypothesis == "a"
    assert read_value("fault_hypothesis", ["a", "b"]).invalid_reason == "bad_value"


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ('{"usage": {"usd": 0.02}}', 0.02),
        ('{"usage": {"usd": 0}}', 0),
        ('Seen {"a": 1}\n```json\n{"usage": {"usd": "0.5"},}\n```', 0.5),
        ('{"usage": {"usd": [1, 2]}}', 3),
        *(
            (f'{{"usage": {{"usd": {bad}}}}}', None)
            for bad in ("-1", "NaN", "true", "[]", "[1, {}]")
        ),
        ("{}", None),
        ("no", None),
    ],
)
def test_reported_cost(text, cost):
    assert reported_cost(text, AnswerMap(cost="usage.usd")) == cost
    assert reported_cost(text, AnswerMap()) is reported_cost(text, None) is None


KEYS = st.sampled_from(["file", "line", "text", "function", "end_line"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)


@given(st.sampled_from(list(PERFECT)), VALUES)
def test_any_mapped_value_is_valid_or_has_a_detail(field, value):
    answer = read_value(field, value)
    assert answer.valid != bool(answer.invalid_detail)
