"""What litellm's list says of a model: its rates, its limits and when it retires."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache

from evaluator.assistants.litellm_library import listed_entry
from evaluator.setups.setup import Price

BATCH_TIER = "batches"
_INPUT, _OUTPUT = "input_cost_per_token", "output_cost_per_token"
_CACHED, _CACHE_WRITE = "cache_read_input_token_cost", "cache_creation_input_token_cost"
_LONG_PROMPT_RATE = re.compile(rf"{_INPUT}_above_(\d+)k_tokens")
_IRREGULAR_RATES = frozenset(
    {"off_peak_pricing", "scheduled_pricing", "tiered_pricing", "output_cost_per_reasoning_token"}
)
_USUAL_SHORTEST_CACHED = 1024


@dataclass(frozen=True, slots=True, eq=False)
class ModelFacts:
    provider: str | None = None
    rates: Mapping[str, float] = field(default_factory=dict)
    """US dollars a token, under the list's own names."""
    long_prompt_steps: tuple[int, ...] = ()
    """Thousands of prompt tokens past which every rate rises."""
    irregular_rates: bool = False
    """The rates vary by the hour, or by more kinds of token than a `Price` has."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    shortest_cached_prompt: int = _USUAL_SHORTEST_CACHED
    takes_images: bool = False
    retires: date | None = None
    successor: str | None = None

    def price(self, prompt_tokens: int = 0, tier: str | None = None) -> Price | None:
        """`tier` is a `service_tier`, or `BATCH_TIER`. An unlisted tier has the usual rates."""
        passed = [step for step in self.long_prompt_steps if prompt_tokens > step * 1000]
        return _price(self, f"_above_{max(passed)}k_tokens" if passed else "", tier)


UNLISTED = ModelFacts()
FREE = ModelFacts(rates={_INPUT: 0, _OUTPUT: 0})


@cache
def _price(facts: ModelFacts, step: str, tier: str | None) -> Price | None:
    rates = facts.rates
    if _INPUT not in rates or _OUTPUT not in rates:
        return None

    def per_million(name: str) -> float:
        if (own := rates.get(f"{name}{step}_{tier}")) is not None:
            return own * 1e6
        usual = rates.get(name + step, rates.get(name, 0)) * 1e6
        return usual / 2 if tier == BATCH_TIER else usual

    # A batch gets a cache's discount only where the list says so.
    discounts = tier != BATCH_TIER or f"{_CACHED}_{tier}" in rates
    return Price(
        input_per_million=per_million(_INPUT),
        output_per_million=per_million(_OUTPUT),
        cached_input_per_million=(discounts and per_million(_CACHED)) or None,
        cache_write_per_million=per_million(_CACHE_WRITE) or None,
        per_request=rates.get("input_cost_per_request", 0),
    )


@cache
def model_facts(model: str) -> ModelFacts:
    entry = listed_entry(model)
    numbers = {name: value for name, value in entry.items() if isinstance(value, int | float)}
    rates = {name: rate for name, rate in numbers.items() if "cost" in name}
    counts = {name: int(count) for name, count in numbers.items() if count > 0}
    steps = (_LONG_PROMPT_RATE.fullmatch(name) for name in rates)
    retires = entry.get("deprecation_date")
    return ModelFacts(
        provider=entry.get("litellm_provider"),
        rates=rates,
        long_prompt_steps=tuple(int(step[1]) for step in steps if step),
        irregular_rates=not _IRREGULAR_RATES.isdisjoint(entry),
        input_tokens=counts.get("max_input_tokens"),
        output_tokens=counts.get("max_output_tokens"),
        shortest_cached_prompt=counts.get("prompt_cache_min_tokens", _USUAL_SHORTEST_CACHED),
        takes_images=bool(entry.get("supports_vision")),
        retires=date.fromisoformat(retires) if retires and retires[0].isdigit() else None,
        successor=entry.get("successor_model"),
    )
