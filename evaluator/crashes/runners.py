"""Names the test behind a crash, as its runner takes it on the command line."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from evaluator.common.errors import InputError
from evaluator.common.secrets import redact
from evaluator.crashes.languages import go_test, pytest_report, surefire
from evaluator.crashes.parse import Occurrence, crashes_in, without_stack
from evaluator.crashes.trace import file_name
from evaluator.crashes.unwrapping.stream import Stream
from evaluator.crashes.unwrapping.unwrap import unwrap

_PYTEST_TITLE = re.compile(
    r"\s*+_++ (?:ERROR collecting (\S++)|(?:ERROR at \w++ of |\[doctest\] )?([\w.]++)(\[.*\])?)"
    r"(?: [\[(].*[\])])? _++\s*$"
)
_PYTEST_RUNNING = re.compile(rf"\s*+({pytest_report.NODE_ID}) Fatal Python error")
_PYTEST_SECTION = re.compile(r"=== (?:FAILURES|ERRORS) ===")
_UNITTEST_TITLE = re.compile(r"\s*+(?:FAIL|ERROR): (\w++) \((\w++\.[\w.]++)\)")
_PYTHON_TEST_FILE = re.compile(r"(?:test_\w*|tests|\w+_test)\.py")
_SCRIPT_TEST_FILE = re.compile(
    r"(?:[._-](?:test|spec)|(?:^|/)(?:__tests__|test)/.*)\.[cm]?[jt]sx?$"
)
_SCRIPT_SUITE = re.compile(
    r"\s*+(?:FAIL ++(?:[^\s>]++ ++)??|test at |location: '|not ok \d++ - "
    r"|(?:::group::|##\[group\])Errors thrown in )(\S+\.[cm]?[jt]sx?)(?:[ :]|$)"
)
_GO_TEST = re.compile(r"\.((?:Test|Fuzz|Example)\w*+)(?:\.|$)")
_TESTIFY_TEST = re.compile(r"\s*+Test:\s++(Test\S++)$")
# `go test -run` takes a pattern, so a subtest whose name is not a plain one is left off.
_GO_NAME = re.compile(r"^\w++(?:/[\w.,:=#-]++(?=/|$))*+")
_ROOT = re.compile(r"rootdir: (/[^\s,]++)|RUN +v[\d.]++ (/\S++)|(/home/runner/work/([^/\s]++)/\4)/")
_MAY_LIST_TESTS = re.compile(r"FAILED|test summary|ERROR \S*\.py")
_LONGEST_LINE = 2000


def failing_tests(trace: str) -> tuple[str, ...]:
    """Pytest node ids, unittest names, JavaScript test files and the names of Go tests.

    >>> failing_tests("FAILED tests/test_cart.py::test_empty - KeyError: 'price'")
    ('tests/test_cart.py::test_empty',)
    """
    with suppress(InputError):
        crashes = crashes_in(trace)
        log = RunnerLog(trace, crashes)
        return distinct_tests([*(t for crash in crashes for t in log.tests_of(crash)), *log.listed])
    return ()


def distinct_tests(tests: Iterable[str]) -> tuple[str, ...]:
    """Leave out an absolute path if the same file is also given by a relative one."""
    # A parameter may be a secret, and a masked one would select no test. Run every case instead.
    plain = (test if redact(test) == test else test.partition("[")[0] for test in tests)
    unique = dict.fromkeys(test for test in plain if not test.startswith("-"))

    def is_also_relative(test: str) -> bool:
        return any(test[slash.end() :] in unique for slash in re.finditer("/", test))

    return tuple(test for test in unique if not (test.startswith("/") and is_also_relative(test)))


class RunnerLog:
    """What a log says about its failing tests outside their traces."""

    def __init__(self, text: str, crashes: Sequence[Occurrence]) -> None:
        self.listed: dict[str, Stream] = {}
        """The node ids in pytest's summary, each with its line."""
        self._crashes = crashes
        self._has_reports = bool(_PYTEST_SECTION.search(text))
        root = _ROOT.search(text)
        self._root = f"{root[1] or root[2] or root[3]}/" if root else ""
        self._suites: dict[Stream, list[tuple[int, str]]] = {}
        failed = []
        for stream in unwrap(text) if _MAY_LIST_TESTS.search(text) else ():
            for line, row in stream:
                if summary := pytest_report.SUMMARY.match(line[:_LONGEST_LINE]):
                    self.listed[summary["test"]] = Stream([line], [row])
                    failed += [summary] if summary["outcome"] != "ERROR" else []
        self._by_title: defaultdict[str, list[str]] = defaultdict(list)
        self._by_function: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for node_id in self.listed:
            path, bracket, parameters = node_id.partition("[")
            names = path.split("::")[1:]
            self._by_title[".".join(names) + bracket + parameters].append(node_id)
            self._by_function["".join(names[-1:])][path] = None
        self._in_order = dict(_tests_of_one_liners(crashes, failed))

    def tests_of(self, crash: Occurrence) -> list[str]:
        tests = []
        match crash.found.parsed.language:
            case "python":
                tests = self._python_tests(crash)
            case "javascript":
                tests = self._script_files(crash)
            case "go":
                tests = _go_test(crash)
            case "java" if summary := surefire.SUMMARY.match(crash.first_line):
                names = summary["heir"] or summary["owner"], summary["method"]
                tests = ["#".join(filter(None, names))]
        return [test.removeprefix(self._root) for test in tests]

    def failures_without_trace(self) -> Iterator[Occurrence]:
        """The tests of pytest's summary that printed no frame, as under `--tb=no`."""
        traced = [self.tests_of(crash) for crash in self._crashes] if self.listed else []
        # The end of a log lists tests whose traces were cut off. And a trace with no name may
        # belong to any of the listed tests.
        if not (self._has_reports or (not traced and len(self.listed) > 1)) or not all(traced):
            return
        known = {test for tests in traced for test in tests}
        for node_id, line in self.listed.items():
            if known.isdisjoint((node_id, node_id.partition("[")[0], node_id.partition("::")[0])):
                yield without_stack(line)

    def _python_tests(self, crash: Occurrence) -> list[str]:
        if unit := _UNITTEST_TITLE.match(crash.first_line):
            return [f"{unit[2].removesuffix(f'.{unit[1]}')}.{unit[1]}"]
        if summary := pytest_report.SUMMARY.match(crash.first_line):
            return [summary["test"]]
        if running := _PYTEST_RUNNING.match(crash.first_line):
            return [running[1]]
        if in_order := self._in_order.get(crash):
            return [in_order]
        if crash.stream.test and all(crash.stream.test):
            return [_node_id(*crash.stream.test)]
        title = pytest_title(crash)
        if title and title[1]:
            return [title[1]]
        function = title[2].rpartition(".")[2] if title else None
        frames = [frame for frame in reversed(crash.found.stack) if frame.in_app and frame.file]
        in_test = next((f for f in frames if function and f.function == function), None) or next(
            (f for f in frames if _PYTHON_TEST_FILE.fullmatch(file_name(f.file or ""))), None
        )
        file = in_test.file.replace("\\", "/") if in_test and in_test.file else ""
        if title:
            listed = self._by_title.get(title[2] + (title[3] or ""), [])
            name = f"::{title[2].replace('.', '::')}{title[3] or ''}"
        else:  # The test's class is unknown, so only its file is sure to run it.
            function = in_test.function if in_test else None
            listed, name = list(self._by_function[function] if function else ()), ""
        in_file = [test for test in listed if f"/{file}".endswith(f"/{test.partition('::')[0]}")]
        return in_file or listed or ([file + name] if file else [])

    def _script_files(self, crash: Occurrence) -> list[str]:
        # Vitest stacks the titles of tests that fail alike.
        start, files = crash.found.rows.start, []
        while start >= 0 and (suite := _SCRIPT_SUITE.match(crash.stream.lines[start])):
            files.append(suite[1])
            start -= 1
        files += [place[1] for line in crash.lines[1:6] if (place := _SCRIPT_SUITE.match(line))]
        if files:
            return files
        suites = self._suites_in(crash.stream)
        if above := bisect_right(suites, start, key=lambda suite: suite[0]):
            row, file = suites[above - 1]
            # Jest and TAP name a file once, above all its failures.
            if crash.first_line.lstrip().startswith(("● ", "not ok ")) or row == start - 1:
                return [file]
        own = (frame.file or "" for frame in reversed(crash.found.stack) if frame.in_app)
        return [file.removeprefix("file://") for file in own if _SCRIPT_TEST_FILE.search(file)][:1]

    def _suites_in(self, stream: Stream) -> list[tuple[int, str]]:
        if stream not in self._suites:
            found = (_SCRIPT_SUITE.match(line[:_LONGEST_LINE]) for line in stream.lines)
            self._suites[stream] = [(row, suite[1]) for row, suite in enumerate(found) if suite]
        return self._suites[stream]


