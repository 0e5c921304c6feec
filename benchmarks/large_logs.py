"""Shows that reading a log takes time in proportion to its size. The logs are synthetic."""

import argparse
import json
import statistics
import time

from evaluator.loading.samples import read_crashes

MEGABYTE = 2**20
_TRACE = (
    "java.lang.IllegalStateException: order {number} is closed\n"
    + "".join(f"\tat shop.Orders.step{depth}(Orders.java:{depth + 10})\n" for depth in range(20))
).rstrip()


def _plain(number: int) -> str:
    line = f"2026-03-09 14:07:31.{number % 1000:03} INFO [http-2] Access - GET /orders/{number} 200"
    return _TRACE.format(number=number) if number % 5000 == 0 else line


def _docker(number: int) -> str:
    lines = _plain(number).split("\n")
    return "\n".join(json.dumps({"log": line + "\n", "stream": "stdout"}) for line in lines)


def _coloured(number: int) -> str:
    return "\n".join(f"\x1b[36mweb-1  |\x1b[0m {line}" for line in _plain(number).split("\n"))


SHAPES = {
    "plain, rare crashes": _plain,
    "Docker JSON": _docker,
    "Compose with colours": _coloured,
    "nothing but crashes": lambda number: _TRACE.format(number=number),
}


def make_log(entry, size: int) -> bytes:
    entries, length = [], 0
    while length < size:
        entries.append(entry(len(entries)))
        length += len(entries[-1]) + 1
    return "\n".join(entries).encode()


def seconds_to_read(log: bytes) -> float:
    started = time.process_time()
    samples = read_crashes(log)
    elapsed = time.process_time() - started
    assert len(samples) == 1, "every crash in the log is a repeat of one"
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    megabytes = parser.parse_args().megabytes
    print(f"CPU seconds for {megabytes / 10:g} MB and {megabytes:g} MB; linear growth is 10x")
    for name, entry in SHAPES.items():
        short, long = (make_log(entry, int(mb * MEGABYTE)) for mb in (megabytes / 10, megabytes))
        # A machine's pace drifts, so the short log is read for as long, half before and half after.
        before = [seconds_to_read(short) for _ in range(5)]
        large = seconds_to_read(long)
        small = statistics.fmean([*before, *(seconds_to_read(short) for _ in range(5))])
        print(f"{name:<22}{small:7.2f}{large:8.2f}{large / small:7.1f}x")


if __name__ == "__main__":
    main()
