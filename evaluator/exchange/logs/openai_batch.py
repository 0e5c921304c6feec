"""The files of OpenAI's batch API. Only the input file says what was asked."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evaluator.common.errors import InputError
from evaluator.exchange.logs.entry import Entry, message_text, nested, variant
from evaluator.inputs.rows import Record

Row = dict[str, Any]

_NOT_A_SETTING = frozenset(
    {"messages", "input", "prompt", "instructions", "model", "temperature", "n"}
    | {"user", "metadata", "store", "seed", "prompt_cache_key", "safety_identifier"}
)


def is_input(first: Row) -> bool:
    return {"custom_id", "body"} <= first.keys()


def is_output(first: Row) -> bool:
    return "custom_id" in first and ("error" in first or "body" in nested(first, "response"))


def add_requests(requests: dict[str, Row], records: Iterable[Record]) -> None:
    for record in records:
        custom_id, body = str(record.values.get("custom_id")), nested(record.values, "body")
        if requests.setdefault(custom_id, body) != body:
            raise InputError(
                f"{record.where}: the custom_id {custom_id!r} names two requests; import each "
                "batch in a command of its own"
            )


def entries(records: Iterable[Record], requests: Mapping[str, Row]) -> Iterator[Entry]:
    """`requests` holds the input files' bodies by custom_id."""
    # Results come in any order, and the first repeats must not be the quickest ones.
    rows = sorted(records, key=lambda row: _natural_order(str(row.values.get("custom_id"))))
    # A batch asks one model, and a failed request does not name it.
    models = (nested(row.values, "response", "body").get("model") for row in rows)
    batch_model = next(filter(None, models), None)
    for record in rows:
        custom_id, body = record.values["custom_id"], nested(record.values, "response", "body")
        fields = {"request_id": custom_id, "model": body.get("model") or batch_model}
        if request := requests.get(custom_id):
            fields |= _asked(request)
        error = nested(record.values, "error") or nested(body, "error")
        replies = [] if error else _replies(body)
        if not replies:
            yield Entry(record, fields, error.get("message") or "no reply was logged")
        # The usage is that of all the choices together.
        usage = nested(body, "usage") if len(replies) == 1 else {}
        for number, (text, finish_reason) in enumerate(replies):
            answer = {
                "response": text,
                "finish_reason": finish_reason,
                "input_tokens": usage.get("prompt_tokens") or usage.get("input_tokens"),
                "output_tokens": usage.get("completion_tokens") or usage.get("output_tokens"),
                "response_id": f"{body.get('id') or custom_id}{f'#{number}' if number else ''}",
            }
            yield Entry(record, fields | answer)


def _natural_order(text: str) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", text)]


def _asked(request: Row) -> Row:
    given = request.get("messages") or request.get("input") or request.get("prompt")
    if instructions := request.get("instructions"):
        messages = given if isinstance(given, list) else [{"role": "user", "content": given}]
        given = [{"role": "system", "content": instructions}, *messages]
    settings = {key: value for key, value in request.items() if key not in _NOT_A_SETTING}
    return {
        "model": request.get("model"),
        "temperature": request.get("temperature"),
        "input": given,
        "driftgate": variant(settings),
    }


def _replies(body: Row) -> list[tuple[str, str | None]]:
    """The text and finish reason of each choice of a completion, or of a response."""
    if "output" not in body:
        return [_choice(choice) for choice in body.get("choices") or []]
    messages = [item for item in body["output"] if item.get("type") == "message"]
    blocks = messages[-1]["content"] if messages else []
    if refusal := next((block["refusal"] for block in blocks if block.get("refusal")), None):
        return [(refusal, "refusal")]
    calls = [item for item in body["output"] if item.get("type") == "function_call"]
    text = message_text({"content": blocks, "tool_calls": calls})
    return [(text, nested(body, "incomplete_details").get("reason") or body.get("status"))]


def _choice(choice: Row) -> tuple[str, str | None]:
    message = nested(choice, "message") or {"content": choice.get("text")}
    if message.get("refusal"):
        return message["refusal"], "refusal"
    return message_text(message), choice.get("finish_reason")
