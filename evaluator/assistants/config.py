"""Builds setups from a TOML file or the user's values, and refuses one that would mislead."""

import base64
import json
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError

from evaluator.assistants.agents import AGENT_DEFAULTS
from evaluator.assistants.kinds import is_agent, kind_of
from evaluator.assistants.naming import name_setups
from evaluator.common.errors import InputError, first_problem
from evaluator.inputs import limits
from evaluator.inputs.rows import is_too_deep
from evaluator.inputs.text import read_text
from evaluator.setups.categories import spelling
from evaluator.setups.independence import check_independence
from evaluator.setups.keys import refuse_stored_keys
from evaluator.setups.setup import Price, Setup

_SHARED_KEYS = ("categories", "categoriser", "judge")
_NUMBER_KEYS = ("temperature", "max_tokens", "context_tokens", "timeout_s", "max_request_cost")
_TOP_KEYS = ("setup", "cutoffs", *_SHARED_KEYS)
_SETUP_KEYS = sorted(Setup.model_fields.keys() - {"examples", "imported", "template"} | {"prompt"})


def build_setup(values: Mapping[str, Any]) -> Setup:
    """An unnamed setup has its model's name until `name_setups` gives it one."""
    model = str(values.get("model"))
    kind, defaults = kind_of(model), AGENT_DEFAULTS if is_agent(model) else {}
    try:
        setup = Setup.model_validate({"name": values.get("model"), **defaults, **values})
    except ValidationError as error:
        problem = first_problem(error)
        if "name" not in values and problem.startswith("name:"):
            problem = "model: a model's name is required"
        raise InputError(problem) from None
    setup = _with_login_as_header(setup)
    refuse_stored_keys(setup)
    _check_params(setup)
    _check_price(setup.price)
    if setup.prompt_arm.asks_for_fix and not kind.makes_own_requests:
        raise InputError(f"the arm {setup.arm} needs an agent that edits files: agent: or cmd:")
    if setup.max_request_cost and not kind.makes_own_requests:
        raise InputError("max_request_cost is for your own assistant; give a model max_tokens")
    if setup.categoriser == "judge" and setup.judge is None:
        raise InputError("the categoriser is 'judge', but no judge is named")
    if len(setup.categories) < 2:
        raise InputError("categories: at least two are needed, or every answer would agree")
    return setup


def _with_login_as_header(setup: Setup) -> Setup:
    """Move `user:password@` out of the address, which is stored, into a header, which is not."""
    field = "model" if kind_of(setup.model).name_is_address else "api_base"
    if field == "model" and setup.api_base:
        raise InputError("api_base: the model's name is its address already")
    if getattr(setup, field) is None:
        return setup
    try:
        address = urlsplit(getattr(setup, field))
        usable = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError(f"{field}: write a whole address, such as http://127.0.0.1:8000/v1")
    login, _, host = address.netloc.rpartition("@")
    if not login:
        return setup
    encoded = base64.b64encode(unquote(login if ":" in login else f"{login}:").encode()).decode()
    headers = {"Authorization": f"Basic {encoded}"} | setup.headers
    bare = address._replace(netloc=host).geturl()
    name = bare if setup.name == getattr(setup, field) else setup.name
    return setup.model_copy(update={field: bare, "name": name, "headers": headers})


def _check_price(price: Price | None) -> None:
    """A part that is left out counts as free, which must not happen by oversight."""
    given = price.model_fields_set if price else {"per_request"}
    rates = {"input_per_million", "output_per_million"}
    if given != {"per_request"} and not rates <= given:
        raise InputError(
            "price: give both input_per_million and output_per_million, or per_request"
        )


def _check_params(setup: Setup) -> None:
    try:
        json.dumps(setup.params, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError(
            "params: use only text, finite numbers, booleans, lists and tables"
        ) from None
    if not kind_of(setup.model).makes_own_requests:
        check_independence(setup)


@contextmanager
def _errors_in(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def load_config(
    path: Path, names: Sequence[str] = (), overrides: Mapping[str, Any] | None = None
) -> list[Setup]:
    """The file's setups, or those named. `overrides` replace values of every setup."""
    document = read_toml(path)
    with _errors_in(path):
        setups = name_setups(_setups(document, path.parent, overrides or {}))
    known = {_normalised(setup.name): setup for setup in setups}
    shortened = {_normalised(setup.long_name): name for name, setup in known.items()}
    names = [
        name if name in known else shortened.get(name, name) for name in map(_normalised, names)
    ]
    for name in names:
        if name not in known:
            raise InputError(f"{path} has no setup {name!r}; it has {', '.join(known)}")
    return [known[name] for name in dict.fromkeys(names)] or setups


def load_cutoffs(path: Path) -> dict[str, float]:
    """The cut-offs between patterns that the file sets, if any."""
    table = read_toml(path).get("cutoffs", {})
    with _errors_in(f"{path}: cutoffs"):
        _check_keys(table, ("certainty", "jaccard", "consensus"))
        for name, value in table.items():
            if type(value) not in (int, float) or not 0 <= value <= 1:
                raise InputError(f"{name}: must be a number from 0 to 1")
    return {name: float(value) for name, value in table.items()}


def _setups(document: dict[str, Any], folder: Path, overrides: Mapping[str, Any]) -> list[Setup]:
    _check_keys(document, _TOP_KEYS)
    tables = document.get("setup")
    if not isinstance(tables, list) or not tables:
        raise InputError("no setup: begin each with a line [[setup]], in double brackets")
    shared = _values({key: document[key] for key in _SHARED_KEYS if key in document}, folder)
    setups = []
    for number, table in enumerate(tables, start=1):
        name = table.get("name") if isinstance(table, dict) else None
        with _errors_in(f"setup {name or number!r}"):
            setups.append(build_setup(_merged(shared | _values(table, folder), overrides)))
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
        values["name"] = _normalised(values["name"])
    if "prompt" in values:
        values["template"] = read_template(folder / str(values.pop("prompt")))
    if "categories" in values:
        _checked_categories(values["categories"])
    if type(values.get("version")) in (int, float):
        raise InputError("version: write it in quotes, or 2.10 would be read as 2.1")
    for key in _NUMBER_KEYS:
        if isinstance(values.get(key), bool):
            raise InputError(f"{key}: write a number, or leave it out")
    if "judge" in values:
        judge = values["judge"]
        with _errors_in("judge"):
            named = {"model": judge} if isinstance(judge, str) else _values(judge, folder)
            values["judge"] = build_setup(named)
    return values


def _normalised(name: str) -> str:
    """Imported rows' names are normalised in the same way, so that the two match."""
    return unicodedata.normalize("NFC", name.strip())


def _check_keys(table: Any, known: Sequence[str]) -> None:
    if not isinstance(table, dict):
        raise InputError("must be a table")
    for key in table:
        if key == "api_key":
            raise InputError("api_key: put the key in a variable, and name that in api_key_env")
        if key not in known:
            close = get_close_matches(key, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(f"unknown key {key!r}; {hint}")


def read_toml(path: Path) -> dict[str, Any]:
    text = re.sub(r"\r\n?", "\n", read_text(path))
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise limits.too_deep(str(path)) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}{_pasted_cause(text, error)}") from None
    if is_too_deep(document):
        raise limits.too_deep(str(path))
    return document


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
    except RecursionError:
        raise limits.too_deep(str(path)) from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    with _errors_in(path):
        return _checked_categories(
            table.get("categories", table) if isinstance(table, dict) else ()
        )


def _checked_categories(table: object) -> dict[str, str]:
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
