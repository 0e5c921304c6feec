"""What `driftgate import` makes of real answers in prose, and the CPU that reading them takes."""

import argparse
import contextlib
import gzip
import io
import json
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchmarks.sweep_rig import DRIFTGATE, measure
from evaluator import load_cells
from evaluator.calibration.certify import Scored, auroc
from evaluator.cli.main import run

DATA = Path(__file__).resolve().parents[2] / "shared" / "recorded-answers"
LONG_ANSWERS = 12
FEW_JOINED, MANY_JOINED = 4, 32
_ANALYSIS = (
    "from evaluator.results import analysis; from evaluator.answers.stories import compare_stories;"
    "analysis.compare_stories = lambda told, trace, **_: compare_stories(told, trace, {}); "
)
# Neither run keeps inferences, which would make a second run look cheap.
WITH_STORIES, WITHOUT_STORIES = (
    (*DRIFTGATE[:-1], _ANALYSIS.format(f"with_models={used}") + DRIFTGATE[-1])
    for used in (True, False)
)


class Reference(NamedTuple):
    """What a plain match of name endings finds, as published with the data, and our targets."""

    plain_right: int
    plain_auroc: float
    consensus_target: float | None = None
    overlap_target: float | None = None


SETS = {
    "python-gpt-4o": Reference(119, 0.757, 0.75, 0.62),
    "java-gpt-4o": Reference(163, 0.856, 0.85, 0.68),
    "java-gpt-3.5": Reference(129, 0.821),
}


def auroc_for_right_place(cells: pd.DataFrame, metric: str) -> float | None:
    """Over the cells that have the metric. One with no place that can be marked is not right."""
    known = cells[cells[metric].notna()]
    right = known["region_correct"].fillna(False)
    return auroc(Scored(score, not mark) for score, mark in zip(known[metric], right, strict=True))


def figures(cells: pd.DataFrame, reference: Reference) -> Iterator[str]:
    marks = cells["region_correct"]
    right = int(marks.sum())
    gap = right / reference.plain_right - 1
    yield (
        f"right places: {right} of {len(cells)}, {marks.isna().sum()} unmarked; plain method "
        f"{reference.plain_right}, {gap:+.1%}{_target('within 4%', abs(gap) <= 0.04)}"
    )
    consensus = cells["region_consensus"]
    yield f"mean consensus: {consensus.mean():.3f}, of {consensus.count()} cells"
    yield (
        f"AUROC of consensus: {_auroc(cells, 'region_consensus', reference.consensus_target)}; "
        f"plain method {reference.plain_auroc}"
    )
    share = cells["jaccard"].notna().mean()
    yield f"cells with evidence overlap: {share:.1%}{_target('90%', share >= 0.9)}"
    yield f"AUROC of evidence overlap: {_auroc(cells, 'jaccard', reference.overlap_target)}"


def _auroc(cells: pd.DataFrame, metric: str, target: float | None) -> str:
    area = auroc_for_right_place(cells, metric)
    text = "unknown" if area is None else f"{area:.3f}"
    return text if target is None else text + _target(target, area is not None and area >= target)


def _target(target: object, met: bool) -> str:
    return f" (target {target}{'' if met else ', A MISS'})"


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        yield from map(json.loads, file)


def growth(answers: Path, samples: Path, folder: Path) -> str:
    """Long answers are real ones joined, each used once so that no cache helps."""
    texts = iter(dict.fromkeys(filter(None, (row.get("hypothesis") for row in _rows(answers)))))
    sample, sample_file = next(_rows(samples)), folder / "sample.jsonl"
    sample_file.write_text(json.dumps(sample))

    def read(joined: int) -> tuple[int, float]:
        long = ["\n\n".join(islice(texts, joined)) for _ in range(LONG_ANSWERS)]
        rows = ({"sample_id": sample["id"], "model": "joined", "hypothesis": text} for text in long)
        path = folder / f"joined-{joined}.jsonl"
        path.write_text("\n".join(map(json.dumps, rows)))
        command = _import_command(path, sample_file, path.with_suffix(".db"))
        output, started = io.StringIO(), time.process_time()
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            status = run(command)
        if status:
            raise SystemExit(f"the import failed:\n{output.getvalue()[-2000:]}")
        return sum(map(len, long)), time.process_time() - started

    read(1)  # Loads the embedding model.
    (short_size, short_cpu), (long_size, long_cpu) = read(FEW_JOINED), read(MANY_JOINED)
    longer, slower = long_size / short_size, long_cpu / short_cpu
    return (
        f"growth: answers {longer:.1f}x as long take {slower:.1f}x the CPU, "
        f"a ratio of {slower / longer:.2f} (linear is 1 or less)"
    )


def _import_command(answers: Path, samples: Path, database: Path) -> list[str]:
    options = ["--samples", str(samples), "--name", "recorded", "--db", str(database)]
    return ["import", str(answers), *options]


def benchmark(name: str, folder: Path, categoriser: str) -> Iterator[str]:
    answers, samples = (DATA / f"{name}.{part}.jsonl.gz" for part in ("answers", "samples"))
    database = folder / "recorded.db"
    command = [*_import_command(answers, samples, database), "--categoriser", categoriser]
    usage = measure(*WITHOUT_STORIES, *command, folder=folder)
    cells = load_cells(db=database)
    yield from figures(cells, SETS[name])
    count = cells["answers"].sum()
    cpu_ms = usage.cpu_s / count * 1000
    if categoriser == "none":
        yield f"CPU with no categoriser: {cpu_ms:.1f} ms an answer, of {count}"
        return
    yield f"CPU: {cpu_ms:.1f} ms an answer, of {count}{_target(20, cpu_ms <= 20)}"
    command = _import_command(answers, samples, folder / "stories.db")
    more_ms = measure(*WITH_STORIES, *command, folder=folder).cpu_s / count * 1000 - cpu_ms
    yield f"CPU for stories: {more_ms:.1f} ms more{_target(60, more_ms <= 60)}"
    yield growth(answers, samples, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", choices=SETS, help="default: all three")
    parser.add_argument(
        "--categoriser",
        choices=["embedding", "none"],
        default="embedding",
        help="none is quicker, and gives the same places and overlap; growth is then left out",
    )
    options = parser.parse_args()
    if not DATA.is_dir():
        print("Skipped: the third-party answers are not at ../shared/recorded-answers")
        return
    for name in options.set or SETS:
        with tempfile.TemporaryDirectory() as folder:
            for line in benchmark(name, Path(folder), options.categoriser):
                print(f"{name}  {line}", flush=True)


if __name__ == "__main__":
    main()
