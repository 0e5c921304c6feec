"""Bundled samples, and the marks that skip a test where a program that it needs is absent."""

import shutil
from functools import cache

import pytest

from evaluator.common.errors import InputError
from evaluator.common.folders import bundled_folder
from evaluator.depth.running import require_sandbox
from evaluator.loading.samples import load_samples


@cache
def bundled_sample(sample_id):
    [sample] = load_samples([bundled_folder("samples") / sample_id])
    return sample


def skip_without_interpreter(sample):
    program = sample.reproduction.command[0]
    needed = {"node": "node", "java": "javac"}.get(program)
    if needed and shutil.which(needed) is None:
        pytest.skip(f"{needed} is not installed")


def _sandbox_problem():
    try:
        require_sandbox()
    except InputError as error:
        return str(error)
    return None


_PROBLEM = _sandbox_problem()
needs_sandbox = pytest.mark.skipif(_PROBLEM is not None, reason=_PROBLEM or "")
