"""Tries a repository's commits, newest first and several at once, and keeps what it learns."""

import json
import logging
import re
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import astuple, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from evaluator import secrets
from evaluator.code.checkout import Checkout
from evaluator.code.history import Commit, Repository
from evaluator.crashes.sample import Sample
from evaluator.digest import digest
from evaluator.errors import InputError
from evaluator.harvest.trees import Tree
from evaluator.harvest.trial import CANNOT_RUN, Settings, Trial, Verdict, is_candidate

_log = logging.getLogger(__name__)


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
    started = time.monotonic()
    commits = list(filter(is_candidate, repository.commits(since)))
    record = _Record(out, settings)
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


def _count(verdict: Verdict, record: "_Record", result: Harvest) -> None:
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
        reason, detail = verdict.reason or "duplicate", secrets.redact(verdict.detail)
        record.drop(verdict.commit, reason, detail)
        result.drop(verdict.commit, reason, detail)


def _verdicts(
    repository: Repository, commits: Sequence[Commit], settings: Settings, jobs: int
) -> Generator[Verdict, None, None]:
    """In the commits' order, so that a limit keeps the same samples however many run at once."""
    stop, own = threading.Event(), threading.local()

    def judge(commit: Commit) -> Verdict:
        if not hasattr(own, "tree"):
            own.tree = Tree(repository, Path(mkdtemp(dir=folder)), stop)
            own.checkout = Checkout(repository.root, settings.redact)
        return Trial(repository, commit, settings).judge(own.tree, own.checkout)

    with TemporaryDirectory(prefix="driftgate-", ignore_cleanup_errors=True) as folder:
        pool = ThreadPoolExecutor(jobs)
        try:
            pending: deque[Future[Verdict]] = deque(pool.submit(judge, one) for one in commits)
            while pending:
                yield pending.popleft().result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


class _Record:
    """The samples file, and beside it a hidden list of the commits that were dropped."""

    def __init__(self, out: Path, settings: Settings) -> None:
        self._out, self._notes = out, out.with_name(f".{out.name}.dropped")
        # Other settings may well keep what these dropped.
        self._settings = digest(astuple(settings))
        self.fixes: set[str] = set()
        self._ids: set[str] = set()
        self._edits: set[str] = set()
        for row in _rows(out):
            truth = row.get("truth")
            if not (isinstance(truth, dict) and truth.get("fix_commit") and row.get("id")):
                raise InputError(f"{out} holds samples that were not harvested; name another file")
            self._note(row["id"], truth["fix_commit"], truth.get("fix_diff"))
        notes = _rows(self._notes) if out.exists() else ()
        self.dropped = {row["commit"]: row for row in notes if row["settings"] == self._settings}
        if not out.exists():
            out.parent.mkdir(parents=True, exist_ok=True)
            self._notes.unlink(missing_ok=True)
            out.touch()

    def keep(self, sample: Sample) -> bool:
        """False for a fix that another branch had too, which would count one crash twice."""
        truth = sample.truth
        assert truth is not None
        assert truth.fix_commit is not None
        if sample.id in self._ids or _edit(truth.fix_diff) in self._edits:
            return False
        _append(self._out, sample.model_dump(mode="json", exclude_defaults=True))
        self._note(sample.id, truth.fix_commit, truth.fix_diff)
        return True

    def drop(self, commit: str, reason: str, detail: str) -> None:
        note = {"commit": commit, "reason": reason, "detail": detail, "settings": self._settings}
        _append(self._notes, note)

    def _note(self, sample_id: str, fix: str, diff: str | None) -> None:
        self._ids.add(sample_id)
        self.fixes.add(fix)
        self._edits.add(_edit(diff))


def _edit(diff: str | None) -> str:
    return digest(re.findall(r"(?m)^[-+].*", diff or ""))


def _append(path: Path, row: dict[str, Any]) -> None:
    with path.open("ab") as file:
        file.write(json.dumps(row).encode() + b"\n")


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    """A last line of ours that a kill cut short is removed."""
    if not path.exists():
        return
    with path.open("r+b") as file:
        for number, line in enumerate(iter(file.readline, b""), 1):
            try:
                row = json.loads(line) if line.strip() else None
            except ValueError:
                if line.endswith(b"\n") or not line.startswith((b'{"id": ', b'{"commit": ')):
                    raise InputError(
                        f"{path} line {number} is not a harvested sample; name another file"
                    ) from None
                file.truncate(file.tell() - len(line))
                return
            if row is not None:
                yield row if isinstance(row, dict) else {}
            if not line.endswith(b"\n"):
                file.write(b"\n")
