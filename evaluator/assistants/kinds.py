"""The kinds of assistant. A new one is a subclass of `Kind`, and a line in `KINDS`."""

import logging
from datetime import UTC, datetime, timedelta

from evaluator.assistants.agents import (
    AGENT_CONCURRENCY,
    AgentAssistant,
    ClaudeCode,
    Codex,
    GeminiCli,
)
from evaluator.assistants.base import Assistant, Kind
from evaluator.assistants.command import CommandAssistant
from evaluator.assistants.embedded.runtime import EmbeddedAssistant
from evaluator.assistants.endpoint import EndpointAssistant
from evaluator.assistants.function import FunctionAssistant
from evaluator.assistants.hosted import HostedAssistant
from evaluator.assistants.pricing import batch_price_for, price_for, sent_param, takes_batches
from evaluator.common.errors import InputError
from evaluator.prompts.build import wording_digest
from evaluator.setups.setup import Price, Setup

log = logging.getLogger(__name__)

_RETIRES_SOON = timedelta(days=90)

KINDS: tuple[type[Kind], ...] = (
    ClaudeCode,
    Codex,
    GeminiCli,
    AgentAssistant,
    CommandAssistant,
    FunctionAssistant,
    EmbeddedAssistant,
    EndpointAssistant,
)
"""The first kind that claims a model's name handles it. litellm handles any other name."""


def kind_of(model: str) -> type[Kind]:
    return next((kind for kind in KINDS if kind.claims(model)), HostedAssistant)


def create_assistant(setup: Setup, schema_mode: str | None = None) -> Assistant:
    """Cheap: nothing is imported, loaded or connected, and no key is needed, until it is asked.

    `schema_mode` is the mode of the setup's earlier answers, which new answers must share.
    """
    assistant = kind_of(setup.model)(setup)
    if schema_mode:
        assistant.resume_mode(schema_mode)
    return assistant


def is_agent(model: str) -> bool:
    return AgentAssistant.claims(model)


def require_logins(*setups: Setup) -> None:
    """Raise InputError if one of these, or its judge, is an agent with no program or login."""
    asked = (each for setup in setups for each in setup.with_judge)
    for kind, setup in {kind_of(each.model): each for each in asked}.items():
        if issubclass(kind, AgentAssistant):
            kind(setup).check_ready()


def with_usual_concurrency(setup: Setup) -> Setup:
    """A coding agent gets few runs at once, unless its setup has a limit of its own."""
    if setup.limits.concurrency or not is_agent(setup.model):
        return setup
    limits = setup.limits.model_copy(update={"concurrency": AGENT_CONCURRENCY})
    return setup.model_copy(update={"limits": limits})


def price_of(setup: Setup, prompt_tokens: int = 0) -> Price | None:
    """Some models charge more for every token of a request whose prompt is long."""
    return price_for(setup, kind_of(setup.model).facts(setup.model), prompt_tokens)


def costs_money(setup: Setup) -> bool:
    """Whether that is known before any request. The user's own assistant may be free."""
    has_rate = any(rate for _, rate in price_of(setup) or ())
    return has_rate or is_agent(setup.model) or setup.max_request_cost is not None


def batch_price_of(setup: Setup, prompt_tokens: int = 0) -> Price | None:
    """None where the price is unknown, or the provider takes no batches."""
    return batch_price_for(setup, kind_of(setup.model).facts(setup.model), prompt_tokens)


def require_batches(setup: Setup) -> None:
    if not takes_batches(setup, kind_of(setup.model).facts(setup.model)):
        raise InputError(
            f"{setup.name} cannot be asked with --batch, which needs OpenAI's or Anthropic's batch "
            "API (openai/NAME or anthropic/NAME); sweep it without --batch, under the same --name"
        )
    if sent_param(setup, "service_tier") in ("flex", "priority"):
        raise InputError(f"{setup.name}: a batch has a rate of its own; leave service_tier out")


def is_cacheable(setup: Setup, prompt_tokens: int) -> bool:
    kind = kind_of(setup.model)
    return (
        kind.takes_cost_options and prompt_tokens >= kind.facts(setup.model).shortest_cached_prompt
    )


def warn_of_retirement(model: str) -> None:
    """A policy or a series of sweeps stops working when its model is retired."""
    facts, today = kind_of(model).facts(model), datetime.now(UTC).date()
    if facts.retires and facts.retires - today <= _RETIRES_SOON:
        verb = "retires" if facts.retires > today else "was retired"
        successor = f" Its successor is {facts.successor}." if facts.successor else ""
        log.warning("By litellm's list, %s %s on %s.%s", model, verb, facts.retires, successor)


def instructions_digest(setup: Setup) -> str:
    """The digest of the setup's prompt, without any sample."""
    return wording_digest(setup, bounded=kind_of(setup.model).bounds_schema)
