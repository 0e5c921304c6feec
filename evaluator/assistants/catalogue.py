"""What litellm's bundled list says of a model, read without paying for litellm's import."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evaluator.setups.setup import Price


@dataclass(frozen=True, slots=True)
class ModelFacts:
    price: Price | None = None
    input_tokens: int | None = None
    takes_images: bool = False


@cache
def model_facts(model: str) -> ModelFacts:
    entry = _entry(model)
    price = None
    if "input_cost_per_token" in entry and "output_cost_per_token" in entry:
        price = Price(
            input_per_million=entry["input_cost_per_token"] * 1e6,
            output_per_million=entry["output_cost_per_token"] * 1e6,
            per_request=entry.get("input_cost_per_request") or 0,
        )
    return ModelFacts(price, entry.get("max_input_tokens"), bool(entry.get("supports_vision")))


def _entry(model: str) -> dict[str, Any]:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    entries: dict[str, dict[str, Any]] = json.loads(path.read_bytes())
    if model in entries:
        return entries[model]
    # `openai/gpt-4o` is listed as `gpt-4o`, but another provider's price is not this one's.
    provider, _, name = model.partition("/")
    entry = entries.get(name, {})
    return entry if entry.get("litellm_provider", "").startswith(provider) else {}
