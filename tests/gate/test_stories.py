"""Rival causes under one category, place and quote. The hypotheses are model-written."""

import json

import pytest

from benchmarks import stories as benchmark
from evaluator import Gate, load_cells
from evaluator.answers import entailment, stories
from evaluator.gate.rule import StoryCheck
from evaluator.metrics.stories import RIVALS_BELOW
from evaluator.reporting.decision_text import decision_text
from tests.results.test_story_categories import ONE_STORY
from tests.support.gate import SCRIPTED, Script, policy_for, reply

LINE = "result += PRICES[sku]"
CRASH = (
    f'Traceback (most recent call last):\n  File "cart.py", line 9, in total\n    {LINE}\n'
    "KeyError: 'AB-12'\n"
)
RIVALS = [
    "The SKU arrives in upper case, and the table's keys are in lower case.",
    "The product was discontinued and removed from the price table.",
    "The nightly price feed was truncated, so part of the table is missing.",
    "A coupon code was put into the cart as though it were a product.",
    "An attacker tampered with the request and sent an invented SKU.",
]
PARAPHRASES = [
    "The product was discontinued and removed from the price table.",
    "This item is no longer sold, so its price entry was deleted.",
    "The cart still holds a discontinued product, which PRICES has dropped.",
    "The product has been retired from the catalogue, and its price was removed.",
    "A discontinued SKU stayed in the cart after its price was taken out.",
]
SETUP = SCRIPTED.model_copy(update={"categoriser": "embedding"})


def answers(hypotheses):
    shared = {"fault_location": "cart.py:9", "evidence_from_stack": [LINE]}
    return [
        reply(fault_hypothesis=text, verification_code=f"assert step_{number}", **shared)
        for number, text in enumerate(hypotheses)
    ]


