from evaluator.assistants.kinds import create_assistant  # noqa: F401
