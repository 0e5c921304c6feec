"""Tells the user's own assistants from models by their names."""

COMMAND_PREFIX = "cmd:"
PYTHON_PREFIX = "python:"


def is_own_assistant(model: str) -> bool:
    return model.startswith((COMMAND_PREFIX, PYTHON_PREFIX))