@pytest.fixture
def imported(driftgate, tmp_path):
    def run(**cells):
        samples = [{"id": name, "trace": f"{CRASH}{name}\n"} for name in cells]
        rows = [
            {"sample_id": name, "model": "m", "response": answer}
            for name, hypotheses in cells.items()
            for answer in answers(hypotheses)
        ]
        for name, records in (("samples", samples), ("answers", rows)):
            (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
        files = (tmp_path / "answers.jsonl", "--samples", tmp_path / "samples.jsonl")
        return " ".join(driftgate("import", *files, "--name", "s").out.split())

    return run


def test_rival_stories_are_withheld_and_listed_each_with_its_own_check():
    decision = Gate().decide(CRASH, answers(RIVALS))
    assert (decision.verdict, decision.agreement.cause_certainty) == ("uncertain", 1)
    assert decision.reason == "The answers tell 5 rival stories of what caused the crash."
    assert {(one.hypothesis, one.answers, one.verification) for one in decision.checks} == {
        (text, 1, f"assert step_{number}") for number, text in enumerate(RIVALS)
    }


def test_paraphrases_are_shown():
    decision = Gate().decide(CRASH, answers(PARAPHRASES))
    assert (decision.verdict, decision.warnings) == ("show", ())
    assert decision.agreement.story_agreement > RIVALS_BELOW


def test_a_claim_and_its_opposite_are_rivals():
    claims = [
        "The SKU is wrong and the table is right.",
        "The table is wrong and the SKU is right.",
    ]
    assert Gate().decide(CRASH, answers((claims * 3)[:5])).verdict == "uncertain"


@pytest.mark.parametrize("writer", ["a", "b", "c"])
def test_the_targets_on_cells_that_were_not_tuned_on(writer):
    cases = benchmark.cases_of(benchmark.CASES / f"stories_held_out_{writer}.toml")
    shown = {
        kind: sum(benchmark.decide(one["crash"], one[kind]).verdict == "show" for one in cases)
        for kind in ("rivals", "paraphrases")
    }
    assert shown["rivals"] <= 0.1 * len(cases)
    assert shown["paraphrases"] >= 0.8 * len(cases)


def test_a_cell_of_rivals_is_never_stable_and_the_report_names_the_reader(imported, driftgate):
    imported(rivals=RIVALS, same=PARAPHRASES)
    text = " ".join(driftgate("report", "--details").out.split())
    cells = load_cells().set_index("sample_id")
    assert cells["pattern"].to_dict() == {"rivals": "region_only", "same": "stable"}
    assert f"rival stories: 1. Stories were compared by {stories.LOCAL_READER} in 2." in text


def test_the_mean_is_unknown_until_the_model_arrives(
    imported, no_entailment_model, monkeypatch, driftgate, db_path
):
    def mean():
        return driftgate("report", "--db", db_path, "--json").json["setups"][0]["story_agreement"]

    text = imported(rivals=RIVALS, identical=RIVALS[:1] * 5)
    assert "Stories were not compared in 1 sample: the entailment model" in text
    assert mean()["mean"] is None
    monkeypatch.undo()
    assert (mean()["samples"], mean()["mean"] < 0.7) == (2, True)


@pytest.mark.parametrize(("reader", "verdict"), [(None, "show"), ("a model", "uncertain")])
def test_every_verdict_says_when_stories_were_not_compared(no_entailment_model, reader, verdict):
    policy = policy_for(SETUP, repeats=5, stories=StoryCheck(RIVALS_BELOW, reader))
    decision = Gate(setup=SETUP, policy=policy).decide(CRASH, answers(RIVALS))
    assert (decision.verdict, decision.agreement.story_agreement) == (verdict, None)
    assert "Warning: The stories were not compared" in decision_text(decision)


def test_the_default_rule_withholds_what_it_could_not_compare(no_entailment_model):
    decision = Gate().decide(CRASH, answers(RIVALS))
    assert decision.verdict == "uncertain"
    assert decision.reason.endswith("not compared: the entailment model could not be loaded.")
    assert Gate(setup=SCRIPTED).decide(CRASH, answers(RIVALS)).verdict == "show"


def test_an_old_policy_reads_no_story_and_keeps_its_verdict(no_entailment_model):
    decision = Gate(setup=SETUP, policy=policy_for(SETUP)).decide(CRASH, answers(RIVALS * 2))
    assert (decision.verdict, decision.answers_used, decision.warnings) == ("show", 10, ())
    assert "wording of this hypothesis is not covered" in decision.diagnosis.not_covered


CHINESE = [
    "商品已下架。",
    "该商品不再销售。",
    "价格表被截断了。",
    "优惠券被当成商品。",
    "请求被篡改了。",
]


def test_the_local_models_do_not_guess_at_another_language():
    decision = Gate().decide(CRASH, answers(CHINESE))
    assert (decision.verdict, decision.agreement.story_agreement) == ("uncertain", None)
    assert "a judge reads any language" in decision.reason


@pytest.mark.parametrize(
    ("groups", "agreement", "counts"),
    [([[1, 2], [3], [4], [5]], 0.1, [1, 1, 1, 2]), ([[1, 2], [2, 3]], None, [5])],
)
def test_a_judge_groups_any_language_in_one_request(groups, agreement, counts):
    asked = Script.play(*answers(CHINESE), {"stories": groups})
    decision = Gate(setup=SETUP.model_copy(update={"judge": SCRIPTED})).diagnose(CRASH)
    assert (len(asked), decision.agreement.story_agreement) == (6, agreement)
    assert sorted(check.answers for check in decision.checks) == counts


def test_the_entailment_model_reads_a_bounded_number_of_pairs(monkeypatch):
    pairs = []
    neutral = entailment.Inference(-1.0, -1.0)
    monkeypatch.setattr(entailment, "infer", lambda *pair: pairs.append(pair) or neutral)
    texts = [f"{text} It is case {number}." for number in range(20) for text in RIVALS]
    policy = policy_for(SETUP, repeats=100, stories=StoryCheck(RIVALS_BELOW, None))
    assert Gate(setup=SETUP, policy=policy).decide(CRASH, answers(texts)).verdict == "uncertain"
    assert 10 <= len(pairs) == len(set(pairs)) <= len(texts)


def test_a_story_whose_answers_came_after_another_is_shown():
    rows = [{"hypothesis": text, "locations": ["cart.py:9"]} for text in [RIVALS[0], *ONE_STORY]]
    policy = policy_for(SETUP, repeats=len(rows), stories=StoryCheck(0.1, None))
    assert Gate(setup=SETUP, policy=policy).decide(CRASH, rows).diagnosis.hypothesis in ONE_STORY
