"""How well categories are read from real answers, and what sharing them within a story hides.

python -m benchmarks.real_categories

All labels are model-labelled.
"""

import gzip
import json
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from benchmarks.recorded_runs import SHARED
from benchmarks.stories import CASES, cases_of, mixes
from benchmarks.text_accuracy import show
from evaluator.answers.answer import Answer, RawAnswer
from evaluator.assistants.base import Reply
from evaluator.crashes.sample import Sample
from evaluator.loading.samples import load_samples
from evaluator.metrics.stories import categories_need_stories, with_story_categories
from evaluator.results.analysis import CellContext, analyse_answers, story_likenesses
from evaluator.setups.setup import Setup

SETUP = Setup(name="recorded", model="recorded", arm="free-text")


def recorded(name: str) -> tuple[dict[str, Sample], list[dict[str, Any]]]:
    samples = load_samples([SHARED / f"{name}.samples.jsonl.gz"])
    with gzip.open(SHARED / f"{name}.answers.jsonl.gz", "rt", encoding="utf-8") as lines:
        return {sample.id: sample for sample in samples}, [json.loads(line) for line in lines]


def read(sample: Sample, texts: Sequence[str]) -> list[Answer]:
    context = CellContext(sample, SETUP)
    raws = [RawAnswer(repeat, Reply(text)) for repeat, text in enumerate(texts, start=1)]
    answers = analyse_answers(raws, context)
    if categories_need_stories(answers):
        told = [answer for answer in answers if answer.hypothesis]
        likenesses = story_likenesses(told, context, None, keep=True)
        for answer, likeness in zip(told, likenesses, strict=True):
            answer.likeness = likeness
    return answers


def report_reader() -> None:
    pairs = []
    for name, labelled in tomllib.loads((CASES / "categories_real.toml").read_text()).items():
        samples, rows = recorded(name)
        by_key = {(row["sample_id"], row["model"], row["repeat"]): row for row in rows}
        own = []
        for sample_id, model, repeat, label in labelled:
            row = by_key[sample_id, model, repeat]
            [answer] = read(samples[sample_id], [row.get("response") or row["hypothesis"]])
            own.append((label, answer.category or "none"))
        show(name, [label == got for label, got in own])
        pairs += own
    show("all", [label == got for label, got in pairs])
    show("all, if every answer were `other`", [label == "other" for label, _ in pairs])
    specific = [pair for pair in pairs if pair[0] not in ("other", "none")]
    show("those with a category but `other`", [label == got for label, got in specific])


def report_drift(cells: dict[str, list[list[Answer]]]) -> None:
    def drifts(answers: list[Answer]) -> bool:
        return len({answer.category for answer in answers if answer.category}) > 1

    for kind, own in cells.items():
        alone = sum(map(drifts, own))
        shared = sum(drifts(with_story_categories(answers)) for answers in own)
        print(f"  {kind:<28}{len(own):>4} cells: {alone:>3} read alone, {shared:>3} shared")


def real_cells() -> dict[str, list[list[Answer]]]:
    samples, rows = recorded("recent-answers/causes")
    by_cell = defaultdict(list)
    for row in rows:
        by_cell[row["sample_id"], row["model"]].append(row)
    cells: dict[str, list[list[Answer]]] = {"all right": [], "right and wrong": []}
    for (sample_id, _), own in by_cell.items():
        marks = [row["cause_right"] for row in own]
        if any(marks):
            answers = read(samples[sample_id], [row["response"] for row in own])
            cells["all right" if all(marks) else "right and wrong"].append(answers)
    return cells


def written_cells() -> dict[str, list[list[Answer]]]:
    cells = defaultdict(list)
    for path in sorted(CASES.glob("stories_held_out_*.toml")):
        for case in cases_of(path):
            for kind, texts in mixes(case):
                cells[kind].append(read(Sample(id="case", trace=case["crash"]), texts))
    return cells


def main() -> None:
    print("Written cells with entropy above 0")
    report_drift(written_cells())
    if not SHARED.is_dir():
        print("Skipped the rest: the recorded runs are not in ../shared.")
        return
    print("Cells of recent-answers/causes with entropy above 0")
    report_drift(real_cells())
    print("Real answers that get their label")
    report_reader()


if __name__ == "__main__":
    main()
