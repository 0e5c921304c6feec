"""How much faster the embedded runtime answers when it samples a cell's repeats together."""

import argparse
import asyncio
import time

from evaluator.assistants.embedded.runtime import EmbeddedAssistant
from evaluator.common.folders import bundled_folder
from evaluator.crashes.sample import Sample
from evaluator.loading.samples import load_samples
from evaluator.prompts.build import build_prompt
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import DEFAULT_MODEL, Setup

TARGET = 2.0
WARM_UP = Prompt([{"role": "user", "content": "Say yes."}], schema={"enum": ["yes"]})


async def measure(
    model: str, sample: Sample, counts: list[int], cache_prompt: bool
) -> tuple[float, int]:
    """Seconds and reply tokens, on a freshly loaded model that has not read the prompt yet."""
    setup = Setup(name=model, model=model, params={"cache_prompt": cache_prompt})
    assistant = EmbeddedAssistant(setup)
    prompt = build_prompt(sample, setup, assistant)
    await assistant.ask(WARM_UP)
    started = time.perf_counter()
    replies = [reply for count in counts for reply in await assistant.ask(prompt, count)]
    seconds = time.perf_counter() - started
    await assistant.close()
    return seconds, sum(reply.output_tokens for reply in replies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--sample", default="lambda-order")
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    (sample,) = load_samples([bundled_folder("samples") / arguments.sample])
    singly = [1] * arguments.repeats
    ways = {
        "together, as a sweep asks": ([arguments.repeats], True),
        "one at a time, each reading the prompt": (singly, False),
        "one at a time, with the prompt cached": (singly, True),
    }
    print(f"{arguments.model}, {arguments.repeats} answers to {sample.id}")
    times = []
    for way, (counts, cache_prompt) in ways.items():
        seconds, tokens = asyncio.run(measure(arguments.model, sample, counts, cache_prompt))
        times.append(seconds)
        print(f"  {way:40} {seconds:6.1f} s {tokens:6} reply tokens", flush=True)
    together, uncached, cached = times
    verdict = "met" if uncached / together >= TARGET else "missed"
    print(f"Together is {uncached / together:.2f}× as fast (target {TARGET:g}×: {verdict}),")
    print(f"and {cached / together:.2f}× as fast as one at a time with the prompt cached.")


if __name__ == "__main__":
    main()
