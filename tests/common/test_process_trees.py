"""No assistant outlives its caller. Each holds a connection to the test for as long as it lives."""

import shlex
import signal
import socket
import subprocess
import sys
import threading

import pytest

from evaluator import Gate
from evaluator.common import processes
from tests.support.gate import SCRIPTED, TRACE, Script
from tests.support.sweeps import spawned

DASHBOARD = """
import sys
from dashboard.asking import ask
from evaluator.crashes.sample import Sample
from evaluator.setups.setup import Setup

def waiting():
    sys.stdin.read()
    sys.exit()

ask(Setup(name="slow", model=sys.argv[1]), None, Sample(id="c", trace="Error: boom"), waiting)
"""
HOST = """
import sys, threading
from evaluator import Gate
threading.Thread(target=Gate(sys.argv[1]).diagnose, args=["Error: boom"], daemon=True).start()
sys.stdin.read()
"""


class Holder:
    def __init__(self, listener, folder):
        self._listener = listener
        port = listener.getsockname()[1]
        script = f"import socket; socket.create_connection(('127.0.0.1', {port})).recv(1)"
        self.command = shlex.join([sys.executable, "-S", "-c", script])
        (folder / "crash.txt").write_text(TRACE)
        (folder / "holding.py").write_text(
            f"import subprocess\ndef ask(_): subprocess.run({self.command!r}, shell=True)"
        )

    def model(self, kind):
        return "python:holding:ask" if kind == "python" else f"cmd:timeout 300 {self.command}; :"

    def started(self):
        self._held = self._listener.accept()[0]

    def has_ended(self):
        with self._held:
            # Well under the assistant's own time limit, which would end it too.
            self._held.settimeout(60)
            return self._held.recv(1) == b""


@pytest.fixture
def holder(tmp_path, monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)
        yield Holder(listener, tmp_path)


@pytest.mark.parametrize(
    "escape",
    [
        "timeout 300 {}",
        "(setsid {} &); sleep 300",
        "(env -i {} &); sleep 300",
        "env -i setsid -w {}; :",
    ],
)
def test_a_tree_is_ended_however_its_members_left_it(holder, escape):
    with processes.spawned("sleep 300", shell=True) as neighbour:
        with processes.spawned(escape.format(holder.command), shell=True):
            holder.started()
        assert holder.has_ended()
        assert neighbour.poll() is None


@pytest.mark.parametrize(
    ("command", "kind", "number"),
    [
        ("diagnose", "cmd", signal.SIGHUP),
        ("diagnose", "python", signal.SIGTERM),
        ("diagnose", "python", signal.SIGKILL),
        ("sweep", "cmd", signal.SIGHUP),
    ],
)
def test_a_signal_to_a_command(holder, command, kind, number):
    arguments = (command, "crash.txt", "--model", holder.model(kind), "--categoriser", "none")
    # Under nohup the tests' children would rightly ignore a hang-up.
    prelude = (
        "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); "
        "from evaluator.sampler import dispatcher; dispatcher.GRACE_S = 0"
    )
    with spawned(*arguments, prelude=prelude) as process:
        holder.started()
        process.send_signal(number)
        assert process.wait() == (-number if number == signal.SIGKILL else 3)
        assert holder.has_ended()


@pytest.mark.parametrize(
    ("program", "kind", "killed"),
    [
        (DASHBOARD, "python", False),
        (DASHBOARD, "cmd", True),
        (HOST, "python", False),
        (HOST, "cmd", True),
    ],
    ids=["the visitor leaves", "the dashboard is killed", "a host exits", "a host is killed"],
)
def test_the_end_of_a_program_that_asks(holder, program, kind, killed):
    command = [sys.executable, "-c", program, holder.model(kind)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as caller:
        holder.started()
        if killed:
            caller.kill()
    assert holder.has_ended()


def test_a_signal_that_another_thread_takes_wakes_the_gate():
    over = threading.Event()

    def interrupt_this_thread():
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        over.wait()

    Script.play(interrupt_this_thread, *[over.wait] * 4)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Gate(setup=SCRIPTED).diagnose(TRACE)
    finally:
        over.set()
        signal.signal(signal.SIGINT, before)
