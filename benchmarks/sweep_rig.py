"""What the benchmarks share: synthetic samples, a stand-in server, a measured process."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from evaluator.loading.samples import load_samples

ROOT = Path(__file__).parents[1]
MODEL = "openai/stand-in"
DRIFTGATE = (sys.executable, "-c", "from evaluator.cli.main import main; main()")


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    wall_s: float
    peak_mb: float


def write_samples(path: Path, count: int) -> Path:
    """The bundled crashes over and over, each made unlike the others so that no cache helps."""
    with path.open("w") as file:
        for number, sample in enumerate(islice(cycle(load_samples([])), count)):
            row = {
                "id": f"{sample.id}-{number}",
                "trace": f"request {number} failed\n{sample.trace}",
                "sources": {
                    name: f"{text}{' ' * number}\n" for name, text in sample.sources.items()
                },
            }
            file.write(json.dumps(row) + "\n")
    return path


@contextlib.contextmanager
def stand_in(delay_s: float, expected_requests: int) -> Iterator[str]:
    """A server in a process of its own, so that its CPU is charged to no client."""
    command = [sys.executable, "-m", "tests.support.stand_in_server", "--delay", str(delay_s)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as server:
        yield server.stdout.readline().strip()
        served = int(server.communicate()[0])
    if served != expected_requests:
        raise SystemExit(f"the server saw {served} requests, not {expected_requests}")


def measure(*command: object, folder: Path) -> Usage:
    """The whole process is measured, start-up included."""
    log = folder / "output.log"
    started = time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            stdout=output,
            stderr=output,
            env=os.environ | {"OPENAI_API_KEY": "none"},
        )
        _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command[:3]} failed:\n{log.read_text()[-2000:]}")
    bytes_a_unit = 1 if sys.platform == "darwin" else 1024
    peak_mb = used.ru_maxrss * bytes_a_unit / 1e6
    return Usage(used.ru_utime + used.ru_stime, time.monotonic() - started, peak_mb)


def measure_sweep(samples: Path, url: str, *options: object, model: str = MODEL) -> Usage:
    """The real command, with a new database, through to its printed report."""
    database = samples.with_name(f"{time.monotonic_ns()}.db")
    return measure(
        *DRIFTGATE,
        *("sweep", samples, "--model", model, "--api-base", url, "--db", database, *options),
        folder=samples.parent,
    )
