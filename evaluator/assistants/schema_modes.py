"""The ways to make a provider follow a schema, strictest first."""

from typing import Any

SCHEMA_MODES = ("json_schema", "tool_call", "json_object", "prompt")

_NAME = "answer"


def schema_arguments(mode: str, schema: dict[str, Any]) -> dict[str, Any]:
    """litellm's arguments for one mode."""
    if mode == "json_schema":
        described = {"name": _NAME, "schema": schema, "strict": True}
        return {"response_format": {"type": "json_schema", "json_schema": described}}
    if mode == "tool_call":
        function = {"name": _NAME, "description": "Give your answer.", "parameters": schema}
        return {
            "tools": [{"type": "function", "function": function}],
            "tool_choice": {"type": "function", "function": {"name": _NAME}},
        }
    return {"response_format": {"type": "json_object"}} if mode == "json_object" else {}
