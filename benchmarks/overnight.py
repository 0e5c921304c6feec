"""Every figure of speed and scale that a sweep is held to. It takes up to two hours."""

import subprocess
import sys

BENCHMARKS = (
    ["start_up"],
    ["request_cpu"],
    ["request_cpu", "--model", "openai/gpt-6-luna"],
    ["sweep_time"],
    ["sweep_memory"],
    ["store_scale"],
)


def main() -> None:
    for name, *options in BENCHMARKS:
        print(f"\n{' '.join([name, *options])}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=True)


if __name__ == "__main__":
    main()