def _tests_of_one_liners(
    crashes: Sequence[Occurrence], failed: Sequence[re.Match[str]]
) -> Iterator[tuple[Occurrence, str]]:
    """`--tb=line` prints no titles, but the summary has the same errors in the same order.

    Some failures print no such line, and the summary cuts a long error short or leaves it out.
    """
    remaining = iter(failed)
    for crash in crashes if failed else ():
        if brief := pytest_report.ONE_LINE_STYLE.match(crash.first_line):
            for summary in remaining:
                if brief["error"].startswith((summary["error"] or "").rstrip(". ")):
                    yield crash, summary["test"]
                    break


def pytest_title(crash: Occurrence) -> re.Match[str] | None:
    """`--tb=native` leaves the title above the trace, and xdist puts a line between them."""
    start = crash.found.rows.start
    lines = reversed(crash.stream.lines[max(0, start - 2) : start + 1])
    return next(filter(None, (_PYTEST_TITLE.match(line[:_LONGEST_LINE]) for line in lines)), None)


def _node_id(class_name: str, name: str) -> str:
    """A JUnit report joins a test's folders, module and classes with dots."""
    module, *classes = re.split(r"\.(?=[A-Z])", class_name)
    return "::".join([f"{module.replace('.', '/')}.py", *classes, name])


def _go_test(crash: Occurrence) -> list[str]:
    """The deepest subtest that a title names, or else the test on the stack."""
    frames = (frame for frame in crash.found.stack if (frame.file or "").endswith("_test.go"))
    names = [name for frame in frames for name in _GO_TEST.findall(frame.function or "")]
    titles = (go_test.FAILED.match(line) or _TESTIFY_TEST.match(line) for line in crash.lines)
    names += sorted((title[1] for title in titles if title), key=lambda name: name.count("/"))
    return _GO_NAME.findall(names[-1]) if names else []
