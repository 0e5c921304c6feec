import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.errors import InputError
from evaluator.inputs import text
from evaluator.loading import read_crashes

MISREAD = pytest.mark.xfail(reason="charset_normalizer takes it for another encoding", strict=True)


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("cp1252", "Größe für März ungültig"),
        ("cp1252", "la clé n’a pas été trouvée"),
        ("gbk", "系统找不到指定的路径。"),
        pytest.param("gbk", "数量不能为负数", marks=MISREAD),
        ("cp932", "ファイルが見つかりません"),
        ("euc_jp", "ファイルが見つかりません"),
        ("cp949", "파일을 찾을 수 없습니다"),
        ("big5", "找不到指定的檔案"),
        ("cp1251", "Не удается найти указанный файл"),
        ("cp866", "Не удается найти указанный файл"),
    ],
)
def test_legacy_encodings(encoding, message):
    trace = f'Traceback (most recent call last):\n  File "a.py", line 3, in f\nOSError: {message}'
    assert read_crashes(trace.encode(encoding))[0].trace == trace


@MISREAD
def test_one_bad_byte_does_not_spoil_utf8():
    data = "\n".join(["开始导入", "Error: 数量不能为负数", "    at f (a.js:1:1)"]).encode()
    assert "数量不能为负数" in read_crashes(data[1:])[0].trace


@given(
    st.text(st.sampled_from("=+-'\" \t\n,;aé1数😀Ã©’→\ufffd")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_unicode_is_never_taken_for_a_legacy_encoding(noise, encoding):
    assert text.decode(f"Error: {noise}".encode(encoding), "a") == f"Error: {noise}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("sample_bytes", range(60, 64))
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
