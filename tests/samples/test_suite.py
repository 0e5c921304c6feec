import re
from difflib import SequenceMatcher

import pytest

from evaluator.answers.index import SampleIndex
from evaluator.crashes.parse import parse_trace
from evaluator.depth.terms import shown_text
from evaluator.loading.samples import load_samples
from evaluator.setups.categories import DEFAULT_CATEGORIES
from tests.support.bundled import bundled_sample, skip_without_interpreter
from tools import regenerate_traces
from tools.regenerate_traces import SAMPLES, run_program, sample_folders

IDS = [folder.name for folder in sample_folders()]
WITHOUT_STACK = "review-evidence"


def crash_of(trace, sample):
    """What other versions of an interpreter print alike: the error, and the program's frames."""
    parsed = parse_trace(trace)
    names = {path.rpartition("/")[2] for path in sample.reproduction.files}
    frames = {(frame.file.rpartition("/")[2], frame.line) for frame in parsed.frames if frame.file}
    opening = re.findall(r"[A-Za-z]+", parsed.message or "")[:2]
    return parsed.error_type, opening, {frame for frame in frames if frame[0] in names}


@pytest.mark.parametrize("sample_id", IDS)
def test_the_program_crashes_as_its_trace_says_and_its_fix_cures_it(sample_id):
    sample = bundled_sample(sample_id)
    skip_without_interpreter(sample)
    status, output = run_program(SAMPLES / sample_id)
    assert status != 0
    if sample_id == WITHOUT_STACK:
        assert output.strip() == sample.trace.strip()
    else:
        error_type, _, frames = crash = crash_of(sample.trace, sample)
        assert error_type
        assert frames
        assert crash_of(output, sample) == crash

    status, output = run_program(SAMPLES / sample_id, fixed=True)
    assert status == 0, output
    assert parse_trace(output).frames == ()


@pytest.mark.parametrize("sample_id", IDS)
def test_the_truth_names_a_function_that_the_fix_changes(sample_id):
    sample = bundled_sample(sample_id)
    index = SampleIndex(sample)
    changed = set()
    for path, fixed in sample.reproduction.fixed_files.items():
        diff = SequenceMatcher(None, sample.sources[path].splitlines(), fixed.splitlines())
        starts = [start for kind, start, *_ in diff.get_opcodes() if kind != "equal"]
        changed |= {index.region(f"{path}:{start + 1}") for start in starts}
    regions = {index.region(location) for location in sample.truth.locations}
    assert regions
    assert regions <= changed
    assert all(re.fullmatch(r"\S+:[A-Za-z][\w.]*", region) for region in regions)


@pytest.mark.parametrize("sample_id", IDS)
def test_what_is_shown_holds_no_comment_hint_or_local_path(sample_id):
    sample = bundled_sample(sample_id)
    assert not re.search(r"(?m)(?:^|\s)(?:#|//|/\*) ", "\n".join(sample.sources.values()))
    shown = f"{sample.id}\n{shown_text(sample)}".lower()
    assert not re.search(r"\b(?:bug|buggy|fixme|todo|leak|race|deadlock|apostrophe)\b", shown)
    assert not any(category in shown for category in DEFAULT_CATEGORIES if category != "other")
    folders = set(re.findall(r'[\s("](/\w+/\w+)/', sample.trace))
    assert folders <= {"/srv/app", "/var/task", "/usr/local"}


def test_the_suite_covers_every_category_in_every_language():
    samples = load_samples([])
    assert sorted(sample.id for sample in samples) == IDS
    assert len(samples) >= 30
    covered = {(sample.metadata["language"], sample.truth.category) for sample in samples}
    languages = ("python", "javascript", "java")
    assert covered == {(name, category) for name in languages for category in DEFAULT_CATEGORIES}
    difficulties = {sample.metadata["difficulty"] for sample in samples}
    assert difficulties == {"obvious", "moderate", "under-determined"}


def test_blaming_the_top_frame_is_often_wrong():
    away = 0
    for sample in map(bundled_sample, set(IDS) - {WITHOUT_STACK}):
        index, origin = SampleIndex(sample), parse_trace(sample.trace).origin
        region = index.region(f"{origin.file}:{origin.line}")
        away += not any(index.lies_within(region, truth) for truth in sample.truth.locations)
    assert away >= 10


def test_the_symptom_without_a_stack_has_no_frames():
    assert parse_trace(bundled_sample(WITHOUT_STACK).trace).frames == ()


def test_the_command_writes_a_trace_with_neutral_paths(tmp_path, monkeypatch):
    folder = tmp_path / "halves"
    (folder / "src").mkdir(parents=True)
    (folder / "src/job.py").write_text("import json\njson.loads('')\n")
    (folder / "sample.json").write_text('{"run": {"command": ["python3", "job.py"]}}')
    monkeypatch.setattr(regenerate_traces, "SAMPLES", tmp_path)
    monkeypatch.setattr("sys.argv", ["regenerate_traces"])
    regenerate_traces.main()
    paths = re.findall(r'File "(.+?)"', (folder / "trace.txt").read_text())
    assert paths[0] == "/srv/app/job.py"
    assert all(path.startswith("/usr/local/lib/python3") for path in paths[1:])
