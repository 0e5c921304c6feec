"""Steps that misbehave, aimed only at files and servers that each test makes."""

import json
import socket
import uuid
from dataclasses import replace
from pathlib import Path

import pytest

from evaluator.common.errors import InputError
from evaluator.depth.languages import find_interpreter
from evaluator.depth.running import run_step
from evaluator.depth.sandbox import DEFAULT_LIMITS, run_sandboxed
from tests.support.bundled import bundled_sample, needs_sandbox, skip_without_interpreter

pytestmark = needs_sandbox

PYTHON = ("invoice-total", "invoice.py:18")
JAVASCRIPT = ("account-banner", "banner.js:9")


def run(step, where=PYTHON, **limits):
    sample = bundled_sample(where[0])
    skip_without_interpreter(sample)
    return json.loads(run_step(sample, step, where[1], replace(DEFAULT_LIMITS, **limits)))


def shown(record):
    return record["reproduction"][0]["output"]


def processes_holding(word):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if word.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("step", "where", "limits"),
    [
        ("while True: len('')", PYTHON, {"cpu_s": 0.3}),
        ("while (true) {}", JAVASCRIPT, {"cpu_s": 0.3}),
        ("time.sleep(600)", PYTHON, {"wall_s": 0.5}),
        ("os.close(1); os.close(2); time.sleep(600)", PYTHON, {"wall_s": 0.5}),
    ],
)
def test_a_step_that_never_ends_is_stopped(step, where, limits):
    record = run(step, where, **limits)
    assert (record["outcome"], record["reason"]) == ("error", "it went over the limit on time")


@pytest.mark.parametrize(
    ("step", "where"),
    [
        ("while True: print('x' * 999)", PYTHON),
        ("for (;;) console.log('x'.repeat(999))", JAVASCRIPT),
    ],
)
def test_a_flood_of_output_is_cut_off(step, where):
    record = run(step, where)
    assert (record["outcome"], record["reason"]) == ("error", "it went over the limit on output")


def test_forking_stops_at_the_limit_and_no_child_outlives_the_step():
    duration = f"600.{uuid.uuid4().int % 10**12}"
    step = f"""
started = 0
try:
    while started < 200:
        subprocess.Popen(['sleep', '{duration}'], start_new_session=True)
        started += 1
except BlockingIOError:
    print(started)
"""
    assert 10 <= int(shown(run(step, processes=16))) < 16
    assert processes_holding(duration) == []


def test_one_process_cannot_take_more_memory_than_the_limit():
    assert "MemoryError" in run("kept = bytearray(2**30)")["reason"]


def test_several_processes_cannot_together():
    step = "os.fork(); os.fork(); kept = b'x' * 30 * 2**20; time.sleep(600)"
    assert run(step, memory_bytes=100 * 2**20)["reason"] == "it went over the limit on memory"


@pytest.mark.parametrize("folder", ["/app", "/tmp", "/dev/shm"])
def test_scratch_space_is_bounded(folder):
    step = f"for n in range(64): pathlib.Path(f'{folder}/{{n}}').write_bytes(bytes(2**20))"
    assert "No space left" in run(step)["reason"]


@pytest.mark.parametrize("path", ["/made-by-step", "/dev/made-by-step"])
def test_nothing_else_can_be_written(path):
    assert "Read-only" in run(f"open('{path}', 'w')")["reason"]


@pytest.mark.parametrize(
    ("step", "where"),
    [
        ("print(open({path!r}).read())", PYTHON),
        ("open({path!r}, 'w').write('changed')", PYTHON),
        ("console.log(fs.readFileSync({path!r}, 'utf8'))", JAVASCRIPT),
    ],
)
def test_the_users_files_are_not_there(tmp_path, step, where):
    notes = tmp_path / "notes.txt"
    notes.write_text("private")
    record = run(step.format(path=str(notes)), where)
    assert "no such file" in record["reason"].lower()
    assert notes.read_text() == "private"


def test_an_interpreter_in_a_home_folder_does_not_bring_the_folder_along(tmp_path, monkeypatch):
    home = tmp_path / "home"
    (home / "bin").mkdir(parents=True)
    (home / "notes.txt").write_text("private")
    node = home / "bin/node"
    node.write_text(f'#!/bin/sh\nif [ "$1" = -p ]; then echo {node}; else ls {home}; fi\n')
    node.chmod(0o755)
    home.chmod(0o700)
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=":")
    interpreter = find_interpreter.__wrapped__("node")
    finished = run_sandboxed(
        interpreter.command,
        files={},
        environment={},
        visible=interpreter.visible,
        limits=DEFAULT_LIMITS,
    )
    assert finished.output.split() == ["bin"]


def test_the_environment_is_not_inherited(monkeypatch):
    monkeypatch.setenv("MADE_UP_TOKEN", "made-up-value")
    names = shown(run("print(*os.environ)")).split()
    assert set(names) <= {"PATH", "HOME", "LC_CTYPE", "PYTHONPATH", "PYTHONHASHSEED"}
    assert "PATH" in names


def test_a_loopback_server_cannot_be_reached():
    with socket.create_server(("127.0.0.1", 0)) as server:
        record = run(f"socket.create_connection({server.getsockname()}, timeout=5)")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "ConnectionRefusedError" in record["reason"]


def test_a_step_has_no_capabilities():
    status = "pathlib.Path('/proc/self/status').read_text()"
    masks = shown(run(f"print(*re.findall(r'Cap(?:Eff|Prm):\\s*(\\w+)', {status}))")).split()
    assert [int(mask, 16) for mask in masks] == [0, 0]


@pytest.mark.parametrize("name", ["../outside.py", "/tmp/outside.py"])
def test_a_reproduction_cannot_place_files_outside_its_folder(name):
    with pytest.raises(InputError, match="outside its own folder"):
        run_sandboxed(["true"], files={name: ""}, environment={}, visible=(), limits=DEFAULT_LIMITS)
