"""A JSON schema as a decoding grammar, in the Lark dialect of llguidance that llama.cpp reads.

llguidance can take a whole schema, but then it cuts short an enum value that holds a quote mark,
so a cited line would not be the sample's. Enums, and what holds them, are spelt out here instead.
That also keeps the reply on one line: indentation would cost tokens and say nothing.
"""

import json
from typing import Any


def grammar_for(schema: dict[str, Any]) -> str:
    rules: list[str] = []
    start = _rule(schema, rules)
    return "\n".join(["%llguidance {}", f"start: {start}", *rules])


def _rule(schema: dict[str, Any], rules: list[str]) -> str:
    """Add the rule that matches a schema, and return its name."""
    kind = "value"
    if "enum" in schema:
        kind = "CHOICE"
        body = " | ".join(_literal(_json(value)) for value in schema["enum"])
    elif schema.get("type") == "object" and schema.get("properties"):
        body = _object(schema["properties"], rules)
    elif schema.get("type") == "array" and "items" in schema:
        body = _array(schema, rules)
    else:
        body = f"%json {_json(schema)}"
    name = f"{kind}_{len(rules)}"
    rules.append(f"{name}: {body}")
    return name


def _object(properties: dict[str, Any], rules: list[str]) -> str:
    members = [
        f"{_literal(f'{_json(key)}: ')} {_rule(value, rules)}" for key, value in properties.items()
    ]
    return " ".join(['"{"', ' ", " '.join(members), '"}"'])


def _array(schema: dict[str, Any], rules: list[str]) -> str:
    item = _rule(schema["items"], rules)
    fewest, most = schema.get("minItems", 0), schema.get("maxItems")
    items = item
    if most != 1:
        items += f' (", " {item}){{{max(fewest - 1, 0)},{most - 1 if most else ""}}}'
    return f'"[" ({items}){"" if fewest else "?"} "]"'


def _literal(text: str) -> str:
    return _json(text).replace("\x7f", "\\u007f")


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
