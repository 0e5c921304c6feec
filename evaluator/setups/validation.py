from evaluator.config import build_setup  # noqa: F401
