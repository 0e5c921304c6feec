"""Puts what each failed test logged under its `--- FAIL` line, as `go test` does without `-v`."""

import re
from itertools import dropwhile

from evaluator.crashes.languages.go_test import FAILED, LOGGED
from evaluator.crashes.unwrapping.stream import Stream

_RUNNING = re.compile(r"=== (RUN|CONT|NAME) ++(\S++)")


def grouped_by_test(stream: Stream) -> Stream:
    """With `-v` or `-json`, lines are printed as they are logged, and parallel tests take turns."""
    lines = stream.lines
    if not any(map(_RUNNING.match, lines)):
        return stream
    logged: dict[str, list[int]] = {}
    position: dict[int, int] = {}
    test, in_entry = None, False
    for at, line in enumerate(lines):
        if running := _RUNNING.match(line):
            test, in_entry = running[2], False
            if running[1] == "RUN":
                logged.pop(test, None)  # Another package had a test of this name.
        elif line.lstrip().startswith(("--- FAIL: ", "--- PASS: ", "--- SKIP: ")):
            test = None
            if (failed := FAILED.match(line)) and not _panic_follows(lines, at):
                position |= dict.fromkeys(logged.pop(failed[1], ()), at)
        elif test:
            is_indented = line.startswith(("     ", "\t", "    \t")) or not line.strip()
            if in_entry := bool(LOGGED.match(line)) or (in_entry and is_indented):
                logged.setdefault(test, []).append(at)
    order = sorted(range(len(lines)), key=lambda at: (position.get(at, at), at in position))
    return Stream([lines[at] for at in order], [stream.rows[at] for at in order], stream.is_failure)


def _panic_follows(lines: list[str], at: int) -> bool:
    return next(dropwhile(FAILED.match, lines[at : at + 6]), "").startswith("panic: ")
