"""Samples as users write them: rows of a file, or folders, with their screenshots."""

import base64
import json
import logging
import re
from pathlib import Path, PurePath
from typing import Any

from pydantic import ValidationError

from evaluator.common.errors import InputError, first_problem
from evaluator.crashes.logs import last_sample
from evaluator.crashes.sample import Sample, Screenshot, Truth
from evaluator.inputs import limits
from evaluator.inputs.folders import files_under
from evaluator.inputs.rows import Record, column_name, find_header, list_cell, read_records
from evaluator.inputs.text import BinaryFileError, read_text

_TRACE_FILE = "trace.txt"
_SETTINGS_FILE = "sample.json"
_MEDIA_TYPES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}

_FIELDS = frozenset(Sample.model_fields)
_STRUCTURED = ("sources", "excerpts", "truth", "reproduction", "rubric", "metadata")
_TRUTH_COLUMNS = {f"truth_{key}": key for key in ("category", "locations", "fix_commit")}
COLUMNS = _FIELDS | {"sample_id", *_TRUTH_COLUMNS}

_OPENING_CHARACTERS = 2**20
_OPENING_LINES = 50
_FIRST_OBJECT = re.compile(r"(?:\s++|(?:#|//|```)[^\n]*+)*+\[?\s*+(?=\{)")
_KEY = re.compile(r"(?<!\w)(\w{1,20}+)[\"'”]?\s*+:")
_LOG_KEYS = frozenset(
    {"level", "severity", "msg", "message", "timestamp", "time", "@timestamp", "log", "status"}
    | {"errortype", "error", "err", "exception", "class", "stack", "stacktrace", "traceback"}
    | {"entries", "platform", "event", "events", "data", "@t", "@x", "ts", "text"}
)
_TRACING_ID = re.compile(r"(?:projects/[^/]++/traces/)?[\da-f-]{16,}+")
_ID_KEYS = frozenset({"id", "sample_id"})
_SAMPLE_KEYS = frozenset({"sources", "truth", "question", "screenshots"})

_log = logging.getLogger(__name__)


def holds_samples(text: str, name: str) -> bool:
    """Whether this is a samples file and not a log. A damaged one counts, to get its error."""
    suffix = PurePath(name.removesuffix(".gz")).suffix.lower()
    lines = re.split(r"\r\n?|\n", text[:_OPENING_CHARACTERS], maxsplit=_OPENING_LINES)
    start = _FIRST_OBJECT.match(text)
    first = _object_at(text, start.end()) if start else None
    if first is not None:
        return _are_sample_keys(_row_keys(first))
    if start and _are_sample_keys(_keys_in_broken_json(text[start.end() : start.end() + 2000])):
        return True
    later = [row for line in lines[:_OPENING_LINES] if (row := _object_at(line, 0))]
    if suffix in (".jsonl", ".ndjson") and text.strip():
        return not later or _are_sample_keys(_row_keys(later[0]))
    return bool(re.fullmatch(r"\s*+\[\s*+\]\s*+", text)) or _is_sheet(lines, suffix)


def _object_at(text: str, start: int) -> dict[str, object] | None:
    try:
        value = json.JSONDecoder(strict=False).raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _row_keys(first: dict[str, object]) -> set[str]:
    """The object's keys, or those of its rows in `{"samples": [...]}`."""
    if COLUMNS.isdisjoint(first):
        for rows in first.values():
            if isinstance(rows, list) and rows and isinstance(rows[0], dict) and "trace" in rows[0]:
                return set(rows[0])
    keys = {column_name(key, COLUMNS) for key in list(first)[:200]}
    names_a_request = _TRACING_ID.fullmatch(str(first.get("trace"))[:200])
    return keys - {"trace"} if names_a_request else keys


def _keys_in_broken_json(text: str) -> set[str]:
    return {key.lower() for key in _KEY.findall(text)} & (_ID_KEYS | {"trace", "level", "msg"})


def _are_sample_keys(keys: set[str]) -> bool:
    """Loggers have `id` and `trace` fields too, beside a level or a message."""
    marks = bool(keys & _ID_KEYS) + ("trace" in keys) + bool(keys & _SAMPLE_KEYS)
    if marks == 2 and {"level", "msg"} <= keys:
        return False
    return marks >= 2 or (marks == 1 and not keys & (_LOG_KEYS | _SAMPLE_KEYS))


def _is_sheet(lines: list[str], suffix: str) -> bool:
    header = find_header(lines, COLUMNS)
    found = header[2] if header else set()
    is_table = suffix in (".csv", ".tsv")
    if "trace" in found:
        return is_table or bool(found & (_ID_KEYS | _SAMPLE_KEYS))
    is_log = re.search(r"(?i)message|_raw|payload|exception|\blog\b", lines[0][:2000])
    return is_table and bool(found & _ID_KEYS) and not is_log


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
    for key in [key for key in ("commit", "tests_commit", "group") if key in fields]:
        if name_or_hash := _name(fields[key]):
            fields[key] = name_or_hash
        else:
            extra[key] = fields.pop(key)
    if "tests" in fields:
        tests = list_cell(fields["tests"]) if isinstance(fields["tests"], str) else fields["tests"]
        if isinstance(tests, list | tuple) and all(isinstance(test, str) for test in tests):
            fields["tests"] = tests
        else:
            extra["tests"] = fields.pop("tests")
    _gather_truth(fields, extra)
    if "screenshots" in fields:
        shots = fields["screenshots"]
        fields["screenshots"] = [
            _screenshot(s, folder) for s in (shots if isinstance(shots, list) else [shots])
        ]
    if extra and isinstance(fields.setdefault("metadata", {}), dict):
        fields["metadata"] = extra | fields["metadata"]
    _set_id(fields, name)
    try:
        return Sample(**fields)
    except ValidationError as error:
        raise InputError(first_problem(error)) from error


