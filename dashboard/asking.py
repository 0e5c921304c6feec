"""Asks a model in a process of its own. Only that process may use the network, and it can be
ended whenever the visitor leaves or the server stops."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from evaluator.crashes.sample import Sample
from evaluator.errors import DriftgateError
from evaluator.gate.decision import Decision
from evaluator.gate.policy import Policy
from evaluator.setups.setup import Setup

DEADLINE_S = 600
_POLL_S = 0.5
_CLOSING_S = 10


def ask(
    setup: Setup, policy: Policy | None, crash: Sample, waiting: Callable[[], None]
) -> Decision:
    """`waiting` is called twice a second. If it raises, the asking ends."""
    request = {
        "setup": _with_headers(setup),
        "policy": policy and policy.model_dump(mode="json"),
        "crash": crash.model_dump(mode="json"),
    }
    with tempfile.TemporaryDirectory() as folder:
        # A file, since the user's own assistant may print. -P keeps a folder named `dashboard`
        # in the working directory from being taken for this package.
        outcome = Path(folder) / "outcome.json"
        command = [sys.executable, "-P", "-m", "dashboard.asking", str(outcome)]
        _run(command, json.dumps(request).encode(), waiting)
        if not outcome.exists():
            raise DriftgateError("the model's process failed; the dashboard's terminal says why")
        result = json.loads(outcome.read_bytes())
    if "error" in result:
        raise DriftgateError(result["error"])
    return Decision.model_validate(result)


def _with_headers(setup: Setup) -> dict[str, Any]:
    judge = setup.judge and _with_headers(setup.judge)
    return setup.model_dump(mode="json") | {"headers": setup.headers, "judge": judge}


def _run(command: list[str], request: bytes, waiting: Callable[[], None]) -> None:
    process = subprocess.Popen(command, stdin=subprocess.PIPE)
    assert process.stdin
    try:
        with suppress(BrokenPipeError):
            process.stdin.write(request + b"\n")
            process.stdin.flush()
        while not _has_ended(process, _POLL_S):
            waiting()
    finally:
        process.terminate()
        if not _has_ended(process, _CLOSING_S):
            process.kill()
            process.wait()
        with suppress(BrokenPipeError):
            process.stdin.close()


def _has_ended(process: "subprocess.Popen[bytes]", patience_s: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(patience_s)
    return process.returncode is not None


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    from evaluator.gate.gate import Gate

    policy = request["policy"] and Policy.model_validate(request["policy"])
    try:
        gate = Gate(setup=Setup.model_validate(request["setup"]), policy=policy)
        crash = Sample.model_validate(request["crash"])
        return gate.diagnose(crash, deadline_s=DEADLINE_S).as_json()
    except DriftgateError as error:
        return {"error": str(error)}


def _end_with_the_server() -> None:
    """However the server ends, its end of the pipe closes."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _main(outcome: Path) -> None:
    request = json.loads(sys.stdin.buffer.readline())
    # An orderly exit lets the gate end the assistant's own processes.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    outcome.write_text(json.dumps(_answer(request)), encoding="utf-8")


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
