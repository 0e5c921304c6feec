"""Reads any other log through the paths of `--map`, and suggests paths when they are wrong."""

import json
import logging
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from evaluator.answers.mapping import value_at
from evaluator.assistants.envelopes import read_envelope
from evaluator.common.errors import InputError
from evaluator.exchange.logs.entry import Entry, choices_in, nested, one_of_several
from evaluator.inputs.rows import Record, column_name
from evaluator.results.answer_rows import COLUMNS

Row = dict[str, Any]

ANSWER_FIELDS = ("response", "hypothesis", "locations", "patch")
FIELDS = (*(column for column in COLUMNS if column != "driftgate"), "input")

_UNAMBIGUOUS_FIELDS = (
    *("model", "setup", "arm", "temperature", "repeat"),
    *("input", "response", "finish_reason", "hypothesis", "locations", "fix_passed"),
)
_OTEL_REASONS = "gen_ai.response.finish_reasons"
_ROWS_EXAMINED = 200
_MOST_FIELDS_SHOWN = 40
_LIKELY_PATHS = {
    "response": r"output|output\.(messages|value)|completion(\.0\.content)?|response|answer|reply",
    "input": r"input|input\.(messages|value)|prompt(\.0\.content)?|messages|trace|crash|question",
    "model": r"model|model_?name|llm",
    "sample_id": r"(sample|crash|bug|case|dataset_?item)(_?id)?",
}

log = logging.getLogger(__name__)


def parse_map(pairs: Sequence[str]) -> dict[str, str]:
    """
    >>> parse_map(["response=data[*].output.text", "trace = data[*].input"])
    {'response': 'output.text', 'input': 'input'}
    """
    paths: dict[str, str] = {}
    for pair in pairs:
        name, _, path = (text.strip() for text in pair.partition("="))
        field = "input" if name == "trace" else name
        if field not in FIELDS or not path:
            raise InputError(
                f"--map {pair}: write FIELD=PATH, where FIELD is one of {', '.join(FIELDS)}"
            )
        if paths.setdefault(field, path) != path:
            raise InputError(f"--map gives {field} twice")
    # Rows are found inside their envelope, so drop that prefix from the paths.
    shared = os.path.commonprefix(list(paths.values())) if len(paths) > 1 else ""  # noqa: RUF071
    envelope = re.match(r".*(?:\[\*?\]|\.\*)\.", shared)
    return {field: path[envelope.end() if envelope else 0 :] for field, path in paths.items()}


def mapped_choices(record: Record, paths: Mapping[str, str]) -> list[Row]:
    fields = {field: _find(record, path) for field, path in paths.items()}
    if "response" not in fields:
        return [fields]
    response = fields["response"]
    if isinstance(response, list) and all(isinstance(each, str) for each in response):
        response = "\n".join(response)
    if read_envelope(response if isinstance(response, str) else json.dumps(response, default=str)):
        return [fields | {"response": response}]  # Keep the envelope's error and cost.
    choices = [fields | choice for choice in choices_in(response)]
    reasons = fields.get("finish_reason") or nested(record.values, "attributes").get(_OTEL_REASONS)
    if isinstance(reasons, str):
        reasons = [reasons] * len(choices)
    for choice, reason in zip(choices, reasons if isinstance(reasons, list) else [], strict=False):
        choice["finish_reason"] = reason
    return choices


def _find(record: Record, path: str) -> Any:
    if not record.from_spreadsheet:
        return _at(record.values, path)
    for end in re.finditer(r"[.\[]|$", path):
        if cell := record.values.get(column_name(path[: end.start()], frozenset(FIELDS))):
            return value_at(cell, path[end.start() :])
    return None


def _at(value: Any, path: str) -> Any:
    """As in an answer map, but a key may itself hold dots, as OpenTelemetry's do."""
    if (found := value_at(value, path)) is not None or not isinstance(value, dict):
        return found
    inner = (
        _at(value[key], path[len(key) :].lstrip("."))
        for key in value
        if path.startswith((f"{key}.", f"{key}["))
    )
    return next((found for found in inner if found is not None), None)


def entries(records: Iterable[Record], paths: Mapping[str, str]) -> Iterator[Entry]:
    """An entry for each reply. Rows about other events are skipped."""
    answer_paths = [path for field, path in paths.items() if field in ANSWER_FIELDS]
    seen: list[Record] = []
    found: set[str] = set()
    skipped = 0
    for record in _rows(records, answer_paths, paths):
        if len(seen) < _ROWS_EXAMINED:
            seen.append(record)
        choices = mapped_choices(record, paths)
        given = {field for field, value in choices[0].items() if value is not None}
        answered = not answer_paths or given & {*ANSWER_FIELDS} or _has_own_answer(record, paths)
        if answered and given >= paths.keys() & {"model", "sample_id", "input"}:
            found |= given
            for number, fields in enumerate(choices):
                entry = _entry(record, fields)
                if len(choices) > 1:
                    entry.fields = one_of_several(entry.fields, number)
                yield entry
        else:
            skipped += 1
    if missing := [field for field in paths if field not in found]:
        nowhere = [f for f in missing if all(_find(row, paths[f]) is None for row in seen)]
        wrong = ", ".join(f"{field}={paths[field]}" for field in nowhere or missing)
        raise _with_suggestion(f"has no row that fits --map {wrong}", seen)
    if skipped:
        log.warning("Rows of %s that do not fit --map: %d, left out.", seen[0].file, skipped)


