"""Tries a repository's commits, newest first and several at once, and keeps what it learns."""

import errno
import logging
import shutil
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from evaluator.code.checkout import Checkout
from evaluator.code.history import Commit, Repository
from evaluator.common.errors import InputError
from evaluator.common.scratch import remove_abandoned, scratch_folder
from evaluator.harvest.record import Record, open_record
from evaluator.harvest.trees import Tree, withheld_variables
from evaluator.harvest.trial import CANNOT_RUN, Settings, Trial, Verdict, is_candidate

_log = logging.getLogger(__name__)
_LEAST_FREE_BYTES = 2**20


@dataclass
class Harvest:
    """The counts take in earlier runs with the same file. The times are this run's."""

    candidates: int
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
    with open_record(out, settings.digest) as record:
        return _try_commits(repository, commits, record, settings, limit, jobs, retry, on_progress)


def _try_commits(
    repository: Repository,
    commits: Sequence[Commit],
    record: Record,
    settings: Settings,
    limit: int | None,
    jobs: int,
    retry: bool,
    on_progress: Callable[[int, int], None],
) -> Harvest:
    started = time.monotonic()
    result = Harvest(len(commits))
    waiting = []
    for commit in commits:
        if commit.id in record.fixes:
            result.kept += 1
        elif not retry and (earlier := record.dropped.get(commit.id)):
            result.drop(commit.id, earlier["reason"], earlier["detail"])
        else:
            waiting.append(commit)
    if limit is not None and len(record.fixes) >= limit:
        waiting = []
    if waiting:
        _log.info(
            "Running the code of %s, as you and with no sandbox, in temporary trees. "
            "Commits to try: %d.",
            *(repository.root, len(waiting)),
        )
        if withheld := withheld_variables(settings.passed_variables):
            _log.info(
                "The tests are not given %s. If they need one, add --pass-env NAME.",
                ", ".join(withheld),
            )

    def expected() -> int:
        """With a limit, as many commits as it should take at the yield so far."""
        wanted = len(commits) if limit is None else limit * (result.tried + 1) // (result.kept + 1)
        return min(max(wanted, result.tried + 1), len(commits))

    on_progress(result.tried, expected())
    try:
        with closing(_verdicts(repository, waiting, settings, jobs)) as verdicts:
            for verdict in verdicts:
                _count(verdict, record, result)
                if limit is not None and len(record.fixes) >= limit:
                    break
                on_progress(result.tried, expected())
    except KeyboardInterrupt:
        result.interrupted = True
    result.seconds = time.monotonic() - started
    return result


def _count(verdict: Verdict, record: Record, result: Harvest) -> None:
    runs = verdict.runs
    if runs and not (result.test_runs or result.kept) and runs[-1].status in CANNOT_RUN:
        raise InputError(
            f"the test command cannot run: {verdict.detail}. It starts in a fresh tree, which has "
            "the committed files, node_modules, vendor and a virtual environment"
        )
    result.test_runs += len(runs)
    result.test_seconds += sum(run.seconds for run in runs)
    if verdict.sample and record.keep(verdict.sample):
        result.kept += 1
    else:
        reason, detail = verdict.reason or "duplicate", verdict.detail
        record.drop(verdict.commit, reason, detail)
        result.drop(verdict.commit, reason, detail)


def _verdicts(
    repository: Repository, commits: Sequence[Commit], settings: Settings, jobs: int
) -> Generator[Verdict, None, None]:
    """In the commits' order, so that a limit keeps the same samples however many run at once."""
    stop, own = threading.Event(), threading.local()

    def judge(commit: Commit) -> Verdict:
        with _naming_a_full_disk(folder):
            if not hasattr(own, "tree"):
                own.tree = Tree(
                    repository, Path(mkdtemp(dir=folder)), stop, settings.passed_variables
                )
                own.checkout = Checkout(repository.root, settings.redact)
            return Trial(repository, commit, settings).judge(own.tree, own.checkout)

    with scratch_folder() as folder:
        pool = ThreadPoolExecutor(jobs)
        try:
            pending: deque[Future[Verdict]] = deque(pool.submit(judge, one) for one in commits)
            while pending:
                yield pending.popleft().result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def _naming_a_full_disk(folder: Path) -> Iterator[None]:
    """Tests fail on a full disk too, which must not be noted against their commit."""
    try:
        yield
    finally:
        if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
            cause = "no space is left for a temporary tree; free some, or set TMPDIR"
            raise OSError(errno.ENOSPC, cause, str(folder))
