"""Accuracy of everything that reads text, on model-written and model-labelled cases.

python -m benchmarks.text_accuracy [held_out|tuning] [ONNX file of the embedding model]

Errors are listed for the tuning cases only, so that the held-out ones stay unseen.
"""

import itertools
import sys
import time
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

from evaluator.answers import embedding
from evaluator.answers.categorising import categorise
from evaluator.answers.index import SampleIndex
from evaluator.common.folders import bundled_folder
from evaluator.crashes.sample import Sample
from evaluator.depth.rubric import grade
from evaluator.loading.samples import load_samples
from evaluator.metrics.entropy import meaning_entropy
from evaluator.metrics.falsifiability.score import score_step
from evaluator.metrics.intervals import binomial_interval
from evaluator.setups.categories import DEFAULT_CATEGORIES

CASES = Path(__file__).parent / "text_cases"


def load(kind: str, split: str) -> dict:
    return tomllib.loads((CASES / f"{kind}_{split}.toml").read_text("utf-8"))


def bundled(name: str) -> Sample:
    return load_samples([bundled_folder("samples") / name])[0]


def sample_of(crash: dict) -> Sample:
    if "sample" in crash:
        return bundled(crash["sample"])
    return Sample(id="case", trace=crash["trace"], sources={crash["file"]: crash["source"]})


def rubric_levels() -> list[tuple[int, int]]:
    """Each written answer's level, and the level that the rubric's terms give it."""
    sample, answers = bundled("review-evidence"), load("apostrophe", "answers")
    return [(n, grade(sample, text).level) for n in range(6) for text in answers[f"level_{n}"]]


def step_cases(split: str) -> Iterator[tuple[str, SampleIndex, int]]:
    """Each step, with its crash's index and its level from 0 to 3."""
    for crash in load("steps", split)["crash"]:
        index = SampleIndex(sample_of(crash))
        for level in range(4):
            yield from ((step, index, level) for step in crash[f"level_{level}"])


def read_categories(cases: dict, categories: dict) -> list[tuple[str, str, str | None]]:
    """Each text, its label, and the category read from it."""
    return [
        (text, label, category)
        for label, texts in cases.items()
        for text, category in zip(texts, categorise(texts, categories), strict=True)
    ]


def pair_marks(crashes: list[dict]) -> tuple[list[bool], list[bool]]:
    """Whether each pair of paraphrases is joined, and each pair of different causes kept apart."""
    joined, apart = [], []
    for crash in crashes:
        texts = [(cause, text) for cause, group in enumerate(crash["causes"]) for text in group]
        for (cause, text), (other_cause, other) in itertools.combinations(texts, 2):
            entropy = meaning_entropy([text, other])
            if cause == other_cause:
                joined.append(entropy == 0)
            else:
                apart.append(entropy == 1)
    return joined, apart


def show(title: str, marks: Sequence[bool]) -> None:
    low, high = binomial_interval(marks)
    share = sum(marks) / len(marks)
    print(f"  {title:<46}{sum(marks):>4} of {len(marks):<4}{share:7.1%}  ({low:.0%} to {high:.0%})")


def report_steps(split: str) -> None:
    cases = [
        (step, level, score_step(step, index.identifiers, index.units, index.lines))
        for step, index, level in step_cases(split)
    ]
    print("Falsifiability")
    show("weak told from strong", [(level < 2) == (got.score < 0.5) for _, level, got in cases])
    show("weak steps called weak", [got.score < 0.5 for _, level, got in cases if level < 2])
    show("strong steps called strong", [got.score > 0.5 for _, level, got in cases if level > 1])
    show("exact level", [level == round(3 * got.score) for _, level, got in cases])
    for step, level, got in cases if split == "tuning" else ():
        if level != round(3 * got.score):
            print(f"    {level} scored {round(3 * got.score)} ({got.reason}): {step!r}")


def report_categories(title: str, cases: dict, categories: dict, split: str) -> None:
    read = read_categories(cases, categories)
    print(title)
    show("right, with no category counted as wrong", [label == got for _, label, got in read])
    show("given no category", [got is None for *_, got in read])
    for name in categories:
        show(name, [got == name for _, label, got in read if label == name])
    for text, label, got in read if split == "tuning" else ():
        if label != got:
            print(f"    {label} read as {got}: {text!r}")


def report_hypotheses(split: str) -> None:
    cases = load("hypotheses", split)
    report_categories("Default categories", cases["default"], DEFAULT_CATEGORIES, split)
    custom = cases["custom"]
    report_categories("A custom list", custom["cases"], custom["categories"], split)
    print("Text that should get no category, and got none")
    for kind, texts in cases["unreadable"].items():
        show(kind, [got is None for got in categorise(texts, DEFAULT_CATEGORIES)])
    print("Meaning")
    joined, apart = pair_marks(cases["crash"])
    show("paraphrases joined", joined)
    show("different causes of one crash kept apart", apart)


def report_rubric() -> None:
    levels = rubric_levels()
    print("The bundled rubric's terms, on answers that they were not tuned on")
    show("exact level", [written == got for written, got in levels])
    show("too high a level", [written < got for written, got in levels])


def report_cost(split: str) -> None:
    steps = list(step_cases(split))
    texts = [text for group in load("hypotheses", split)["default"].values() for text in group]
    encoder = embedding.Encoder(embedding.MODEL_FILE)
    started = time.thread_time()
    for step, index, _ in steps:
        score_step(step, index.identifiers, index.units, index.lines)
    scored = time.thread_time()
    for text in texts:
        encoder.token_vectors(text)
    print(f"CPU: {(scored - started) / len(steps) * 1000:.2f} ms a step, ", end="")
    print(f"{(time.thread_time() - scored) / len(texts) * 1000:.1f} ms a hypothesis")


def main() -> None:
    split = sys.argv[1] if sys.argv[1:] else "held_out"
    if split not in ("held_out", "tuning"):
        sys.exit(__doc__)
    if sys.argv[2:]:
        embedding.MODEL_FILE = sys.argv[2]
    print(f"Model-labelled cases, {split}, {embedding.MODEL_FILE}. Intervals are 95%.")
    report_steps(split)
    report_hypotheses(split)
    report_rubric()
    report_cost(split)


if __name__ == "__main__":
    main()
