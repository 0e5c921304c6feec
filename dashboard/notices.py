"""Collects the library's warnings, which would otherwise reach only the server's terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# One list for each piece of work, so that a visitor never sees another's warnings.
_collected: ContextVar[list[str]] = ContextVar("warnings")


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _collected.get([]).append(record.getMessage())


_COLLECTOR = _Collector(logging.WARNING)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    logging.getLogger("evaluator").addHandler(_COLLECTOR)
    warnings: list[str] = []
    token = _collected.set(warnings)
    try:
        yield warnings
    finally:
        _collected.reset(token)
