import pytest

from evaluator.assistants.config import load_config, load_cutoffs, read_categories, read_toml
from evaluator.common.errors import InputError
from tests.support.file_trees import write_tree

ONE = '[[setup]]\nmodel = "openai/x"\n'
KEY = "sk-0123456789abcdefghij"


@pytest.fixture
def config(tmp_path):
    def write(text):
        path = tmp_path / "setups.toml"
        path.write_text(text, encoding="utf-8-sig")
        return path

    return write


def test_top_level_values_apply_unless_a_setup_has_its_own(config, tmp_path):
    (tmp_path / "ours.txt").write_text("Why? {crash}")
    first, second = load_config(
        config(
            'judge = "openai/j"\n[categories]\nours = "our code"\ntheirs = "a library"\n'
            f'{ONE}name = "a"\nprompt = "ours.txt"\n'
            f'{ONE}name = "b"\njudge = {{ model = "openai/k", api_key_env = "K" }}\n'
        )
    )
    assert (first.template, first.judge.model) == ("Why? {crash}", "openai/j")
    assert (second.template, second.judge.api_key_env) == (None, "K")
    assert list(first.categories) == list(second.categories) == ["ours", "theirs"]


def test_unnamed_setups_are_named_by_what_tells_them_apart(config):
    path = config(
        f'{ONE}max_tokens = 9\n{ONE}max_tokens = 9\narm = "no-counter"\n'
        '[[setup]]\nmodel = "openai/y"\ntemperature = 1\n'
    )
    names = ["openai/x skeleton", "openai/x no-counter", "openai/y"]
    assert [setup.name for setup in load_config(path)] == names
    assert [setup.name for setup in load_config(path, names[1:2])] == names[1:2]
    with pytest.raises(InputError, match="has no setup 'z'; it has openai/x skeleton"):
        load_config(path, ["z"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[[setup]\n", "not valid TOML.*line 1"),
        ("", r"\[\[setup\]\]"),
        ('[setup]\nmodel = "m"', r"\[\[setup\]\]"),
        ("setup = [1]", "setup 1: must be a table"),
        (f'jugde = "m"\n{ONE}', "did you mean judge"),
        ("[[setup]]\ntemperature = 1", "setup 1: model"),
        (f'{ONE}name = "a"\ntemprature = 1', "setup 'a': unknown key 'temprature'; did you mean"),
        (f"{ONE}temperature = -1", "temperature"),
        (f"{ONE}temperature = nan", "temperature"),
        (f"{ONE}temperature = false", "temperature: write a number"),
        (f'{ONE}name = " "', "name"),
        (f"{ONE}version = 2.10", "in quotes"),
        (f'{ONE}arm = "bare"', "unknown arm 'bare'"),
        (f'{ONE}answer_map.cause = "a"', "answer_map.cause: unknown key"),
        (f"{ONE}limits.requests_per_minute = 0", "limits.requests_per_minute"),
        (f"{ONE}price.input_per_million = 1", "output_per_million"),
        (f"{ONE}price = {{}}", "price"),
        (f'{ONE}prompt = "absent.txt"', "absent.txt"),
        (f'{ONE}api_base = "localhost:8000"', "whole address"),
        (f'{ONE}categoriser = "judge"', "no judge"),
        (f'{ONE}categories = {{ a = "one" }}', "at least two"),
        (f'{ONE}categories = ["a", "b"]', "description"),
        (f'{ONE}categories = {{ "A b" = "one", a_b = "two" }}', "cannot be told apart"),
        (f'{ONE}judge = {{ modle = "m" }}', "judge: unknown key"),
        (f"{ONE}params.seed = 1", "would pass for consistency"),
        (f"{ONE}params.extra_body.seed = 1", "would pass for consistency"),
        (f"{ONE}params.drop_params = true", "ignored setting"),
        (f"{ONE}params.when = 2030-01-01", "params"),
        (ONE + ONE, "two setups are called"),
    ],
)
def test_a_mistake_is_named_with_its_file(config, text, complaint):
    with pytest.raises(InputError, match=rf"setups\.toml: .*{complaint}"):
        load_config(config(text))


@pytest.mark.parametrize(
    "text",
    [
        f'{ONE}api_key = "{KEY}"',
        f'{ONE}api_key_env = "{KEY}"',
        f'{ONE}params.api_key = "{KEY}"',
        f'{ONE}params.extra_body.access_token = "{KEY}"',
        f'{ONE}params.extra_headers.x = "{KEY}"',
        f'{ONE}api_base = "http://127.0.0.1/v1?api-key={KEY}"',
        f'[[setup]]\nmodel = "cmd:./ours --api-key {KEY}"',
    ],
)
def test_a_key_where_it_would_be_stored_is_refused_without_being_printed(config, text):
    with pytest.raises(InputError) as refusal:
        load_config(config(text))
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        f'{ONE}params = {{ prompt_cache_key = "team", eos_token = "</s>", top_k = 3 }}',
        '[[setup]]\nmodel = "cmd:./ours --api-key $OUR_KEY --key ./keys/service-account.json"',
    ],
)
def test_what_only_sounds_like_a_key_is_allowed(config, text):
    assert len(load_config(config(text))) == 1


@pytest.mark.parametrize("line", ["certainty = 80", 'jaccard = "high"', "overlap = 0.5"])
def test_a_bad_cut_off(config, line):
    with pytest.raises(InputError, match=f"cutoffs: .*{line.split()[0]}"):
        load_cutoffs(config(f"[cutoffs]\n{line}"))


def test_a_name_is_spelt_as_an_imported_row_s_is(config):
    path = config(f'{ONE}name = " cafe\\u0301 "')
    for typed in ("caf\u00e9", "cafe\u0301"):
        assert [setup.name for setup in load_config(path, [typed])] == ["caf\u00e9"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_config_as_any_editor_saves_it(tmp_path, encoding, newline):
    data = newline.join(["# ours", 'name = "modèle"', ""]).encode(encoding)
    assert read_toml(write_tree(tmp_path, {"a.toml": data}) / "a.toml") == {"name": "modèle"}


@pytest.mark.parametrize(
    ("line", "cause"), [('name =\xa0"a"', "no-break space"), ("name = “a”", "quotation mark")]
)
def test_a_look_alike_character_is_named(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        read_toml(write_tree(tmp_path, {"a.toml": f"\n{line}\n".encode()}) / "a.toml")


def test_an_extension_in_capitals(tmp_path):
    assert read_categories(write_tree(tmp_path, {"A.JSON": '{"a": "b"}'}) / "A.JSON") == {"a": "b"}
