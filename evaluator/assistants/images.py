"""Which setups can be shown a screenshot."""

from evaluator.assistants.base import Prompt
from evaluator.assistants.catalogue import model_facts
from evaluator.assistants.embedded.model_files import is_embedded
from evaluator.errors import InputError
from evaluator.setups.kinds import is_own_assistant
from evaluator.setups.setup import Setup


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
