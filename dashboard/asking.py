"""Runs the gate in a child process. Only that process may use the network, and it is killed when
the visitor leaves or the server stops."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from dashboard.notices import collected_warnings
from evaluator.common.errors import DriftgateError
from evaluator.common.processes import run_as_command, spawned
from evaluator.common.scratch import scratch_folder
from evaluator.crashes.sample import Sample
from evaluator.gate.decision import Decision
from evaluator.gate.policy import Policy
from evaluator.setups.setup import Setup

DEADLINE_S = 600
_POLL_S = 0.5


def ask(
    setup: Setup, policy: Policy | None, crash: Sample, waiting: Callable[[], None]
) -> Decision:
    """`waiting` is called twice a second. If it raises, the child is killed."""
    request = {
        "setup": _with_headers(setup),
        "policy": policy and policy.model_dump(mode="json"),
        "crash": crash.model_dump(mode="json"),
    }
    with scratch_folder() as folder:
        # The result goes to a file, because the user's own assistant may print. -P stops a folder
        # named `dashboard` in the working directory from shadowing this package.
        outcome = folder / "outcome.json"
        command = [sys.executable, "-P", "-m", "dashboard.asking", str(outcome)]
        _run(command, json.dumps(request).encode(), waiting)
        if not outcome.exists():
            raise DriftgateError("the model's process failed; the dashboard's terminal says why")
        result = json.loads(outcome.read_bytes())
    if "error" in result:
        raise DriftgateError(result["error"])
    return Decision.model_validate(result)


def with_warnings(decision: Decision, warnings: list[str]) -> Decision:
    every = tuple(dict.fromkeys((*warnings, *decision.warnings)))
    return decision.model_copy(update={"warnings": every})


def _with_headers(setup: Setup) -> dict[str, Any]:
    judge = setup.judge and _with_headers(setup.judge)
    return setup.model_dump(mode="json") | {"headers": setup.headers, "judge": judge}


def _run(command: list[str], request: bytes, waiting: Callable[[], None]) -> None:
    with tempfile.TemporaryFile() as stdin:
        stdin.write(request)
        stdin.seek(0)
        with spawned(command, stdin=stdin) as process:
            while not _has_ended(process):
                waiting()


def _has_ended(process: "subprocess.Popen[bytes]") -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(_POLL_S)
    return process.returncode is not None


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    from evaluator.gate.gate import Gate

    policy = request["policy"] and Policy.model_validate(request["policy"])
    try:
        with collected_warnings() as warnings:
            gate = Gate(setup=Setup.model_validate(request["setup"]), policy=policy)
            decision = gate.diagnose(Sample.model_validate(request["crash"]), deadline_s=DEADLINE_S)
        return with_warnings(decision, warnings).as_json()
    except DriftgateError as error:
        return {"error": str(error)}


def _main(outcome: Path) -> None:
    run_as_command()
    request = json.loads(sys.stdin.buffer.read())
    outcome.write_text(json.dumps(_answer(request)), encoding="utf-8")


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
