"""Makes a sample of one row of a samples file."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evaluator.crashes.logs import samples_from_log
from evaluator.crashes.records import Record, list_cell
from evaluator.crashes.sample import Sample
from evaluator.crashes.screenshots import load_screenshot
from evaluator.errors import InputError, first_problem

_FIELDS = frozenset(Sample.model_fields)
_STRUCTURED = ("sources", "excerpts", "truth", "reproduction", "rubric", "metadata")
_TRUTH_COLUMNS = {"truth_category": "category", "truth_locations": "locations"}
COLUMNS = _FIELDS | {"sample_id", *_TRUTH_COLUMNS}


def sample_from_record(record: Record, folder: Path | None) -> Sample:
    try:
        values = _from_cells(record.values) if record.from_spreadsheet else record.values
        return sample_from_values(values, folder, record.where)
    except InputError as error:
        raise InputError(f"{record.where}: {error}") from error


def sample_from_values(values: dict[str, Any], folder: Path | None, name: str) -> Sample:
    """An omitted, null or empty field is absent. Unknown keys are kept as metadata."""
    fields = {
        key: value for key, value in values.items() if key in COLUMNS and not _is_empty(value)
    }
    extra = {key: value for key, value in values.items() if key not in COLUMNS}
    if "trace" not in fields:
        keys = ", ".join(list(values)[:12])
        missing = f"no trace among {keys}; put the crash's text under the name trace"
        raise InputError("the trace is empty" if "trace" in values else missing)
    if isinstance(fields["trace"], list) and all(isinstance(v, str) for v in fields["trace"]):
        fields["trace"] = "\n".join(line.removesuffix("\n") for line in fields["trace"])
    if not isinstance(fields.get("fingerprint", ""), str):
        extra["fingerprint"] = fields.pop("fingerprint")  # Sentry's is a list.
    _gather_truth(fields, extra)
    if "screenshots" in fields:
        shots = fields["screenshots"]
        fields["screenshots"] = [
            load_screenshot(s, folder) for s in (shots if isinstance(shots, list) else [shots])
        ]
    if extra and isinstance(fields.setdefault("metadata", {}), dict):
        fields["metadata"] = extra | fields["metadata"]
    _settle_id(fields, name)
    try:
        return Sample(**fields)
    except ValidationError as error:
        raise InputError(first_problem(error)) from error


def _is_empty(value: object) -> bool:
    return (
        value is None
        or value == []
        or value == {}
        or (isinstance(value, str) and not value.strip())
    )


def _settle_id(fields: dict[str, Any], name: str) -> None:
    given = fields.pop("sample_id", None)
    given = fields.get("id", given)
    if isinstance(given, float) and given.is_integer():
        given = int(given)  # pandas writes 7 as 7.0 in a column that has gaps.
    if given is None and isinstance(fields["trace"], str):
        crash = samples_from_log(fields["trace"], name)[-1]
        fields |= {"id": crash.id, "fingerprint": crash.fingerprint}
    else:
        fields["id"] = str(given).strip() if type(given) in (str, int, float) else given


def _gather_truth(fields: dict[str, Any], extra: dict[str, Any]) -> None:
    flat = {key: fields.pop(column) for column, key in _TRUTH_COLUMNS.items() if column in fields}
    truth = fields.pop("truth", {})
    if not isinstance(truth, dict):
        raise InputError(
            'truth is an object, such as {"category": "other", "locations": ["a.py:3"]}'
        )
    truth = {key: value for key, value in (flat | truth).items() if not _is_empty(value)}
    if "location" in truth and "locations" not in truth:
        truth["locations"] = truth.pop("location")
    known = {key: truth.pop(key) for key in ("category", "locations") if key in truth}
    if truth and not known:
        raise InputError(f"truth has {', '.join(truth)}, but neither category nor locations")
    if truth:
        extra["truth"] = truth
    if "locations" in known:
        known["locations"] = list_cell(known["locations"])
    if isinstance(known.get("category"), str):
        known["category"] = known["category"].strip()
    if known:
        fields["truth"] = known


def _from_cells(cells: dict[str, Any]) -> dict[str, Any]:
    values = {column: cell for column, cell in cells.items() if cell.strip() or column == "trace"}
    for column in _STRUCTURED:
        if column in values:
            try:
                values[column] = json.loads(values[column], strict=False)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"the {column} cell must hold JSON, not {values[column][:40]!r}"
                ) from error
    if "screenshots" in values and not values["screenshots"].startswith("data:"):
        values["screenshots"] = list_cell(values["screenshots"])
    return values
