"""Decides whether a setup's requests get checkouts."""

import logging

from evaluator.assistants.kinds import create_assistant, is_agent, kind_of
from evaluator.common.errors import InputError
from evaluator.common.scratch import remove_abandoned
from evaluator.setups.setup import Setup

_log = logging.getLogger(__name__)


def with_checkouts(setup: Setup, has_repo: bool, begun: Setup | None = None) -> Setup:
    """The setup with `checkout` decided. `begun` is the stored setup, if a sweep is resumed."""
    if not kind_of(setup.model).reads_checkout:
        if setup.checkout:
            raise InputError(f"checkout is for your own assistant, and not for {setup.model}")
        return setup
    if setup.checkout and not has_repo:
        raise InputError(f"{setup.name} has checkout = true; add --repo DIR")
    if is_agent(setup.model) and setup.checkout is None and not has_repo:
        raise InputError(f"{setup.name} works in a checkout of your repository; add --repo DIR")
    wanted = has_repo and setup.checkout is not False
    if begun and begun.checkout is None and not setup.checkout:
        if wanted:
            _log.warning(
                "%s was begun without checkouts, so it goes on in this folder, where it can read "
                "the fix and change your files. For a checkout for each request, use a new --name.",
                setup.name,
            )
        return setup
    if begun and bool(begun.checkout) != wanted:
        before = "without checkouts" if wanted else "in checkouts of --repo"
        raise InputError(
            f"{setup.name} was asked {before}, and the two kinds of answer cannot be mixed. "
            "Resume it as it began, or use a new --name"
        )
    settled = setup.model_copy(update={"checkout": wanted})
    if wanted:
        create_assistant(settled)  # It refuses a command that cannot run in a checkout.
        remove_abandoned()
    return settled
