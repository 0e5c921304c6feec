import subprocess
import sys

_LOAD_AND_FREE = """
import os, pathlib, sys
from evaluator.assistants.embedded.engine import Engine

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
for _ in range(25):
    Engine(pathlib.Path(sys.argv[1]), 512, 1)
print("freed")
"""


def test_a_model_can_be_freed_as_soon_as_it_is_loaded(tiny_model):
    """On one core the server's own thread starts late. A hang there holds the whole interpreter."""
    command = [sys.executable, "-c", _LOAD_AND_FREE, tiny_model]
    assert subprocess.check_output(command, text=True, timeout=120) == "freed\n"
