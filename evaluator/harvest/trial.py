"""Tries one commit: do its tests fail before it and pass after it, because of a bug?"""

import re
import threading
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field

from evaluator.code.calls import NAME, names_in, without_comments
from evaluator.code.checkout import Checkout
from evaluator.code.comments import without_new_comments
from evaluator.code.fixes import Fix, changed_files
from evaluator.code.history import Commit, Repository
from evaluator.code.roles import is_source, is_test, runnable_tests
from evaluator.code.trees import Revision, fresh_checkout, withheld_variables
from evaluator.common.digest import digest
from evaluator.common.secrets import redact
from evaluator.common.supervision import Finished
from evaluator.crashes.logs import NoCrashError, samples_from_log
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Sample, redact_sample
from evaluator.crashes.trace import file_name, match_path, source_path
from evaluator.harvest.running import ran_users_copy, run_tests

REASONS = {
    "passes_before": "the tests pass before the fix",
    "fails_after": "the tests fail after the fix too",
    "does_not_build": "does not build",
    "missing_name": "a new feature's missing name",
    "too_wide": "a fix too wide to locate",
    "no_location": "no existing code changed",
    "flaky": "flaky",
    "timed_out": "timed out",
    "other_code": "the checkout's code ran, not the commit's",
    "silent": "the failure printed nothing",
    "duplicate": "the same fix as another commit",
}
CANNOT_RUN = (126, 127)

_MISSING_NAME = re.compile(
    r"(?:has no attribute|cannot import name|No module named|is not defined|is not a function"
    r"|is not a constructor|Cannot find (?:module|name|package)|does not provide an export"
    r"|cannot find (?:symbol|function|value|type)|does not exist|undefined(?::| method| reference)"
    r"|[Uu]nresolved|no (?:method|member) named|undeclared|uninitialized constant"
    r"|Undefined subroutine|not contain a definition|unexpected keyword argument)"
)
_NEW_SIGNATURE = re.compile(
    r"\) takes .* (?:was|were) given|\) missing \d+ required|cannot be applied to given types"
    r"|no suitable (?:method|constructor) found|(?:too many|not enough) arguments in call"
)
_BUILD_ERROR = re.compile(
    r"^\S+\.(?:java|kt|scala|c|cc|cpp|h|cs|swift|tsx?)[:(][\d,:)]+ (?:- |fatal )?error\b"
    r"|COMPILATION ERROR|Compilation failed|\[build failed\]|could not compile|ERROR collecting"
    r"|Failed to import test module|ImportError while|Cannot find (?:module|package) '"
    r"|^\S+: No module named|at (?:wrapSafe|compileSourceTextModule) |Test suite failed to run",
    re.MULTILINE,
)
_PLAIN_WORDS = frozenset({"object", "module", "from", "name", "class", "type", "an", "in", "self"})
_CANNOT_LOAD = ("SyntaxError", "IndentationError", "ImportError", "ModuleNotFoundError")
_ERROR_LINE = re.compile(r"(?i)error|exception|not found|no module|not ok")


@dataclass(frozen=True, slots=True)
class Settings:
    command: str
    timeout_s: float
    reruns: int
    max_locations: int
    redact: bool
    passed_variables: tuple[str, ...] = ()
    """Secret variables that the tests are given all the same."""

    @property
    def digest(self) -> str:
        """Stored with each dropped commit, since other settings may keep it."""
        *others, passed = astuple(self)
        return digest((*others, *sorted(passed)))


@dataclass
class TrialResult:
    commit: str
    sample: Sample | None = None
    reason: str | None = None
    detail: str = ""
    runs: list[Finished] = field(default_factory=list)


class _DroppedError(Exception):
    def __init__(self, reason: str, run: Finished | None = None) -> None:
        self.reason = reason
        self.detail = redact(_error_line(run.output)).strip()[:200] if run else ""


def _error_line(output: str) -> str:
    """The line that best tells the user why the tests failed."""
    if (error := parse_trace(output)).error_type:
        return f"{error.error_type}: {error.message or ''}".partition("\n")[0].removesuffix(": ")
    lines = output.strip().split("\n")
    return next(filter(_ERROR_LINE.search, lines), lines[-1])


def is_candidate(commit: Commit) -> bool:
    has_tests = runnable_tests(c.new_path for c in commit.changes if c.new_path)
    return bool(commit.parent and has_tests) and any(is_source(c.path) for c in commit.changes)


