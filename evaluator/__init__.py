"""Measure how consistently an LLM diagnoses a crash, and say "uncertain" when it does not.

The names in `__all__` are the public API. Everything else may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from evaluator.common.errors import DriftgateError
from evaluator.version import VERSION as __version__

if TYPE_CHECKING:
    from evaluator.api.sweeps import load_answers, load_cells, run_sweep
    from evaluator.gate.decision import Decision
    from evaluator.gate.gate import Gate

__all__ = [
    "Decision",
    "DriftgateError",
    "Gate",
    "__version__",
    "load_answers",
    "load_cells",
    "run_sweep",
]

# Loaded on first use, so that the command starts at once.
_HOMES = {
    "Decision": "evaluator.gate.decision",
    "Gate": "evaluator.gate.gate",
    "load_answers": "evaluator.api.sweeps",
    "load_cells": "evaluator.api.sweeps",
    "run_sweep": "evaluator.api.sweeps",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'evaluator' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
