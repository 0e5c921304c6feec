"""Tries patches: do a crash's failing tests pass with one, in a fresh checkout in the sandbox?"""

import asyncio
import logging
import math
import os
import re
import shlex
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from evaluator.code.history import Repository, git, nul_separated
from evaluator.code.roles import is_test
from evaluator.code.syntax import grammar_of
from evaluator.code.trees import Revision, Tree, fresh_checkout, withheld_variables
from evaluator.common.digest import digest
from evaluator.common.errors import InputError
from evaluator.common.secrets import redact
from evaluator.common.supervision import Finished
from evaluator.common.threads import in_thread
from evaluator.crashes.parse import crashes_in, parse_trace
from evaluator.crashes.runners import failing_tests
from evaluator.crashes.sample import Sample
from evaluator.crashes.trace import match_path
from evaluator.depth.patching import apply_patch, named_files
from evaluator.depth.running import require_sandbox
from evaluator.depth.sandbox import Limits, Workspace, run_sandboxed
from evaluator.depth.toolchain import toolchain
from evaluator.inputs.limits import MEGABYTE

TESTS_ALREADY_PASS = "the tests pass with no patch"

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")

_LIMITS = Limits(
    cpu_s=math.inf,
    wall_s=600,
    memory_bytes=8192 * MEGABYTE,
    processes=4096,
    open_files=8192,
    disk_bytes=2048 * MEGABYTE,
    output_bytes=16 * MEGABYTE,
)
# Tests that pass may run for longer than tests that fail at once.
_LEAST_TIMEOUT_S, _TIMES_SLOWER = 60, 10
_HOST_VARIABLES = ("TMPDIR", "TEMP", "TMP", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "SSH_AUTH_SOCK")
_ASSERTION = re.compile(r"(?i)assert|expect|^Failed$|ComparisonFailure")
_IMPORT_ERROR = re.compile(r"ImportError|ModuleNotFound|Cannot find (?:module|package)|NoClassDef")
_CANNOT_START = re.compile(
    r"(?i)\berror\b|not found|can(?:not|'t)|no (?:such|tests?|module)|denied"
)
_BLOCKED = re.compile(
    r"Read-only file system|EROFS|Network is unreachable|ENETUNREACH|EAI_AGAIN"
    r"|failure in name resolution|Connection refused|ECONNREFUSED"
)
_PYTEST_TALLY = re.compile(r"\d (?:passed|failed|error|skipped|xfailed).{0,200} in [\d.]+s\b")
_PYTEST_COUNT = re.compile(r"(?<!\d)(\d{1,9}) (passed|failed|error|skipped|xfailed)")
_UNITTEST_TALLY = re.compile(r"^Ran \d+ tests? in ", re.MULTILINE)


@dataclass(frozen=True)
class PatchTester:
    """The user's test command. Its `slots` bound the tests that run at once, over all crashes."""

    command: str
    repo: Path
    timeout_s: float | None
    slots: threading.Semaphore

    @property
    def digest(self) -> str:
        """Stored with a sweep's results, since another command or time-out may give others."""
        return digest(self.command, self.timeout_s)

    def trials(self, sample: Sample) -> "PatchTrials":
        return PatchTrials(self, sample)


def tester_for(
    command: str | None, repo: Path | None, timeout_s: float | None
) -> PatchTester | None:
    """None with no command. Raises InputError if no patch could be tried at all."""
    if timeout_s is not None and not (command and 0 < timeout_s < math.inf):
        raise InputError("--test-timeout is a number of seconds, and needs --test")
    if command is None:
        return None
    if repo is None:
        raise InputError("--test needs --repo, the repository in which patches are tried")
    if not _words(command):
        raise InputError(f"--test {command!r} is empty, or leaves a quote open")
    require_sandbox("--test")
    return PatchTester(command, repo.resolve(), timeout_s, threading.Semaphore(os.cpu_count() or 1))


