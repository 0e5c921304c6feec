from evaluator.config import load_config, load_cutoffs, read_categories, read_toml  # noqa: F401
