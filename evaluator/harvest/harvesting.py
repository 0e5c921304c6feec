"""Tries a repository's commits, newest first and several at once, and stores the results."""

import errno
import logging
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import gettempdir

from evaluator.code.history import Commit, Repository
from evaluator.code.trees import withheld_variables
from evaluator.common.errors import InputError
from evaluator.common.scratch import remove_abandoned
from evaluator.harvest.output import HarvestOutput, open_output
from evaluator.harvest.trial import CANNOT_RUN, Settings, Trial, TrialResult, is_candidate

_log = logging.getLogger(__name__)
_MIN_FREE_BYTES = 2**20


@dataclass
class Harvest:
    """The counts include earlier runs with the same file. The times cover this run alone."""

    candidates: int
    shallow: bool = False
    """The repository is a shallow clone, so its older commits could not be tried."""
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    """For a reason, one commit and what its tests printed."""
    test_runs: int = 0
    test_seconds: float = 0.0
    seconds: float = 0.0
    interrupted: bool = False

    @property
    def tried(self) -> int:
        return self.kept + self.dropped.total()

    def drop(self, commit: str, reason: str, detail: str) -> None:
        self.dropped[reason] += 1
        if detail:
            self.examples.setdefault(reason, f"{commit[:10]}: {detail}")


def harvest(
    repository: Repository,
    out: Path,
    settings: Settings,
    *,
    since: str | None = None,
    limit: int | None = None,
    jobs: int = 1,
    retry: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Harvest:
    """Append to `out` until it holds `limit` samples. `retry` tries the dropped commits again."""
    remove_abandoned()
    commits = list(filter(is_candidate, repository.commits(since)))
    result = Harvest(len(commits), shallow=repository.is_shallow)

    def report_progress() -> None:
        """With a limit, the total is an estimate from the share of commits kept so far."""
        wanted = len(commits) if limit is None else limit * (result.tried + 1) // (result.kept + 1)
        on_progress(result.tried, min(max(wanted, result.tried + 1), len(commits)))

    def is_full() -> bool:
        return limit is not None and len(output.fixes) >= limit

    with open_output(out, settings.digest) as output:
        started = time.monotonic()
        untried = _count_earlier_runs(commits, output, result, retry)
        waiting = [] if is_full() else untried
        if waiting:
            _announce(repository, len(waiting), settings)
        report_progress()
        try:
            with closing(_trials(repository, waiting, settings, jobs)) as trials:
                for trial in trials:
                    _store(trial, output, result)
                    if is_full():
                        break
                    report_progress()
        except KeyboardInterrupt:
            result.interrupted = True
    result.seconds = time.monotonic() - started
    return result


def _count_earlier_runs(
    commits: Sequence[Commit], output: HarvestOutput, result: Harvest, retry: bool
) -> list[Commit]:
    """Add the commits that were tried before to `result`, and return the rest."""
    untried = []
    for commit in commits:
        if commit.id in output.fixes:
            result.kept += 1
        elif not retry and (earlier := output.dropped.get(commit.id)):
            result.drop(commit.id, earlier["reason"], earlier["detail"])
        else:
            untried.append(commit)
    return untried


def _announce(repository: Repository, count: int, settings: Settings) -> None:
    _log.info(
        "Running the code of %s, as you and with no sandbox, in temporary trees. "
        "Commits to try: %d.",
        *(repository.root, count),
    )
    if withheld := ", ".join(withheld_variables(settings.passed_variables)):
        _log.info("The tests are not given %s. If they need one, add --pass-env NAME.", withheld)


def _store(trial: TrialResult, output: HarvestOutput, result: Harvest) -> None:
    runs = trial.runs
    if runs and not (result.test_runs or result.kept) and runs[-1].status in CANNOT_RUN:
        raise InputError(
            f"the test command cannot run: {trial.detail}. It starts in a fresh tree, which has "
            "the committed files, node_modules, vendor and a virtual environment"
        )
    result.test_runs += len(runs)
    result.test_seconds += sum(run.seconds for run in runs)
    if trial.sample and output.keep(trial.sample):
        result.kept += 1
    else:
        reason, detail = trial.reason or "duplicate", trial.detail
        output.drop(trial.commit, reason, detail)
        result.drop(trial.commit, reason, detail)


def _trials(
    repository: Repository, commits: Sequence[Commit], settings: Settings, jobs: int
) -> Generator[TrialResult, None, None]:
    """In the commits' order, so that a limit keeps the same samples however many run at once."""
    stop = threading.Event()

    def try_commit(commit: Commit) -> TrialResult:
        with _failing_on_a_full_disk(Path(gettempdir())):
            return Trial(repository, commit, settings, stop).run()

    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(try_commit, commits)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _failing_on_a_full_disk(folder: Path) -> Iterator[None]:
    """Tests fail on a full disk too, which must not be noted against their commit."""
    try:
        yield
    finally:
        if shutil.disk_usage(folder).free < _MIN_FREE_BYTES:
            cause = "no space is left for a temporary tree; free some, or set TMPDIR"
            raise OSError(errno.ENOSPC, cause, str(folder))
