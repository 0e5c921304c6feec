import json
from dataclasses import replace

import pytest

from evaluator.answers.answer import Answer, Followup, RawAnswer
from evaluator.answers.extraction import extraction_prompt
from evaluator.answers.index import SampleIndex
from evaluator.answers.reading import read_answer
from evaluator.assistants.base import Reply
from evaluator.crashes.sample import Truth
from evaluator.setups.setup import Setup
from tests.support.answer_reading import (
    HANDLER_FRAME,
    LINE_14,
    MESSAGE,
    PERFECT,
    SAMPLE,
    TRACE,
    index_of,
    read,
    without,
)

PROSE = "The cart is empty, so its first item is undefined."
FROM_TEXT = {"hypothesis": PROSE, "cause": PROSE, "from_text": True}
EXTRACTED = {
    "fault_location": "totalFor",
    "evidence_from_stack": [LINE_14, "invented"],
    "verification_code": "log(this.items)",
}


@pytest.mark.parametrize(
    ("evidence", "regions"),
    [
        ([MESSAGE, "invented", HANDLER_FRAME, LINE_14], ("cart.js:handler",)),
        (["cart.js:9", HANDLER_FRAME], ("cart.js:count",)),
        (["return total;", "const RATE"], ("cart.js:1",)),
        (["22| return total;"], ("cart.js:handler",)),
        ([f"{MESSAGE}\n{TRACE.splitlines()[1]}"], ("cart.js:totalFor",)),
        ([MESSAGE, "cart.js:41"], ()),
    ],
)
def test_the_location_falls_back_to_the_first_grounded_line_that_has_one(evidence, regions):
    answer = read(without("fault_location") | {"evidence_from_stack": evidence})
    assert answer.regions == regions
    assert answer.location == next(iter(regions), None)


@pytest.mark.parametrize(
    "nowhere", ["unknown", "N/A", "None", "<unknown>", "Not sure.", "?", "未知"]
)
def test_saying_that_the_place_is_unknown_is_no_vote_for_a_place(nowhere):
    answer = read(PERFECT | {"fault_location": nowhere, "evidence_from_stack": [MESSAGE]})
    assert (answer.valid, answer.regions) == (True, ())
    assert read(PERFECT | {"fault_location": nowhere}) == read(without("fault_location"))
    raw = RawAnswer(1, Reply(json.dumps({"locations": [nowhere, "a.B.none"]})), plain=True)
    setup = Setup(name="m", model="m")
    assert read_answer(raw, setup, SampleIndex(SAMPLE), {}).regions == ("a.B.none",)


def test_a_line_shared_by_two_functions_is_placed_by_its_frame():
    source = "function a() {\n  go();\n}\nfunction b() {\n  go();\n}"
    index = index_of("Error: x\n    at b (/app/m.js:5:3)", {"m.js": source})
    assert index.region_of_quote("go();") == "m.js:b"


def test_a_name_is_kept_even_if_it_cannot_be_resolved_but_words_are_no_place():
    assert read(PERFECT | {"fault_location": "Gateway.send"}).regions == ("Gateway.send",)
    vague = read(PERFECT | {"fault_location": "somewhere in the gateway"})
    assert vague == read(without("fault_location"))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"hypothesis": PROSE}, Answer(1, **FROM_TEXT)),
        ({"hypothesis": PROSE, "locations": None}, Answer(1, **FROM_TEXT)),
        ({"hypothesis": "", "locations": []}, Answer(1, regions=())),
        (
            {"locations": ["cart.js:14", " ", "a.b.C.f(int)", "totalFor", "a.b.C.f(long)"]},
            Answer(
                1,
                location="cart.js:14",
                regions=("cart.js:totalFor", "a.b.C.f(int)", "a.b.C.f(long)"),
            ),
        ),
    ],
)
def test_a_plain_import_is_valid_as_it_is(given, expected):
    raw = RawAnswer(1, Reply(json.dumps(given)), plain=True)
    setup = Setup(name="s", model="m", answer_map={"fault_hypothesis": "cause"})
    assert read_answer(raw, setup, SampleIndex(SAMPLE), {}) == expected


