"""What is evaluated: a model, a prompt arm and their parameters."""
