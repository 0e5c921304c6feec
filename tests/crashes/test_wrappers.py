import csv
import gzip
import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.common.errors import InputError
from evaluator.crashes.parse import parse_trace
from evaluator.loading.samples import read_crashes
from tests.support.wrappers import PREFIXES, WRAPPERS

FOLDER = Path(__file__).parents[1] / "fixtures" / "traces"
FILES = [path for path in sorted(FOLDER.iterdir()) if ".expected" not in path.name]
CLEAN = {path.stem: read_crashes(path.read_bytes())[0] for path in FILES}
CARRIERS = [
    *("json_log", "docker_json", "journal_json", "go_test_json"),
    *("cloudwatch", "logfmt", "markdown"),
]


def reading(data):
    (sample,) = read_crashes(data)
    parsed = parse_trace(sample.trace)
    frames = [(frame.file, frame.line, frame.in_app) for frame in parsed.frames]
    return sample.id, parsed.language, parsed.error_type, frames


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_changes_nothing_in_any_language(wrapper):
    wrapped = {name: reading(WRAPPERS[wrapper](sample.trace)) for name, sample in CLEAN.items()}
    assert wrapped == {name: reading(sample.trace) for name, sample in CLEAN.items()}


@given(
    name=st.sampled_from(sorted(CLEAN)),
    prefix=st.sampled_from(sorted(PREFIXES)),
    carrier=st.sampled_from(CARRIERS),
    collector=st.sampled_from(["timestamps", "compose", "kubectl", "journald"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
)
def test_wrappers_combine(name, prefix, carrier, collector, encoding):
    text = CLEAN[name].trace
    for wrapper in ("colours", prefix, carrier, collector, "crlf"):
        text = WRAPPERS[wrapper](text)
    mark = "\ufeff" * encoding.endswith("-be")
    assert reading(f"{mark}{text}".encode(encoding)) == reading(CLEAN[name].trace)


@pytest.mark.parametrize("inner", [*PREFIXES, "colours", "json_log", "flattened"])
def test_a_test_report_may_hold_a_wrapped_trace(inner):
    trace = CLEAN["java_caused_by"].trace
    assert reading(WRAPPERS["junit"](WRAPPERS[inner](trace))) == reading(trace)


@pytest.mark.parametrize("name", ["gin", "firefox_console", "safari_console", "csharp_driver"])
@pytest.mark.parametrize(
    "prefix", ["@shop/web:test: ", "> ", "2026-03-09T14:07:31Z app[148e21ea] iad [info]"]
)
def test_a_prefix_comes_off_the_rarer_forms_too(name, prefix):
    trace = (FOLDER.parent / "printed" / "typed" / f"{name}.log").read_text()
    assert reading("".join(prefix + line for line in trace.splitlines(True))) == reading(trace)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "titles", [["Ticket", "Note", "Stack Trace"], ["id", "message", "exception"]]
)
def test_an_exported_table_gives_every_crash_in_it(titles, separator):
    samples = [CLEAN[name] for name in sorted(CLEAN) if name.startswith(("py", "java"))]
    sheet = io.StringIO()
    rows = ([number, "failed", sample.trace] for number, sample in enumerate(samples))
    csv.writer(sheet, delimiter=separator).writerows([titles, *rows])
    found = read_crashes(sheet.getvalue(), name="export.csv")
    assert {sample.id for sample in found} == {sample.id for sample in samples}


def test_a_learned_prefix_leaves_the_crash_beside_it_whole():
    tagged = "[req-1] KeyError (gone):\n[req-1] app/models/cart.rb:7:in `show'"
    beside = (FOLDER.parent / "printed" / "typed" / "go_http.log").read_text()
    found = read_crashes(f"{beside}{tagged}\n{beside}")
    assert [reading(sample.trace) for sample in found] == [reading(tagged), reading(beside)]


def test_a_requests_tracing_id_is_not_a_samples_trace():
    trace = CLEAN["java_caused_by"].trace
    record = {"id": "a", "trace": "4bf92f3577b34da6", "severity": "ERROR", "message": trace}
    assert reading(json.dumps(record)) == reading(trace)


def test_a_rotated_log_may_be_compressed_or_start_with_zeros():
    trace = CLEAN["java_caused_by"].trace
    assert reading(gzip.compress(trace.encode())) == reading(trace)
    assert reading(b"\0" * 5000 + trace.encode()) == reading(trace)


def test_a_windows_path_is_no_escaped_newline():
    trace = "Error: gone\n    at f (C:\\new\\tools\\a.js:1:2)\n    at g (C:\\new\\b.js:3:4)"
    assert read_crashes(trace)[0].trace == trace
    assert read_crashes(trace.replace("\n", "\\n"))[0].trace == trace


def test_docker_splits_a_long_line():
    line = "Error: " + "x" * 20000
    records = [line[:16384], line[16384:] + "\\n", "    at f (a.js:1:1)\\n"]
    log = "\n".join(f'{{"log":"{record}","stream":"stderr"}}' for record in records)
    assert read_crashes(log)[0].trace == line + "\n    at f (a.js:1:1)"


def test_a_failure_without_a_stack_is_a_sample_beside_those_with_one():
    report = (
        '<testsuite><testcase name="slow"><failure message="took too long"/></testcase>\n'
        '<testcase name="b"><error type="a.Gone" message="x">\tat a.B.c(B.java:4)</error>'
        "</testcase></testsuite>"
    )
    traces = [sample.trace for sample in read_crashes(report)]
    assert traces == ["slow failed\ntook too long", "a.Gone: x\n\tat a.B.c(B.java:4)"]


def test_a_report_with_no_failure_is_not_a_crash():
    with pytest.raises(InputError, match="test report with no failure"):
        read_crashes('<?xml version="1.0"?>\n<testsuite><testcase name="a"/></testsuite>')


def test_xml_entities_are_not_expanded():
    report = '<!DOCTYPE testsuite [<!ENTITY a "b">]><testsuite><failure>&a;</failure></testsuite>'
    with pytest.raises(InputError, match="crash: an XML report declares entities"):
        read_crashes(report)
