"""Loads samples from whatever the user points at."""
