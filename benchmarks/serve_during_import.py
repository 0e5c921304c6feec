"""How `serve` answers while a large import holds its database's write lock. All data is synthetic.

A first import is killed halfway, and must leave nothing. A second one runs to its end.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import httpx

from benchmarks.sweep_rig import DRIFTGATE, MODEL, ROOT
from tests.support.gate import TRACE
from tests.support.records import cart_sample, skeleton, write_lines
from tests.support.stand_in_server import StandInServer

ANSWERS = int(sys.argv[1]) if sys.argv[1:] else 150_000
REPEATS = 50
DEADLINE_S = 2

# The command would go on to analyse the answers, which takes no long lock.
_IMPORT = """
import sys
from pathlib import Path
from evaluator.exchange.importing import import_answers
from evaluator.loading.samples import load_samples
from evaluator.store.database import open_database
database, answers, samples = map(Path, sys.argv[1:])
with open_database(database) as opened:
    import_answers(opened, "large", [answers], load_samples([samples]))
"""


@dataclass
class Calls:
    seconds: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)
    health: Counter[int] = field(default_factory=Counter)
    decisions: set[str] = field(default_factory=set)


def _ask(client: httpx.Client, go_on: Callable[[Calls], bool]) -> Calls:
    calls = Calls()
    while go_on(calls):
        started = time.perf_counter()
        response = client.post("/v1/diagnose", json={"crash": TRACE, "deadline_s": DEADLINE_S})
        calls.seconds.append(time.perf_counter() - started)
        calls.statuses[response.status_code] += 1
        calls.health[client.get("/healthz").status_code] += 1
        if response.is_success:
            calls.decisions.add(response.json()["id"])
        time.sleep(0.2)
    return calls


def _is_locked(database: Path) -> bool:
    with closing(sqlite3.connect(database, timeout=0.1)) as connection:
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


def _column(database: Path, query: str) -> list[object]:
    with closing(sqlite3.connect(database)) as connection:
        return [value for (value,) in connection.execute(query)]


def _during_import(client: httpx.Client, files: list[Path], *, killed: bool) -> Calls:
    with subprocess.Popen([sys.executable, "-c", _IMPORT, *files], cwd=ROOT) as importing:
        while importing.poll() is None and not _is_locked(files[0]):
            time.sleep(0.1)
        started = time.perf_counter()
        calls = _ask(client, lambda c: importing.poll() is None and not (killed and c.seconds[9:]))
        importing.kill()
    [stored] = _column(files[0], "SELECT count(*) FROM answers")
    end = "was killed" if killed else "ended"
    print(f"The import {end} after {time.perf_counter() - started:.0f} s. Answers: {stored:,}")
    return calls


def _files(folder: Path) -> list[Path]:
    samples = [cart_sample(f"cart-{number}") for number in range(ANSWERS // REPEATS)]
    reply = json.dumps(skeleton())
    rows = (
        {"sample_id": sample["id"], "model": "m", "response": reply}
        for sample in samples
        for _ in range(REPEATS)
    )
    answers = write_lines(folder / "answers.jsonl", rows)
    return [folder / "s.db", answers, write_lines(folder / "samples.jsonl", samples)]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, StandInServer(record=False) as model:
        files = _files(Path(folder))
        options = ("--model", MODEL, "--api-base", model.url, "--db", files[0])
        command = [*DRIFTGATE, "serve", "--port", "0", "--json", *options]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as server:
            try:
                url = json.loads(server.stdout.readline())["url"]
                with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                    client.post("/v1/diagnose", json={"crash": TRACE})  # Loads the models.
                    phases = {
                        "idle": _ask(client, lambda calls: len(calls.seconds) < 20),
                        "killed import": _during_import(client, files, killed=True),
                        "whole import": _during_import(client, files, killed=False),
                    }
            finally:
                server.kill()
        subprocess.run([*DRIFTGATE, "list", "--db", files[0]], cwd=ROOT, capture_output=True)
        stored = set(_column(files[0], "SELECT id FROM decisions"))
    idle = median(phases["idle"].seconds)
    for name, calls in phases.items():
        print(
            f"{name}: median {median(calls.seconds) / idle:.1f} times idle, slowest "
            f"{max(calls.seconds) / DEADLINE_S:.2f} of the deadline; statuses "
            f"{dict(calls.statuses)}, /healthz {dict(calls.health)}; "
            f"decisions lost: {len(calls.decisions - stored)}"
        )


if __name__ == "__main__":
    main()
