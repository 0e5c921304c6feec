"""Chooses the kind of assistant by the model's name."""

from evaluator.assistants.base import Assistant
from evaluator.assistants.command import CommandAssistant
from evaluator.assistants.embedded.model_files import is_embedded
from evaluator.assistants.embedded.runtime import EmbeddedAssistant
from evaluator.assistants.function import FunctionAssistant
from evaluator.assistants.hosted import HostedAssistant
from evaluator.setups.setup import COMMAND_PREFIX, PYTHON_PREFIX, Setup


def create_assistant(setup: Setup, schema_mode: str | None = None) -> Assistant:
    """Cheap: nothing is imported, loaded or connected, and no key is needed, until it is asked.

    `schema_mode` is the mode of the setup's earlier answers, which a hosted model then keeps to.
    """
    if setup.model.startswith(COMMAND_PREFIX):
        return CommandAssistant(setup)
    if setup.model.startswith(PYTHON_PREFIX):
        return FunctionAssistant(setup)
    if is_embedded(setup.model):
        return EmbeddedAssistant(setup)
    return HostedAssistant(setup, schema_mode)
