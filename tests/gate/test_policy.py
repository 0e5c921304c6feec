import json

import pytest

from evaluator.common.errors import InputError
from evaluator.gate.binding import Binding
from evaluator.gate.decision import PolicySummary
from evaluator.gate.policy import load_policy
from evaluator.setups.setup import AnswerMap, Example, Setup
from tests.support.gate import policy_for
from tests.support.manual import CHECKOUT

HOSTED = Setup(name="h", model="openai/x", version="1", temperature=0.5, max_tokens=99)
JUDGE = Setup(name="j", model="openai/judge")


def changed(setup=HOSTED, **values):
    return setup.model_copy(update=values)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "policy.json"
    path.write_text(policy_for(HOSTED, max_error=0.1).to_json())
    return path


def edit(path, **values):
    """A key of the rung is changed there."""
    document = json.loads(path.read_text())
    for key, value in values.items():
        (document["rungs"][0] if key in document["rungs"][0] else document)[key] = value
    path.write_text(json.dumps(document))


def refusal(path):
    with pytest.raises(InputError) as raised:
        load_policy(path)
    return str(raised.value).replace(str(path), "F")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_survives_its_file_however_that_is_saved(tmp_path, encoding, caplog):
    setup = changed(answer_map=AnswerMap(fault_hypothesis="a.b"), categories={"z": "é", "a": "x"})
    policy = policy_for(setup, threshold=1.0, max_error=0.1)
    (tmp_path / "p").write_text(policy.to_json().replace("1.0", "1"), encoding=encoding)
    loaded = load_policy(tmp_path / "p")
    assert loaded.to_json() == policy.to_json()
    assert policy.to_json().startswith('{\n  "format": "driftgate-policy",\n  "version": 3,\n')
    assert policy.to_json().endswith("}\n")
    loaded.require_setup(setup, policy.setup.prompt)
    assert not caplog.text


def test_the_basis_tells_a_certified_policy_from_others(path):
    basis = load_policy(path).summary()
    assert basis == PolicySummary(
        status="certified",
        id=basis.id,
        repeats=10,
        threshold=0.6,
        claim="category",
        max_error=0.1,
        confidence=0.9,
    )
    edit(path, certified=False, threshold=0.3)
    edited = load_policy(path).summary()
    assert (edited.status, edited.max_error, edited.confidence) == ("uncertified", None, None)
    assert edited.id != basis.id
    assert len(basis.id) == 12


@pytest.mark.parametrize(
    "values",
    [
        {"threshold": 0.3},
        {"repeats": 3},
        {"claim": "both"},
        {"weights": {"jaccard": 1}},
        {"certificate": None},
        {"places": 2},
        {"conditions": {"code": True}},
        {"analysis_version": 99},
        {"setup": policy_for(changed(model="openai/y")).setup.model_dump()},
    ],
)
def test_an_edited_policy_is_no_longer_certified(path, values):
    edit(path, **values)
    assert refusal(path) == (
        "the policy F cannot be used: it was edited after it was certified; "
        'set "certified" to false, or calibrate again'
    )


@pytest.mark.parametrize("key", ["max_error", "confidence"])
def test_the_promise_cannot_be_edited_either(path, key):
    edit(path, certificate=json.loads(path.read_text())["rungs"][0]["certificate"] | {key: 0.5})
    assert "edited after it was certified" in refusal(path)


def test_the_setup_may_be_renamed(path):
    edit(path, setup=json.loads(path.read_text())["setup"] | {"name": "other"})
    assert load_policy(path).certified


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"format": "x"}, "F is not a policy; `driftgate calibrate --out` writes one"),
        (
            {"version": 4},
            "the policy F has version 4, and this driftgate reads versions 1 to 3; "
            "upgrade driftgate, or calibrate again",
        ),
        (
            {"threshold": 0},
            "the policy F cannot be used: rungs.0.threshold: Input should be greater",
        ),
        ({"threshold": True}, "the policy F cannot be used: rungs.0.threshold: "),
        ({"threshold": float("nan")}, "the policy F cannot be used: rungs.0.threshold: "),
        ({"repeats": 1}, "the policy F cannot be used: repeats: "),
        ({"weights": {}}, "the policy F cannot be used: rungs.0.weights: "),
        ({"treshold": 1}, "the policy F cannot be used: treshold: unknown key"),
    ],
)
def test_a_bad_value_is_named(path, values, message):
    edit(path, **values)
    assert refusal(path).startswith(message)


def test_a_file_that_is_no_policy_is_refused(path):
    path.write_text("[]")
    assert refusal(path).startswith("F is not a policy")
    path.write_text('{"format": ')
    assert refusal(path).startswith("the policy F is not JSON: Expecting value: line 1")
    path.unlink()
    assert refusal(path) == "the policy F cannot be read: No such file or directory"


def test_a_policy_that_warns_of_its_error_is_not_certified(path, caplog):
    path.write_text(policy_for(analysis_version=0, max_error=0.1).to_json())
    summaries = [load_policy(path).summary() for _ in range(2)]
    assert {(one.status, one.threshold) for one in summaries} == {("uncertified", 0.6)}
    [warning] = caplog.messages
    assert "its error may differ" in warning
    assert "driftgate calibrate s --setup scripted --max-error 0.1" in warning


def test_the_command_for_an_outdated_policy_names_the_database(path, driftgate, db_path):
    path.write_text(policy_for(analysis_version=0, max_error=0.1).to_json())
    done = driftgate("monitor", "--policy", path, "--db", db_path)
    assert f"--out {path} --db {db_path}\n" in done.err


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"threshold": 0.1}, "edited after it was certified"),
        ({"treshold": 1}, "treshold: unknown key"),
        ({"certified": False, "observed": {}}, "it lacks 'sweep'"),
        ({"certified": False, "observed": 3}, "cannot be used"),
    ],
)
def test_an_older_policy_is_checked_as_it_is_migrated(path, release, values, message):
    old = json.loads((CHECKOUT / f"tests/fixtures/release-{release}/policy.json").read_text())
    path.write_text(json.dumps(old | values))
    assert message in refusal(path)


