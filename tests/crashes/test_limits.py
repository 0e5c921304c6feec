"""Past a limit the reader refuses. Within them, it reads anything."""

import contextlib
import gzip
import json
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.common.errors import InputError
from evaluator.crashes.logs import LONGEST_SYMPTOM
from evaluator.crashes.parse import _LIKE_A_FRAME, parse_trace
from evaluator.inputs import limits
from evaluator.loading.samples import load_samples, read_crashes
from tests.support.records import answer_rows, import_rows, skeleton
from tests.support.sweeps import spawned

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXTS = [
    path.read_bytes().decode(errors="replace")
    for path in sorted([*FIXTURES.glob("traces/*"), *FIXTURES.glob("printed/*/*")])
    if ".expected" not in path.name
]
FIELDS = st.sampled_from(
    [
        "id",
        "trace",
        "truth",
        "sources",
        "screenshots",
        "metadata",
        "rubric",
        "excerpts",
        "log",
        "exception",
        "values",
        "stacktrace",
        "frames",
        "type",
        "lineno",
        "context",
        "entries",
        "stack",
        "errorType",
        "cause",
        "class",
        "file",
        "thrown",
        "MESSAGE",
        "exc_type",
        "threads",
    ]
)
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", " ", "a\nb", "a.php:1", "\ud800", True, 1.5]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner, max_size=4),
)


@st.composite
def fragments(draw):
    text = draw(st.sampled_from(TEXTS))
    start = draw(st.just(0) | st.integers(0, len(text)))
    return text[start : draw(st.integers(start, len(text)))]


def check_reading(data):
    """Either a clear refusal, or samples that can be stored and whose frames lie in them."""
    with contextlib.suppress(InputError):
        for sample in read_crashes(data):
            assert sample.model_dump_json()
            parsed = parse_trace(sample.trace)
            rows = range(sample.trace.count("\n") + 1)
            assert all(f.rows.start in rows and f.rows.stop - 1 in rows for f in parsed.frames)
            assert parsed.origin is None or (
                parsed.origin.in_app and parsed.origin in parsed.frames
            )


@given(st.binary() | st.text())
def test_any_bytes(data):
    check_reading(data)


@settings(max_examples=300)
@given(st.lists(fragments(), min_size=1, max_size=3))
def test_any_splice_of_traces(parts):
    check_reading("\n".join(parts))


@settings(max_examples=200)
@given(st.dictionaries(FIELDS, JSON_VALUES, max_size=4))
def test_any_json(record):
    check_reading(json.dumps(record))


@pytest.mark.parametrize("unit", ["a", " ", "a.", "a@", "at a (", "\\n", '="', "/a", "1.", "://a:"])
def test_a_pattern_that_backtracked_would_never_finish_this(unit):
    trace = f"Error: {unit * (300_000 // len(unit))}!\n    at f (a.js:7:1)"
    assert parse_trace(read_crashes(trace)[0].trace).origin.line == 7


def test_indented_blank_lines_do_not_join_into_a_frame():
    assert not _LIKE_A_FRAME.search("\n    \nat home")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (random.Random(1).randbytes(4000), "binary file"),
        (b"\x7fELF\x02\x01\x01", "core dump"),
        (b"SQLite format 3\0\x10\0\x01\x01" + bytes(4000), "binary file"),
        (gzip.compress(b"Error: x" * 99, mtime=0)[:-9], "damaged gzip"),
        (b" \n\n", "is empty"),
        (b'{"a":' * 200 + b"1" + b"}" * 200, "nested deeper"),
        (b'{"a":' * 100_000, "nested deeper"),
        (b"<testsuite>" * 200, "nested deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(data, message):
    with pytest.raises(InputError, match=f"app.log.*{message}"):
        read_crashes(data, name="app.log")


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.log").open("wb") as stream:
        stream.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 512 MB"):
        load_samples([tmp_path / "huge.log"])


def test_the_limit_holds_after_decompression(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read_crashes(gzip.compress(b"a\n" * 1000))


def test_a_line_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 100)
    assert read_crashes("short\n" * 50 + "a" * 100)
    with pytest.raises(InputError, match="line 51 is over the limit"):
        read_crashes("short\n" * 50 + "a" * 101)


def test_a_long_log_with_no_stack_keeps_its_errors_and_its_end():
    served = [f"served order {number}" for number in range(10_000)]
    (sample,) = read_crashes("\n".join(["ERROR disk full", *served]))
    assert sample.trace.split("\n") == ["ERROR disk full", "[...]", *served[-100:]]
    assert len(sample.trace) <= LONGEST_SYMPTOM


def refusal_under(limit, size, *arguments):
    """What the real command says as it ends with status 2, under one of the system's limits."""
    prelude = f"import resource; resource.setrlimit(resource.{limit}, ({size}, {size}))"
    with spawned(*arguments, prelude=prelude) as process:
        _, said = process.communicate()
    assert process.returncode == 2, said
    return said


def test_a_gzip_larger_than_the_memory_is_refused_early(tmp_path):
    path = tmp_path / "huge.log.gz"
    path.write_bytes(gzip.compress(b"a\n" * limits.MEGABYTE) * 300)
    said = refusal_under("RLIMIT_AS", 500 * limits.MEGABYTE, "inspect", path)
    assert f"{path} is over the limit of 512 MB" in said


@pytest.mark.parametrize("text", ["a = " + "[" * 5000 + "]" * 5000, "a." * 5000 + "b = 1"], ids=len)
def test_a_deeply_nested_config_is_refused(driftgate, tmp_path, text):
    (tmp_path / "deep.toml").write_text(text)
    result = driftgate("sweep", "--config", tmp_path / "deep.toml", "--dry-run")
    assert result.status == 2
    assert "deep.toml is nested deeper" in result.err


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet", "zip"])
def test_an_export_that_cannot_be_written_is_named(driftgate, tmp_path, ending):
    noise = random.Random(0)
    replies = [skeleton(fault_hypothesis=noise.randbytes(4000).hex()) for _ in range(30)]
    import_rows(driftgate, tmp_path, answer_rows(replies))
    out = tmp_path / f"out.{ending}"
    said = refusal_under("RLIMIT_FSIZE", 64_000, "export", "s", "--out", out)
    assert f"{out}: not written" in said
    assert not list(tmp_path.glob("*out.*"))
