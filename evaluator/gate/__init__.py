"""The live gate: a policy, when to stop asking, and the decision."""
