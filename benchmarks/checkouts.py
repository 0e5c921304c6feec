"""What a checkout costs beside `git worktree add`, and how much disk a sweep's checkouts take.

    python -m benchmarks.checkouts REPO

REPO should be a spare clone, since `git worktree add` writes to it. A time is the CPU time of
making and removing one checkout, git's own included, as the median of alternating runs.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.sweep_rig import DRIFTGATE
from evaluator.code.history import Repository, git
from evaluator.code.trees import Revision, fresh_checkout

RUNS = 3
IN_FLIGHT = (1, 3)
"""Repeats of one crash that are asked at once."""
SWEEPS = ((2, 4), (2, 10), (4, 8))
"""Requests in flight, and requests in all."""
ANSWER = "The list is empty."


def seconds(work: Callable[[], object]) -> float:
    before = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - before


def make_and_remove(revision: Revision, count: int) -> None:
    with ExitStack() as checkouts:
        for _ in range(count):
            checkouts.enter_context(fresh_checkout(revision))


def compare_times(repo: Path, commit: str, folder: Path) -> None:
    worktree = str(folder / "worktree")
    add, remove = ("add", "--detach", worktree, commit), ("remove", "--force", worktree)
    work: dict[tuple[str, int], Callable[[], object]] = {
        (f"git worktree {step[0]}", 1): partial(git, repo, "worktree", *step)
        for step in (add, remove)
    }
    revisions = {"a commit": Revision(repo, commit, commit), "the working tree": Revision(repo)}
    for (name, revision), count in product(revisions.items(), IN_FLIGHT):
        work[f"{name}, {count} in flight", count] = partial(make_and_remove, revision, count)
    runs = [{key: seconds(step) for key, step in work.items()} for _ in range(RUNS)]
    each = {key: statistics.median(run[key] for run in runs) / key[1] for key in work}
    for (name, _), cpu in each.items():
        print(f"{name:32} {cpu:.2f} s  {cpu / each['git worktree add', 1]:.2f} x")


def megabytes(folder: Path) -> int:
    used = subprocess.run(["du", "-sm", folder], capture_output=True, text=True, check=False)
    return int(used.stdout.split()[0])


def measure_disk(repo: Path, commit: str, folder: Path) -> None:
    samples, scratch = folder / "samples.jsonl", folder / "tmp"
    samples.write_text(json.dumps({"id": "crash", "trace": "It crashed.", "commit": commit}))
    scratch.mkdir()
    for in_flight, requests in SWEEPS:
        options = {
            "--repo": repo,
            "--model": f"cmd:sleep 2; echo {ANSWER}",
            "--arm": "free-text",
            "--categoriser": "none",
            "--repeats": requests,
            "--concurrency": in_flight,
            "--db": folder / f"{in_flight}-{requests}.db",
        }
        command = [*DRIFTGATE, "sweep", str(samples)]
        command += [f"{name}={value}" for name, value in options.items()]
        variables, peak = os.environ | {"TMPDIR": str(scratch)}, 0
        with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as sweep:
            while sweep.poll() is None:
                peak = max(peak, megabytes(scratch))
                time.sleep(0.5)
        assert sweep.returncode == 0
        left = len(list(scratch.iterdir()))
        print(f"{requests} requests, {in_flight} in flight: {peak} MB at most, {left} files left")


def main(repo: Path) -> None:
    commit = Repository(repo).resolve("HEAD")
    print(f"{repo.name} at {commit[:10]}: {len(Repository(repo).files(commit)):,} files")
    with tempfile.TemporaryDirectory() as folder:
        compare_times(repo, commit, Path(folder))
        measure_disk(repo, commit, Path(folder))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
