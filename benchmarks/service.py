"""What `/v1/decide` adds to `Gate.decide`, and the service's memory. The answers are synthetic."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks.sweep_rig import DRIFTGATE, ROOT
from evaluator import Gate
from tests.support.gate import TRACE, reply

ROUNDS = 20
CALLS = 500

_EMPTY_ROUTE = """
import json, fastapi, uvicorn
from evaluator.service.address import listen
app = fastapi.FastAPI()
@app.post("/v1/decide")
async def nothing() -> dict: return {}
listener = listen("127.0.0.1", 0)
print(json.dumps({"url": f"http://127.0.0.1:{listener.getsockname()[1]}"}), flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
"""
_numbers = count()


def _body() -> dict[str, Any]:
    """Each crash is new. The answers are not, so text models add nothing to either side."""
    return {"crash": f"{TRACE}request {next(_numbers)}\n", "answers": [reply()] * 5}


class _Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = psutil.Process(process.pid)
        url = json.loads(process.stdout.readline())["url"]
        self._connection = HTTPConnection(url.removeprefix("http://"))

    def timed(self) -> tuple[float, float]:
        """The server's CPU, and the time that the client waits."""
        self._connection.close()
        cpu, wall = sum(self.process.cpu_times()[:2]), time.perf_counter()
        for _ in range(CALLS):
            headers = {"Content-Type": "application/json"}
            self._connection.request("POST", "/v1/decide", json.dumps(_body()).encode(), headers)
            response = self._connection.getresponse()
            if (said := response.read()) and response.status != 200:
                raise SystemExit(said)
        return sum(self.process.cpu_times()[:2]) - cpu, time.perf_counter() - wall


@contextlib.contextmanager
def _started(*command: object) -> Iterator[_Server]:
    with subprocess.Popen([*map(str, command)], cwd=ROOT, stdout=subprocess.PIPE, text=True) as one:
        try:
            yield _Server(one)
        finally:
            one.terminate()


def _library(gate: Gate) -> tuple[float, float]:
    cpu, wall = time.process_time(), time.perf_counter()
    for _ in range(CALLS):
        gate.decide(**_body())
    return time.process_time() - cpu, time.perf_counter() - wall


def main() -> None:
    gate, rounds, megabytes = Gate(), [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        _started(*DRIFTGATE, "serve", "--port", 0, "--json", "--db", Path(folder, "s.db")) as ours,
        _started(sys.executable, "-c", _EMPTY_ROUTE) as empty,
    ):
        for _ in range(1 + ROUNDS):
            rounds.append((ours.timed(), _library(gate), empty.timed()))
            megabytes.append(ours.process.memory_info().rss / 2**20)
    for at, name in enumerate(("CPU", "Time")):
        each = [[1000 * side[at] / CALLS for side in one] for one in rounds[1:]]
        served, decide, route = (median(column) for column in zip(*each, strict=True))
        ratio = median(total / sum(parts) for total, *parts in each)
        print(f"{name}: {served:.2f} ms / ({decide:.2f} + {route:.2f} ms) = {ratio:.2f}")
    print(f"Memory after each {CALLS} calls, in MB:", *(f"{one:.0f}" for one in megabytes))
    print(f"After {ROUNDS * CALLS:,} more calls: {megabytes[-1] / megabytes[0]:.3f} times")


if __name__ == "__main__":
    main()
