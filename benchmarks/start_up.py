"""How long `driftgate --help` takes, against a Python that does nothing."""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.sweep_rig import DRIFTGATE, measure

RUNS = 15


def main() -> None:
    commands = ((sys.executable, "-c", "pass"), (*DRIFTGATE, "--help"))
    with TemporaryDirectory() as folder:
        rounds = [
            [measure(*command, folder=Path(folder)).wall_s for command in commands]
            for _ in range(RUNS)
        ]
    bare, ours = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(
        f"--help: {ours:.3f} s, {ours / bare:.1f}x a bare Python's {bare:.3f} s "
        f"(target 5x, or 0.3 s; median of {RUNS})"
    )


if __name__ == "__main__":
    main()
