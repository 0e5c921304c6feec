"""Prompts, budgets and the sweep."""
