import pytest

from evaluator.common.errors import InputError
from evaluator.setups.keys import Masker, refuse_stored_keys
from evaluator.setups.setup import Setup

KEY = "0123456789abcdefghij"


@pytest.mark.parametrize("name", ["passwd", "accessToken", "clientSecret", "api_key"])
def test_a_secret_by_any_name_is_kept_out_of_what_is_stored(name, monkeypatch):
    for fields in (
        {"params": {"extra_body": {name: KEY}}},
        {"api_base": f"http://127.0.0.1/v1?{name}={KEY}"},
        {"model": f"cmd:./ours --verbose --{name} {KEY}"},
        {"model": f"cmd:{name}={KEY} ./ours"},
    ):
        with pytest.raises(InputError, match="would be stored"):
            refuse_stored_keys(Setup(**{"name": "a", "model": "openai/m"} | fields))
    monkeypatch.setenv(name, KEY)
    assert Masker(Setup(name="a", model="openai/m")).reply(f"sent {KEY}") == "sent [key]"


def test_a_session_id_that_groups_requests_is_stored_with_its_setup():
    setup = Setup(name="a", model="openai/m", params={"metadata": {"session_id": "nightly"}})
    refuse_stored_keys(setup)
    assert "nightly" in setup.model_dump_json()
