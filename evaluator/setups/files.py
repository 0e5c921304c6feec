"""Reads the small files that describe setups: configs, prompts and category lists."""

import json
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from evaluator.crashes.decoding import read_text
from evaluator.errors import InputError
from evaluator.setups.categories import spelling


def read_toml(path: Path) -> dict[str, Any]:
    text = re.sub(r"\r\n?", "\n", read_text(path))
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}{_pasted_cause(text, error)}") from None


def _pasted_cause(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Web pages and word processors put in characters that look like the right ones."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    odd = re.search("[\xa0\u200b“”‘’]", line)
    return f"; the line holds a {unicodedata.name(odd[0]).lower()}, so retype it" if odd else ""


def read_template(path: Path) -> str:
    template = read_text(path).replace("\r\n", "\n")
    if not template.strip():
        raise InputError(f"{path}: the prompt is empty")
    return template


def read_categories(path: Path) -> dict[str, str]:
    """Each name with its description, as TOML or JSON, at the top or under `categories`."""
    is_json = path.suffix.lower() == ".json"
    try:
        table = json.loads(read_text(path)) if is_json else read_toml(path)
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
