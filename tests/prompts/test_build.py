import json
from dataclasses import asdict

import pytest

from evaluator.answers.index import SampleIndex
from evaluator.assistants.base import Assistant
from evaluator.assistants.kinds import create_assistant, instructions_digest
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Reproduction, RubricItem, Sample, Screenshot, Truth
from evaluator.loading.samples import load_samples
from evaluator.prompts import messages, schema
from evaluator.prompts.build import build_prompt
from evaluator.setups.arms import ARMS, SKELETON_FIELDS
from evaluator.setups.categories import DEFAULT_CATEGORIES
from evaluator.setups.setup import DEFAULT_MODEL, AnswerMap, Example, Setup
from tests.support.stand_in_server import skeleton

TRACE = "TypeError: item.sku is undefined\n    at totalFor (/app/cart.js:2:15)"
SOURCE = "function totalFor(item) {\n  return item.sku.price;\n}\n\ntotalFor({});\n"
CART = Sample(id="cart", trace=TRACE, sources={"cart.js": SOURCE}, question="Why only on Monday?")
LONG = CART.changed(sources={"cart.js": SOURCE + "".join(f"pad({n});\n" for n in range(3000))})
SKELETON_PROMPT = "{crash} Give " + ", ".join(SKELETON_FIELDS)


class Listener(Assistant):
    def __init__(self, budget=None, weak=False):
        self.budget, self.enumerates_evidence = budget, weak

    async def ask(self, prompt, count=1):
        raise AssertionError("building a prompt must not ask")

    def prompt_budget(self):
        return self.budget


def setup(**changes):
    return Setup(**{"name": "mine", "model": "openai/x"} | changes)


def prompt_for(sample=CART, budget=None, weak=False, **changes):
    return build_prompt(sample, setup(**changes), Listener(budget, weak))


def text_of(prompt):
    return "\n".join(message["content"] for message in prompt.messages)


def offered(prompt):
    return prompt.schema["properties"]["evidence_from_stack"]["items"]["enum"]


def test_it_shows_the_crash_defines_the_categories_and_demands_counter_evidence():
    text = text_of(prompt_for())
    for part in (TRACE, "2|   return item.sku.price;", "5| totalFor({});", CART.question):
        assert part in text
    assert all(f"{name}: {meaning}" in text for name, meaning in DEFAULT_CATEGORIES.items())
    assert "counter_evidence: a list of lines that speak against it" in text


@pytest.mark.parametrize("weak", [False, True])
@pytest.mark.parametrize("arm", ARMS)
def test_what_is_known_of_a_crash_does_not_change_the_request(arm, weak):
    known = CART.changed(
        id="secret-id",
        truth=Truth(category="type_misuse", locations=("secret.js:1",)),
        metadata={"cause": "secret"},
        rubric=(RubricItem(description="secret", points=1),),
        reproduction=Reproduction(command=("secret",), files={}, fixed_files={"a": "secret"}),
    )
    told, untold = prompt_for(known, weak=weak, arm=arm), prompt_for(weak=weak, arm=arm)
    assert told.sample.pop("id") == "secret-id"
    assert "secret" not in json.dumps(asdict(told))
    assert (told.messages, told.schema) == (untold.messages, untold.schema)


@pytest.mark.parametrize("arm", ["skeleton", "no-counter", "two-in-one"])
def test_the_schema_keeps_to_what_strict_modes_accept(arm):
    def check(node):
        assert node.keys() <= {"type", "enum", "items", "properties", "required", closed}
        if node["type"] == "object":
            assert (node["required"], node[closed]) == (list(node["properties"]), False)
        for child in [*node.get("properties", {}).values(), *filter(None, [node.get("items")])]:
            check(child)

    closed = "additionalProperties"
    prompt = prompt_for(arm=arm)
    check(prompt.schema)
    assert prompt.schema["type"] == "object"
    assert not prompt.evidence_enumerated


def test_a_sweeps_own_categories_replace_ours():
    prompt = prompt_for(categories={"flaky": "it passes on a second try", "real": "it never does"})
    assert prompt.schema["properties"]["category"]["enum"] == ["flaky", "real"]
    assert "flaky: it passes on a second try" in text_of(prompt)
    assert "input_validation" not in text_of(prompt)