def test_no_policy_holds_for_two_answers_in_one_reply():
    with pytest.raises(ValueError, match="no policy can hold for the arm 'two-in-one'"):
        Binding.of(changed(arm="two-in-one"), None)


@pytest.mark.parametrize(
    ("values", "difference"),
    [
        ({"model": "openai/y"}, "its model is openai/y, not openai/x"),
        ({"version": None}, "its version is unset, not 1"),
        ({"arm": "no-counter"}, "its arm is no-counter, not skeleton"),
        ({"temperature": 0.0}, "its temperature is 0.0, not 0.5"),
        ({"max_tokens": 5}, "its max_tokens is 5, not 99"),
        ({"categoriser": "none"}, "its categoriser is none, not embedding"),
        ({"params": {"top_p": 0.5}}, "it differs in its params"),
        ({"template": "{trace}"}, "it differs in its template"),
        (
            {"examples": (Example(crash_key="k", trace="t", answer={}),)},
            "it differs in its examples",
        ),
        ({"categories": {"a": "b"}}, "it differs in its categories"),
        ({"answer_map": AnswerMap(category="c")}, "it differs in its answer_map"),
        ({"imported": True}, "its answers were imported, so their prompt is unknown"),
        ({"version": "2", "max_tokens": 5}, "its version is 2, not 1; its max_tokens is 5, not 99"),
        ({}, "the prompt's wording differs"),
    ],
)
def test_another_setup_is_refused(values, difference):
    with pytest.raises(InputError) as raised:
        policy_for(HOSTED).require_setup(changed(name="new", **values), "other wording")
    assert str(raised.value) == (
        f"the policy was made for the setup h and does not hold for new: {difference}. "
        "Give the options that its sweep had, or calibrate that setup"
    )


def test_how_a_setup_is_reached_is_free_to_change():
    moved = changed(name="n", api_base="http://127.0.0.1:1", timeout_s=3, judge=JUDGE)
    assert Binding.of(HOSTED, "p").differences(moved, "p") == []


@pytest.mark.parametrize("use", [{"categoriser": "judge"}, {"arm": "free-text"}])
def test_a_judge_that_reads_the_answers_is_bound(use):
    binding = Binding.of(changed(judge=JUDGE, **use), "p")
    moved, other = changed(JUDGE, api_base="http://127.0.0.1:1"), changed(JUDGE, model="openai/k")
    assert binding.differences(changed(judge=moved, **use), "p") == []
    assert binding.differences(changed(judge=other, **use), "p") == ["it differs in its judge"]


def test_other_values_of_the_same_params_are_refused():
    binding = Binding.of(changed(params={"top_p": 0.5}), "p")
    assert binding.differences(changed(params={"top_p": 0.9}), "p") == ["it differs in its params"]


def test_imported_answers_bind_what_is_known():
    binding = Binding.of(Setup(name="n", model="openai/x", version="1", imported=True), None)
    assert binding.differences(HOSTED, "any prompt") == []
    assert binding.differences(changed(name="openai/x", model="cmd:./ours"), "p") == []
    assert binding.differences(changed(model="b"), "p") == ["its model is b, not openai/x"]
    assert binding.differences(changed(version="2"), "p") == ["its version is 2, not 1"]


def test_the_file_holds_no_secret_and_no_endpoint():
    secret = "ghp_" + "a1B2" * 9
    setup = changed(
        name=f"cmd:./ours {secret}",
        model=f"cmd:./ours {secret}",
        params={"user": secret},
        headers={"Authorization": secret},
        api_base="http://127.0.0.1:9/private",
        template=f"{secret} {{trace}}",
    )
    binding = Binding.of(setup, "p")
    text = policy_for(HOSTED).model_copy(update={"setup": binding}).to_json()
    assert secret not in text
    assert "private" not in text
    assert binding.differences(setup, "p") == []


RUNS = "a policy file may not choose a program to run or a file to load"
CONNECTS = "a policy file holds no endpoint or key"


@pytest.mark.parametrize(
    ("values", "obstacle"),
    [
        ({}, None),
        ({"imported": True}, "its answers were recorded elsewhere"),
        ({"model": "cmd:./x"}, RUNS),
        ({"model": "python:m:f"}, RUNS),
        ({"model": "weights/x.GGUF"}, RUNS),
        ({"model": "huggingface/http://127.0.0.1:1/x"}, CONNECTS),
        ({"api_base": "http://127.0.0.1:1"}, CONNECTS),
        ({"api_key_env": "KEY"}, CONNECTS),
        ({"context_tokens": 999}, CONNECTS),
        ({"params": {"a": 1}, "template": "t"}, "a policy file does not hold its params, template"),
        (
            {"examples": (Example(crash_key="k", trace="t", answer={}),)},
            "a policy file does not hold its examples",
        ),
        ({"judge": JUDGE, "categoriser": "judge"}, "a policy file does not hold its judge"),
    ],
)
def test_only_a_plain_model_is_rebuilt_from_the_file(values, obstacle):
    assert Binding.of(changed(**values), "p").obstacle_to_asking() == obstacle


def test_a_rebuilt_setup_is_the_same_setup():
    setup = changed(
        arm="no-counter",
        imported=True,
        categories={"a": "b"},
        categoriser="none",
        answer_map=AnswerMap(category="c"),
    )
    assert Binding.of(setup, None).as_setup() == setup
