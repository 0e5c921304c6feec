import base64
import io
import json
import sys
from pathlib import Path

import pytest

from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample, Truth
from evaluator.loading.samples import load_samples, read_crashes
from tests.support.file_trees import write_tree

TRACE = "TypeError: x\n    at total (/srv/app/cart.js:1:1)"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(8)
PNG_URL = "data:image/png;base64," + base64.b64encode(PNG).decode()


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def load(tmp_path):
    def from_file(content, name="samples.jsonl", **options):
        return load_samples([write_tree(tmp_path, {name: content}) / name], **options)

    return from_file


def test_the_bundled_samples_are_the_default():
    assert len(load_samples([])) >= 30


def test_a_sample_keeps_its_text_and_unknown_keys(load):
    trace = f"12:00:01 \x1b[31m{TRACE}\r\n\n"
    row = {"id": 7, "trace": trace, "team": "cart", "truth": {"locations": "cart.js:1"}}
    truth = Truth(locations=("cart.js:1",))
    assert load(lines(row)) == [Sample(id="7", trace=trace, truth=truth, metadata={"team": "cart"})]


def test_omitted_null_and_empty_fields_mean_the_same(load):
    bare = {"id": "a", "trace": TRACE}
    nulls = bare | dict.fromkeys(["sources", "question", "truth", "screenshots"])
    empty = bare | {"sources": {}, "question": "", "truth": {"category": "", "locations": []}}
    assert load(lines(bare)) == load(lines(nulls)) == load(lines(empty))


def test_a_dumped_sample_loads_as_itself(load):
    sample = load_samples([])[0]
    (with_picture,) = read_crashes(lines({"trace": TRACE, "screenshots": [PNG_URL]}))
    assert load(sample.model_dump_json() + with_picture.model_dump_json()) == [sample, with_picture]


def test_a_spreadsheet_gives_the_same_samples(load):
    row = {"id": "a", "trace": TRACE, "sources": {"a.js": "x"}, "truth": {"category": "other"}}
    sheet = (
        f'Our crashes\nID;Trace;Sources;Truth category\na;"{TRACE}";"{{""a.js"":""x""}}";other\n'
    )
    assert load(sheet.replace("\n", "\r\n"), "samples.csv") == load(lines(row))


def test_samples_with_their_own_ids_are_never_folded(load):
    rows = [{"id": name, "trace": TRACE} for name in "aba"]
    assert [sample.id for sample in load(lines(*rows))] == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            lines({"id": "a", "trace": "x"}, {"id": "a", "trace": "y"}),
            "line 2: the id a already names a different sample, at .*line 1",
        ),
        (lines({"id": "a", "trace": "x"}, {"id": "b", "trace": " "}), "line 2: the trace is empty"),
        (lines({"id": "a", "trce": "x"}), "line 1: no trace among id, trce"),
        (lines({"id": "a", "trace": "x", "sources": ["a.js"]}), "line 1: sources: "),
        (lines({"id": "a", "trace": "x", "truth": {"cat": "a"}}), "no category, locations or"),
        ('{"id": "a", "trace": "cut', "line 1: not valid JSON"),
        ("oops\n" + lines({"id": "a", "trace": "x"}), "line 1: neither JSON nor CSV"),
        ("\n", "is empty"),
        ("[]", "holds no samples"),
    ],
)
def test_a_bad_samples_file_is_refused_and_not_taken_for_a_log(load, content, message):
    with pytest.raises(InputError, match=f"samples.jsonl.* {message}"):
        load(content)


def test_a_log_with_a_trace_field_is_a_log(load):
    (sample,) = load(lines({"level": "error", "msg": "failed", "trace": TRACE}))
    assert (sample.trace, sample.metadata["occurrences"]) == (TRACE, 1)


def test_a_sample_folder(tmp_path):
    settings = {"run": {"command": ["node", "run.js"]}, "screenshots": ["page.png"], "team": "a"}
    files = {
        "trace.txt": TRACE.replace("\n", "\r\n"),
        "sample.json": json.dumps(settings, indent=2),
        "page.png": PNG,
        "src/lib/cart.js": "bug",
        "src/__pycache__/a.pyc": b"\0\1\2",
        "fix/lib/cart.js": "cure",
        "harness/run.js": "run",
    }
    (sample,) = load_samples([write_tree(tmp_path / "cart", files)])
    assert (sample.id, sample.trace, sample.sources) == ("cart", TRACE, {"lib/cart.js": "bug"})
    assert sample.reproduction.files == {"lib/cart.js": "bug", "run.js": "run"}
    assert sample.reproduction.fixed_files == {"lib/cart.js": "cure"}
    assert (sample.screenshots[0].media_type, sample.metadata) == ("image/png", {"team": "a"})


def test_a_folder_folds_repeats_across_files_and_skips_what_is_no_crash(tmp_path):
    files = {
        "monday.log": TRACE,
        "old/sunday.log": TRACE.replace("/srv/app", "/var/task"),
        "page/trace.txt": "The page is blank",
        "README.md": "Our crashes",
        "empty.log": "",
        "page.png": PNG,
        "passed.xml": "<testsuite/>",
    }
    crash, page = load_samples([write_tree(tmp_path / "logs", files)])
    assert (crash.trace, crash.metadata["occurrences"], page.id) == (TRACE, 2, "page")


@pytest.mark.parametrize(("name", "message"), [("gone", "No such file"), ("", "holds no crash")])
def test_a_path_with_nothing_to_load(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        load_samples([tmp_path / name])


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TRACE.encode("utf-16"))))
    assert load_samples([Path("-")])[0].trace == TRACE


def test_redaction_can_be_turned_off(load):
    row = lines({"id": "a", "trace": "no ann@example.com"})
    assert load(row)[0].trace == "no [EMAIL]"
    assert load(row, redact=False)[0].trace == "no ann@example.com"


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("gone.png", "does not exist"),
        ("../page.png", "lies outside"),
        ("samples.jsonl", "is not a PNG"),
        ("https://example.com/a.png", "is not fetched"),
        ("data:image/png;base64,*", "not valid base64"),
    ],
)
def test_a_bad_screenshot(load, reference, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        load(lines({"id": "a", "trace": "x", "screenshots": [reference]}))


def test_text_from_a_caller_cannot_name_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tree(tmp_path, {"page.png": PNG}))
    with pytest.raises(InputError, match="as data URLs"):
        read_crashes(lines({"id": "a", "trace": "x", "screenshots": ["page.png"]}))