def _is_empty(value: object) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and not value.strip())


def _name(value: object) -> str | None:
    """An id, a short hash or a group may be all digits, and so be written as a number."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # pandas writes 7 as 7.0 in a column that has gaps.
    return str(value).strip() if type(value) in (str, int) else None


def _set_id(fields: dict[str, Any], name: str) -> None:
    given = fields.pop("sample_id", None)
    given = fields.get("id", given)
    if given is None and isinstance(fields["trace"], str):
        crash = last_sample(fields["trace"], name)
        fields |= {"id": crash.id, "fingerprint": crash.fingerprint}
    else:
        fields["id"] = _name(given) or (str(given) if isinstance(given, float) else given)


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
    known = {key: truth.pop(key) for key in Truth.model_fields if key in truth}
    if truth and not known:
        raise InputError(f"truth has {', '.join(truth)}, but no category, locations or fix_commit")
    if truth:
        extra["truth"] = truth
    if "locations" in known:
        known["locations"] = list_cell(known["locations"])
    if "fix_commit" in known:
        known["fix_commit"] = _name(known["fix_commit"]) or known["fix_commit"]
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


def is_sample_folder(folder: Path) -> bool:
    """Whether the folder is one sample. A `trace.txt` among other logs is just a log."""
    if not (folder / _TRACE_FILE).is_file():
        return False
    if (folder / _SETTINGS_FILE).is_file() or (folder / "src").is_dir():
        return True
    others = (path for path in folder.iterdir() if path.name != _TRACE_FILE)
    return not any(path.suffix in (".log", ".txt", ".xml", ".json", ".jsonl") for path in others)


def load_sample_folder(folder: Path) -> Sample:
    settings = _settings(folder / _SETTINGS_FILE)
    sources = _texts(folder / "src")
    values = {
        **settings,
        "id": settings.get("id") or folder.resolve().name,
        "trace": _text(folder / _TRACE_FILE),
        "sources": sources or settings.get("sources"),
    }
    if run := values.pop("run", None):
        if not isinstance(run, dict):
            raise InputError(
                f'{folder / _SETTINGS_FILE}: run is an object, such as {{"command": [...]}}'
            )
        files = sources | _texts(folder / "harness")
        values["reproduction"] = {**run, "files": files, "fixed_files": _texts(folder / "fix")}
    try:
        return sample_from_values(values, folder, str(folder))
    except InputError as error:
        raise InputError(f"{folder}: {error}") from error


def _settings(path: Path) -> dict[str, Any]:
    records = list(read_records(path, expected_columns={*COLUMNS, "run"})) if path.is_file() else []
    if len(records) > 1:
        raise InputError(f"{records[1].where}: a sample folder's settings are one JSON object")
    return records[0].values if records else {}


def _text(path: Path) -> str:
    """Git changes line ends on Windows, and that must not change the sample."""
    return read_text(path).replace("\r\n", "\n")


def _texts(folder: Path) -> dict[str, str]:
    texts = {}
    for path in files_under(folder) if folder.is_dir() else ():
        try:
            texts[path] = _text(folder / path)
        except BinaryFileError:
            _log.info("Skipping %s, which is not text", folder / path)
    return texts


def _screenshot(reference: object, folder: Path | None) -> Screenshot:
    """A path is relative to `folder`, and refused without one. The bytes give the media type."""
    if isinstance(reference, dict) and isinstance(reference.get("base64_data"), str):
        name, data = "a screenshot", _decoded(reference["base64_data"])
    elif not isinstance(reference, str):
        raise InputError(f"a screenshot is a path or a data URL, not {str(reference)[:40]}")
    elif reference.startswith("data:"):
        name, data = "a screenshot's data URL", _decoded(reference.partition(",")[2])
    elif folder is None:
        raise InputError("a sample that is not in a file gives its screenshots as data URLs")
    else:
        name = f"screenshot {reference[:200]}"
        data = _file_bytes(reference, folder, name)
    if len(data) > limits.MAX_SCREENSHOT_BYTES:
        raise limits.too_large(name, limits.MAX_SCREENSHOT_BYTES, "crop it or scale it down")
    for media_type, signature in _MEDIA_TYPES.items():
        if re.match(signature, data, re.DOTALL):
            return Screenshot(media_type=media_type, base64_data=base64.b64encode(data).decode())
    raise InputError(f"{name} is not a PNG, JPEG, GIF or WebP image")


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise InputError("a screenshot's data is not valid base64") from error


def _file_bytes(reference: str, folder: Path, name: str) -> bytes:
    if "://" in reference:
        raise InputError(f"{name} is not fetched; save it beside the sample and give its path")
    try:
        path = (folder / reference.replace("\\", "/")).resolve()
        # A samples file from someone else must not be able to send off the user's pictures.
        if not path.is_relative_to(folder.resolve()):
            raise InputError(f"{name} lies outside {folder}; copy it there")
        if not path.is_file():
            raise InputError(f"{name} does not exist in {folder}")
        with path.open("rb") as stream:
            return stream.read(limits.MAX_SCREENSHOT_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read: {error}") from error
