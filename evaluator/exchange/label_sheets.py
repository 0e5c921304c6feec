"""Writes labels and outcomes to a CSV sheet, with empty rows to fill in."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from evaluator.common.files import replacing
from evaluator.exchange.label_import import (
    COLUMNS,
    KEY_PREFIX,
    OMITTED,
    Counts,
    check_sheet_replaceable,
)
from evaluator.inputs.rows import list_cell, write_csv
from evaluator.results.cache import CellAgreement, read_cell
from evaluator.store.cells import Cell
from evaluator.store.database import Database
from evaluator.store.decisions import all_outcomes
from evaluator.store.labels import (
    VERDICT_WORDS,
    Label,
    all_labels,
    crash_labels,
    hypothesis_key,
)
from evaluator.store.samples import load_sample
from evaluator.store.sweeps import StoredSetup

_TRACE_END = 1000


def export_labels(
    database: Database, path: Path, *, blank: bool = False, force: bool = False
) -> Counts:
    """Every label, an empty row for each crash without one, and every outcome.

    `blank` gives only an empty row for each crash, for an independent second opinion.
    """
    check_sheet_replaceable(database, path, force=force)
    counts = Counts()
    rows = _label_rows(database, blank, counts)
    with replacing(path) as draft:
        write_csv(draft, COLUMNS, rows if blank else chain(rows, _outcome_rows(database, counts)))
    return counts


def representative_hypotheses(
    database: Database, stored: StoredSetup, cells: Sequence[CellAgreement]
) -> dict[Cell, str]:
    """The hypothesis whose verdict decides whether each cell's cause is right."""
    return {
        cell.cell: answer.hypothesis
        for cell in cells
        for answer in read_cell(database, stored, cell.cell, stories=False).answers
        if answer.repeat == cell.agreement.representative and answer.hypothesis
    }


def write_sheet(
    database: Database,
    path: Path,
    cells: Sequence[Cell],
    hypotheses: Mapping[Cell, str],
    *,
    ask_truth: bool,
) -> None:
    """A sheet of these cells' crashes, with their labels so far.

    The hypotheses come last, so that they do not sway whoever gives the true places.
    """
    truth_rows, verdict_rows = [], []
    for cell in cells:
        trace = load_sample(database, cell.sample_row).trace
        crash = _crash_cells(cell.crash_key, cell.sample_id, trace)
        labels = crash_labels(database, cell.crash_key)
        truths = [crash | _label_cells(label) for label in labels if not label.hypothesis]
        truth_rows += truths or ([crash] if ask_truth else [])
        if hypothesis := hypotheses.get(cell):
            verdicts = [
                crash | _label_cells(label)
                for label in labels
                if hypothesis_key(label.hypothesis) == hypothesis_key(hypothesis)
            ]
            verdict_rows += verdicts or [crash | {"hypothesis": hypothesis}]
    with replacing(path) as draft:
        write_csv(draft, COLUMNS, truth_rows + verdict_rows)


def _crash_cells(key: str, sample_id: str, trace: str = "") -> dict[str, Any]:
    return {"sample_id": sample_id, "crash": KEY_PREFIX + key, "trace": shortened_trace(trace)}


def _label_rows(database: Database, blank: bool, counts: Counts) -> Iterator[dict[str, Any]]:
    by_crash: dict[str, list[Label]] = defaultdict(list)
    for label in () if blank else all_labels(database):
        by_crash[label.crash_key].append(label)
    crashes = database.execute(
        "SELECT crash_key, min(name), json_extract(body, '$.trace') FROM samples"
        " GROUP BY crash_key ORDER BY 2, 1"
    )
    for key, sample_id, trace in crashes:
        crash = _crash_cells(key, sample_id, trace)
        labels = by_crash.pop(key, [])
        counts.labels += len(labels)
        counts.unlabelled += not labels
        yield from [crash | _label_cells(label) for label in labels] or [crash]
    for label in chain.from_iterable(by_crash.values()):
        counts.labels += 1
        yield _crash_cells(label.crash_key, label.sample_id) | _label_cells(label)


def _outcome_rows(database: Database, counts: Counts) -> Iterator[dict[str, Any]]:
    for outcome, decision in all_outcomes(database):
        counts.outcomes += 1
        row = vars(outcome) | {"labelled_at": outcome.recorded_at}
        if decision:
            crash, diagnosis = decision["crash"], decision["diagnosis"]
            row |= {"sample_id": crash["id"], "trace": shortened_trace(crash["trace"])}
            row["hypothesis"] = diagnosis and diagnosis["hypothesis"]
            if decision["verdict"] == "locate":
                row["hypothesis"] = f"The fault is in one of: {locations_text(decision['places'])}"
        yield row


def _label_cells(label: Label) -> dict[str, Any]:
    return {
        "category": label.category,
        "locations": locations_text(label.locations),
        "fix_commit": label.fix_commit,
        "cannot_tell": "yes" if label.cannot_tell else None,
        "hypothesis": label.hypothesis,
        "verdict": VERDICT_WORDS[label.confirmed],
        "author": label.author,
        "labelled_at": label.labelled_at,
    }


def locations_text(locations: Sequence[str]) -> str:
    """Text that `list_cell` reads back as the same list."""
    readable = "; ".join(locations)
    return (
        readable
        if list_cell(readable) == [*locations]
        else json.dumps(locations, ensure_ascii=False)
    )


def shortened_trace(trace: str) -> str:
    """Keep both ends, as some languages print the error first and some last."""
    if len(trace) <= 2 * _TRACE_END:
        return trace
    return trace[:_TRACE_END] + OMITTED + trace[-_TRACE_END:]