def test_excerpts_keep_their_line_numbers_and_hide_the_rest():
    sample = CART.changed(sources={"cart.js": SOURCE, "b.js": "hidden"}, question=None)
    sample = sample.changed(excerpts={"cart.js": ((2, 2), (5, 99)), "b.js": ()})
    prompt = prompt_for(sample)
    assert "cart.js:\n...\n2|   return item.sku.price;\n...\n5| totalFor({});\n\n" in text_of(
        prompt
    )
    assert "b.js" not in text_of(prompt)
    assert prompt.citable_lines == 4


def test_only_a_line_feed_ends_a_line():
    sample = CART.changed(sources={"a.py": "one\x0c\u2028more\r\ntwo\r\n"})
    assert "\n2| two\n" in text_of(prompt_for(sample))


def test_a_weak_model_is_offered_each_telling_line_once():
    prompt = prompt_for(CART.changed(trace=f"{TRACE}\n\treturn  item.sku.price;"), weak=True)
    assert offered(prompt) == [
        "TypeError: item.sku is undefined",
        "at totalFor (/app/cart.js:2:15)",
        "return item.sku.price;",
        "function totalFor(item) {",
        "totalFor({});",
    ]
    locations = prompt.schema["properties"]["fault_location"]["enum"]
    assert locations == ["cart.js:1", "cart.js:2", "cart.js:5"]
    assert (prompt.citable_lines, prompt.evidence_enumerated) == (5, True)


def test_without_sources_the_frames_are_the_locations():
    prompt = prompt_for(CART.changed(sources={}), weak=True)
    assert prompt.schema["properties"]["fault_location"]["enum"] == ["/app/cart.js:2"]


def test_with_no_line_to_offer_the_model_quotes_freely():
    prompt = prompt_for(Sample(id="prose", trace="The page is blank. " * 30), weak=True)
    assert not prompt.evidence_enumerated
    assert "enum" not in prompt.schema["properties"]["evidence_from_stack"]["items"]


def test_every_line_offered_for_a_bundled_sample_is_grounded():
    samples = load_samples([])
    assert samples
    for sample in samples:
        index = SampleIndex(sample)
        lines = offered(prompt_for(sample, weak=True))
        assert [line for line in lines if not index.ground(line).span] == []


def test_a_long_sample_is_trimmed_the_same_way_each_time():
    prompt = prompt_for(LONG, budget=900)
    assert "lines of source" in prompt.trimmed
    assert Listener().count_tokens(text_of(prompt)) <= 900
    assert "2|   return item.sku.price;" in text_of(prompt)
    assert prompt == prompt_for(LONG, budget=900)
    assert prompt_for(budget=900).trimmed is None


def test_the_users_own_assistant_is_sent_the_trimmed_sample():
    lines = prompt_for(LONG, budget=900).sample["sources"]["cart.js"].split("\n")
    assert lines[1] == "  return item.sku.price;"
    assert len(lines) < 200


def test_the_marks_of_trimming_are_not_offered_as_evidence():
    sample = CART.changed(trace=TRACE + "\n    at again (/app/cart.js:5:1)" * 500)
    prompt = prompt_for(sample, budget=900, weak=True)
    assert "left out]" in text_of(prompt)
    assert not any("left out" in line for line in offered(prompt))


def test_no_room_at_all_is_an_error():
    with pytest.raises(InputError, match="sample cart does not fit"):
        prompt_for(budget=20)


PICTURED = CART.changed(screenshots=(Screenshot(media_type="image/png", base64_data="AAAA"),))


