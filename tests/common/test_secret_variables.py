"""The values of secret variables are masked in crashes, and sweeps resume all the same."""

import pytest

from evaluator.assistants.config import build_setup
from evaluator.common.secrets import is_secret_variable, redact
from evaluator.loading.samples import read_crashes
from evaluator.setups.keys import literal_key_headers
from tests.support import sweep_fixtures
from tests.support.file_trees import write_tree
from tests.support.sweeps import query, stored_bytes

serve, sweep, short_waits = sweep_fixtures.serve, sweep_fixtures.sweep, sweep_fixtures.short_waits

VALUE = "plumtreeoverthewall"
TRACE = (
    'Traceback (most recent call last):\n  File "/srv/pay.py", line 1, in pay\n'
    f"ValueError: refused {VALUE}\n"
)


@pytest.mark.parametrize(
    ("name", "value", "printed"),
    [
        ("SERVICE_TOKEN", VALUE, VALUE),
        ("DB_PASSWORD", "hunter22", "hunter22"),
        ("API_KEY_PROD", "c0ffee00c0ffee", "c0ffee00c0ffee"),
        ("AWS_SECRET_ACCESS_KEY", "/" + "aB3" * 13, "/" + "aB3" * 13),
        ("DATABASE_URL", "postgres://shop:s3cret%21pass@db/shop", "s3cret!pass"),
        ("SERVICE_TOKEN", "a+b/c=0123456789", "a%2Bb%2Fc%3D0123456789"),
        ("SIGNING_KEY", f"first0123456789\n{VALUE}", VALUE),
    ],
    ids=range(7),  # Or pytest would put the values in a variable of its own.
)
def test_a_value_is_masked_wherever_it_stands(monkeypatch, name, value, printed):
    assert redact(f"got {printed}.") == f"got {printed}."
    monkeypatch.setenv(name, value)
    assert redact(f"got {printed}.") == "got [REDACTED]."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DB_PASSWORD", "postgres"),
        ("SSH_KEY", "/home/me/.ssh/id_ed25519"),
        ("PWD", "/srv/releases/20260101/shop1/current"),
        ("TOKEN_URL", "https://login.example.test/oauth2/v1"),
        ("GIT_COMMIT", "9fceb02d0ae598e95dc970b74767f19372d61af8"),
    ],
)
def test_words_paths_and_other_variables_stay(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert redact(f"at {value}") == f"at {value}"


def test_a_plain_word_that_ends_a_password_s_line_is_masked():
    assert redact("db:\r\n  password: swordfish\r\n") == "db:\r\n  password: [REDACTED]\r\n"
    harmless = "password: string\nbad password: required\npassword: must be longer\npassword: str"
    assert redact(harmless) == harmless


def test_what_tools_need_is_no_secret():
    names = ("PATH", "HOME", "GIT_CONFIG_KEY_0", "GIT_AUTHOR_NAME", "JAVA_HOME", "VIRTUAL_ENV")
    assert not [name for name in names if is_secret_variable(name)]


@pytest.mark.parametrize("text", [TRACE, f"Fatal: {VALUE} was refused\n"])
def test_a_crash_is_masked_but_stays_the_same_crash(monkeypatch, text):
    [plain] = read_crashes(text)
    monkeypatch.setenv("SERVICE_TOKEN", VALUE)
    [masked] = read_crashes(text)
    assert VALUE not in masked.model_dump_json()
    assert masked.crash_key == plain.crash_key


def test_it_is_neither_sent_nor_stored(sweep, serve, tmp_path, db_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", VALUE)
    write_tree(tmp_path, {"crash.txt": TRACE, "repo/pay.py": f"pay({VALUE!r})\n"})
    server = serve()
    sweep(*server.options(), "--repo", tmp_path / "repo", samples=tmp_path / "crash.txt", n=2)
    assert "pay('[REDACTED]')" in server.requests[0].text
    assert VALUE.encode() not in stored_bytes(db_path) + repr(server.requests).encode()


@pytest.mark.parametrize("text", [TRACE, f"Fatal: {VALUE} was refused\n"])
def test_a_sweep_stored_without_that_mask_resumes_and_no_longer_sends_it(
    sweep, serve, tmp_path, db_path, monkeypatch, text
):
    write_tree(tmp_path, {"crash.txt": text})
    server = serve()
    sweep(*server.options(), samples=tmp_path / "crash.txt", n=2)
    monkeypatch.setenv("SERVICE_TOKEN", VALUE)
    assert sweep(*server.options(), samples=tmp_path / "crash.txt", n=3).status == 0
    assert (server.count, query(db_path, "SELECT count(*) FROM cells")) == (3, [(1,)])
    assert [VALUE in repr(request) for request in server.requests] == [True, True, False]


def test_no_redact_sends_it(sweep, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", VALUE)
    write_tree(tmp_path, {"crash.txt": TRACE})
    server = serve()
    sweep(*server.options(), "--no-redact", samples=tmp_path / "crash.txt", n=2)
    assert VALUE in server.requests[0].text


def test_a_sweep_begun_unmasked_does_not_go_on_so_unasked(sweep, serve, tmp_path):
    write_tree(tmp_path, {"crash.txt": TRACE.replace(VALUE, "ann@example.com")})
    options = {"samples": tmp_path / "crash.txt"}
    sweep(*(model := serve().options()), "--no-redact", n=2, **options)
    assert "a secret that is now masked" in sweep(*model, n=3, **options).err


def test_a_sweep_of_0_2_0_that_holds_an_ignored_file_resumes(sweep, serve, tmp_path, database):
    write_tree(tmp_path, {"crash.txt": TRACE, "repo/pay.py": "pay()\n"})
    server = serve()
    arguments = (*server.options(), "--repo", tmp_path / "repo")
    sweep(*arguments, samples=tmp_path / "crash.txt", n=2)
    with database.transaction():
        database.execute("UPDATE sweeps SET product_version = '0.2.0'")
    write_tree(tmp_path, {"repo/.gitignore": "pay.py\n"})
    assert sweep(*arguments, samples=tmp_path / "crash.txt", n=3).status == 0
    assert server.count == 3


@pytest.mark.parametrize(
    ("header", "value", "is_literal"),
    [
        ("Authorization", "Bearer ${GATEWAY}", False),
        ("X-Team", "payments", False),
        ("anthropic-beta", "files-api-2025-04-14", False),
        ("Authorization", "Bearer abc", True),
        ("X-Api-Key", "word", True),
        ("X-Gateway", "0a1b2c3d4e5f", True),
        ("X-Gateway", "${USER}:0a1b2c3d4e5f", True),
    ],
)
def test_which_headers_may_spell_out_a_key(header, value, is_literal):
    judge = build_setup({"model": "openai/m", "headers": {header: value}})
    setup = build_setup({"model": "openai/m", "judge": judge})
    assert literal_key_headers(setup) == [header] * is_literal
