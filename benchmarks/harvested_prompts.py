"""How often the prompt of a harvested sample shows a true location, and how long the prompt is.

    python -m benchmarks.harvested_prompts REPO SAMPLES.jsonl [REPO SAMPLES.jsonl ...]

The code is chosen afresh, as today's `harvest` would choose it. A function counts as shown only
if all its code is, and a line if it is. Tokens are gpt-4o's, with our instructions.
"""

import statistics
import sys
from pathlib import Path

from evaluator.answers.index import SampleIndex
from evaluator.assistants.kinds import create_assistant
from evaluator.assistants.litellm_library import load_litellm
from evaluator.code.checkout import Checkout
from evaluator.code.roles import is_test
from evaluator.code.syntax import code_tokens, outline
from evaluator.crashes.parse import parse_trace
from evaluator.crashes.sample import Sample, line_count, windows
from evaluator.crashes.trace import match_path, source_path
from evaluator.loading.samples import load_samples
from evaluator.prompts.build import build_prompt
from evaluator.prompts.crash_text import shown_lines
from evaluator.setups.setup import Setup

TOKENS = 6000
SETUP = Setup(name="gpt-4o", model="openai/gpt-4o")


def shows_a_truth(sample: Sample, locations: tuple[str, ...]) -> bool:
    index = SampleIndex(sample)
    for location in locations:
        path, _, name = location.partition(":")
        if path not in sample.sources:
            continue
        text, shown = sample.sources[path], dict(shown_lines(sample, path))
        if name.isdigit():
            if int(name) in shown:
                return True
            continue
        for function in outline(path, text):
            region = index.region(f"{path}:{function.lines.start}")
            code = (line for line, _ in code_tokens(path, text, function.lines))
            if index.same_place(region, location) and all(line in shown for line in code):
                return True
    return False


def frames_alone(sample: Sample) -> Sample:
    """With 20 lines round each frame and nothing else."""
    lines: dict[str, list[int]] = {path: [] for path in sample.sources}
    for frame in parse_trace(sample.trace).frames:
        if frame.in_app and (path := match_path(source_path(frame) or "", sample.sources)):
            lines[path].append(frame.line or 1)
    ranges = {p: windows(lines[p], 20, line_count(text)) for p, text in sample.sources.items()}
    return sample.changed(excerpts=ranges)


def measure(repo: Path, file: Path) -> list[tuple[bool, bool, int]]:
    checkout, assistant = Checkout(repo), create_assistant(SETUP)
    rows = []
    for kept in load_samples([file]):
        tests = {path: text for path, text in kept.sources.items() if is_test(path)}
        sample = checkout.attach(kept.changed(sources=tests, excerpts={}))
        messages = build_prompt(sample, SETUP, assistant).messages
        tokens = load_litellm().token_counter(model="gpt-4o", messages=messages)
        truth = kept.truth.locations
        before = shows_a_truth(frames_alone(sample), truth)
        rows.append((before, shows_a_truth(sample, truth) and tokens <= TOKENS, tokens))
    return rows


def main() -> None:
    paths = list(map(Path, sys.argv[1:]))
    results = {r.name: measure(r, f) for r, f in zip(paths[::2], paths[1::2], strict=True)}
    results["all"] = [row for rows in results.values() for row in rows]
    for name, rows in results.items():
        before, now, tokens = zip(*rows, strict=True)
        print(
            f"{name}: {len(rows)} samples; a true location in {sum(before)} by the frames alone, "
            f"in {sum(now)} ({sum(now) / len(rows):.0%}) within {TOKENS} tokens; "
            f"median {statistics.median(tokens):.0f} tokens, most {max(tokens)}"
        )


if __name__ == "__main__":
    main()
