"""Reads the small files that describe setups: configs, prompts and category lists."""

import json
import tomllib
from pathlib import Path
from typing import Any

from evaluator.errors import InputError
from evaluator.setups.categories import spelling


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not text; save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def read_template(path: Path) -> str:
    template = read_text(path).replace("\r\n", "\n")
    if not template.strip():
        raise InputError(f"{path}: the prompt is empty")
    return template


def read_categories(path: Path) -> dict[str, str]:
    """Each name with its description, as TOML or JSON, at the top or under `categories`."""
    try:
        table = json.loads(read_text(path)) if path.suffix == ".json" else read_toml(path)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    try:
        return checked_categories(table.get("categories", table) if isinstance(table, dict) else ())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def checked_categories(table: object) -> dict[str, str]:
    if not isinstance(table, dict):
        raise InputError('categories: write each as name = "description"')
    seen: dict[str, str] = {}
    for name, description in table.items():
        if not (name.strip() and isinstance(description, str) and description.strip()):
            raise InputError(f"categories.{name}: needs a description, in quotes")
        # A reply's category is matched whatever its letter case and spaces.
        twin = seen.setdefault(spelling(name), name)
        if twin != name:
            raise InputError(f"categories: {twin!r} and {name!r} cannot be told apart")
    return table
