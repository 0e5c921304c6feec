"""What litellm's list says of a model: its price, its context and whether it takes images."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evaluator.assistants.embedded.model_files import is_embedded
from evaluator.errors import InputError
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Price, Setup, is_own_assistant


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


def price_of(setup: Setup) -> Price | None:
    if setup.price or is_own_assistant(setup.model):
        return setup.price
    return Price() if is_embedded(setup.model) else model_facts(setup.model).price


def cost_of(
    price: Price | None, input_tokens: int | None, output_tokens: int | None
) -> float | None:
    if price is None:
        return None
    priced = [(input_tokens, price.input_per_million), (output_tokens, price.output_per_million)]
    if any(tokens is None and rate for tokens, rate in priced):
        return None
    return price.per_request + sum((tokens or 0) * rate for tokens, rate in priced) / 1e6


def has_images(prompt: Prompt) -> bool:
    return any(
        block["type"] == "image_url"
        for message in prompt.messages
        if isinstance(message["content"], list)
        for block in message["content"]
    )


def require_images(setup: Setup, whose: str) -> None:
    """Leaving a screenshot out would measure another sample than the one that the user gave."""
    problem = f"{whose} has a screenshot, but {setup.model}"
    if is_embedded(setup.model) or setup.takes_images is False:
        raise InputError(f"{problem} takes no images; use another model, or leave the sample out")
    if setup.takes_images or is_own_assistant(setup.model):
        return
    if not model_facts(setup.model).takes_images:
        raise InputError(f"{problem} is not known to take images; if it does, give --takes-images")
