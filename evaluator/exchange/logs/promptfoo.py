"""promptfoo's results, as `eval -o` writes them to JSON or JSON Lines."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from evaluator.common.digest import digest
from evaluator.crashes.parse import parse_trace
from evaluator.exchange.logs.entry import REPLAYED, Entry, asked_parts, crash_in, nested, variant
from evaluator.inputs.rows import Record

Row = dict[str, Any]

_ID_KEYS = ("sample_id", "sampleId", "id")
_NOT_THE_REQUEST = ("temperature", "apiKey", "apiKeyEnvar", "apiBaseUrl", "apiHost", "headers")
_LONGEST_PROMPT_NAME = 30


def recognises(first: Row) -> bool:
    rows = _rows(first)
    return bool(rows) and isinstance(rows[0], dict) and {"provider", "prompt"} <= rows[0].keys()


def _rows(document: Row) -> list[Any]:
    rows = nested(document, "results").get("results", document.get("results"))
    if isinstance(rows, list):
        return rows
    return [document] if "promptIdx" in document or "testCase" in document else []


def entries(records: Iterable[Record]) -> Iterator[Entry]:
    documents = list(records)
    rows = [row for document in documents for row in _rows(document.values)]
    rows.sort(key=lambda row: (row.get("testIdx", 0), row.get("promptIdx", 0)))
    providers = nested(documents[0].values, "config").get("providers")
    setups = _setups(rows, providers if isinstance(providers, list) else [])
    tests: dict[str, list[Row]] = {}
    for row in rows:
        tests.setdefault(_test_key(row), []).append(row)
    inputs = {key: _input(asked) for key, asked in tests.items()}
    for row in rows:
        where = f"{documents[0].file}, test {row.get('testIdx', 0) + 1}"
        fields = setups[_column(row)] | {"sample_id": _id(row), "input": inputs[_test_key(row)]}
        record, response = Record(where, 0, row, from_spreadsheet=False), nested(row, "response")
        # A row's own `error` is also set by an assertion that failed, and that is an answer.
        if response.get("error") or response.get("output") is None:
            yield Entry(
                record, fields, str(response.get("error") or row.get("error") or "no reply")
            )
        else:
            yield Entry(record, fields | _answer(row, response))


def _variables(row: Row) -> Row:
    given = nested(row, "testCase", "vars") or nested(row, "vars")
    return {name: value for name, value in given.items() if not name.startswith("_")}


def _test_key(row: Row) -> str:
    """Each repeat has a test number of its own. With no variables, the prompt is the crash."""
    return digest(_variables(row) or nested(row, "prompt").get("raw"))


def _id(row: Row) -> object:
    named = nested(row, "testCase", "metadata") | _variables(row)
    ids = (named[key] for key in _ID_KEYS if key in named)
    return next(ids, nested(row, "testCase").get("description"))


def _input(rows: list[Row]) -> str:
    """The variables that were sent, so that two prompts about one crash share a sample."""
    asked = [asked_parts(nested(row, "prompt").get("raw")) for row in rows]
    whole = crash_in(asked[0])
    sent = "\n".join({text for parts in asked for _, text in parts})
    texts = [
        value.strip() if isinstance(value, str) else json.dumps(value)
        for name, value in _variables(rows[0]).items()
        if name not in _ID_KEYS
    ]
    # What a file or a filter put into the prompt is logged nowhere else.
    if not texts or max(texts, key=len) not in sent or any(t.startswith("file://") for t in texts):
        return whole
    used = "\n\n".join(text for text in texts if text and text in sent)
    return used if parse_trace(used).frames or not parse_trace(whole).frames else whole


def _column(row: Row) -> tuple[int, str, str, str]:
    """The column's number, its provider's id and label, and its prompt's label."""
    provider = nested(row, "provider")
    prompt = nested(row, "prompt").get("label", "") if _variables(row) else ""
    return row.get("promptIdx", 0), provider["id"], provider.get("label") or "", prompt


def _setups(rows: list[Row], providers: list[Any]) -> dict[tuple[int, str, str, str], Row]:
    """One provider may be listed twice with other settings, which only the column tells apart."""
    columns = sorted({_column(row) for row in rows})
    several_prompts = len({prompt for *_, prompt in columns}) > 1
    setups = {}
    for column in columns:
        _, model, label, prompt = column
        twins = [other for other in columns if other[1:] == column[1:] and prompt] or [column]
        place, configs = twins.index(column), _configs(providers, model, label)
        config = configs[place] if len(configs) == len(twins) else {}
        settings = {key: value for key, value in config.items() if key not in _NOT_THE_REQUEST}
        temperature = config.get("temperature")
        name = [label or model]
        if several_prompts:
            short = len(prompt) <= _LONGEST_PROMPT_NAME and prompt.isprintable()
            name.append(prompt if short and "{" not in prompt else f"prompt={digest(prompt)[:6]}")
        if len(twins) > 1:
            temperatures = {each.get("temperature") for each in configs} - {None}
            name.append(f"t={temperature}" if len(temperatures) == len(twins) else f"#{place + 1}")
        setups[column] = {
            "model": model,
            "setup": " ".join(name) if name != [model] else None,
            "temperature": temperature,
            "driftgate": variant(prompt, settings),
        }
    return setups


def _configs(providers: list[Any], model: str, label: str) -> list[Row]:
    listed = (
        provider if isinstance(provider, dict) else {"id": provider} for provider in providers
    )
    return [
        nested(provider, "config")
        for provider in listed
        if (provider.get("label") or "") == label and (label or provider.get("id") == model)
    ]


def _answer(row: Row, response: Row) -> Row:
    usage, output = nested(response, "tokenUsage"), response["output"]
    milliseconds = row.get("latencyMs")
    replayed = REPLAYED + digest(output, milliseconds)
    return {
        "response": output,
        "finish_reason": "refusal" if response.get("isRefusal") else response.get("finishReason"),
        # promptfoo writes 0 for unknown usage.
        "input_tokens": usage.get("prompt") or None,
        "output_tokens": usage.get("completion") or None,
        "cost": row.get("cost") or None,
        "latency_s": milliseconds / 1000 if milliseconds else None,
        "response_id": replayed if response.get("cached") else row.get("id"),
    }
