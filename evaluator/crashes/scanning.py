"""Finds every crash in unwrapped lines, in one pass."""

import re
from collections.abc import Iterator, Sequence

from evaluator.crashes.languages import (
    csharp,
    event,
    gin,
    go,
    go_test,
    ipython,
    java,
    javascript,
    native,
    php,
    php_console,
    pytest_report,
    python,
    rich_traceback,
    ruby,
    rust,
    surefire,
    swift,
    tap,
    tombstone,
)
from evaluator.crashes.languages.found import Found
from evaluator.crashes.languages.lines import Lines

# Several runtimes begin a frame with `at`. The stricter form is tried first.
_MODULES = (
    event,
    python,
    ipython,
    pytest_report,
    rich_traceback,
    tap,
    java,
    surefire,
    go_test,
    rust,
    csharp,
    php_console,
    javascript,
    go,
    gin,
    ruby,
    php,
    swift,
    tombstone,
    native,
)
_READERS = [(re.compile(rf"\s*+(?:{module.TRIGGER})"), module.read) for module in _MODULES]
_ANY_TRIGGER = re.compile(rf"\s*+(?:{'|'.join(module.TRIGGER for module in _MODULES)})")
_LONG_LINE = 1200


def find_crashes(printed: Sequence[str]) -> Iterator[Found]:
    lines = Lines(line if len(line) <= _LONG_LINE else _both_ends(line) for line in printed)
    for row, line in enumerate(lines):
        if row < lines.floor or not _ANY_TRIGGER.match(line):
            continue
        for trigger, read in _READERS:
            if trigger.match(line) and (found := read(lines, row)):
                yield found
                lines.floor = max(found.rows.stop, row + 1)
                break


def _both_ends(line: str) -> str:
    """No pattern sees a longer line, which bounds the work on any input."""
    return f"{line[: _LONG_LINE * 2 // 3]} ... {line[-_LONG_LINE // 4 :]}"
