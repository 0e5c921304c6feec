"""How long a sweep takes until its last request is answered, by a stand-in with a prompt cache.

It shows what waiting for the cache costs, and what the text models do. The replies are synthetic.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.sweep_rig import DRIFTGATE, measure, write_samples
from tests.support.stand_in_server import PromptCache, StandInServer

REPEATS = 10
NO_TEXT_MODELS = ("--categoriser", "none")
NOT_WAITING = (
    *(sys.executable, "-c"),
    f"from evaluator.sampler import queue; queue.is_cacheable = lambda *_: False; {DRIFTGATE[-1]}",
)
RUNS = {
    "not waiting for the cache": (NOT_WAITING, NO_TEXT_MODELS),
    "waiting for the cache": (DRIFTGATE, NO_TEXT_MODELS),
    "and with text models": (DRIFTGATE, ()),
}


def long_samples(path: Path, count: int) -> Path:
    """Providers cache no prompt under 1,024 tokens."""
    rows = map(json.loads, write_samples(path, count).read_text().splitlines())
    question = {"question": "Why does this crash, and how would you check it? " * 80}
    path.write_text("".join(json.dumps(row | question) + "\n" for row in rows))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=40)
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--delay", type=float, default=2.0)
    given = parser.parse_args()
    print(
        f"{given.samples} samples x {REPEATS}, {given.concurrency} at once, {given.delay:g} s each"
    )
    print(f"{'':28}{'cache hits':>11}{'last reply s':>14}{'÷ row above':>13}{'whole s':>9}")
    before = None
    with TemporaryDirectory() as name:
        folder = Path(name)
        samples = long_samples(folder / "samples.jsonl", given.samples)
        for number, (title, (program, options)) in enumerate(RUNS.items()):
            cache = PromptCache()
            with StandInServer(cache, delay_s=given.delay) as server:
                sizes = ("-n", REPEATS, "--concurrency", given.concurrency, "--db", f"{number}.db")
                started = time.monotonic()
                command = (*program, "sweep", samples, *server.options(), *sizes, *options)
                whole = measure(*command, folder=folder).wall_s
            seconds = server.requests[-1].arrived + given.delay - started
            ratio = f"{seconds / before:.2f}" if before else ""
            print(
                f"{title:28}{cache.hits / server.count:11.0%}{seconds:14.1f}{ratio:>13}{whole:9.1f}"
            )
            before = seconds
    print("Targets: 90% of requests hit, in at most 1.1 of the time; text models, at most 1.05.")


if __name__ == "__main__":
    main()