class PatchTrials:
    """The patches for one crash. Each distinct one is tried once. Use it from one event loop."""

    def __init__(self, tester: PatchTester, sample: Sample) -> None:
        self._tester, self._sample = tester, sample
        self.obstacle: str | None = None
        """Why no patch can be judged, once `check` has found out."""
        self.results: dict[str, bool] = {}
        """By the patch's text, and by the diff that was left of it when it had been applied."""
        self._command = ""
        self._unpatched: Finished | None = None
        self._checked_code: list[str] = []
        self._timeout_s = tester.timeout_s or _LIMITS.wall_s
        self._turn, self._cancelled = asyncio.Lock(), threading.Event()

    async def check(self) -> None:
        """Run the tests with no patch, and warn if they could not judge one."""
        await self._in_turn(self._check)

    async def passes(self, patch: str) -> bool | None:
        return await self._in_turn(lambda: self._passes(patch))

    async def _in_turn(self, work: Callable[[], _Result]) -> _Result | None:
        def in_slot() -> _Result | None:
            with self._tester.slots:
                try:
                    return None if self._cancelled.is_set() else work()
                except (InputError, OSError) as error:
                    self._give_up(str(error))
                    return None

        async with self._turn:
            try:
                return await in_thread(in_slot)
            except asyncio.CancelledError:
                self._cancelled.set()  # This ends the tests that are running.
                raise

    def _give_up(self, reason: str) -> None:
        self.obstacle = reason
        if not self._cancelled.is_set():
            _log.warning("No patch can be tried for %s: %s.", self._sample.id, reason)

    def _checkout(self) -> AbstractContextManager[Tree]:
        return fresh_checkout(Revision.of(self._tester.repo, self._sample), link_installed=False)

    def _check(self) -> None:
        if self._unpatched or self.obstacle:
            return
        with self._checkout() as tree:
            self._command = _filled(self._tester.command, self._sample, tree.files)
            self._checked_code = _code_of(tree)
            named = [path for path in named_files(tree, self._words) if path in tree.files]
            unpatched = self._run(tree)
        if unpatched.exceeded:
            raise InputError(f"with no patch, the tests go over the limit on {unpatched.exceeded}")
        if unpatched.status == 0:
            raise InputError(TESTS_ALREADY_PASS)
        fixed = self._run_with_true_fix()
        if fixed and not _passed(fixed, unpatched):
            raise InputError(f"the tests fail in the sandbox even with its fix ({_cause(fixed)})")
        if not (fixed or _fails_as_the_crash_did(unpatched, self._sample.trace)):
            raise InputError(f"the tests cannot run in the sandbox ({_cause(unpatched)})")
        if not fixed and (program := _crashed_program(unpatched, named)):
            raise InputError(
                f"the error is raised in {program}, which --test names, so it counts as a test and "
                "no patch may change it; give a command that runs it from a test"
            )
        slowest = max(run.seconds for run in (unpatched, fixed) if run)
        self._timeout_s = self._tester.timeout_s or max(_LEAST_TIMEOUT_S, _TIMES_SLOWER * slowest)
        self._unpatched = unpatched

    def _run_with_true_fix(self) -> Finished | None:
        truth, repository = self._sample.truth, Repository(self._tester.repo)
        if not (truth and truth.fix_commit):
            return None
        try:
            commit = repository.commit(truth.fix_commit)
            diff = repository.diff(commit, (c for c in commit.changes if not is_test(c.path)))
        except InputError:
            return None
        with self._checkout() as tree:
            return self._run(tree) if apply_patch(tree, diff, self._words) else None

    def _passes(self, patch: str) -> bool | None:
        self._check()
        if self.obstacle or self._unpatched is None:
            return None
        if patch in self.results:
            return self.results[patch]
        with self._checkout() as tree:
            if _code_of(tree) != self._checked_code:
                raise InputError("the working tree's code was edited while the answers came")
            change = tree.changes() if apply_patch(tree, patch, self._words) else None
            if change and change not in self.results:
                run = self._run(tree)
                if self._cancelled.is_set():
                    return None
                if run.exceeded == "time":
                    _log.warning(
                        "A patch for %s failed, as its tests took over %.0f s. See --test-timeout.",
                        *(self._sample.id, self._timeout_s),
                    )
                self.results[change] = _passed(run, self._unpatched)
        self.results[patch] = self.results[change] if change else False
        return self.results[patch]

    @property
    def _words(self) -> list[str]:
        return _words(self._command) or []

    def _run(self, tree: Tree) -> Finished:
        """The checkout is mounted over the user's tree, so an editable install leads into it."""
        environment = {
            name: value.replace(str(tree.top), str(tree.users_top))
            for name, value in tree.environment((*withheld_variables(), *_HOST_VARIABLES)).items()
        }
        home = Path(environment.get("HOME", ""))
        environment["HOME"] = str(home if home.is_absolute() and home.name else "/tmp")
        root = tree.users_top / tree.prefix
        node_modules = tree.installed.link_node_modules_for_sandbox()
        visible = toolchain(self._words, environment, tree, root)
        return run_sandboxed(
            ["sh", "-c", self._command],
            files={},
            environment=environment,
            visible=visible,
            limits=replace(_LIMITS, wall_s=self._timeout_s),
            workspace=Workspace(tree.top, tree.users_top, root, node_modules),
            cancelled=self._cancelled.is_set,
        )


