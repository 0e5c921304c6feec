import pytest

from evaluator.sampler.setup_choice import SetupChoice
from evaluator.setups.arms import ARMS
from tests.support.sweeps import write_config, write_samples

URL = "http://127.0.0.1:1/v1"


def test_every_combination_is_a_setup_named_by_what_differs():
    choice = SetupChoice(("a/x", "a/y", "a/x"), ("no-counter",), (0.0, 0.7), max_tokens=9)
    names = ["a/x t=0", "a/x t=0.7", "a/y t=0", "a/y t=0.7"]
    assert [setup.name for setup in choice.resolve()] == names


def test_the_endpoint_is_only_for_hosted_models_and_its_key_goes_nowhere_else():
    choice = SetupChoice(("openai/x", "cmd:ours"), api_base=URL, api_key_env="K", judge="openai/j")
    hosted, own = choice.resolve()
    assert (hosted.api_base, hosted.judge.api_key_env, own.api_base) == (URL, "K", None)
    elsewhere = choice._replace(judge_api_base="http://127.0.0.1:2/v1").resolve()[0]
    assert elsewhere.judge.api_key_env is None
    keyed = choice._replace(judge_api_key_env="J").resolve()[0]
    assert (keyed.api_key_env, keyed.judge.api_key_env) == ("K", "J")


def test_options_override_a_config(tmp_path):
    text = (
        '[[setup]]\nmodel = "a/x"\nmax_tokens = 5\nlimits.concurrency = 2\n[[setup]]\nmodel = "a/y"'
    )
    choice = SetupChoice(config=write_config(tmp_path, text), names=("a/x",))
    [setup] = choice._replace(max_tokens=9, requests_per_minute=60).resolve()
    assert (setup.max_tokens, setup.limits.concurrency, setup.limits.requests_per_minute) == (
        9,
        2,
        60,
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.toml", 'ours = "our code"\ntheirs = "a library"'),
        ("c.json", '{"ours": "a", "theirs": "b"}'),
    ],
)
def test_categories_from_a_file(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    [setup] = SetupChoice(("a/x",), categories=tmp_path / name).resolve()
    assert list(setup.categories) == ["ours", "theirs"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--arm", "bare"], "unknown arm"),
        (["--model", "local/Nope"], "local/Nope"),
        (["--model", "absent.gguf"], "absent.gguf"),
        (["--model", ""], "model"),
        (["--model", "cmd:"], "needs a command"),
        (["--setup", "ours"], "--config"),
        (["--config", __file__, "--model", "a/x"], "takes the place"),
        (["--config", __file__], "not valid TOML"),
        (["--api-base", URL], "hosted --model"),
        (["--judge-api-base", URL], "--judge"),
        (["--price-input", 1], "--price-output"),
        (["--max-cost", "nan"], "finite"),
        (["--temperature", -1], "--temperature"),
        (["-n", 0], "-n"),
        (["-n", 10**20], "-n"),
        (["--name", "a", "--series", "b"], "--series"),
        (["--name", " "], "blank"),
        (["absent.jsonl"], "absent.jsonl"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(driftgate, tmp_path, arguments, cause):
    result = driftgate("sweep", write_samples(tmp_path), "--dry-run", *arguments)
    [line] = [line for line in result.err.splitlines() if "No model was named" not in line]
    assert (result.status, cause in line) == (2, True)


@pytest.mark.parametrize("command", ["diagnose", "inspect", "probe", "dashboard"])
def test_prices_and_rates_are_offered_only_where_they_are_acted_on(driftgate, command):
    offered = driftgate(command, "--help").out
    assert "--model" in offered
    assert "--price" not in offered
    assert "--requests-per-minute" not in offered


def test_the_help_names_every_arm(driftgate):
    unwrapped = "".join(driftgate("sweep", "--help").out.split())
    assert [arm for arm in ARMS if arm not in unwrapped] == []
