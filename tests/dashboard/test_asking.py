import shlex
import socket
import subprocess
import sys

import pytest

# The assistant holds a connection to the test for as long as it lives.
ASSISTANT = "import socket; socket.create_connection(('127.0.0.1', {port})).recv(1)"
SERVER = """
import sys
from dashboard.asking import ask
from evaluator.crashes.sample import Sample
from evaluator.setups.setup import Setup

def waiting():
    sys.stdin.read()
    sys.exit()

ask(Setup(name="slow", model=sys.argv[1]), None, Sample(id="c", trace="Error: boom"), waiting)
"""


@pytest.mark.parametrize("ending", ["the visitor leaves", "the server is killed"])
def test_the_assistant_does_not_outlive_whoever_asked(ending):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)
        script = ASSISTANT.format(port=listener.getsockname()[1])
        command = [
            sys.executable,
            "-c",
            SERVER,
            f"cmd:{shlex.join([sys.executable, '-c', script])}",
        ]
        with (
            subprocess.Popen(command, stdin=subprocess.PIPE) as server,
            listener.accept()[0] as held,
        ):
            if ending == "the server is killed":
                server.kill()
            server.stdin.close()
            # Well under the assistant's own time limit, which would end it too.
            held.settimeout(60)
            assert held.recv(1) == b""
