"""Finds the setup that a gate asks, and refuses one that its policy does not hold for."""

import logging
from collections.abc import Sequence
from pathlib import Path

from evaluator.errors import InputError
from evaluator.gate.policy import Policy
from evaluator.setups.config import load_config
from evaluator.setups.setup import Setup
from evaluator.setups.validation import build_setup

log = logging.getLogger(__name__)


def named_setup(
    model: str | None,
    api_base: str | None,
    config: Path | str | None,
    setup: Setup | str | None,
    policy: Policy | None,
) -> Setup | None:
    if model and (config or setup):
        raise InputError("give a model, or a config and one of its setups, but not both")
    if api_base and not model:
        raise InputError("api_base needs a model")
    if model:
        return build_setup({"model": model, "api_base": api_base})
    if isinstance(setup, Setup):
        return setup
    if config:
        return one_setup(load_config(Path(config), [setup] if setup else []), policy)
    if setup:
        raise InputError(f"the setup {setup!r} is a name in a config: give the config too")
    return None


def one_setup(setups: Sequence[Setup], policy: Policy | None) -> Setup:
    """The only one, or the one that the policy names."""
    named = [setup for setup in setups if policy and setup.name == policy.setup.name]
    if len(named or setups) > 1:
        names = ", ".join(setup.name for setup in setups)
        raise InputError(f"a gate asks one setup; choose among {names}")
    return (named or setups)[0]


def checked_setup(setup: Setup, policy: Policy | None) -> Setup:
    if setup.prompt_arm.answers_per_request > 1:
        raise InputError(
            f"the arm {setup.arm} gives several answers in one reply, so their agreement is no "
            "evidence; choose another arm"
        )
    if policy:
        from evaluator.sampler.prompts.build import instructions_digest

        policy.require_setup(setup, instructions_digest(setup))
    return setup


def setup_to_ask(named: Setup | None, policy: Policy | None) -> Setup:
    """The named setup, else the policy's own if that can be rebuilt safely."""
    if named:
        if policy and policy.setup.imported:
            log.warning(
                "The policy was made from imported answers. It holds only if they were asked with "
                "this prompt and these parameters, which cannot be checked."
            )
        return named
    if policy is None:
        raise InputError("this gate has no model to ask: name one, or call decide() with answers")
    if obstacle := policy.setup.obstacle_to_asking():
        raise InputError(
            f"the policy is for the setup {policy.setup.name}, but {obstacle}; "
            "name the setup by its model or its config"
        )
    return checked_setup(policy.setup.as_setup(), policy)
