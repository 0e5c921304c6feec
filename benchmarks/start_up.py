"""How long `driftgate --help` takes, against a Python that does nothing."""

import statistics
import sys

from benchmarks.store_scale import DRIFTGATE, measure

RUNS = 15


def main() -> None:
    pairs = [
        (measure(sys.executable, "-c", "pass").seconds, measure(*DRIFTGATE, "--help").seconds)
        for _ in range(RUNS)
    ]
    bare, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"--help: {ours:.3f} s, {ours / bare:.1f}x a bare Python's {bare:.3f} s "
        f"(target 5x, or 0.3 s; median of {RUNS})"
    )


if __name__ == "__main__":
    main()
