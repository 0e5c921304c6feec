"""Names the test behind a crash, as its runner takes it on the command line."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from evaluator.crashes.parse import Occurrence, crashes_in
from evaluator.crashes.trace import file_name
from evaluator.crashes.unwrapping.unwrap import unwrap

_NODE_ID = r"[^\s:]++(?<=\.py)(?:::\w++)*+(?:\[.*?\])?"
_PYTEST_FAILURE = re.compile(
    rf"\s*+(?:(?:\[gw\d++\] \[[ \d]++%\] )?(?:FAILED|ERROR) ({_NODE_ID})(?: - (.*)|\s*$)"
    rf"|({_NODE_ID}) (?:FAILED|ERROR|Fatal Python error)"
    rf"|worker '\w++' crashed while running '({_NODE_ID})'$)"
)
_PYTEST_TITLE = re.compile(
    r"\s*+_++ (?:ERROR collecting (\S++)|(?:ERROR at \w++ of )?([\w.]++)(\[.*\])?) _++\s*$"
)
_UNITTEST_TITLE = re.compile(r"\s*+(?:FAIL|ERROR): (\w++) \((\w++\.[\w.]++)\)")
_PYTHON_TEST_FILE = re.compile(r"test\w*\.py|\w+_test\.py")
_SCRIPT_TEST_FILE = re.compile(
    r"(?:[._-](?:test|spec)|(?:^|/)(?:__tests__/.*|test/.*|test-[^/]*|test))\.[cm]?[jt]sx?$"
)
_SUITE_HEADING = re.compile(r"\s*+FAIL ++(?:\S++ ++)??(\S+\.[cm]?[jt]sx?)(?: |$)")
_GO_TITLE = re.compile(r"\s*+(?:--- FAIL:|Test:) \s*+(\w++(?:/[\w.,:=#-]++(?=/|\s|$))*+)")
_GO_TEST = re.compile(r"\.((?:Test|Fuzz|Example)\w*+)(?:\.|$)")


def failing_tests(trace: str) -> tuple[str, ...]:
    """Pytest node ids, unittest names, JavaScript test files and the names of Go tests.

    >>> failing_tests("FAILED tests/test_cart.py::test_empty - KeyError: 'price'")
    ('tests/test_cart.py::test_empty',)
    """
    log = RunnerLog(trace)
    named = [test for crash in crashes_in(trace) for test in log.tests_of(crash)]
    return tuple(dict.fromkeys([*named, *log.node_ids]))


class RunnerLog:
    """What a log says about its failing tests outside their traces."""

    def __init__(self, text: str) -> None:
        self.node_ids: dict[str, str] = {}
        """The tests that pytest lists as failed, each with the start of its error."""
        self._by_function: defaultdict[str, list[str]] = defaultdict(list)
        for stream in unwrap(text) if ".py" in text else ():
            for failure in filter(None, map(_PYTEST_FAILURE.match, stream.lines)):
                self.node_ids[failure[1] or failure[3] or failure[4]] = failure[2] or ""
        for node_id in self.node_ids:
            self._by_function[node_id.partition("[")[0].rpartition("::")[2]].append(node_id)

    def tests_of(self, crash: Occurrence) -> list[str]:
        found = crash.found
        lines = crash.stream.lines[found.rows.start : found.rows.stop]
        if found.parsed.language == "python":
            return self._python_tests(crash, lines[0])
        if found.parsed.language == "go":
            return list(_go_tests(crash, lines))[-1:]
        return list(_script_files(crash, lines))[:1] if found.parsed.language else []

    def _python_tests(self, crash: Occurrence, heading: str) -> list[str]:
        if unit := _UNITTEST_TITLE.match(heading):
            return [f"{unit[2].removesuffix(f'.{unit[1]}')}.{unit[1]}"]
        title = _PYTEST_TITLE.match(heading)
        if title and title[1]:
            return [title[1]]
        frames = [
            frame
            for frame in reversed(crash.found.stack)
            if frame.in_app and _PYTHON_TEST_FILE.fullmatch(file_name(frame.file or ""))
        ]
        file = frames[0].file if frames else None
        function = title[2].rpartition(".")[2] if title else frames and frames[0].function
        name = f"::{title[2].replace('.', '::')}{title[3] or ''}" if title else ""
        listed = [test for test in self._by_function.get(function or "", ()) if test.endswith(name)]
        in_file = [test for test in listed if f"/{file}".endswith(f"/{test.partition('::')[0]}")]
        # Without a title the test's class is unknown, so only its file is sure to run it.
        return in_file or listed or ([f"{file}{name}"] if file else [])


def _script_files(crash: Occurrence, lines: Sequence[str]) -> Iterator[str]:
    if suite := _SUITE_HEADING.match(lines[0]):
        yield suite[1]
    for frame in reversed(crash.found.stack):
        if frame.in_app and frame.file and _SCRIPT_TEST_FILE.search(frame.file):
            yield frame.file.removeprefix("file://")


def _go_tests(crash: Occurrence, lines: Sequence[str]) -> Iterator[str]:
    """The most exact name comes last. `-run` takes a pattern, so odd subtest names are left off."""
    for frame in crash.found.stack:
        if (frame.file or "").endswith("_test.go") and (
            test := _GO_TEST.search(frame.function or "")
        ):
            yield test[1]
    yield from (title[1] for title in map(_GO_TITLE.match, lines) if title)
