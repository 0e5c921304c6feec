"""Loads a sample that is a folder: `trace.txt`, and optionally `sample.json`, `src/` and `fix/`."""

import logging
from pathlib import Path
from typing import Any

from evaluator.crashes.decoding import BinaryFileError, read_text
from evaluator.crashes.listing import files_under
from evaluator.crashes.records import read_records
from evaluator.crashes.sample import Sample
from evaluator.crashes.sample_rows import COLUMNS, sample_from_values
from evaluator.errors import InputError

TRACE_FILE = "trace.txt"
SETTINGS_FILE = "sample.json"

_log = logging.getLogger(__name__)


def is_sample_folder(folder: Path) -> bool:
    """A `trace.txt` among other logs is one of those logs."""
    if not (folder / TRACE_FILE).is_file():
        return False
    if (folder / SETTINGS_FILE).is_file() or (folder / "src").is_dir():
        return True
    others = (path for path in folder.iterdir() if path.name != TRACE_FILE)
    return not any(path.suffix in (".log", ".txt", ".xml", ".json", ".jsonl") for path in others)


def load_sample_folder(folder: Path) -> Sample:
    settings = _settings(folder / SETTINGS_FILE)
    sources = _texts(folder / "src")
    values = {
        **settings,
        "id": settings.get("id") or folder.resolve().name,
        "trace": _text(folder / TRACE_FILE),
        "sources": sources or settings.get("sources"),
    }
    if run := values.pop("run", None):
        if not isinstance(run, dict):
            raise InputError(
                f'{folder / SETTINGS_FILE}: run is an object, such as {{"command": [...]}}'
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
