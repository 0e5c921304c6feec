from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.common.errors import InputError
from evaluator.inputs import text
from evaluator.loading.samples import read_crashes

MISREAD = pytest.mark.xfail(
    reason="chardet rules out Japanese that is nearly all kana", strict=True
)


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("cp1252", "Größe für März ungültig"),
        ("cp1252", "no such café"),
        ("cp1252", "la clé n’a pas été trouvée"),
        ("gbk", "系统找不到指定的路径。"),
        ("gbk", "数量不能为负数"),
        ("cp932", "指定されたパスが見つかりません。"),
        ("euc_jp", "在庫が不足しています。数量を確認してください"),
        pytest.param("cp932", "ファイルが見つかりません", marks=MISREAD),
        pytest.param("euc_jp", "ファイルが見つかりません", marks=MISREAD),
        ("cp949", "파일을 찾을 수 없습니다"),
        ("big5", "找不到指定的檔案"),
        ("cp1251", "Не удается найти указанный файл"),
        ("cp866", "Не удается найти указанный файл"),
    ],
)
@pytest.mark.parametrize("log_lines", [0, 3000])
def test_legacy_encodings(encoding, message, log_lines):
    trace = f'Traceback (most recent call last):\n  File "a.py", line 3, in f\nOSError: {message}'
    log = "INFO \x1b[32mstarted\x1b[0m\n" * log_lines + trace
    assert text.decode(log.encode(encoding), "a") == log


@pytest.mark.parametrize("word", ["数量不能为负数", "Ошибка", "échoué", "😀", "✓ ok ✓"])
@pytest.mark.parametrize("middle", ["", "数量"])
@pytest.mark.parametrize("line_end", [b"", b"\n"])
def test_utf8_that_is_cut_at_any_byte_is_still_utf8(word, middle, line_end, caplog):
    trace = f"Error: no{middle}\n    at f (a.js:1:1)"
    data, size = f"{word}\n{trace}\n{word}".encode(), len(word.encode())
    for start, end in product(range(min(size, 5)), repeat=2):
        cut = data[start : len(data) - end] + line_end
        assert text.decode(cut, "a") == cut.decode(errors="replace")
    assert trace in read_crashes(data[1:-1])[0].trace
    assert not caplog.text


@pytest.mark.parametrize(
    "log", ["\x1b[31mError\x1b[0m", "1%\b\b2%\a", "\0" * 300 + "Error", "a +AGE- ~{ab~}", ""]
)
def test_control_codes_do_not_make_a_log_binary(log):
    assert text.decode(log.encode(), "a") == log


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_no_mark(encoding):
    assert text.decode("Error: échoué\n  at f\n".encode(encoding), "a") == "Error: échoué\n  at f\n"


@given(
    st.text(st.sampled_from("=+-'\" \t\n,;aé1数😀Ã©’→\ufffd")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_unicode_is_never_taken_for_a_legacy_encoding(noise, encoding):
    assert text.decode(f"Error: {noise}".encode(encoding), "a") == f"Error: {noise}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("sample_bytes", range(60, 80, 4))
def test_a_file_longer_than_the_sample_is_streamed(tmp_path, monkeypatch, encoding, sample_bytes):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", sample_bytes)
    (tmp_path / "a").write_bytes(("数量 is short\n" * 50).encode(encoding))
    with text.open_text(tmp_path / "a") as stream:
        assert list(stream) == ["数量 is short\n"] * 50


def test_another_encoding_after_the_sample_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 20)
    (tmp_path / "a").write_bytes(b"plain\n" * 50 + "café\n".encode("cp1252"))
    with pytest.raises(InputError, match="save it as UTF-8"), text.open_text(tmp_path / "a") as f:
        f.read()
