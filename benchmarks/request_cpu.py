"""CPU for a sweep, with storing and analysis, against a plain litellm loop and inspect-ai.

Each sends the same prompts to a stand-in server, whose replies are synthetic and all different.
"""

import argparse
import json
import statistics
import subprocess
import sys
import venv
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.sweep_rig import MODEL, Usage, measure, measure_sweep, stand_in, write_samples
from evaluator.assistants.kinds import create_assistant
from evaluator.common.folders import cache_folder
from evaluator.loading.samples import load_samples
from evaluator.prompts.build import build_prompt
from evaluator.setups.setup import Setup

PEERS = Path(__file__).with_name("peers")
REPEATS, CONCURRENCY, DELAY_S = 10, 64, 0.2
INSPECT_VERSION = "0.3.298"
LOOP, INSPECT = "plain litellm loop", f"inspect-ai {INSPECT_VERSION}"


def inspect_python() -> Path:
    """inspect-ai pins packages that we use too, so it gets an environment of its own."""
    folder = cache_folder() / f"inspect-{INSPECT_VERSION}"
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists():
        venv.create(folder, with_pip=True, clear=True)
        pins = f"inspect-ai=={INSPECT_VERSION}", f"openai=={version('openai')}"
        subprocess.run([python, "-m", "pip", "install", "-q", *pins], check=True)
        installed.touch()
    return python


def write_prompts(samples: Path) -> Path:
    setup = Setup(name=MODEL, model=MODEL)
    assistant = create_assistant(setup)
    prompts = [build_prompt(sample, setup, assistant) for sample in load_samples([samples])]
    path = samples.with_name("prompts.json")
    path.write_text(json.dumps([{"messages": p.messages, "schema": p.schema} for p in prompts]))
    return path


def contenders(
    samples: Path, model: str, peer_python: Path | None
) -> dict[str, Callable[[str], Usage]]:
    prompts = write_prompts(samples)

    def ours(*options: str) -> Callable[[str], Usage]:
        sizes = ("-n", REPEATS, "--concurrency", CONCURRENCY)
        return lambda url: measure_sweep(samples, url, *sizes, *options, model=model)

    def peer(python: object, script: str) -> Callable[[str], Usage]:
        return lambda url: measure(
            python, PEERS / script, prompts, model, url, REPEATS, CONCURRENCY, folder=samples.parent
        )

    return {
        LOOP: peer(sys.executable, "litellm_loop.py"),
        "driftgate --categoriser none": ours("--categoriser", "none"),
    } | ({INSPECT: peer(peer_python, "inspect_eval.py")} if peer_python else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument(
        "--model",
        default=MODEL,
        help="try openai/gpt-6-luna too: litellm prices a model that it lists",
    )
    parser.add_argument("--rounds", type=int, default=3, help="the median round is reported")
    parser.add_argument("--inspect-python", type=Path, help="a Python that has inspect-ai")
    parser.add_argument("--no-inspect", action="store_true")
    given = parser.parse_args()
    cells = given.requests // REPEATS
    requests = cells * REPEATS
    peer_python = None if given.no_inspect else given.inspect_python or inspect_python()

    with TemporaryDirectory() as folder:
        samples = write_samples(Path(folder, "samples.jsonl"), cells)
        runs = contenders(samples, given.model, peer_python)
        usages: dict[str, list[Usage]] = {name: [] for name in runs}
        for _ in range(given.rounds):
            for name, run in runs.items():
                with stand_in(DELAY_S, requests) as url:
                    usages[name].append(run(url))

    cpu = {name: statistics.median(one.cpu_s for one in used) for name, used in usages.items()}
    print(f"{requests:,} requests to {given.model}, {CONCURRENCY} at once")
    print(f"Rounds: {given.rounds}, of which the median is shown")
    print(f"{'':30}{'CPU s':>8}{'wall s':>8}{'ms each':>9}{'÷ loop':>8}{'÷ inspect':>11}")
    for name, seconds in cpu.items():
        wall = statistics.median(one.wall_s for one in usages[name])
        of_inspect = f"{seconds / cpu[INSPECT]:.2f}" if INSPECT in cpu else "n/a"
        print(
            f"{name:30}{seconds:8.1f}{wall:8.1f}{seconds / requests * 1000:9.1f}"
            f"{seconds / cpu[LOOP]:8.2f}{of_inspect:>11}"
        )
    print("Target: with --categoriser none, at most 1 of the loop. See sweep_time for the default.")


if __name__ == "__main__":
    main()
