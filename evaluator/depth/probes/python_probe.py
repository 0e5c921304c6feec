"""Runs a step inside a Python program, and frames what it prints."""

import ast
import contextlib
import importlib
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator
from typing import Any

_thread = threading.local()


def visit(code: str) -> None:
    # A step may call the very function that holds it.
    if not getattr(_thread, "visiting", False):
        with _framed():
            exec(compile(code, "<step>", "exec"), _scope(code))


async def visit_awaiting(code: str) -> None:
    if not getattr(_thread, "visiting", False):
        with _framed():
            compiled = compile(code, "<step>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            pending = eval(compiled, _scope(code))
            if pending is not None:
                await pending


def _scope(code: str) -> dict[str, Any]:
    """A copy of the program's names, with the standard modules that the step forgot to import."""
    program = sys._getframe(2)
    scope = program.f_globals | dict(program.f_locals)
    for name in set(re.findall(r"(?<![\w.])(\w+)\.\w", code)) & sys.stdlib_module_names:
        if name not in scope:
            with contextlib.suppress(ImportError):
                scope[name] = importlib.import_module(name)
    logging.basicConfig(level=logging.DEBUG)
    return scope


@contextlib.contextmanager
def _framed() -> Iterator[None]:
    _thread.visiting = True
    _mark("begin")
    try:
        yield
    except AssertionError:
        _mark("failed")
    except SystemExit as stop:
        _mark("failed" if stop.code else "held")
    except Exception as error:
        _mark(f"error {type(error).__name__}: {error}")
    else:
        _mark("held")
    finally:
        _thread.visiting = False


def _mark(event: str) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os.write(1, f"\n@@driftgate {event}\n".encode(errors="replace"))
