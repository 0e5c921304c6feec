"""What a request costs. An unknown price is None, never 0."""

from evaluator.assistants.catalogue import model_facts
from evaluator.assistants.embedded.model_files import is_embedded
from evaluator.setups.kinds import is_own_assistant
from evaluator.setups.setup import Price, Setup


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