class Trial:
    def __init__(
        self, repository: Repository, commit: Commit, settings: Settings, stop: threading.Event
    ) -> None:
        self._stop = stop
        self._repository, self._commit, self._settings = repository, commit, settings
        self._parent = commit.parent or commit.id
        self._fix = Fix(repository, commit)
        self._new_tests = {c.new_path: c for c in commit.changes if c.new_path and is_test(c.path)}
        self._tests = runnable_tests(self._new_tests)
        self._sources = [change.path for change in commit.changes if is_source(change.path)]
        self._result = TrialResult(commit.id)

    def run(self) -> TrialResult:
        try:
            self._result.sample = self._sample(self._failure())
        except _DroppedError as dropped:
            self._result.reason, self._result.detail = dropped.reason, dropped.detail
        return self._result

    def _failure(self) -> Sample:
        if len(self._fix.locations) > self._settings.max_locations:
            raise _DroppedError("too_wide")
        before = self._run_tests(fixed=False)
        if before.status == 0:
            raise _DroppedError("passes_before")
        after = self._run_tests(fixed=True)
        if after.status:
            raise _DroppedError(
                "does_not_build" if _failed_to_build(after) else "fails_after", after
            )
        crashes = _crashes(before)
        if self._lacks_a_new_name(before, crashes):
            raise _DroppedError("missing_name")
        if _failed_to_build(before):
            raise _DroppedError("does_not_build", before)
        if not (crashes and self._fix.locations):
            raise _DroppedError("no_location" if crashes else "silent")
        # In this order, a test that fails on every other run is caught too.
        for fixed in [True] * self._settings.reruns + [False] * self._settings.reruns:
            if (self._run_tests(fixed=fixed).status == 0) != fixed:
                raise _DroppedError("flaky")
        return next((crash for crash in crashes if parse_trace(crash.trace).frames), crashes[0])

    def _run_tests(self, *, fixed: bool) -> Finished:
        commit, settings = self._commit.id, self._settings
        revision = Revision(self._repository.root, commit if fixed else self._parent, commit)
        with fresh_checkout(revision) as tree:
            variables = tree.environment(withheld_variables(settings.passed_variables))
            run = run_tests(
                tree, settings.command, self._tests, variables, settings.timeout_s, self._stop
            )
        self._result.runs.append(run)
        if run.status is None:
            raise _DroppedError("timed_out")
        if ran_users_copy(run, self._repository.root, self._sources):
            raise _DroppedError("other_code")
        return run

    def _lacks_a_new_name(self, before: Finished, crashes: list[Sample]) -> bool:
        """The tests themselves ask for a name or a signature that only the commit brings."""
        added = set()
        for file in self._fix.files:
            lines = set(file.new_text.split("\n")) - set(file.old_text.split("\n"))
            added |= {*NAME.findall(without_comments("\n".join(lines)))}
            if file.change.new_path != file.change.old_path:
                added |= {*NAME.findall(file.change.path)}
        for message in self._error_messages(before, crashes):
            named = names_in(_MISSING_NAME.sub(" ", message)) - _PLAIN_WORDS
            if _NEW_SIGNATURE.search(message) or (_MISSING_NAME.search(message) and named & added):
                return True
        return False

    def _error_messages(self, before: Finished, crashes: list[Sample]) -> Iterator[str]:
        """What went wrong in the tests' own lines, or else whatever a compiler said."""
        traces = [parse_trace(crash.trace) for crash in crashes]
        paths = [change.path for change in self._commit.changes]
        for trace in traces:
            origin = trace.origin and source_path(trace.origin)
            if not origin or is_test(match_path(origin, paths) or file_name(origin)):
                yield trace.message or ""
        if _failed_to_build(before) or not any(trace.frames for trace in traces):
            lines = before.output.split("\n")
            for row, line in enumerate(lines):
                if _MISSING_NAME.search(line) or _NEW_SIGNATURE.search(line):
                    yield "\n".join(lines[row : row + 4])

    def _sample(self, crash: Sample) -> Sample:
        """The sample has the parent's code and the failing test, so it needs no repository."""
        changed = self._new_tests
        named = (source_path(frame) or "" for frame in parse_trace(crash.trace).frames)
        known = [*changed, *self._sources]
        failing = [path for name in named if (path := match_path(name, known)) in changed]
        shown = [changed[path] for path in dict.fromkeys(failing or self._tests) if path]
        sources = {
            file.change.path: without_new_comments(file.change.path, file.old_text, file.new_text)
            for file in changed_files(self._repository, shown)
        }
        sample = Sample(
            id=f"{crash.id}-{self._parent[:7]}",
            trace=crash.trace,
            sources=sources,
            commit=self._parent,
            tests=tuple(self._tests),
            tests_commit=self._commit.id,
        )
        checkout = Checkout(self._repository.root, self._settings.redact)
        sample = checkout.attach(redact_sample(sample) if self._settings.redact else sample)
        return sample.changed(truth=self._fix.truth(self._settings.redact))


def _crashes(run: Finished) -> list[Sample]:
    try:
        return samples_from_log(run.output, "the tests' output")
    except NoCrashError:
        return []


def _failed_to_build(run: Finished) -> bool:
    if run.status in CANNOT_RUN or _BUILD_ERROR.search(run.output):
        return True
    trace = parse_trace(run.output)
    on_import = trace.origin is None or trace.origin.function in (None, "<module>")
    return trace.language == "python" and trace.error_type in _CANNOT_LOAD and on_import
