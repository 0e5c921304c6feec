"""How well `driftgate import --arm free-text` reads real answers of recent assistants."""

import argparse
import gzip
import json
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.recorded_answers import WITHOUT_STORIES
from benchmarks.sweep_rig import DRIFTGATE, measure
from evaluator import load_answers, load_cells

DATA = Path(__file__).resolve().parents[2] / "shared" / "recent-answers"
TARGET = 0.9
_TEXT_KEYS = ("sample_id", "model", "repeat", "response")
_ROOT_CAUSE = re.compile(r"^#+ *root cause.*\n\s*((?:.+\n?)+)", re.IGNORECASE | re.MULTILINE)

Row = dict[str, Any]


def _rows(name: str) -> list[Row]:
    with gzip.open(DATA / f"{name}.answers.jsonl.gz", "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def _imported(name: str, rows: Sequence[Row], folder: Path, *, text_models: bool) -> Path:
    """The database of an import of the text alone: no patch, verdict or test result."""
    answers, database = folder / f"{name}.jsonl", folder / f"{name}.db"
    answers.write_text("\n".join(json.dumps({key: row[key] for key in _TEXT_KEYS}) for row in rows))
    samples = DATA / f"{name}.samples.jsonl.gz"
    command = ("import", answers, "--samples", samples, "--arm", "free-text", "--name", name)
    program = DRIFTGATE if text_models else WITHOUT_STORIES
    options = () if text_models else ("--categoriser", "none")
    measure(*program, *command, "--db", database, *options, folder=folder)
    return database


def blames_patched_file(regions: Sequence[str], patch: str) -> bool:
    """By the paths alone. A file that the trace also names goes by the end of its path."""
    patched = re.findall(r"^diff --git a/.* b(/.*)$", patch, re.MULTILINE)
    blamed = [f"/{region.partition(':')[0]}" for region in regions]
    return any(path.endswith(file) for path in patched for file in blamed)


def opens_with_first_sentence(cause: str, note: str) -> bool | None:
    """None without a "Root cause" section. This uses none of the reader's code, to check it."""
    section = _ROOT_CAUSE.search(note)
    if not section:
        return None
    first = re.split(r"(?<!e\.g)(?<!i\.e)[.!?][*\"')]*\s", section[1].strip())[0]
    expected = re.findall(r"\w+", re.sub(r"(?m)^\s*\d+\. ", "", first))
    return re.findall(r"\w+", cause)[: len(expected)] == expected


def is_held_out(sample_id: str) -> bool:
    """The reader was developed on the other half of the issues."""
    return bool(zlib.crc32(sample_id.encode()) % 2)


def agent_figures(folder: Path) -> Iterator[str]:
    rows = _rows("agents")
    database = _imported("agents", rows, folder, text_models=False)
    answers, cells = load_answers(db=database), load_cells(db=database)
    patches = {(row["sample_id"], row["response"]): row["patch"] for row in rows}
    answers["blamed"] = [
        blames_patched_file(one.regions or (), patches[one.sample_id, one.response])
        for one in answers.itertuples()
    ]
    answers["opens"] = [
        opens_with_first_sentence(cause, note)
        for cause, note in zip(answers["cause"].fillna(""), answers["response"], strict=True)
    ]
    cells["judged"] = cells["region_correct"].notna()
    yield _by_half("Notes that blame a file that they patched", answers, "blamed")
    yield _by_half("Cells whose place can be judged", cells, "judged")
    yield _by_half('Causes that open as their "Root cause" section does', answers, "opens")


def cause_figures(folder: Path) -> Iterator[str]:
    cells = pd.DataFrame(_rows("causes")).groupby(["sample_id", "model"])
    all_right = cells.filter(lambda cell: cell["cause_right"].sum() == 3)
    database = _imported("causes", all_right.to_dict("records"), folder, text_models=True)
    share = _share(load_cells(db=database)["entropy"].eq(0), TARGET)
    yield f"| Cells with three right explanations whose entropy is 0 | {share} | | |"


def _by_half(title: str, frame: pd.DataFrame, column: str) -> str:
    known = frame[frame[column].notna()]
    marks, held_out = known[column].astype(bool), known["sample_id"].map(is_held_out)
    shares = _share(marks, TARGET), _share(marks[~held_out]), _share(marks[held_out])
    return f"| {title} | {' | '.join(shares)} |"


def _share(marks: pd.Series, target: float = 0) -> str:
    text = f"{marks.sum()} of {len(marks)} ({marks.mean():.0%})"
    return text if marks.mean() >= target else f"**{text}, a miss**"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not DATA.is_dir():
        print("Skipped: the third-party answers are not at ../shared/recent-answers")
        return
    print(f"| Measure (target {TARGET:.0%}) | All | Developed on | Held out |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for figures in (agent_figures, cause_figures):
            for line in figures(Path(folder)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
