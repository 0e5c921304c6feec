"""Reads setups from a TOML file."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from unicodedata import normalize

from evaluator.errors import InputError
from evaluator.setups.files import checked_categories, read_template, read_toml
from evaluator.setups.naming import name_setups
from evaluator.setups.setup import Setup
from evaluator.setups.validation import build_setup

_SHARED_KEYS = ("categories", "categoriser", "judge")
_NUMBER_KEYS = ("temperature", "max_tokens", "context_tokens", "timeout_s")
_TOP_KEYS = ("setup", "cutoffs", *_SHARED_KEYS)
_SETUP_KEYS = sorted(Setup.model_fields.keys() - {"examples", "imported", "template"} | {"prompt"})


def load_config(
    path: Path, names: Sequence[str] = (), overrides: Mapping[str, Any] | None = None
) -> list[Setup]:
    """The file's setups, or those named. `overrides` replace values of every setup."""
    document = read_toml(path)
    try:
        setups = name_setups(_setups(document, path.parent, overrides or {}))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    known = {_tidy(setup.name): setup for setup in setups}
    names = [_tidy(name) for name in names]
    for name in names:
        if name not in known:
            raise InputError(f"{path} has no setup {name!r}; it has {', '.join(known)}")
    return [known[name] for name in dict.fromkeys(names)] or setups


def load_cutoffs(path: Path) -> dict[str, float]:
    """The cut-offs between patterns that the file sets, if any."""
    table = read_toml(path).get("cutoffs", {})
    try:
        _check_keys(table, ("certainty", "jaccard", "consensus"))
        for name, value in table.items():
            if type(value) not in (int, float) or not 0 <= value <= 1:
                raise InputError(f"{name}: must be a number from 0 to 1")
    except InputError as error:
        raise InputError(f"{path}: cutoffs: {error}") from None
    return {name: float(value) for name, value in table.items()}


def _setups(document: dict[str, Any], folder: Path, overrides: Mapping[str, Any]) -> list[Setup]:
    _check_keys(document, _TOP_KEYS)
    tables = document.get("setup")
    if not isinstance(tables, list) or not tables:
        raise InputError("no setup: begin each with a line [[setup]], in double brackets")
    shared = _values({key: document[key] for key in _SHARED_KEYS if key in document}, folder)
    setups = []
    for number, table in enumerate(tables, start=1):
        try:
            setups.append(build_setup(_merged(shared | _values(table, folder), overrides)))
        except InputError as error:
            name = table.get("name") if isinstance(table, dict) else None
            raise InputError(f"setup {name or number!r}: {error}") from None
    return setups


def _merged(values: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = values | dict(overrides)
    for key in ("price", "limits"):
        if key in overrides and isinstance(values.get(key), dict):
            merged[key] = values[key] | overrides[key]
    return merged


def _values(table: Any, folder: Path) -> dict[str, Any]:
    _check_keys(table, _SETUP_KEYS)
    values = dict(table)
    if isinstance(values.get("name"), str):
        values["name"] = _tidy(values["name"])
    if "prompt" in values:
        values["template"] = read_template(folder / str(values.pop("prompt")))
    if "categories" in values:
        checked_categories(values["categories"])
    if type(values.get("version")) in (int, float):
        raise InputError("version: write it in quotes, or 2.10 would be read as 2.1")
    for key in _NUMBER_KEYS:
        if isinstance(values.get(key), bool):
            raise InputError(f"{key}: write a number, or leave it out")
    if "judge" in values:
        judge = values["judge"]
        try:
            named = {"model": judge} if isinstance(judge, str) else _values(judge, folder)
            values["judge"] = build_setup(named)
        except InputError as error:
            raise InputError(f"judge: {error}") from None
    return values


def _tidy(name: str) -> str:
    """As the names of imported rows are, so that the two match."""
    return normalize("NFC", name.strip())


def _check_keys(table: Any, known: Sequence[str]) -> None:
    if not isinstance(table, dict):
        raise InputError("must be a table")
    for key in table:
        if key == "api_key":
            raise InputError("api_key: put the key in a variable, and name that in api_key_env")
        if key not in known:
            close = get_close_matches(key, known, n=1)
            cure = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(f"unknown key {key!r}; {cure}")
