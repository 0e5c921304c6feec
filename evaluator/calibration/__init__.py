"""From labels to a policy, and what came of a policy in use."""
