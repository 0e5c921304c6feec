"""A setup's rates, and the most tokens that it may be billed for."""

import re
from functools import lru_cache
from typing import Any

from evaluator.assistants.base import cost_of
from evaluator.assistants.envelopes import Envelope, Usage
from evaluator.assistants.model_list import BATCH_TIER, ModelFacts, model_facts
from evaluator.setups.setup import Price, Setup

_BATCH_PROVIDERS = ("openai", "anthropic")
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
# Many tokenizers spend a token on each digit, and a change of case often begins a new one.
_TOKEN = re.compile(rb"[A-Z]?[a-z]{1,4}|[A-Z]{1,2}| {2,8}|[\x80-\xff]{1,2}| (?![A-Za-z])|[^ ]")


@lru_cache(maxsize=64)  # Each repeat of a prompt counts it again.
def most_tokens(text: str) -> int:
    """An estimate that errs high for ids, times and hashes too, which pass 3 bytes a token.

    >>> most_tokens("the cart is empty"), most_tokens("at 12:30:59")
    (5, 10)
    """
    return _TOKEN.subn(b"", text.encode(errors="replace"))[1]


def sent_param(setup: Setup, name: str) -> Any:
    """A parameter, whether it is given by itself or inside `extra_body`."""
    extra_body = setup.params.get("extra_body")
    inner = extra_body.get(name) if isinstance(extra_body, dict) else None
    return setup.params.get(name) if inner is None else inner


def reply_limit(setup: Setup) -> int | None:
    """The user's own limit on a reply's tokens, under any of its names."""
    limits = [setup.max_tokens, *(sent_param(setup, name) for name in _LIMIT_NAMES)]
    return max((limit for limit in limits if isinstance(limit, int)), default=None)


def price_for(
    setup: Setup, facts: ModelFacts, prompt_tokens: int = 0, served_tier: str | None = None
) -> Price | None:
    """The user's own price, or the listed one of the tier that served, or that was asked for."""
    tier = served_tier or sent_param(setup, "service_tier")
    listed = facts.price(prompt_tokens, tier if isinstance(tier, str) else None)
    own = setup.price
    if own is None:
        return listed
    if own.cache_write_per_million is None and listed and listed.cache_write_per_million:
        premium = listed.cache_write_per_million / (listed.input_per_million or 1)
        return own.model_copy(update={"cache_write_per_million": own.input_per_million * premium})
    return own


def agent_price(setup: Setup, reported_model: str | None = None) -> Price | None:
    """The user's price, or the listed one of the model that a coding agent reports or is given."""
    model = reported_model
    if model is None and setup.model.startswith("agent:"):
        model = setup.model.partition("/")[2]
    if setup.price or not model:
        return setup.price
    # The list's bare Gemini names have Vertex AI's rates, and only some of the models.
    return model_facts(f"gemini/{model}").price() or model_facts(model).price()


def envelope_cost(envelope: Envelope, setup: Setup) -> float | None:
    """The cost that the agent reports, or else each model's tokens at that model's price."""
    if envelope.cost is not None:
        return envelope.cost
    usage = envelope.usage or (Usage(None, None, None),)
    cost, fee = 0.0, 0.0
    for model, read, written, cached, cache_writes in usage:
        if not setup.price and read == written == 0:
            continue  # An unused model needs no price.
        price = agent_price(setup, model)
        of_model = cost_of(price, read, written, cached or 0, cache_writes or 0)
        if price is None or of_model is None:
            return None
        cost, fee = cost + of_model - price.per_request, price.per_request
    return cost + fee


def takes_batches(setup: Setup, facts: ModelFacts) -> bool:
    return (facts.provider or setup.model.partition("/")[0]) in _BATCH_PROVIDERS


def batch_price_for(setup: Setup, facts: ModelFacts, prompt_tokens: int = 0) -> Price | None:
    """None where the provider takes no batches. Both that do charge half."""
    if not takes_batches(setup, facts):
        return None
    own = setup.price and price_for(setup, facts)
    if own is None:
        return facts.price(prompt_tokens, BATCH_TIER)
    halved = {name: rate / 2 for name, rate in own if rate and name != "per_request"}
    return own.model_copy(update=halved)
