"""What coding agents' rows bring: envelopes, patches, test results and verdicts."""

import json
import os

import pytest

from evaluator import Gate
from evaluator.store.database import open_database
from evaluator.store.labels import all_labels
from tests.support.records import (
    PRICE,
    answer_rows,
    cart_sample,
    import_rows,
    read_lines,
    skeleton,
)

CAUSE = "The sku is not in the catalogue, so `checkout` passes on an unknown item."
PATCH = f"--- a/cart.js\n+++ b/cart.js\n@@ -3,9 +3,9 @@\n-  {PRICE}\n+  return 0;\n"
FREE_TEXT = ("--arm", "free-text")


def claude(result, **changes):
    usage = {"total_cost_usd": 0.02, "usage": {"input_tokens": 90, "output_tokens": 70}}
    return {"type": "result", "subtype": "success", "result": result} | usage | changes


FAILED = claude("Credit balance is too low", is_error=True)


def row(**keys):
    return {"sample_id": "cart", "model": "m"} | keys


@pytest.fixture
def take(driftgate, tmp_path):
    return lambda rows, *options, **more: import_rows(driftgate, tmp_path, rows, *options, **more)


@pytest.fixture
def exported(driftgate, tmp_path):
    def export(*options):
        assert driftgate("export", "s", "--out", tmp_path / "out.jsonl", *options).status == 0
        return read_lines(tmp_path / "out.jsonl")

    return export


def test_an_envelope_is_read_with_no_map_and_stays_the_record(take, exported):
    gemini = {"response": json.dumps(skeleton()), "stats": {"models": {}}}
    given = [json.dumps(claude(json.dumps(skeleton()))), claude("", structured_output=skeleton())]
    take(answer_rows([*given, gemini]))
    rows = exported()
    assert {one["hypothesis"] for one in rows} == {skeleton()["fault_hypothesis"]}
    assert [(one["cost"], one["input_tokens"]) for one in rows[:2]] == [(0.02, 90)] * 2
    assert rows[0]["response"] == given[0]


@pytest.mark.parametrize(
    ("path", "result"), [("result", CAUSE), ("why", json.dumps({"why": CAUSE}))]
)
def test_a_map_leads_into_the_envelope_or_into_its_message(take, exported, tmp_path, path, result):
    config = tmp_path / "map.toml"
    config.write_text(f'[[setup]]\nmodel = "cmd:true"\nanswer_map.fault_hypothesis = "{path}"\n')
    take(answer_rows([claude(result), FAILED]), "--config", config)
    assert [one["hypothesis"] for one in exported()] == [CAUSE]


def test_a_failed_run_is_no_answer_and_is_billed_once(take):
    for _ in range(2):
        outcome = take(answer_rows([claude(CAUSE), FAILED, FAILED]), *FREE_TEXT, "--json")
    [cell] = outcome.json["cells"]
    assert (cell["planned"], cell["answers"], cell["valid"]) == (3, 1, 1)
    assert "Credit balance is too low" in outcome.err
    assert outcome.json["spend"]["known"] == pytest.approx(0.06)


def test_a_retry_takes_the_place_of_a_failed_run(take):
    report = take(answer_rows([FAILED, claude(CAUSE)], repeat=1), *FREE_TEXT, "--json").json
    assert report["complete"] is True


def test_envelopes_that_were_stored_as_answers_are_read_rightly(take, exported, database):
    take(answer_rows(["first", "second"]), *FREE_TEXT)
    for repeat, envelope in enumerate([claude(CAUSE), FAILED], start=1):
        update = "UPDATE answers SET text = ? WHERE repeat = ?"
        database.execute(update, (json.dumps(envelope), repeat))
    read = [(one["valid"], one["hypothesis"], one["cost"]) for one in exported()]
    assert read == [(True, CAUSE, 0.02), (False, None, 0.02)]


def test_a_judge_may_answer_in_an_envelope(take, exported):
    fields = skeleton()
    del fields["fault_hypothesis"], fields["category"]
    followups = {"judge_extraction": json.dumps(claude(json.dumps(fields)))}
    take([row(response=CAUSE, driftgate={"followups": followups})], *FREE_TEXT)
    assert exported()[0]["verification"] == fields["verification_code"]


def test_the_gate_decides_on_final_messages():
    answer = json.dumps(skeleton())
    gemini = {"response": answer, "stats": {"models": {}}}
    given = [FAILED, claude(answer), json.dumps(claude(answer)), [claude(answer)], gemini, answer]
    decision = Gate().decide(cart_sample(), given)
    assert (decision.verdict, decision.agreement.valid) == ("show", decision.answers_used)
    assert Gate().decide(cart_sample(), [FAILED] * 5).answers_used == 0


