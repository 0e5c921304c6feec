"""How well `driftgate import --arm free-text` reads real answers of recent assistants.

The reader was tuned on these answers.
"""

import argparse
import gzip
import json
import re
import tempfile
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
    yield _row("Notes that blame a file that they patched", answers["blamed"])
    yield _row("Cells whose place can be judged", cells["region_correct"].notna())
    yield _row('Causes that open as their "Root cause" section does', answers["opens"])


def cause_figures(folder: Path) -> Iterator[str]:
    cells = pd.DataFrame(_rows("causes")).groupby(["sample_id", "model"])
    all_right = cells.filter(lambda cell: cell["cause_right"].sum() == 3)
    database = _imported("causes", all_right.to_dict("records"), folder, text_models=True)
    steady = load_cells(db=database)["entropy"].eq(0)
    yield _row("Cells with three right explanations whose entropy is 0", steady)


def _row(title: str, marks: pd.Series) -> str:
    known = marks.dropna().astype(bool)
    share = f"{known.sum()} of {len(known)} ({known.mean():.0%})"
    return f"| {title} | {share if known.mean() >= TARGET else f'**{share}, a miss**'} |"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    if not DATA.is_dir():
        print("Skipped: the third-party answers are not at ../shared/recent-answers")
        return
    print(f"| Measure (target {TARGET:.0%}) | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for figures in (agent_figures, cause_figures):
            for line in figures(Path(folder)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
