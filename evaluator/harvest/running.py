"""Runs a commit's tests in a temporary checkout."""

import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evaluator.code.trees import Tree
from evaluator.common.processes import spawned
from evaluator.common.supervision import Finished, supervise

SHOWN_ROOT = "/workspace"
"""Replaces the checkout's path in the output, so that a trace is the same in every run."""

_MAX_OUTPUT_BYTES = 2**21


class AbandonedError(Exception):
    """The caller set `stop` while the tests were running."""


def run_tests(
    tree: Tree,
    command: str,
    tests: Sequence[str],
    variables: Mapping[str, str],
    timeout_s: float,
    stop: threading.Event,
) -> Finished:
    named = shlex.join(f"./{path}" if path.startswith("-") else path for path in tests)
    # A file and not a pipe, which a child that outlives the tests would keep open.
    with tempfile.TemporaryFile() as output:
        with spawned(
            command.replace("{tests}", named),
            shell=True,
            cwd=tree.root,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        ) as process:
            run = supervise(process, timeout_s, lambda: "stop" if stop.is_set() else None)
        if stop.is_set():
            raise AbandonedError
        output.seek(max(output.tell() - _MAX_OUTPUT_BYTES, 0))
        text = output.read().decode(errors="replace")
    for spelling in (tree.top.as_uri().removeprefix("file://"), str(tree.top)):
        text = text.replace(spelling, SHOWN_ROOT)
    return replace(run, output=text)


def ran_users_copy(run: Finished, repo: Path, sources: Sequence[str]) -> bool:
    """Whether the output shows that a source ran from the user's own tree."""
    return any(
        re.search(rf"{re.escape(str(repo.resolve() / path))}(?::\d|\", line)", run.output)
        for path in sources
    )