def test_a_screenshot_follows_the_text():
    text, image = prompt_for(PICTURED, takes_images=True).messages[-1]["content"]
    assert text == {"type": "text", "text": prompt_for().messages[-1]["content"]}
    assert image == {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.mark.parametrize("blind", [{"takes_images": False}, {"model": DEFAULT_MODEL}])
def test_a_screenshot_is_never_dropped_in_silence(blind):
    with pytest.raises(InputError, match="sample cart has a screenshot"):
        build_prompt(PICTURED, setup(**blind), create_assistant(setup(**blind)))


def example(crash_key, trace, hypothesis):
    return Example(crash_key=crash_key, trace=trace, answer=skeleton(fault_hypothesis=hypothesis))


EXAMPLES = (
    example("another", "KeyError: 'zip'", "The address has no zip."),
    example(CART.crash_key, "the same crash on another day", "Giveaway one."),
    example("under another id", TRACE + "\n", "Giveaway two."),
)


@pytest.mark.parametrize("arm", ARMS)
def test_examples_are_shown_but_never_the_asked_crashs_own(arm):
    text = text_of(prompt_for(examples=EXAMPLES, arm=arm))
    assert "KeyError: 'zip'" in text
    assert "The address has no zip." in text
    assert "Giveaway" not in text


@pytest.mark.parametrize("arm", ["no-counter", "free-text"])
def test_an_example_does_not_bring_back_what_the_arm_drops(arm):
    assert "counter_evidence" not in text_of(prompt_for(examples=EXAMPLES, arm=arm))


def test_a_template_is_sent_as_it_is_written():
    template = 'Reply {"a": {"b": 1}}, {unknown}, $x.\n{trace}\n{{ question }}|{{question}}'
    expected = template.split("\n")[0] + f"\n{TRACE}\n{CART.question}|{CART.question}"
    prompt = prompt_for(template=template)
    assert prompt.messages == [{"role": "user", "content": expected}]
    assert prompt.citable_lines == 2


def test_a_placeholder_inside_a_crash_is_left_alone():
    sample = CART.changed(trace=r"KeyError: '{question}' \1")
    assert text_of(prompt_for(sample, template="{trace}")) == sample.trace


@pytest.mark.parametrize(
    ("placeholder", "shown"),
    [
        ("{crash}", "5| totalFor({});"),
        ("{sources}", "5| totalFor({});"),
        ("{categories}", "- other: none of these"),
        ("{instructions}", "- confidence: a number"),
    ],
)
def test_each_placeholder(placeholder, shown):
    assert shown in text_of(prompt_for(template="{trace}" + placeholder))


@pytest.mark.parametrize("template", ["Diagnose this.", "{sources} {Trace}", ""])
def test_a_template_needs_a_place_for_the_crash(template):
    with pytest.raises(InputError, match=r"setup mine has no place for the crash: add \{crash\}"):
        instructions_digest(setup(template=template))


@pytest.mark.parametrize("arm", ["no-counter", "two-in-one"])
def test_an_arm_that_could_not_change_the_template_is_refused(arm):
    with pytest.raises(InputError, match=r"put \{instructions\}"):
        prompt_for(template=SKELETON_PROMPT, arm=arm)


@pytest.mark.parametrize(
    ("template", "fields"),
    [
        ("{crash} {instructions}", list(SKELETON_FIELDS)),
        (SKELETON_PROMPT, list(SKELETON_FIELDS)),
        (SKELETON_PROMPT.replace("category", ""), [f for f in SKELETON_FIELDS if f != "category"]),
        ("{crash} Give root_cause and confidence", None),
    ],
)
def test_our_schema_binds_only_a_template_that_asks_for_the_skeleton(template, fields):
    sent = prompt_for(template=template).schema
    assert (sent and sent["required"]) == fields


def test_the_digest_tells_prompts_apart():
    setups = [setup(arm=arm) for arm in ARMS] + [
        setup(template="{crash}"),
        setup(template="{crash}?"),
        setup(examples=EXAMPLES),
        setup(categories={"a": "b"}),
    ]
    assert len(set(map(instructions_digest, setups))) == len(setups)


def test_the_digest_and_the_request_ignore_how_replies_are_read():
    reading = {"name": "other", "answer_map": AnswerMap(fault_hypothesis="why")}
    assert instructions_digest(setup(**reading)) == instructions_digest(setup())
    assert prompt_for(**reading) == prompt_for()


@pytest.mark.parametrize(
    ("module", "name"), [(messages, "ROLE"), (messages, "_NO_ERROR"), (schema, "_ONE_SENTENCE")]
)
def test_the_digest_follows_our_wording_and_schema(monkeypatch, module, name):
    embedded = setup(model="local/SmolLM2-135M-Instruct")
    before = instructions_digest(embedded)
    monkeypatch.setattr(module, name, "changed")
    assert instructions_digest(embedded) != before
