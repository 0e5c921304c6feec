"""Sets up sweeps for tests, and looks at what they stored."""

import contextlib
import json
import re
import shlex
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from tests.support.stand_in_server import Request, skeleton

NO_EMBEDDING = ("--categoriser", "none")


def write_samples(folder: Path, count: int = 3, **fields) -> Path:
    """Samples `s00`, `s01`..., each of which has its id in its trace."""
    path = folder / "samples.jsonl"
    rows = [
        {
            "id": f"s{number:02}",
            "trace": f"TypeError: no sku in s{number:02}\n    at totalFor (cart.js:14:22)",
            **fields,
        }
        for number in range(count)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def sample_of(request: Request) -> str:
    return re.findall(r"no sku in (s\d+)", request.text)[-1]


def write_config(folder: Path, text: str) -> Path:
    path = folder / "setups.toml"
    path.write_text(f'categoriser = "none"\n{text}')
    return path


def script_model(folder: Path, body: str, name: str = "assistant") -> str:
    """A `cmd:` model that runs `body`, which has `sample` and a valid `answer` to print."""
    path = folder / f"{name}.py"
    path.write_text(
        "import json, os, sys, time\nsample = json.load(sys.stdin)\n"
        f"answer = {skeleton()!r}\n{body}\n"
    )
    return "cmd:" + shlex.join([sys.executable, "-S", str(path)])


def query(db_path: Path, sql: str) -> list[tuple]:
    with contextlib.closing(sqlite3.connect(db_path)) as connection:
        return connection.execute(sql).fetchall()


def answer_count(db_path: Path) -> int:
    with contextlib.suppress(sqlite3.OperationalError):
        return query(db_path, "SELECT count(*) FROM answers")[0][0] if db_path.exists() else 0
    return 0


def cell_sizes(db_path: Path) -> dict[tuple[str, str], int]:
    """The answers really stored, by setup and sample."""
    rows = query(
        db_path,
        "SELECT setups.name, samples.name, (SELECT count(*) FROM answers WHERE cell_id = cells.id)"
        " FROM cells JOIN setups ON setups.id = setup_id JOIN samples ON samples.id = sample_row",
    )
    return {(setup, sample): size for setup, sample, size in rows}


def stored_bytes(db_path: Path) -> bytes:
    return b"".join(path.read_bytes() for path in db_path.parent.glob("*.db*") if path.is_file())


def resume_arguments(complaint: str) -> list[str]:
    program, *arguments = shlex.split(complaint.split("Resume with: ")[1])
    assert program == "driftgate"
    return arguments


@contextlib.contextmanager
def spawned(*arguments, prelude: str = ""):
    """The real command, in a process of its own."""
    code = f"{prelude}\nfrom evaluator.cli.main import main; main()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited condition never held"
        time.sleep(0.02)