@pytest.mark.parametrize(
    ("keys", "regions"),
    [
        ({"hypothesis": CAUSE, "patch": PATCH, "locations": ["cart.js:9"]}, ["cart.js:checkout"]),
        ({"response": CAUSE, "patch": PATCH, "locations": ["cart.js:9"]}, ["cart.js:checkout"]),
        ({"response": claude(CAUSE), "locations": ["cart.js:2"]}, ["cart.js:totalFor"]),
        ({"hypothesis": CAUSE, "patch": PATCH}, ["cart.js:totalFor"]),
        ({"patch": PATCH}, ["cart.js:totalFor"]),
        ({"response": f"{CAUSE}\n\n```diff\n{PATCH}```"}, ["cart.js:totalFor"]),
        ({"response": f"<think>\n```diff\n{PATCH}```\n</think>{CAUSE}"}, ["cart.js:checkout"]),
        ({"response": CAUSE, "patch": PATCH.replace("cart", "cart.test")}, ["cart.js:checkout"]),
    ],
)
def test_places_come_from_locations_then_the_patch_then_the_prose(take, exported, keys, regions):
    take([row(**keys)], *FREE_TEXT)
    assert exported()[0]["regions"] == regions


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet", "zip"])
def test_patches_results_and_verdicts_survive_an_export(
    take, exported, driftgate, tmp_path, ending
):
    rows = [
        row(response=CAUSE, patch=PATCH, fix_passed=True, verdict="confirmed"),
        row(hypothesis="The price is a string.", fix_passed="FALSE", verdict=False),
        row(response=f"It is null.\n```diff\n{PATCH}```", fix_passed="n/a"),
    ]
    take(rows, *FREE_TEXT)
    copy, other = tmp_path / f"copy.{ending}", ("--db", tmp_path / "other.db")
    driftgate("export", "s", "--out", copy)
    samples = () if ending == "zip" else ("--samples", tmp_path / "samples.jsonl")
    assert driftgate("import", copy, "--name", "s", *samples, *other).status == 0
    assert [(one["patch"], one["fix_passed"], one["verdict"]) for one in exported(*other)] == [
        (PATCH, True, "confirmed"),
        (None, False, "refuted"),
        (PATCH, None, None),
    ]


def test_an_envelope_beside_locations_keeps_its_cost_and_its_error(take, exported):
    rows = [row(response=given, locations=["cart.js:2"]) for given in (claude(CAUSE), FAILED)]
    assert "Requests that failed: 1" in take(rows, *FREE_TEXT).err
    assert [(one["cause"], one["cost"]) for one in exported()] == [(CAUSE, 0.02)]


def test_mapping_the_id_keeps_the_columns_that_can_mean_nothing_else(take, exported):
    keys = {"hypothesis": CAUSE, "locations": ["cart.js:2"], "fix_passed": True, "patch": PATCH}
    take([{"instance_id": "cart", "model": "m"} | keys], "--map", "sample_id=instance_id")
    [kept] = exported()
    assert {key: kept[key] for key in keys} == keys | {"patch": None}


def test_a_pipe_is_refused_before_it_is_read(driftgate, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "save it to a file" in driftgate("import", tmp_path / "pipe", "--name", "s").err


def test_a_later_import_adds_a_result_but_never_changes_one(take, exported):
    take([row(hypothesis=CAUSE)])
    assert take([row(hypothesis=CAUSE, patch=PATCH, fix_passed=True)]).status == 0
    assert "different fix_passed" in take([row(hypothesis=CAUSE, fix_passed=False)]).err
    assert "different patch" in take([row(hypothesis=CAUSE, patch=PATCH + "+1\n")]).err
    assert [(one["patch"], one["fix_passed"]) for one in exported()] == [(PATCH, True)]


def test_a_verdict_is_a_label_of_the_author(take, database):
    rows = [row(response=skeleton(), right=False), row(response="no JSON", right=True)]
    outcome = take(rows, "--map", "verdict=right", "--author", "judge")
    [label] = [one for one in all_labels(database) if one.author == "judge"]
    assert (label.hypothesis, label.confirmed) == (skeleton()["fault_hypothesis"], False)
    assert "Verdicts left out" in outcome.err


@pytest.mark.parametrize(
    ("verdict", "author"), [("confirmed", "model-labelled:judge"), ("refuted", "ann")]
)
def test_a_models_verdict_stays_marked_through_an_export_unless_it_is_changed(
    take, exported, tmp_path, verdict, author
):
    take([row(hypothesis=CAUSE, verdict=True)], "--author", "model-labelled:judge")
    rows = [one | {"verdict": verdict} for one in exported()]
    take(rows, "--author", "ann", "--db", tmp_path / "other.db")
    with open_database(tmp_path / "other.db") as other:
        assert [label.author for label in all_labels(other) if label.hypothesis] == [author]


def test_opposite_verdicts_on_one_hypothesis_settle_nothing(take, exported):
    outcome = take([row(hypothesis=CAUSE, verdict=verdict) for verdict in (True, False, True)])
    assert "both confirmed and refuted" in outcome.err
    assert {one["verdict"] for one in exported()} == {None}


@pytest.mark.parametrize("key", ["verdict", "fix_passed"])
def test_an_unclear_verdict_or_result_is_refused(take, key):
    outcome = take([row(hypothesis=CAUSE, **{key: "mostly"})])
    assert outcome.status == 2
    assert f"line 1: {key}: 'mostly'" in outcome.err


def test_an_unfinished_answer_is_invalid_in_any_form(take, exported):
    reasons = ["abort", "ERROR", "pause_turn", "schema_enforcement_failed", "length", "failed"]
    rows = [
        row(finish_reason=reason, **answer)
        for reason in reasons
        for answer in ({"response": CAUSE}, {"hypothesis": CAUSE}, {"locations": ["cart.js:3"]})
    ]
    rows += [row(hypothesis=f"<think>{CAUSE}{end}") for end in ("", "</think>")]
    rows += [row(response=claude(CAUSE, stop_reason="max_tokens"))]
    take([*rows, row(hypothesis=CAUSE, finish_reason="end_turn")], *FREE_TEXT)
    assert [one["valid"] for one in exported()] == [False] * len(rows) + [True]
