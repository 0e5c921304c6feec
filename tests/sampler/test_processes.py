"""Signals, rival processes and a failing disk. Each sweep is a real process."""

import contextlib
import fcntl
import signal
import sqlite3
import threading

import psutil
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


class Script:
    """An assistant that needs no litellm, counts its runs, and can be held before it answers."""

    def __init__(self, folder):
        self._runs, self._gate = folder / "runs", folder / "gate"
        self._runs.touch()
        self._gate.write_text("0")
        body = f"""
import fcntl
with open({str(self._runs)!r}, "ab", buffering=0) as runs, open({str(self._gate)!r}) as gate:
    runs.write(b".")
    if runs.tell() >= int(gate.read() or 0):
        fcntl.flock(gate, fcntl.LOCK_SH)
print(json.dumps(answer))"""
        self.options = ("--model", script_model(folder, body))

    @property
    def runs(self):
        return self._runs.stat().st_size

    @contextlib.contextmanager
    def held(self, from_run):
        with self._gate.open("w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            print(from_run, file=gate, flush=True)
            yield


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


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


def test_survives_being_killed_again_and_again(command, script, driftgate, db_path):
    arguments = command(*script.options, "--name", "night", "--concurrency", 3)
    with script.held(from_run=1), spawned(*arguments):
        wait_until(db_path.exists)
    for run in (1, 9, 25):
        with script.held(from_run=run), spawned(*arguments):
            wait_until(lambda run=run: script.runs >= run)
    assert driftgate(*arguments).status == 0
    assert list(cell_sizes(db_path).values()) == [10] * 4
    assert script.runs <= 40 + 3 * 4
    assert query(db_path, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_prints_the_resuming_command(
    command, script, driftgate, db_path, number
):
    patient = "from evaluator.sampler import dispatcher; dispatcher.GRACE_S = 250"
    with contextlib.ExitStack() as hold:
        hold.enter_context(script.held(from_run=5))
        with spawned(*command(*script.options, "--concurrency", 2), prelude=patient) as process:
            wait_until(lambda: script.runs >= 5)
            process.send_signal(number)
            hold.close()
            _, complaint = process.communicate()
    assert process.returncode == 3
    assert "Traceback" not in complaint
    assert script.runs == answer_count(db_path) < 40
    assert driftgate(*resume_arguments(complaint)).status == 0
    assert (script.runs, list(cell_sizes(db_path).values())) == (40, [10] * 4)


def test_a_signal_ends_an_assistant_that_hangs(command, tmp_path):
    note = tmp_path / "pid"
    model = script_model(
        tmp_path,
        f"import signal\nprint(os.getpid(), file=open({str(note)!r}, 'w'))\nsignal.pause()",
    )
    with spawned(*command("--model", model, "--timeout", 250)) as process:
        wait_until(lambda: note.exists() and note.read_text())
        assistant = psutil.Process(int(note.read_text()))
        process.terminate()
        _, complaint = process.communicate()
    assert (process.returncode, "Resume with" in complaint) == (3, True)
    with contextlib.suppress(psutil.NoSuchProcess):
        wait_until(lambda: assistant.status() == psutil.STATUS_ZOMBIE)


def test_two_processes_never_duplicate_an_answer(command, script, db_path):
    arguments = command(*script.options, "--name", "night", "--concurrency", 2)
    with contextlib.ExitStack() as hold:
        hold.enter_context(script.held(from_run=1))
        with spawned(*arguments) as one, spawned(*arguments) as other:
            wait_until(lambda: one.poll() is not None or other.poll() is not None)
            hold.close()
            complaints = [process.communicate()[1] for process in (one, other)]
    assert (script.runs, list(cell_sizes(db_path).values())) == (40, [10] * 4)
    assert min(one.returncode, other.returncode) == 0
    assert sum("another process" in text or "Nothing was asked" in text for text in complaints) == 1


def test_finished_cells_can_be_read_while_the_sweep_runs(command, serve, driftgate, db_path):
    seen = []

    def look(request):
        if request.number == 25:
            seen.extend(query(db_path, "SELECT sample_id FROM cell_summaries WHERE complete"))

    assert driftgate(*command(*serve(look).options(), "--concurrency", 1)).status == 0
    assert seen == [("s00",), ("s01",)]


def test_a_full_disk_is_a_clear_error_and_harms_nothing(command, script, driftgate, db_path):
    arguments = command(*script.options, "--name", "night")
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
    monkeypatch.setattr(database, "LOCK_TIMEOUT_S", patience_s)
    rival = sqlite3.connect(db_path, isolation_level=None, check_same_thread=False)
    connect, writing = sqlite3.connect, threading.Event()

    def note_writing(statement):
        if statement.startswith("BEGIN"):
            writing.set()

    def unlock_once_the_sweep_writes():
        writing.wait()
        rival.rollback()

    def traced(*arguments, **settings):
        connection = connect(*arguments, **settings)
        connection.set_trace_callback(note_writing)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)

    def lock(request):
        if request.number == 6:
            rival.execute("BEGIN IMMEDIATE")
            writing.clear()
            if status == 0:
                threading.Thread(target=unlock_once_the_sweep_writes, daemon=True).start()

    arguments = command(*serve(lock).options(), "--name", "night", "--concurrency", 1, samples=1)
    with contextlib.closing(rival):
        result = driftgate(*arguments)
    assert (result.status, "is locked by" in result.err) == (status, status == 2)
    assert answer_count(db_path) == (5 if status else 10)
    assert (driftgate(*arguments).status, answer_count(db_path)) == (0, 10)
