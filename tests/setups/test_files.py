import pytest

from evaluator.errors import InputError
from evaluator.setups.config import read_categories, read_toml
from tests.support.file_trees import write_tree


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
