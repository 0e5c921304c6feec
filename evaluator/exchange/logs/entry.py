"""One logged request, and helpers that get the text out of logged chat messages."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evaluator.common.digest import digest
from evaluator.crashes.parse import parse_trace
from evaluator.inputs.rows import Record

REPLAYED = "cache:"
"""Starts the response id of a reply that a tool took from its own cache."""

_TEXT_PARTS = (None, "text", "input_text", "output_text")
_FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "status")
_TOOL_CALLS = ("tool_call", "tool_calls", "tool_use")
_SYSTEM_ROLES = ("system", "developer")


@dataclass(slots=True)
class Entry:
    record: Record
    """The row as it was logged. The paths of `--map` lead into it."""
    fields: dict[str, Any]
    """The keys of an `AnswerRow`, and `input`: the text or messages that were asked."""
    failure: str | None = None
    """Why the request has no answer. A failed request counts as planned, but does not vote."""
    matched_by_repeat: bool = False
    """Otherwise a duplicate is known by its reply, since tools number each run from 1."""


def variant(*settings: object) -> dict[str, Any]:
    """A `driftgate` field that gives each combination of prompt and settings its own setup."""
    return {"setup": {"params": {"variant": digest(*settings)[:6]}}}


def nested(value: Any, *keys: str) -> dict[str, Any]:
    """The object under these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def choices_in(value: Any) -> list[dict[str, Any]]:
    """The `response` and any `finish_reason` of each choice of a logged reply.

    Only a conversation's last reply counts. A value that is not a chat message is the response.
    """
    replies = [message for message in _messages(value) if message["role"] in ("assistant", "model")]
    if not replies:
        return [{"response": value}]
    # OpenTelemetry logs each choice as a message. An agent's earlier turns end in a tool call.
    are_choices = len(replies) == len(_messages(value)) and all(
        "finish_reason" in message and message["finish_reason"] not in _TOOL_CALLS
        for message in replies[:-1]
    )
    return [
        {"response": message_text(message)} | _finish_reason(message)
        for message in (replies if are_choices else replies[-1:])
    ]


def one_of_several(fields: dict[str, Any], number: int) -> dict[str, Any]:
    """The fields of one of several choices. Usage is logged for them all, so it is unknown."""
    own = fields | dict.fromkeys(("repeat", "input_tokens", "output_tokens", "cost"))
    if number and fields.get("response_id") is not None:
        own["response_id"] = f"{fields['response_id']}#{number}"
    return own


def _finish_reason(message: Mapping[str, Any]) -> dict[str, Any]:
    reason = next((message[key] for key in _FINISH_KEYS if message.get(key)), None)
    return {"finish_reason": reason} if isinstance(reason, str) else {}


def message_text(message: Mapping[str, Any]) -> str:
    """A message's text without reasoning, or the arguments of its tool call if it has none."""
    content = message.get("content") or message.get("parts") or ""
    if isinstance(content, list):
        content = "\n".join(filter(None, map(_part_text, content)))
    if not content and (calls := message.get("tool_calls")):
        content = (nested(calls[0], "function") or calls[0]).get("arguments", "")
    return _as_text(content)


def asked_parts(value: Any) -> list[tuple[str, str]]:
    """The role and text of each part of a logged input."""
    if messages := _messages(value):
        return [(message["role"], message_text(message)) for message in messages]
    if isinstance(value, dict) and all(isinstance(each, str) for each in value.values()):
        value = "\n\n".join(value.values())  # The arguments of a traced function.
    return [("user", _as_text(value))] if value else []


def crash_in(parts: list[tuple[str, str]]) -> str:
    """The user's messages, with the system prompt if they contain no stack trace."""
    asked = "\n\n".join(text for role, text in parts if role == "user")
    if not parse_trace(asked).frames:
        asked = "\n\n".join(text for role, text in parts if role in ("user", *_SYSTEM_ROLES))
    return asked.strip()


def _messages(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            value = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            return []
    if isinstance(value, dict):
        choices = value.get("choices") or value.get("candidates")
        chosen = [_message_of(choice) for choice in choices] if isinstance(choices, list) else []
        value = value.get("messages") or [choice for choice in chosen if choice] or [value]
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict) and isinstance(item.get("role"), str)]


def _message_of(choice: Any) -> dict[str, Any]:
    message = nested(choice, "message") or nested(choice, "content")
    return message and message | {"finish_reason": None} | _finish_reason(choice)


def _part_text(block: Any) -> str:
    if not isinstance(block, dict):
        return _as_text(block)
    if block.get("thought") is True:  # Gemini's reasoning is a text part with this flag.
        return ""
    text = block.get("text") or block.get("content") or ""
    return _as_text(text) if block.get("type") in _TEXT_PARTS else ""


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
