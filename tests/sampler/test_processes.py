"""Signals, rival processes and a failing disk. Each sweep is a real process."""

import contextlib
import signal
import sqlite3
import threading

import pytest

from evaluator.store import database
from tests.support.stand_in_server import Stall
from tests.support.sweeps import (
    NO_EMBEDDING,
    answer_count,
    cell_sizes,
    query,
    resume_arguments,
    script_model,
    spawned,
    wait_until,
    write_samples,
)


@pytest.fixture
def command(tmp_path):
    def arguments(*options, samples=4, n=10):
        return ["sweep", write_samples(tmp_path, samples), "-n", n, *NO_EMBEDDING, *options]

    return arguments


@pytest.fixture
def slow_script(tmp_path):
    """An assistant that needs no litellm, and that notes each of its runs."""
    runs = tmp_path / "runs"
    runs.touch()
    body = f"open({str(runs)!r}, 'a').write('.')\ntime.sleep(0.1)\nprint(json.dumps(answer))"
    return ("--model", script_model(tmp_path, body)), lambda: len(runs.read_text())


def test_after_kill_9_only_requests_in_flight_are_paid_twice(command, driftgate, serve, db_path):
    server = serve(lambda request: Stall() if 16 <= request.number <= 19 else None)
    arguments = command(*server.options(), "--name", "night", "--concurrency", 4)
    with spawned(*arguments) as process:
        wait_until(lambda: server.count == 19)
        process.kill()
    assert answer_count(db_path) == 15
    assert query(db_path, "SELECT requests FROM setups") == [(19,)]
    assert driftgate(*arguments).status == 0
    assert (list(cell_sizes(db_path).values()), server.count) == ([10] * 4, 44)


def test_survives_being_killed_again_and_again(command, slow_script, driftgate, db_path):
    model, runs = slow_script
    arguments = command(*model, "--name", "night", "--concurrency", 3)
    moments = [db_path.exists, lambda: runs() >= 1, lambda: runs() >= 9, lambda: runs() >= 25]
    for moment in moments:
        with spawned(*arguments):
            wait_until(moment)
    assert driftgate(*arguments).status == 0
    assert list(cell_sizes(db_path).values()) == [10] * 4
    assert runs() <= 40 + 3 * len(moments)
    assert query(db_path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_prints_the_resuming_command(
    command, slow_script, driftgate, db_path, number
):
    model, runs = slow_script
    with spawned(*command(*model, "--concurrency", 2)) as process:
        wait_until(lambda: runs() >= 5)
        process.send_signal(number)
        _, complaint = process.communicate()
    assert process.returncode == 3
    assert "Traceback" not in complaint
    assert runs() == answer_count(db_path) < 40
    assert driftgate(*resume_arguments(complaint)).status == 0
    assert (runs(), list(cell_sizes(db_path).values())) == (40, [10] * 4)


def test_a_signal_ends_an_assistant_that_hangs(command, tmp_path):
    psutil = pytest.importorskip("psutil")
    note = tmp_path / "pid"
    model = script_model(
        tmp_path, f"print(os.getpid(), file=open({str(note)!r}, 'w'))\ntime.sleep(250)"
    )
    with spawned(*command("--model", model, "--timeout", 250)) as process:
        wait_until(lambda: note.exists() and note.read_text())
        assistant = psutil.Process(int(note.read_text()))
        process.terminate()
        _, complaint = process.communicate()
    assert (process.returncode, "Resume with" in complaint) == (3, True)
    with contextlib.suppress(psutil.NoSuchProcess):
        wait_until(lambda: assistant.status() == psutil.STATUS_ZOMBIE)


def test_two_processes_never_duplicate_an_answer(command, slow_script, db_path):
    model, runs = slow_script
    arguments = command(*model, "--name", "night", "--concurrency", 2)
    with spawned(*arguments) as one, spawned(*arguments) as other:
        complaints = [process.communicate()[1] for process in (one, other)]
    assert (runs(), list(cell_sizes(db_path).values())) == (40, [10] * 4)
    assert min(one.returncode, other.returncode) == 0
    assert sum("another process" in text or "Nothing was asked" in text for text in complaints) == 1


def test_finished_cells_can_be_read_while_the_sweep_runs(command, serve, driftgate, db_path):
    seen = []

    def look(request):
        if request.number == 25:
            seen.extend(query(db_path, "SELECT sample_id FROM cell_summaries WHERE complete"))

    assert driftgate(*command(*serve(look).options(), "--concurrency", 1)).status == 0
    assert seen == [("s00",), ("s01",)]


def test_a_full_disk_is_a_clear_error_and_harms_nothing(command, slow_script, driftgate, db_path):
    model, _ = slow_script
    arguments = command(*model, "--name", "night")
    assert driftgate(*arguments, "--max-requests", 3).status == 3
    # To SQLite, a limit on a file's size is a disk that takes no more.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))"
    with spawned(*arguments, prelude=limit) as process:
        _, complaint = process.communicate()
    assert process.returncode == 2
    assert "may be full" in complaint
    assert "Traceback" not in complaint
    assert 3 <= answer_count(db_path) < 40
    assert query(db_path, "PRAGMA integrity_check") == [("ok",)]
    assert driftgate(*resume_arguments(complaint)).status == 0
    assert list(cell_sizes(db_path).values()) == [10] * 4


@pytest.mark.parametrize(("patience_s", "status"), [(0.1, 2), (60, 0)])
def test_a_database_locked_midway(
    command, serve, driftgate, db_path, monkeypatch, patience_s, status
):
    monkeypatch.setattr(database, "LOCK_PATIENCE_S", patience_s)
    rival = sqlite3.connect(db_path, isolation_level=None, check_same_thread=False)

    def lock(request):
        if request.number == 6:
            rival.execute("BEGIN IMMEDIATE")
            if status == 0:
                threading.Timer(0.5, rival.rollback).start()

    arguments = command(*serve(lock).options(), "--name", "night", "--concurrency", 1, samples=1)
    with contextlib.closing(rival):
        result = driftgate(*arguments)
    assert (result.status, "is locked by" in result.err) == (status, status == 2)
    assert answer_count(db_path) == (5 if status else 10)
    assert (driftgate(*arguments).status, answer_count(db_path)) == (0, 10)