def test_free_text_that_names_nothing_gives_only_a_cause():
    assert read(f" {PROSE}\n", arm="free-text") == Answer(3, **FROM_TEXT)
    assert read(f"<think>Hm.</think>\n{PROSE}", arm="free-text") == Answer(
        3, repairs=("reasoning_block",), **FROM_TEXT
    )


def test_free_text_can_be_invalid():
    assert read(" ", arm="free-text").invalid_reason == "bad_value"
    assert read(PROSE, arm="free-text", finish_reason="length").invalid_reason == "truncated"


def judged(reply):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    return read(PROSE, arm="free-text", followups={Followup.EXTRACTION.value: text})


def test_a_judge_supplies_the_other_fields_but_not_the_hypothesis():
    answer = judged(f"```json\n{json.dumps(EXTRACTED | {'fault_hypothesis': 'mine'})}\n```")
    assert (answer.hypothesis, answer.verification) == (PROSE, "log(this.items)")
    assert [citation.span for citation in answer.evidence] == [LINE_14, None]
    assert (answer.regions, answer.repairs) == (("cart.js:totalFor",), ())
    assert (answer.counter_evidence, answer.confidence, answer.category) == (None, None, None)


def test_a_judge_may_find_no_place_or_no_evidence():
    answer = judged(EXTRACTED | {"fault_location": " ", "evidence_from_stack": HANDLER_FRAME})
    assert answer.regions == ("cart.js:handler",)
    answer = judged(EXTRACTED | {"fault_location": "", "evidence_from_stack": [""]})
    assert (answer.valid, answer.evidence, answer.regions) == (True, (), ())


@pytest.mark.parametrize("reply", ["", "No.", "[]", "{}", EXTRACTED | {"evidence_from_stack": 1}])
def test_a_judges_failure_is_not_the_answers(reply):
    assert judged(reply) == Answer(3, **FROM_TEXT)


def test_the_judge_sees_what_the_assistant_saw_and_no_truth():
    truth = Truth(category="type_misuse", locations=("secret.js:1",))
    sample = SAMPLE.changed(truth=truth, question="Why?", excerpts={"cart.js": ((13, 14),)})
    prompt = extraction_prompt(sample, PROSE)
    text = "".join(message["content"] for message in prompt.messages)
    assert all(part in text for part in (PROSE, TRACE, "Why?", f"14|     {LINE_14}"))
    assert not any(part in text for part in ("type_misuse", "secret.js", "RATE"))
    assert prompt.schema["required"] == list(EXTRACTED)


SECOND = PERFECT | {"category": "other", "fault_location": "cart.js:9"}


def parts(reply):
    return [read(reply, arm="two-in-one", part=part) for part in (0, 1)]


def test_each_part_of_two_in_one_is_an_answer():
    assert parts({"hypotheses": [PERFECT, SECOND]}) == [read(PERFECT), read(SECOND)]
    fenced = f"So:\n{json.dumps({'hypotheses': [PERFECT, SECOND]})}"
    assert parts(fenced)[1] == replace(read(SECOND), repairs=("prose",))


@pytest.mark.parametrize(
    ("reply", "reasons"),
    [
        ({"hypotheses": [PERFECT | {"confidence": 2}, SECOND]}, ["bad_value", None]),
        ({"hypotheses": [PERFECT, "text"]}, [None, "unparsable"]),
        ({"hypotheses": [PERFECT]}, [None, "missing_field"]),
        ({"hypotheses": [PERFECT] * 3}, ["bad_value"] * 2),
        ({"hypotheses": "text"}, ["bad_value"] * 2),
        ({"hypotheses": [PERFECT, SECOND], "best": 0}, ["unknown_field"] * 2),
        (PERFECT, ["missing_field"] * 2),
        ([PERFECT, SECOND], ["unparsable"] * 2),
    ],
)
def test_each_part_is_judged_alone_and_the_envelope_for_both(reply, reasons):
    assert [answer.invalid_reason for answer in parts(reply)] == reasons


def test_an_index_does_nothing_until_it_is_asked(monkeypatch):
    monkeypatch.delattr("evaluator.code.functions.parse_trace")
    monkeypatch.delattr("evaluator.code.syntax.parse_source")
    assert SampleIndex(SAMPLE).ground(LINE_14).span == LINE_14