def _own_fields(record: Record) -> Row:
    """Another tool's `cost` may be in any unit, and its `patch` may be the true fix."""
    if "sample_id" in record.values:
        return record.values
    return {key: record.values[key] for key in _UNAMBIGUOUS_FIELDS if key in record.values}


def _entry(record: Record, fields: Row) -> Entry:
    fields = _own_fields(record) | fields
    if fields.get("model") is None:
        fields["model"] = "unknown"
    numbered = fields.get("repeat") is not None or fields.get("response_id") is None
    return Entry(record, fields, matched_by_repeat=numbered)


def _has_own_answer(record: Record, mapped: Collection[str]) -> bool:
    """Whether the row is an answer without the map, as with `--map verdict=cause_right`."""
    if any(field in mapped for field in ANSWER_FIELDS if field != "patch"):
        return False
    return not _own_fields(record).keys().isdisjoint(ANSWER_FIELDS)


def _rows(
    records: Iterable[Record], answer_paths: Sequence[str] = (), mapped: Collection[str] = ()
) -> Iterator[Record]:
    """Takes rows out of OTLP's nesting, and out of a page such as `{"data": [...]}`."""
    for record in records:
        rows = list(_spans(record.values))
        is_a_row = _has_own_answer(record, mapped) or any(
            _find(record, path) is not None for path in answer_paths
        )
        if not rows and not is_a_row:
            rows = _listed(record.values)
            if answer_paths and all(
                _at(row, path) is None for row in rows for path in answer_paths
            ):
                rows = []
        if not rows:
            yield record
        for number, row in enumerate(rows, start=1):
            yield replace(record, file=f"{record.where}, row {number}", line=0, values=row)


def _listed(document: Row) -> list[Row]:
    lists = (
        rows
        for rows in document.values()
        if isinstance(rows, list)
        and all(isinstance(row, dict) and "role" not in row for row in rows)
    )
    return max(lists, key=len, default=[])


def _spans(document: Row) -> Iterator[Row]:
    for span in value_at(document, "resourceSpans[*].scopeSpans[*].spans") or []:
        yield span | {"attributes": _attributes(span.get("attributes") or [])}


def _attributes(pairs: list[Row]) -> Row:
    return {pair["key"]: _any_value(nested(pair, "value")) for pair in pairs}


def _any_value(typed: Row) -> Any:
    if "kvlistValue" in typed:
        return _attributes(typed["kvlistValue"].get("values", []))
    if "arrayValue" in typed:
        return [_any_value(each) for each in typed["arrayValue"].get("values", [])]
    return next(iter(typed.values()), None)


def unknown_shape(records: Iterable[Record]) -> InputError:
    first = list(islice(records, _ROWS_EXAMINED))
    has_reply = _likely("response", _paths(first))
    rows = first if has_reply else list(islice(_rows(first), _ROWS_EXAMINED))
    return _with_suggestion("is not a log that driftgate knows", rows)


def _with_suggestion(problem: str, rows: list[Record]) -> InputError:
    paths = _paths(rows)
    guesses = {field: _likely(field, paths) for field in _LIKELY_PATHS}
    if not (guesses["sample_id"] or guesses["input"]):
        guesses["input"] = "PATH"
    guesses["response"] = guesses["response"] or "PATH"
    options = (f"--map {shlex.quote(f'{field}={at}')}" for field, at in guesses.items() if at)
    more = ", ..." if len(paths) > _MOST_FIELDS_SHOWN else ""
    file = re.sub(r" line \d+, row \d+$", "", rows[0].file)
    return InputError(
        f"{file} {problem}. Its fields are: {', '.join(paths[:_MOST_FIELDS_SHOWN])}{more}.\n"
        f"Say where the reply and the crash stand, for example: {' '.join(options)}"
    )


def _paths(rows: list[Record]) -> list[str]:
    """The paths to the rows' values, shallowest first."""
    found = chain.from_iterable(_leaves(row.values, "", depth=4) for row in rows)
    return sorted(dict.fromkeys(found), key=lambda path: path.count("."))


def _leaves(value: Any, path: str, depth: int) -> Iterator[str]:
    """A chat message is read whole, so the path stops there."""
    if depth and isinstance(value, dict) and value and not (path and "role" in value):
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{key}" if path else key, depth - 1)
    elif value is not None:
        yield path


def _likely(field: str, paths: list[str]) -> str | None:
    name = rf"(.*\.)?({_LIKELY_PATHS[field]})(\.(text|content))?"
    return next((path for path in paths if re.fullmatch(name, path, re.IGNORECASE)), None)
