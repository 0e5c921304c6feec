"""Labelled samples from the fix commits of a repository."""
