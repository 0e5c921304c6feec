"""The functions that scripts and notebooks call."""
