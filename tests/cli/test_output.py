"""Output that nobody reads, or that cannot hold every character."""

import os
import subprocess
import sys

import pytest

from tests.support.sweeps import NO_EMBEDDING, answer_count, script_model, write_samples


@pytest.fixture
def sweep_process(tmp_path):
    model = script_model(tmp_path, "print(json.dumps(answer))")
    command = [sys.executable, "-c", "from evaluator.cli.main import main; main()", "sweep"]
    command += [write_samples(tmp_path, 2), "--model", model, "-n", "2", *NO_EMBEDDING]
    return lambda *more, **settings: subprocess.run([*command, *more], check=False, **settings)


@pytest.mark.parametrize(
    ("arguments", "status", "answers"),
    [([], 0, 4), (["--require", "entropy>1"], 1, 4), (["--max-requests", "3"], 3, 3)],
)
def test_a_reader_that_has_left_changes_nothing(sweep_process, db_path, arguments, status, answers):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        ended = sweep_process(*arguments, stdout=pipe, stderr=pipe)
    assert (ended.returncode, answer_count(db_path)) == (status, answers)


def test_a_report_is_printed_in_a_legacy_encoding(sweep_process):
    ended = sweep_process(capture_output=True, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert (ended.returncode, b"4 answers" in ended.stdout) == (0, True)