def _words(command: str) -> list[str] | None:
    """None when a quote is left open."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    with suppress(ValueError):
        return list(lexer)
    return None


def _filled(command: str, sample: Sample, files: list[str]) -> str:
    """The names come from a log or from a client, so none may become shell code or an option."""
    if "{tests}" not in command:
        return command
    names = [_in_checkout(name, files) for name in sample.tests or failing_tests(sample.trace)]
    if not names:
        raise InputError(
            "it names no failing test; give it `tests`, or leave {tests} out of --test"
        )
    for name in names:
        if name.lstrip()[:1] in "-@+" or not name.isprintable():
            raise InputError(f"{name[:80]!r} is no test's name")
    named = shlex.join(names)
    *before, _ = command.split("{tests}")
    is_quoted = any(_words("".join(before[: end + 1])) is None for end in range(len(before)))
    if is_quoted and named != " ".join(names):
        raise InputError("its tests' names need quoting, so write {tests} outside any quotes")
    return command.replace("{tests}", named)


def _in_checkout(test: str, files: list[str]) -> str:
    """A runner may have printed the path that the test had on another machine."""
    path, separator, name = test.partition("::")
    found = match_path(path, files) if "/" in path and grammar_of(path) else None
    return f"{found or path}{separator}{name}"


def _code_of(tree: Tree) -> list[str]:
    """Each source's and test's hash. A database or a log in the tree may change freely."""
    entries = nul_separated(git(tree.top, "ls-files", "--stage", "-z"))
    return [entry for entry in entries if grammar_of(entry.partition("\t")[2])]


def _fails_as_the_crash_did(run: Finished, trace: str) -> bool:
    """Tests that lack a package, a service or their runner would fail with every patch."""
    blocked = _BLOCKED.search(run.output)
    if run.status in (126, 127) or (blocked and blocked[0] not in trace):
        return False
    errors = [crash.found.parsed for crash in crashes_in(run.output)]
    for error in errors:
        kind, message = (error.error_type or "").rpartition(".")[2], error.message or ""
        if _IMPORT_ERROR.search(f"{kind} {message}"):
            if message.partition("\n")[0].partition(" (")[0] in trace:
                return True
        elif kind in trace or _ASSERTION.search(kind):
            return True
    if errors:
        return False
    complaints = list(filter(_CANNOT_START.search, run.output.splitlines()))
    kind = parse_trace(trace).error_type or ""
    return not complaints or complaints[0].strip() in trace or bool(kind and kind in run.output)


def _crashed_program(run: Finished, named: list[str]) -> str | None:
    """The file that the command names, if it seems to be the faulty program and not a check."""
    error = parse_trace(run.output)
    if not error.origin or _ASSERTION.search(error.error_type or ""):
        return None
    path = match_path(error.origin.file or "", named)
    return None if not path or is_test(path) else path


def _passed(run: Finished, unpatched: Finished) -> bool:
    """Code that exits or skips the test gives status 0 too, so a runner's tally must agree."""
    if run.status != 0 or run.exceeded:
        return False
    before, after = _pytest_tallies(unpatched.output), _pytest_tallies(run.output)
    # The command may run pytest several times, and go further once the failing run passes.
    if before and not (after and _is_cured(before[-1], after[: len(before)][-1])):
        return False
    return bool(_UNITTEST_TALLY.search(run.output) or not _UNITTEST_TALLY.search(unpatched.output))


def _pytest_tallies(output: str) -> list[Counter[str]]:
    """For each run of pytest, how many tests had each outcome."""
    lines = filter(_PYTEST_TALLY.search, output.splitlines())
    return [Counter({kind: int(n) for n, kind in _PYTEST_COUNT.findall(line)}) for line in lines]


def _is_cured(before: Counter[str], after: Counter[str]) -> bool:
    if not (before["failed"] or before["error"]) or after["passed"] > before["passed"]:
        return True
    # A test whose teardown or subtest fails is counted as passed too, so its cure adds no pass.
    skips_more = any(after[kind] > before[kind] for kind in ("skipped", "xfailed"))
    return 0 < after["passed"] == before["passed"] and not skips_more


def _cause(run: Finished) -> str:
    if run.exceeded:
        return f"over the limit on {run.exceeded}"
    error = parse_trace(run.output)
    lines = run.output.strip().splitlines() or [f"exit status {run.status}"]
    line = next(filter(_CANNOT_START.search, lines), lines[-1])
    if error.error_type:
        line = f"{error.error_type}: {error.message or ''}"
    line = next(filter(_BLOCKED.search, lines), line)
    return repr(redact(line).strip()[:200])[1:-1]
